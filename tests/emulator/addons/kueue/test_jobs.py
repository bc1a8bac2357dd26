"""What Kueue does with a Job before and after it decides. The expected values follow upstream's job framework."""

import pytest

from apiserver.model import requests
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.objects import condition_of, merge_patch
from emulator.addons.kueue.api import names
from emulator.runtime.loading import load_scenario
from tests.support.builders import job, pod
from tests.support.kueue import HIGH, kueue, queue, queued, running, started


def only_workload(cluster):
    (workload,) = cluster.list(names.WORKLOADS)
    return workload


def reserved(cluster):
    (flavor,) = cluster.get(names.CLUSTER_QUEUES, "q")["status"]["flavorsReservation"]
    return flavor["resources"][0]["total"]


def annotated(obj, notes):
    return merge_patch(obj, {"metadata": {"annotations": notes}})


def limit_range(type_="Container", **item):
    limits = [{"type": type_} | {key: {"cpu": cpu} for key, cpu in item.items()}]
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "caps"}, "spec": {"limits": limits}}


def asking(**resources):
    template = pod("p")
    template["spec"]["containers"][0]["resources"] = {key: {"cpu": cpu} for key, cpu in resources.items()}
    return template


@pytest.mark.parametrize(
    ("caps", "template", "outcome"),
    [
        (limit_range(max=2), asking(requests=2), "2"),
        (limit_range(max=2), asking(requests=1, limits=3), "must not be above the limitRange max"),
        (limit_range(min=2), asking(requests=1), "must not be below the limitRange min"),
        (limit_range("Pod", max=2), asking(requests=3), "must not be above the limitRange max"),
        (limit_range(default=1), asking(requests=2), "requests must not exceed its limits"),
        (limit_range(default=3), asking(), "3"),
        (limit_range(defaultRequest=1), asking(limits=3), "1"),
    ],
)
def test_a_limit_range_gives_defaults_and_keeps_out_what_breaks_it(start, caps, template, outcome):
    cluster = start(caps, *queue("q", 9))
    if running(cluster, queued("a", "q", template=template)):
        assert reserved(cluster) == outcome
    else:
        assert condition_of(only_workload(cluster), "QuotaReserved")["message"].endswith(
            f": {outcome}" if outcome.isdigit() else outcome
        )


def test_an_invalid_job_blocks_a_strict_queue_until_the_limit_range_goes(start):
    cluster = start(limit_range(max=2), *queue("q", 9, queueingStrategy="StrictFIFO"))
    assert running(cluster, queued("a", "q", 3), queued("b", "q")) == []
    cluster.call("delete", "limitranges", "default", "caps")
    assert running(cluster) == ["a", "b"]


@pytest.mark.parametrize(
    ("spec", "status", "quota"),
    [
        ({"parallelism": 4, "completions": 9}, {"succeeded": 5}, "4"),
        ({"parallelism": 4, "completions": 9}, {"succeeded": 6}, "3"),
        ({"parallelism": 4}, {"succeeded": 1}, "3"),
        ({"parallelism": 4, "completions": 4}, {"failed": 2}, "4"),
        (
            {"parallelism": 4, "completions": 4, "completionMode": "Indexed", "backoffLimitPerIndex": 0},
            {"failed": 2, "failedIndexes": "0,2"},
            "2",
        ),
    ],
)
def test_pods_that_will_not_run_again_give_their_quota_back(start, spec, status, quota):
    cluster = start(*queue("q", 4))
    running(cluster, queued("a", "q", managedBy="example.com/other", **spec))
    cluster.send(requests.patch_status(JOBS, cluster.get(JOBS, "a"), status)).result()
    cluster.advance("1s")
    assert reserved(cluster) == quota


@pytest.mark.parametrize(("follows", "completions"), [("false", 6), ("true", 4)])
def test_a_job_runs_with_fewer_pods_and_asks_for_all_again_after_an_eviction(start, follows, completions):
    notes = {names.MIN_PARALLELISM: "2", names.COMPLETIONS_FOLLOW: follows}
    cluster = start(*queue("q", 4, preemption={"withinClusterQueue": "LowerPriority"}))
    running(cluster, annotated(queued("a", "q", parallelism=6, completions=6, completionMode="Indexed"), notes))
    shrunk = cluster.get(JOBS, "a")
    assert (shrunk["spec"]["parallelism"], shrunk["spec"]["completions"], shrunk["status"]["ready"]) == (
        4,
        completions,
        4,
    )
    cluster.add(queued("b", "q", 3, priority="high"))
    cluster.advance("1m")
    assert [cluster.get(JOBS, "a")["spec"][key] for key in ("suspend", "parallelism", "completions")] == [True, 6, 6]


