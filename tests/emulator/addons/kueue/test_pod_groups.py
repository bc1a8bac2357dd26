import pytest

from apiserver.model import requests
from apiserver.model.kinds import PODS
from apiserver.model.objects import condition_of
from emulator.addons.kueue.api.names import (
    CLUSTER_QUEUES,
    GROUP,
    QUEUE_NAME,
    WORKLOADS,
)
from tests.support.apps import names
from tests.support.builders import node, pod
from tests.support.kueue import delete, kueue, member, queue, started


def reserved(cluster):
    return cluster.get(CLUSTER_QUEUES, "q")["status"]["flavorsReservation"][0]["resources"][0]["total"]


def test_a_pod_group_starts_only_when_it_is_whole_and_all_of_it_fits(start):
    cluster = start(*queue("q", 4), pod("first", cpu=1, duration="20s", labels={QUEUE_NAME: "q"}))
    assert started(cluster, member("a", 3), member("b", 3)) == ["first"]
    assert cluster.get(WORKLOADS, "g") is None
    assert started(cluster, member("c", 3, cpu=2)) == ["first"]
    assert [each["count"] for each in cluster.get(WORKLOADS, "g")["spec"]["podSets"]] == [2, 1]
    assert (started(cluster, after="20s"), reserved(cluster)) == (["a", "b", "c"], "4")


def test_members_that_differ_only_in_what_they_run_are_one_pod_set(start):
    cluster, pods = start(*queue("q", 9)), [member(f"p{rank}", 9, spec={"hostname": f"p{rank}"}) for rank in range(9)]
    assert len(started(cluster, *pods)) == 9
    assert [each["count"] for each in cluster.get(WORKLOADS, "g")["spec"]["podSets"]] == [9]


def test_each_member_gets_the_flavor_of_its_own_role(start):
    flavors = [kueue("ResourceFlavor", name, nodeLabels={"tier": name, "disk": name}) for name in "xy"]
    nodes = [node(name, labels={"tier": name, "disk": name}) for name in "xy"]
    cluster = start(*flavors, *queue("q", 2, ("x", "y")), nodes=nodes)
    started(cluster, *(member(f"p{i}", 3, spec={"nodeSelector": {"tier": tier}}) for i, tier in enumerate("xyx")))
    assert [cluster.pod(f"p{i}")["spec"].get("nodeName") for i in range(3)] == ["x", "y", "x"]


def test_a_member_that_succeeds_gives_its_quota_back(start):
    cluster = start(*queue("q", 2), member("a", 2, duration="10s"), member("b", 2))
    assert started(cluster) == ["a", "b"]
    assert started(cluster, pod("next", cpu=1, labels={QUEUE_NAME: "q"}), after="10s") == ["b", "next"]


def test_the_newest_members_past_the_total_count_are_deleted(start):
    cluster = start(*queue("q", 9))
    assert started(cluster, *(member(name, 2) for name in "abc")) == ["a", "b"]
    assert started(cluster, member("d", 2)) == names(cluster.list(PODS)) == ["a", "b"]


def test_replacements_inherit_a_groups_quota(start):
    cluster = start(*queue("q", 2), member("a", 2), member("b", 2))
    for old, new in ("ac", "bd"):
        cluster.advance("5s")
        delete(cluster, old)
        cluster.add(member(new, 2))
    assert (started(cluster, after="1m"), reserved(cluster)) == (["c", "d"], "2")


def test_a_preempted_group_loses_all_its_pods(start):
    cluster = start(*queue("q", 2, preemption={"withinClusterQueue": "LowerPriority"}), member("a", 2), member("b", 2))
    cluster.advance("5s")
    urgent = pod("urgent", cpu=1, labels={QUEUE_NAME: "q", f"{GROUP}/priority-class": "high"})
    assert started(cluster, urgent, after="1m") == names(cluster.list(PODS)) == ["urgent"]


def test_pods_do_not_outlive_their_workload(start):
    cluster = start(*queue("q", 2), member("a", 2), member("b", 2))
    cluster.advance("5s")
    cluster.send(requests.delete(WORKLOADS, cluster.get(WORKLOADS, "g")))
    assert started(cluster, after="1m") == []


def test_a_group_succeeds_although_its_finished_members_were_cleared_away(start):
    cluster = start(*queue("q", 3), *(member(f"p{i}", 3, duration=f"{i}0s") for i in (1, 2, 3)))
    cluster.advance("15s")
    delete(cluster, "p1")
    assert (started(cluster, after="10s"), reserved(cluster)) == (["p3"], "1")
    cluster.advance("10s")
    assert condition_of(cluster.get(WORKLOADS, "g"), "Finished")["reason"] == "Succeeded"


@pytest.mark.parametrize(("retriable", "end", "quota"), [("true", None, "1"), ("false", "Failed", "0")])
def test_a_group_that_lost_a_member_waits_for_another_if_it_is_retriable(start, retriable, end, quota):
    notes = {f"{GROUP}/retriable-in-group": retriable}
    cluster = start(*queue("q", 2), member("a", 2, duration="10s", notes=notes), member("b", 2))
    cluster.advance("5s")
    delete(cluster, "b")
    cluster.advance("1m")
    finished = condition_of(cluster.get(WORKLOADS, "g"), "Finished")
    assert (finished and finished["reason"], reserved(cluster)) == (end, quota)
    assert started(cluster, member("c", 2)) == ([] if end else ["c"])


@pytest.mark.parametrize(
    ("pods", "complaint"),
    [
        ([member("a", 2)], "'g' group has fewer runnable pods than expected"),
        ([member("a", 2), member("b", 2, to="r")], "different queue names: q!=r"),
        ([member("a", 2), member("b", 3)], "values: 2!=3"),
        ([member(f"p{cpu}", 19, cpu=cpu) for cpu in range(1, 20)], "spec.podSets"),
        ([member("a", 1, group="Not_A_Name")], "metadata.name"),
    ],
)
def test_a_group_that_makes_no_workload_is_told_why(start, pods, complaint):
    cluster = start(*queue("q", 64), *queue("r", 64))
    assert started(cluster, *pods) == []
    assert complaint in cluster.events("ErrWorkloadCompose")[-1]["message"]
