from itertools import pairwise

import pytest

from apiserver.model import requests
from apiserver.model.kinds import NODES, PODS
from tests.support.builders import node, pod
from tests.support.schedulers.reading import node_of, why_pending

WATCHED = {
    "profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "tests.schedulers.engines.kube.probes:Attempts"}]}}}]
}


def priority_class(name, value, **more):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    } | more


def attempts(calls, name):
    return [time for what, who, time in calls if (what, who) == ("attempt", name)]


def test_higher_priority_goes_first_and_then_the_older(kube, calls):
    cluster = kube(**WATCHED)
    cluster.add(node("n1"), priority_class("high", 5), pod("a"), pod("b"), pod("c", spec={"priorityClassName": "high"}))
    cluster.advance("1s")
    assert [who for what, who, _ in calls if what == "attempt"] == ["c", "a", "b"]


def test_a_failed_scheduling_event_carries_upstreams_message(kube):
    cluster = kube()
    cluster.add(
        node("n1", cpu=2), node("n2", cpu=2), pod("a", cpu=1, on="n1"), pod("b", cpu=1, on="n2"), pod("c", cpu=2)
    )
    cluster.advance("1s")
    assert [event["message"] for event in cluster.events("FailedScheduling")] == [
        "0/2 nodes are available: 2 Insufficient cpu. no new claims to deallocate, "
        "preemption: 0/2 nodes are available: 2 No preemption victims found for incoming pod."
    ]


def test_a_pod_waits_for_the_first_node(kube):
    cluster = kube()
    cluster.add(pod("a"))
    cluster.advance("1s")
    assert why_pending(cluster, "a") == "no nodes available to schedule pods"
    cluster.add(node("n1"))
    cluster.advance("1s")
    assert node_of(cluster, "a") == "n1"


def test_an_unschedulable_pod_is_not_tried_again_while_nothing_changes(kube, calls):
    cluster = kube(**WATCHED)
    cluster.add(node("n1", cpu=1))
    cluster.advance("1s")
    cluster.add(pod("a", cpu=2))
    cluster.advance("24h")
    assert len(attempts(calls, "a")) == 1


def test_only_a_change_that_could_help_requeues_a_pod_until_five_minutes_have_passed(kube, calls):
    cluster = kube(**WATCHED)
    cluster.add(node("n1"), pod("a", spec={"nodeSelector": {"disk": "ssd"}}))
    cluster.advance("1s")
    cluster.add(pod("other", duration="1s"), node("n2"))
    cluster.advance("6m")
    assert [round(time) for time in attempts(calls, "a")] == [0, 330]
    cluster.send(requests.patch(NODES, cluster.get(NODES, "n2"), {"metadata": {"labels": {"disk": "ssd"}}}))
    cluster.advance("1s")
    assert node_of(cluster, "a") == "n2"


def test_room_that_is_freed_during_an_attempt_is_not_missed(kube):
    cluster = kube(think="5s")
    cluster.add(node("n1", cpu=1), pod("brief", cpu=1, on="n1", duration="2s"), pod("a", cpu=1))
    cluster.advance("11s")
    assert node_of(cluster, "a") == "n1"


def test_a_pod_with_affinity_is_retried_when_a_matching_pod_is_placed(kube):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "db"}}}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster = kube()
    cluster.add(node("n1"), node("n2"), pod("web", spec={"affinity": affinity}))
    cluster.advance("1s")
    cluster.add(pod("db", labels={"app": "db"}))
    cluster.advance("1s")
    assert node_of(cluster, "web") == node_of(cluster, "db") is not None


def test_backoff_after_errors_doubles_up_to_its_limit(kube, calls):
    plugins = {"multiPoint": {"enabled": [{"name": "tests.schedulers.engines.kube.probes:Trace"}]}}
    cluster = kube(profiles=[{"plugins": plugins}], podMaxBackoffSeconds=8)
    cluster.add(node("n1"), pod("a", labels={"error": "PreFilter"}))
    cluster.advance("30s")
    times = [time for point, _, time in calls if point == "PreFilter"]
    # Upstream ends a backoff at the whole second after it has expired.
    assert [round(later - earlier) for earlier, later in pairwise(times)] == [2, 3, 5, 9, 9]


def test_a_gated_pod_is_tried_only_once_its_gates_are_gone(kube, calls):
    cluster = kube(**WATCHED)
    cluster.add(node("n1"), pod("a", spec={"schedulingGates": [{"name": "example.com/wait"}]}))
    cluster.advance("10m")
    assert attempts(calls, "a") == []
    cluster.send(requests.patch(PODS, cluster.pod("a"), {"spec": {"schedulingGates": None}})).result()
    cluster.advance("1s")
    assert node_of(cluster, "a") == "n1"