@pytest.mark.parametrize(
    ("notes", "complaint"),
    [
        ({names.MIN_PARALLELISM: "3"}, "below the Job's 3 pods"),
        ({names.MIN_PARALLELISM: "few"}, "must be a whole number"),
        ({names.COMPLETIONS_FOLLOW: "true"}, "NonIndexed"),
    ],
)
def test_bad_annotations_of_partial_admission_are_refused(cluster, notes, complaint):
    assert (
        complaint
        in cluster.send(requests.create(JOBS, annotated(queued("a", "q", parallelism=3), notes))).body["message"]
    )


def test_the_default_queue_takes_jobs_and_pods_for_as_long_as_it_exists(start):
    cluster, template = start(*queue("q", 1)), pod("p", cpu=1)
    assert running(cluster, job("before", template)) == ["before"]
    default = kueue("LocalQueue", "default", clusterQueue="q")
    assert running(cluster, default, job("first", template), job("second", template)) == ["before", "first"]
    assert "plain" not in started(cluster, pod("plain", cpu=1))
    cluster.call("delete", names.LOCAL_QUEUES, "default", "default")
    assert running(cluster, job("after", template)) == ["after", "before", "first"]


def test_a_job_has_the_default_priority_class_and_follows_its_value(start):
    cluster = start(HIGH | {"metadata": {"name": "default"}}, *queue("q", 0))
    running(cluster, queued("a", "q"))
    assert only_workload(cluster)["spec"]["priority"] == 9
    cluster.call("patch", names.WORKLOAD_PRIORITY_CLASSES, name="default", body={"value": 3})
    cluster.advance("1s")
    assert only_workload(cluster)["spec"]["priority"] == 3


def test_a_gated_job_waits_until_its_annotation_is_removed(start):
    cluster = start(*queue("q", 1))
    assert running(cluster, annotated(queued("a", "q"), {names.GATED_BY: "example.com/budget"})) == []
    cluster.call("patch", JOBS, "default", "a", {"metadata": {"annotations": {names.GATED_BY: None}}})
    assert running(cluster) == ["a"]


@pytest.mark.parametrize(
    ("resources", "quota"),
    [
        ({}, "0"),
        ({"excludeResourcePrefixes": ["mem"]}, "1"),
        ({"quotaCheckStrategy": "IgnoreUndeclared"}, "1"),
        ({"transformations": [{"input": "memory", "strategy": "Replace", "outputs": {"cpu": "0.5"}}]}, "3"),
        ({"transformations": [{"input": "memory", "outputs": {"cpu": "0.5"}}]}, "0"),
    ],
)
def test_how_a_resource_outside_the_quota_counts(start, resources, quota):
    cluster = start(*queue("q", 9), kueue={"resources": resources})
    running(cluster, queued("a", "q", template=pod("p", cpu=1, memory="4")))
    assert reserved(cluster) == quota


@pytest.mark.parametrize(("gates", "pods"), [({}, 0), ({"DisableWaitForPodsReady": True}, 1)])
def test_a_job_whose_pod_is_not_ready_in_half_an_hour_is_evicted(start, gates, pods):
    cluster = start(*queue("q", 200), queued("a", "q", 100), kueue={"featureGates": gates})
    cluster.advance("29m")
    assert len(cluster.list(PODS)) == 1
    cluster.advance("90s")
    assert len(cluster.list(PODS)) == pods


@pytest.mark.parametrize(("part", "key"), [("annotations", "elastic-job"), ("labels", "prebuilt-workload-name")])
def test_a_tag_that_is_not_emulated_gets_a_warning(part, key):
    tagged = merge_patch(queued("a", "q"), {"metadata": {part: {f"kueue.x-k8s.io/{key}": "true"}}})
    assert any(f"{key}]: has no effect" in each for each in load_scenario({"manifests": [tagged]}).warnings)
