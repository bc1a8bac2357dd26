"""Expected values follow pkg/scheduler/plugins/loadaware of Koordinator 1.8.0."""

import pytest

from apiserver.model.apis.quota_kinds import KOORDLET_METRICS
from apiserver.model.core.pod import parse_pod
from apiserver.model.input.fields import Field
from schedulers.engines.kube.plugins.load.estimates import Estimator
from tests.support.builders import node
from tests.support.quotas import KOORD, explained, member, placed, profiles

FOUR = {"cpu": "4", "memory": "8Gi"}
BATCH = {"kubernetes.io/batch-cpu": "4000", "kubernetes.io/batch-memory": "8Gi"}
NOW, EARLIER = "2026-01-01T01:00:00Z", "2026-01-01T00:00:00Z"
CUSTOM = {"annotations": {KOORD + "load-estimated-scaling-factors": '{"cpu":100}'}}
EIGHTY = {"estimatedScalingFactors": {"cpu": 80, "memory": 80}}


@pytest.mark.parametrize(
    ("requests", "limits", "args", "metadata", "cpu", "memory"),
    [
        ({}, {}, {}, {}, 250, 200 * 2**20),
        (FOUR, FOUR, {}, {}, 3400, 6012954214),
        (FOUR, FOUR | {"cpu": "8"}, {}, {}, 6800, 6012954214),
        (FOUR, FOUR, {"estimatedScalingFactors": {"cpu": 110}}, {}, 4000, 6012954214),
        (FOUR, FOUR, {"estimatedScalingFactors": {"memory": 110}}, {}, 3400, 8589934592),
        (BATCH, BATCH, {}, {"labels": {"koordinator.sh/qosClass": "BE"}}, 3400, 6012954214),
        (FOUR, {}, EIGHTY, {}, 3200, 6871947674),
        (FOUR, {}, EIGHTY | {"allowCustomizeEstimation": True}, CUSTOM, 4000, 6871947674),
    ],
)
def test_estimates_are_those_of_upstreams_estimator_test(requests, limits, args, metadata, cpu, memory):
    spec = {"containers": [{"name": "main", "resources": {"requests": requests, "limits": limits}}]}
    pod = parse_pod({"metadata": {"name": "p", **metadata}, "spec": spec})
    assert Estimator(Field.of(args, "")).of_pod(pod) == {"cpu": cpu, "memory": memory}


def usage(cpu, memory="0"):
    return {"resources": {"cpu": str(cpu), "memory": memory}}


def metric(cpu, memory="0", name="n", at=NOW, pods=(), **more):
    listed = [
        {"name": pod, "namespace": "default", "priority": rank, "podUsage": usage(use)} for pod, use, rank in pods
    ]
    status = {"updateTime": at, "nodeMetric": {"nodeUsage": usage(cpu, memory), **more}, "podsMetric": listed}
    return {
        "apiVersion": "slo.koordinator.sh/v1alpha1",
        "kind": "NodeMetric",
        "metadata": {"name": name},
        "status": status,
    }


def running(since, cpu=40):
    conditions = [{"type": "PodScheduled", "status": "True", "lastTransitionTime": since}]
    return member("x", cpu=cpu, on="n", status={"phase": "Running", "conditions": conditions})


