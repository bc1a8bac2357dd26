"""KEDA's controllers in virtual runs. Expected values follow KEDA 2.20.2: controllers/keda/ and pkg/fallback/."""

import pytest

import emulator
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import HPAS, JOBS
from apiserver.model.objects import condition_of
from emulator.addons.autoscaling.keda.kinds import SCALED_JOBS, SCALED_OBJECTS
from tests.support.apps import SCHEDULER, deployment, names, patch, pool
from tests.support.builders import pod
from tests.support.emulator.autoscalers import hpa, replicas, scaled_job, scaled_object, trigger, web

QUICK = {"horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}}


@pytest.fixture
def start(make_cluster):
    def make(*manifests, lag="60", outages=(), partitions=None, **metrics):
        listed = [{"name": "lag", "points": lag, "outages": list(outages), "partitions": partitions}]
        listed += [{"name": name, "points": points} for name, points in metrics.items()]
        return make_cluster(nodes=[pool(cpu=32)], schedulers=SCHEDULER, manifests=list(manifests), metrics=listed)

    return make


def at(cluster, *times, read=replicas):
    """Return what `read` gives at each time, in seconds."""
    seen = []
    for time in times:
        cluster.advance(f"{time - cluster.now}s")
        seen.append(read(cluster))
    return seen


def reason(cluster, type_):
    return condition_of(cluster.get(SCALED_OBJECTS, "web"), type_)["reason"]


def annotate(cluster, key, value):
    patch(cluster, SCALED_OBJECTS, "web", metadata={"annotations": {f"autoscaling.keda.sh/{key}": value}})


@pytest.mark.parametrize(
    ("obj", "first", "lag", "expected"),
    [
        (scaled_object(), 0, "0s=10,100s=10,100s=0", {385: 1, 395: 0}),  # the last active poll is at 90 s
        (scaled_object(), 3, "0", {1: 0}),
        (scaled_object(initialCooldownPeriod=100), 1, "0", {115: 1, 125: 0}),
        (scaled_object(trigger(activationLagThreshold="60")), 0, "60", {100: 0}),
        (scaled_object(trigger(activationLagThreshold="6")), 0, "0s=0,100s=10", {85: 0, 95: 1}),
        (scaled_object(idleReplicaCount=0, minReplicaCount=3), 5, "0s=0,50s=0,50s=1", {55: 0, 65: 3}),
        (scaled_object(trigger() | {"metricType": "Value"}, maxReplicaCount=9), 1, "20", {20: 2, 35: 4, 99: 9}),
        (scaled_object(trigger() | {"useCachedMetrics": True}, pollingInterval=100), 1, "0s=1,9s=30", {99: 1, 125: 3}),
        (scaled_object(notes={"paused-replicas": "2"}), 5, "60", {100: 2}),
        (scaled_object(notes={"paused-scale-out": "true"}), 2, "60", {100: 2}),
        (scaled_object(notes={"paused-scale-in": "true"}), 2, "0s=40,50s=40,50s=0", {900: 4}),
        (scaled_object(trigger("cpu", value="50"), trigger()), 2, "0", {1: 0}),
    ],
)
def test_the_replicas_follow_the_spec(start, obj, first, lag, expected):
    assert at(start(web(first), obj, lag=lag), *expected) == list(expected.values())


@pytest.mark.parametrize(
    ("behavior", "stated", "metric_type", "expected"),
    [
        ("static", 2, "AverageValue", 2),
        ("static", 8, "Value", 8),
        ("currentReplicas", 2, "AverageValue", 4),
        ("currentReplicasIfHigher", 2, "AverageValue", 4),
        ("currentReplicasIfHigher", 8, "AverageValue", 8),
        ("currentReplicasIfLower", 2, "AverageValue", 2),
        ("currentReplicasIfLower", 8, "AverageValue", 4),
    ],
)
def test_a_fallback_begins_past_its_threshold_and_ends_with_the_outage(start, behavior, stated, metric_type, expected):
    fallback = {"failureThreshold": 5, "replicas": stated, "behavior": behavior}
    obj = scaled_object(trigger() | {"metricType": metric_type}, fallback=fallback, advanced=QUICK)
    cluster = start(web(4), obj, lag="10" if metric_type == "Value" else "40", outages=[{"at": "61s", "for": "200s"}])
    # The HPA asks at 75, 90, 105 and 120 s, and KEDA at 90 and 120 s.
    assert at(cluster, 115, 200) == [4, expected]
    assert reason(cluster, "Fallback") == "FallbackExists"
    assert at(cluster, 320) == [expected if metric_type == "Value" else 4]
    assert reason(cluster, "Fallback") == "NoFallbackFound"


@pytest.mark.parametrize(
    ("fallback", "expected", "ready"),
    [(None, 0, "TriggerError"), ({"failureThreshold": 1, "replicas": 3}, 3, "ScaledObjectReady")],
)
def test_a_failing_trigger_activates_only_through_a_fallback(start, fallback, expected, ready):
    cluster = start(web(0), scaled_object(trigger(topic="absent"), fallback=fallback))
    assert (at(cluster, 90), reason(cluster, "Ready")) == ([expected], ready)


@pytest.mark.parametrize(
    ("formula", "more", "behavior", "expected"),
    [
        ("(a + b) / 2", {}, None, 4),
        ("a - b", {"activationTarget": "40"}, None, 0),
        ("a * b / 200", {}, "static", 7),
        ("b ?? a", {}, "scalingModifiers", 6),
        ("b ?? nil", {}, "scalingModifiers", 7),
    ],
)
def test_a_formula_takes_the_place_of_the_triggers(start, formula, more, behavior, expected):
    obj = scaled_object(
        trigger(name="a"),
        trigger(name="b", topic="absent" if behavior else "other"),
        advanced={"scalingModifiers": {"formula": formula, "target": "10"} | more},
        fallback=behavior and {"failureThreshold": 1, "replicas": 7, "behavior": behavior},
    )
    assert at(start(web(0), obj, other="20"), 120) == [expected]


@pytest.mark.parametrize(
    ("flags", "lag", "expected"),
    [
        ({}, "90", 6),
        ({"allowIdleConsumers": "true"}, "90", 9),
        ({"ensureEvenDistributionOfPartitions": "true"}, "40", 6),
    ],
)
def test_a_topics_partitions_limit_its_consumers(start, flags, lag, expected):
    assert at(start(web(0), scaled_object(trigger(**flags)), lag=lag, partitions=6), 70) == [expected]


def test_a_workload_trigger_counts_pods(start):
    obj = scaled_object(trigger("kubernetes-workload", podSelector="app=front", value="2"))
    assert at(start(web(0), deployment("front", 6, pod("front")), obj), 70) == [3]


def test_a_pause_removes_the_hpa_and_its_end_brings_it_back(start):
    cluster = start(web(1), scaled_object(), lag="0s=20,60s=20,60s=40")
    cluster.advance("40s")
    annotate(cluster, "paused", "true")
    assert (at(cluster, 100), cluster.list(HPAS)) == ([2], [])
    annotate(cluster, "paused", None)
    assert at(cluster, 130) == [4]


def test_a_renamed_hpa_replaces_the_old_one(start):
    cluster = start(web(1), scaled_object())
    cluster.advance("1s")
    patch(cluster, SCALED_OBJECTS, "web", spec={"advanced": {"horizontalPodAutoscalerConfig": {"name": "mine"}}})
    cluster.advance("1s")
    assert list(names(cluster.list(HPAS))) == ["mine"]


@pytest.mark.parametrize(("restores", "expected"), [(True, 2), (False, 6)])
def test_deletion_restores_the_replicas_only_if_asked(start, restores, expected):
    cluster = start(web(2), scaled_object(advanced={"restoreToOriginalReplicaCount": restores}))
    cluster.advance("1m")
    cluster.call("delete", SCALED_OBJECTS, "default", "web")
    assert (at(cluster, 120), cluster.list(SCALED_OBJECTS), cluster.list(HPAS)) == ([expected], [], [])


@pytest.mark.parametrize(
    ("objects", "why"),
    [
        ([web(), hpa(), scaled_object()], "already managed by the hpa 'web'"),
        ([web(), scaled_object(), scaled_object() | {"metadata": {"name": "b"}}], "managed by the ScaledObject 'web'"),
        ([web(), scaled_object(trigger("cpu", value="50"))], "only cpu/memory triggers"),
        ([web(), scaled_object(trigger("memory", value="50"), trigger())], "doesn't have the memory request"),
    ],
)
def test_the_webhook_refuses_a_clash(start, objects, why):
    with pytest.raises(InputError, match=why):
        start(*objects).advance("1s")


def test_a_scaled_job_replaces_finished_jobs_and_trims_their_history(start):
    cluster = start(scaled_job(successfulJobsHistoryLimit=1), lag="0s=25,150s=25,150s=0")
    assert at(cluster, 5, 95, 125, 300, read=lambda each: len(each.list(JOBS))) == [3, 3, 4, 1]


@pytest.mark.parametrize(("strategy", "kept"), [("immediate", 0), ("gradual", 2)])
def test_a_new_spec_deletes_the_jobs_unless_the_rollout_is_gradual(start, strategy, kept):
    cluster = start(scaled_job(rollout={"strategy": strategy}), lag="20")
    cluster.advance("5s")
    before = set(names(cluster.list(JOBS)))
    patch(cluster, SCALED_JOBS, "web", spec={"maxReplicaCount": 9})
    cluster.advance("5s")
    after = set(names(cluster.list(JOBS)))
    assert (len(after), len(before & after)) == (2, kept)


@pytest.mark.parametrize(
    ("metric", "left"),
    [
        ({"queue": {"initial": 30, "drain": 0.05}, "servedBy": {"scaledjob.keda.sh/name": "web"}}, 0),
        ({"points": 30}, 30),
    ],
)
def test_a_run_without_a_duration_ends_when_jobs_have_nothing_more_to_change(metric, left):
    scenario = {"nodes": [pool()], "manifests": [scaled_job()], "metrics": [{"name": "lag"} | metric]}
    result = emulator.run({"apiVersion": "schedlab/v1", "kind": "Scenario"} | scenario)
    assert result["autoscaling"]["metrics"]["lag"] == left


@pytest.mark.parametrize(("count", "spool", "expected"), [("20", "0", 3), ("20", "20", 5), ("0", "15", 4)])
def test_a_solace_trigger_scales_on_each_of_its_targets(start, count, spool, expected):
    metadata = {"queueName": "lag", "messageCountTarget": count, "messageSpoolUsageTarget": spool}
    scaled = scaled_object({"type": "solace-event-queue", "metadata": metadata})
    assert at(start(web(), scaled, **{"lag-messageSpoolUsage": "100"}), 120) == [expected]
