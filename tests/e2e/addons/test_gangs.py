from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emulator
from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS, NATIVE_WORKLOADS
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from tests.support.builders import node, pod

COSCHEDULING = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Coscheduling"}]}}}]}
READERS = {
    COSCHEDULING_GROUPS: {"config": COSCHEDULING},
    NATIVE_WORKLOADS: {},
    VOLCANO_GROUPS: {"engine": "volcano"},
}
every_api = pytest.mark.parametrize("api", READERS)


def scenario(api, *workloads, nodes=4, model="unchecked-binding", replicas=1, **more):
    return {
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 2, "memory": "8Gi"}}],
        "concurrency": {"model": model},
        "schedulers": [{"name": "default-scheduler", "replicas": replicas, **READERS[api]}],
        "workloads": [
            {"name": f"w{index}", "gang": True, "duration": "20s", "requests": {"cpu": 1}, **workload}
            for index, workload in enumerate(workloads)
        ],
        **more,
    }


def group(api, minimum, **spec):
    if api == NATIVE_WORKLOADS:
        spec = {"podGroups": [{"name": "all", "policy": {"gang": {"minCount": minimum}}}]}
        return {"apiVersion": "scheduling.k8s.io/v1alpha1", "kind": "Workload", "metadata": {"name": "g"}, "spec": spec}
    version = "scheduling.x-k8s.io/v1alpha1" if api == COSCHEDULING_GROUPS else "scheduling.volcano.sh/v1beta1"
    return {
        "apiVersion": version,
        "kind": "PodGroup",
        "metadata": {"name": "g"},
        "spec": {"minMember": minimum, **spec},
    }


def members(api, *names, **parts):
    joining = {
        COSCHEDULING_GROUPS: {"labels": {"scheduling.x-k8s.io/pod-group": "g"}},
        NATIVE_WORKLOADS: {"spec": {"workloadRef": {"name": "g", "podGroup": "all"}}},
        VOLCANO_GROUPS: {"metadata": {"annotations": {"scheduling.k8s.io/group-name": "g"}}},
    }
    return [pod(name, cpu=1, **joining[api], **parts) for name in names]


def bound(cluster):
    return sum("nodeName" in each["spec"] for each in cluster.list("pods"))


@every_api
@pytest.mark.parametrize("model", MODELS)
def test_two_large_gangs_run_one_after_the_other_and_leave_no_group_behind(api, model):
    result = emulator.run(scenario(api, {"tasks": 6}, {"tasks": 6, "as": "Pod"}, model=model))
    first, second = sorted(each["toStart"]["max"] for each in result.workloads.values())
    assert (result.pods.succeeded, result.broken) == (12, [])
    assert first < 10 < 20 < second < 40
    assert not [obj for obj in result.objects() if obj["kind"] in ("PodGroup", "Workload")]


@settings(max_examples=30)
@given(
    st.sampled_from(list(READERS)),
    st.sampled_from(list(MODELS)),
    st.integers(1, 2),
    st.lists(
        st.tuples(st.integers(2, 9), st.sampled_from([0, 0.005, 1, 7]), st.sampled_from(["Job", "Pod"])),
        min_size=2,
        max_size=4,
    ),
)
def test_a_gangs_members_are_released_for_binding_together_or_not_at_all(api, model, replicas, jobs):
    workloads = [{"tasks": tasks, "start": f"{start}s", "as": kind} for tasks, start, kind in jobs]
    result = emulator.run(scenario(api, *workloads, model=model, replicas=replicas, duration="6m"))
    times = defaultdict(list)
    for row in result.table("pods"):
        times[row["workload"]] += [float(row["bound"])] if row["bound"] else []
    for index, (tasks, _, _) in enumerate(jobs):
        found = times[f"w{index}"]
        assert not found or found.count(min(found)) == tasks
        assert not found or tasks <= 8
    assert result.broken == []
    assert model == "unchecked-binding" or result.gangs.broken == 0


@every_api
def test_a_jobs_last_wave_needs_no_full_gang_and_holds_nothing(api):
    result = emulator.run(scenario(api, {"tasks": 10, "parallelism": 4}))
    assert (result.pods.succeeded, result.gangs.count) == (10, 1)
    assert result.gangs.heldSeconds.cpu < 0.1