STALE = [metric(1, at=EARLIER), metric(0, name="other")]
SEEN = metric(30, pods=[("x", 5, "koord-prod")])
PEAKS = [{"duration": "5m0s", "usage": {"p95": usage(10)}}, {"duration": "30m0s", "usage": {"p95": usage(70)}}]
P95 = {"usageThresholds": {"cpu": 60}, "usageAggregationType": "p95"}
FILTER = {  # the node has 100 CPUs, and the pod is estimated at 8.5
    "no NodeMetric": ({}, [], ""),
    "65.4% rounds down": ({}, [metric(56.9)], ""),
    "65.5% rounds up": ({}, [metric(57.1)], "cpu usage exceed threshold"),
    "memory": ({}, [metric(1, "96Gi")], "memory usage exceed threshold"),
    "0 is no threshold": ({"usageThresholds": {"cpu": 0}}, [metric(99, "99Gi")], ""),
    "an old report": ({}, STALE, "nodeMetric expired"),
    "an old report, allowed": ({"enableScheduleWhenNodeMetricsExpired": True}, STALE, ""),
    "a reported pod counts by its use": ({}, [SEEN, running(EARLIER)], ""),
    "a new one by its estimate": ({}, [SEEN, running(NOW)], "cpu usage exceed threshold"),
    "for as long as asked": ({"estimatedSecondsAfterPodScheduled": 7200}, [SEEN, running(EARLIER)], "cpu usage"),
    "an unreported one too": ({}, [metric(30), running(EARLIER)], "cpu usage"),
    "prod ignores other use": ({"prodUsageThresholds": {"cpu": 20}}, [SEEN, running(EARLIER)], ""),
    "prod counts prod": ({"prodUsageThresholds": {"cpu": 13}}, [SEEN, running(EARLIER)], "cpu usage"),
    "the longest window": ({"aggregated": P95}, [metric(1, aggregatedNodeUsages=PEAKS)], "cpu aggregated usage"),
    "a named window": (
        {"aggregated": P95 | {"usageAggregatedDuration": "5m"}},
        [metric(1, aggregatedNodeUsages=PEAKS)],
        "",
    ),
}


@pytest.mark.parametrize(("args", "objects", "refusal"), FILTER.values(), ids=FILTER)
def test_filter(args, objects, refusal):
    found = explained(profiles("LoadAwareScheduling", **args), node("n", 100, "100Gi"), *objects, member("s", cpu=10))
    assert refusal in found.message
    assert bool(found.feasible) != bool(refusal)


def test_a_nodes_annotation_replaces_the_thresholds():
    strict = {"annotations": {KOORD + "usage-thresholds": '{"usageThresholds": {"cpu": 20}}'}}
    objects = node("n", 100, metadata=strict), node("m", 100), metric(30), metric(30, name="m"), member("s")
    assert explained(profiles("LoadAwareScheduling"), *objects).feasible == ["m"]


@pytest.mark.parametrize(
    ("args", "score"),
    [
        ({}, (61 + 89) // 2),
        ({"resourceWeights": {"cpu": 3, "memory": 1}}, (183 + 89) // 4),
        ({"dominantResourceWeight": 1}, 61),
    ],
)
def test_the_score_is_the_weighted_share_that_stays_free(args, score):
    objects = node("n", 100, "100Gi"), node("m", 100), metric(30, "10Gi"), member("s", cpu=10)
    found = explained(profiles("LoadAwareScheduling", **args), *objects)
    assert {name: each["LoadAwareScheduling"] for name, each in found.scores.items()} == {"n": score, "m": 0}


def test_a_pod_avoids_the_node_that_is_busy_whatever_is_requested_there(kube):
    cluster = kube(profiles=profiles("LoadAwareScheduling"))
    cluster.add(node("busy", 10), node("idle", 10))
    cluster.add(member("hog", on="busy", annotations={"schedlab/cpu": "8"}))
    cluster.add(member("sleeper", cpu=7, on="idle", annotations={"schedlab/cpu": "100m"}))
    cluster.advance("7m")
    assert cluster.get(KOORDLET_METRICS, "busy")["status"]["nodeMetric"]["nodeUsage"]["resources"]["cpu"] == "8"
    cluster.add(member("s", cpu=2), member("t", cpu=2))
    cluster.advance("5s")
    assert (placed(cluster)["s"], placed(cluster).get("t")) == ("idle", None)
    cluster.call("delete", "pods", "default", "hog")
    cluster.advance("4m")
    assert placed(cluster)["t"] == "busy"