@pytest.mark.parametrize(("percentage", "wanted"), [(0, 120), (60, 150), (1, 100), (100, 250)])
def test_the_search_stops_at_enough_nodes_and_goes_on_from_there(kube, calls, percentage, wanted):
    cluster = kube(percentageOfNodesToScore=percentage, **WATCHED)
    zones = {f"n{index}": "ab"[index >= 125] for index in range(250)}
    cluster.add(*(node(name, labels={"topology.kubernetes.io/zone": zone}) for name, zone in zones.items()))
    cluster.add(pod("a"), pod("b"))
    cluster.advance("1s")
    first, second = (nodes for what, _, nodes in calls if what == "scored")
    assert len(first) == len(second) == wanted
    assert len({*first, *second}) == min(250, 2 * len(first))
    assert [zones[name] for name in first[:4]] == list("abab")


def test_ties_are_broken_by_the_seed(make_cluster):
    def chosen(seed):
        cluster = make_cluster(seed=seed, schedulers=[{"name": "default-scheduler"}])
        cluster.add(*(node(f"n{index}") for index in range(8)), pod("a"))
        cluster.advance("1s")
        return node_of(cluster, "a")

    assert chosen(1) == chosen(1)
    assert len({chosen(seed) for seed in range(6)}) > 2


def preemptor(name, cpu, class_name="high"):
    return pod(name, cpu=cpu, spec={"priorityClassName": class_name})


@pytest.mark.parametrize("model", ["monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding"])
def test_a_preemptor_is_nominated_and_its_room_is_kept_from_lesser_pods(kube, model):
    cluster = kube(model)
    cluster.add(node("n1", cpu=3), priority_class("high", 5), pod("low", cpu=2, on="n1"))
    cluster.advance("1s")
    uid = cluster.pod("low")["metadata"]["uid"]
    cluster.add(preemptor("urgent", 3), pod("small", cpu=1))
    cluster.advance("1m")
    assert (cluster.pod("low"), node_of(cluster, "urgent"), node_of(cluster, "small")) == (None, "n1", None)
    (event,) = cluster.events("Preempted")
    assert event["involvedObject"]["uid"] == uid
    assert event["message"] == f"Preempted by pod {cluster.pod('urgent')['metadata']['uid']} on node n1"


def test_a_preemptor_waits_for_a_slow_victim_and_takes_no_other(kube):
    cluster = kube()
    cluster.add(node("n1", cpu=1), node("n2", cpu=1), priority_class("high", 5))
    cluster.add(
        *(pod(f"low{i}", cpu=1, on=f"n{i}", metadata={"annotations": {"schedlab/shutdown": "20s"}}) for i in (1, 2))
    )
    cluster.advance("1s")
    cluster.add(preemptor("urgent", 1))
    cluster.advance("1s")
    nominated = cluster.status("urgent")["nominatedNodeName"]
    cluster.add(pod("brief", on="n1", duration="1s"))  # when this pod ends, the preemptor is tried again
    cluster.advance("5s")
    assert why_pending(cluster, "urgent").endswith("not eligible due to a terminating pod on the nominated node.")
    cluster.advance("1m")
    assert node_of(cluster, "urgent") == nominated
    assert [event["message"][-2:] for event in cluster.events("Preempted")] == [nominated]


def test_a_pod_whose_policy_is_never_preempts_nobody(kube):
    cluster = kube()
    cluster.add(node("n1", cpu=1), priority_class("polite", 5, preemptionPolicy="Never"), pod("low", cpu=1, on="n1"))
    cluster.add(preemptor("urgent", 1, "polite"))
    cluster.advance("1m")
    assert why_pending(cluster, "urgent").endswith("preemption: not eligible due to preemptionPolicy=Never.")
    assert cluster.status("low")["phase"] == "Running"


def test_counts_that_keep_changing_are_written_late_but_end_up_right(kube):
    cluster = kube()
    cluster.add(*(node(f"n{i}", cpu=1, memory="1Gi") for i in range(6)), pod("big", cpu=2, memory="1Gi"))
    cluster.add(*(pod(f"p{i}", memory="1Gi", on=f"n{i}", duration=f"{i + 1}s" if i else None) for i in range(6)))
    cluster.advance("1m")
    assert why_pending(cluster, "big").startswith("0/6 nodes are available: 1 Insufficient memory, 6 Insufficient cpu.")
    assert len(cluster.events("FailedScheduling")) == 3