@every_api
def test_a_gang_that_can_never_fit_binds_nothing_and_lets_the_run_end(api):
    result = emulator.run(scenario(api, {"tasks": 9, "jobs": 2}, {"tasks": 21, "requests": {"cpu": "400m"}}))
    assert (result.pods.bound, result.pods.pending) == (0, 39)


@every_api
def test_members_wait_for_their_group_with_an_event_and_then_for_each_other(make_cluster, api):
    cluster = make_cluster(schedulers=scenario(api)["schedulers"])
    cluster.add(node("n"), *members(api, "a", "b"))
    cluster.advance("3s")
    said = [event["message"] for event in cluster.events("FailedScheduling")]
    assert len(said) == 2
    assert all('"g"' in message and ("not found" in message or "to appear" in message) for message in said)
    cluster.add(group(api, 3))
    cluster.advance("3s")
    assert bound(cluster) == 0
    cluster.add(*members(api, "c"))
    cluster.advance("3s")
    assert bound(cluster) == 3


@every_api
def test_a_gang_starts_when_a_node_arrives_and_its_extra_members_follow_as_they_fit(make_cluster, api):
    cluster = make_cluster(schedulers=scenario(api)["schedulers"])
    cluster.add(node("n1", cpu=2), group(api, 3), *members(api, *"abcde"))
    cluster.advance("20m")
    assert bound(cluster) == 0
    cluster.add(node("n2", cpu=2))
    cluster.advance("3s")
    assert bound(cluster) == 4


def test_coscheduling_checks_min_resources_and_keeps_the_groups_status(make_cluster):
    api = COSCHEDULING_GROUPS
    cluster = make_cluster(schedulers=scenario(api)["schedulers"])
    cluster.add(node("n1", cpu=2), group(api, 2, minResources={"cpu": 3}), *members(api, "a", "b", duration="10s"))
    cluster.advance("1s")
    assert "resource gap: map[cpu:1]" in cluster.events("FailedScheduling")[-1]["message"]
    cluster.add(node("n2", cpu=1))
    cluster.advance("2s")
    assert cluster.get(api, "g")["status"] == {"phase": "Running", "running": 2}
    cluster.advance("10s")
    assert cluster.get(api, "g")["status"] == {"phase": "Finished", "succeeded": 2}


def test_a_nearly_whole_gang_holds_its_room_until_the_groups_timeout(make_cluster):
    api = COSCHEDULING_GROUPS
    cluster = make_cluster(schedulers=scenario(api)["schedulers"])
    cluster.add(node("n", cpu=10), group(api, 11, scheduleTimeoutSeconds=10), *members(api, *"abcdefghijk"))
    cluster.advance("9s")
    assert cluster.result().gangs.reservedSeconds.cpu == pytest.approx(90, abs=1)
    assert len(cluster.events("FailedScheduling")) == 1
    cluster.advance("2s")
    assert any("timeout after waiting 10s" in event["message"] for event in cluster.events("FailedScheduling"))


def test_a_users_own_definition_of_a_bundled_kind_changes_nothing(make_cluster):
    names = {"plural": "podgroups", "kind": "PodGroup"}
    versions = [{"name": "v1beta1", "served": True, "storage": True}]
    spec = {"group": "scheduling.volcano.sh", "scope": "Namespaced", "names": names, "versions": versions}
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    manifests = [{**definition, "metadata": {"name": VOLCANO_GROUPS}}, group(VOLCANO_GROUPS, 2)]
    cluster = make_cluster(**scenario(VOLCANO_GROUPS, manifests=manifests + members(VOLCANO_GROUPS, "a", "b")))
    cluster.advance("3s")
    assert cluster.get(VOLCANO_GROUPS, "g")["status"]["phase"] == "Running"


def test_all_three_apis_work_on_the_real_clock(live):
    schedulers = [{"name": f"s{index}", **reader} for index, reader in enumerate(READERS.values())]
    workloads = [{"scheduler": each["name"], "tasks": 3, "duration": "2s"} for each in schedulers]
    live.speed = 10
    given = scenario(VOLCANO_GROUPS, *workloads, nodes=2, model="monolithic", schedulers=schedulers)
    given["nodes"][0]["count"] = 5
    result = live.run(load_scenario(given), lambda _: None)
    assert (result.pods.succeeded, result.gangs.count, result.gangs.broken) == (9, 3, 0)
