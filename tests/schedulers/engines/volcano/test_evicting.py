"""One session of preempt or reclaim. Each table names the part of Volcano v1.15.1 that gives its values."""

import pytest

from tests.support.volcano import group, node, play, pod, queue, table, tiers

RUNS, KEPT, WAITS = pod("1/1", "n1"), pod("1/1", "n1", protected=True), pod("1/1")
PREEMPT = {"actions": "preempt", "tiers": tiers(["conformance", "gang", "priority", "proportion", "predicates"])}
DRY_RUNS = {"configurations": [{"name": "preempt", "arguments": {"enableTopologyAwarePreemption": True}}]}
ALONE = {
    "labels": {"app": "db"},
    "affinity": {
        "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [
                {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "host"}
            ]
        }
    },
}


def urgent(*pods, **more):
    return group(*pods, priority=9, **more)


# From TestPreempt and TestTopologyAwarePreempt in actions/preempt/preempt_test.go.
@pytest.mark.parametrize("mode", [{}, DRY_RUNS], ids=["plain", "topology-aware"])
@table(
    ("nodes", "capability", "groups", "evicted"),
    {
        "idle room": (["10/10"], "", {"a": group(RUNS, RUNS, WAITS, least=3)}, ""),
        "a job at its minimum does not starve": (["3/3"], "", {"a": group(RUNS, RUNS), "b": urgent(RUNS, WAITS)}, ""),
        "only up to the minimum": (["2/2"], "", {"a": group(RUNS, KEPT), "b": urgent(WAITS, WAITS)}, "a1"),
        "two for one large task": (["6/6"], "", {"a": group(RUNS, RUNS, KEPT), "b": urgent(pod("5/5"))}, "a1 a2"),
        "for room in the queue": (
            ["12/12"],
            "4/4",
            {"a": group(pod("3/3", "n1"), least=0), "b": urgent(pod("3/3"))},
            "a1",
        ),
        "the queue has room": (["12/12"], "6/6", {"a": group(pod("3/3", "n1")), "b": urgent(pod("3/3"))}, ""),
        "the lowest task that is not protected": (
            ["12/12"],
            "3/3",
            {"a": group(KEPT, RUNS, pod("1/1", "n1", priority=9)), "b": urgent(WAITS)},
            "a2",
        ),
        "a pod slot": ([node("12/12", 1)], "6/6", {"a": group(pod(on="n1"), least=0), "b": urgent(pod("3/3"))}, "a1"),
        "a pod slot, without requests": (
            [node("12/12", 1)],
            "6/6",
            {"a": group(pod(on="n1"), least=0), "b": urgent(pod())},
            "a1",
        ),
        "policy Never": (
            ["1/1"],
            "",
            {"a": group(RUNS, least=0), "b": urgent(pod("1/1", preemptionPolicy="Never"))},
            "",
        ),
        "too large for the queue": (["10/10"], "3/3", {"a": group(RUNS, RUNS), "b": urgent(pod("4/4"))}, ""),
        "only on the node where it works": (
            ["3/3", "4/4"],
            "6/6",
            {"a": group(RUNS, least=0), "b": urgent(pod("3/3")), "c": group(pod("4/4", "n2"), least=0)},
            "c1",
        ),
        "not from another queue": (
            ["2/2"],
            "4/4",
            {"a": group(RUNS, least=0, queue="other"), "b": group(RUNS, least=0), "c": urgent(WAITS)},
            "b1",
        ),
    },
)
def test_preempt(mode, nodes, capability, groups, evicted):
    assert play(PREEMPT | mode, nodes, groups, {"q": queue(capability=capability)}).evicted == evicted


# From normalPreempt and SelectVictimsOnNode in preempt.go. The first row is in TestTopologyAwarePreempt.
@table(
    ("size", "rule", "plain", "topology_aware"),
    {
        "anti-affinity on a full node": ("2/2", ALONE, "b1", "a1"),
        "anti-affinity on a node with room": ("9/9", ALONE, "", "a1"),
        "a host port on a full node": ("2/2", {"ports": [80]}, "b1", "a1"),
        "a host port on a node with room": ("9/9", {"ports": [80]}, "", "a1"),
    },
)
def test_only_topology_aware_preemption_evicts_the_pod_that_is_in_the_way(size, rule, plain, topology_aware):
    groups = {"a": group(pod("1/1", "n1", **rule), least=0), "b": group(RUNS, least=0), "c": urgent(pod("1/1", **rule))}
    assert [play(PREEMPT | mode, [size], groups).evicted for mode in ({}, DRY_RUNS)] == [plain, topology_aware]


# From preempt.go, the session's BuildVictimsPriorityQueue, and GetPodPreemptable.
@table(
    ("nodes", "groups", "evicted"),
    {
        "the lowest job first": (["2/2"], {"a": group(RUNS), "b": group(RUNS, priority=1), "c": urgent(WAITS)}, "a1"),
        "then the largest share": (["3/3"], {"a": group(RUNS, RUNS), "b": group(RUNS), "c": urgent(WAITS)}, "a2"),
        "a ready job before one that is not": (
            ["3/3"],
            {"a": group(RUNS), "b": group(RUNS, RUNS, least=3), "c": urgent(WAITS)},
            "a1",
        ),
        "between equal jobs, the lower task": (
            ["2/2"],
            {"a": group(RUNS), "b": group(pod("1/1", "n1", priority=1)), "c": urgent(WAITS)},
            "a1",
        ),
        "and then the newer": (["2/2"], {"a": group(RUNS), "b": group(RUNS), "c": urgent(WAITS)}, "b1"),
        "no victim is reprieved": (["4/4"], {"a": group(pod("3/3", "n1"), RUNS), "b": urgent(pod("3/3"))}, "a1 a2"),
        "a task without requests evicts none that has some": (
            [node("9/9", 1)],
            {"a": group(RUNS), "b": urgent(pod())},
            "",
        ),
        "an annotation that is no boolean protects": (
            ["1/1"],
            {"a": group(pod("1/1", "n1", annotations={"volcano.sh/preemptable": "yes"})), "b": urgent(WAITS)},
            "",
        ),
        "a taint rules the node out, whatever else does": (
            [node("1/1", spec={"taints": [{"key": "k", "effect": "NoSchedule"}]})],
            {"a": group(pod("1/1", "n1", ports=[80])), "b": urgent(pod("1/1", ports=[80]))},
            "",
        ),
        "a task that has preempted does not again": (
            ["1/1"],
            {"a": group(RUNS), "b": urgent(pod("1/1", status={"nominatedNodeName": "n1"}))},
            "",
        ),
        "room that is being released is enough": (
            ["2/2"],
            {"a": group(RUNS, pod("1/1", "n1", leaving=True)), "b": urgent(WAITS)},
            "",
        ),
        "all of a gang or nothing": (["2/2"], {"a": group(RUNS, KEPT), "b": urgent(WAITS, WAITS, least=2)}, ""),
        "within one job": (["1/1"], {"a": group(RUNS, pod("1/1", priority=1), least=2)}, "a1"),
    },
)
def test_victims_under_the_shipped_switches(nodes, groups, evicted):
    gang, drf = ({"name": name, "enablePreemptable": False} for name in ("gang", "drf"))
    config = {"actions": "preempt", "tiers": tiers(["priority", gang, "conformance"], [drf, "predicates"])}
    assert play(config, nodes, groups).evicted == evicted


def test_backfill_binds_a_task_that_preempt_has_pipelined_on_idle_room():
    assert play(PREEMPT | {"actions": "preempt, backfill"}, ["1/1"], {"a": group(pod())}).bound == "a1:n1"


def in_queues(*groups):
    return {name: group(*pods, queue=name, **more) for name, (pods, more) in zip("abc", groups, strict=False)}


# From TestReclaim in actions/reclaim/reclaim_test.go. Each group has the queue of its own name.
@table(
    ("nodes", "queues", "groups", "evicted"),
    {
        "from a queue above its share": (["3/3"], {}, [([KEPT, RUNS, KEPT], {}), ([WAITS], {})], "a2"),
        "from the last of equal queues": (["4/4"], {}, [([RUNS, RUNS], {}), ([RUNS, KEPT], {}), ([WAITS], {})], "b1"),
        "from the queue of the lower priority": (
            ["4/4"],
            {"a": queue(priority=5), "b": queue(priority=10), "c": queue(priority=1)},
            [([RUNS, KEPT], {}), ([RUNS, KEPT], {}), ([WAITS], {})],
            "a1",
        ),
        "policy Never": (
            ["1/1"],
            {"b": queue(weight=2)},
            [([RUNS], {"least": 0}), ([pod("1/1", preemptionPolicy="Never")], {"least": 0})],
            "",
        ),
        "for a closed queue": (["3/3"], {"b": queue(state="Closed")}, [([KEPT, RUNS, KEPT], {}), ([WAITS], {})], ""),
        "idle resources count": (
            ["10/2"],
            {"a": queue(priority=1), "b": queue(priority=2), "c": queue(weight=3)},
            [([RUNS], {"least": 0}), ([RUNS], {"least": 0}), ([pod("2/1")], {})],
            "a1",
        ),
        "for the task after one with policy Never": (
            ["2/2"],
            {},
            [([KEPT, RUNS], {}), ([pod("1/1", preemptionPolicy="Never"), WAITS], {"least": 2})],
            "a2",
        ),
        "idle room": (["10/10"], {"b": queue(weight=9)}, [([pod("2/2", "n1")], {"least": 0}), ([pod("3/3")], {})], ""),
    },
)
def test_reclaim(nodes, queues, groups, evicted):
    gang = {"name": "gang", "enableJobPipelined": False}
    config = {"actions": "reclaim", "tiers": tiers(["conformance", gang, "proportion", "priority"])}
    assert play(config, nodes, in_queues(*groups), queues).evicted == evicted


# From reclaim.go.
@table(
    ("actions", "nodes", "groups", "evicted"),
    {
        "the first node, and not the best": (
            "reclaim",
            ["2/2", "2/2"],
            [([pod("2/2", "n1"), pod("1/1", "n2"), pod("1/1", "n2")], {}), ([WAITS], {})],
            "a1",
        ),
        "a task that is bound but not running stays": (
            "reclaim",
            ["2/2"],
            [([RUNS, pod("1/1", "n1", status={"phase": "Pending"})], {}), ([WAITS], {})],
            "a1",
        ),
        "a gang cannot use a node without candidates": (
            "allocate, reclaim",
            ["3/3", "1/1"],
            [([RUNS, RUNS, RUNS], {"least": 2}), ([WAITS, WAITS], {"least": 2})],
            "",
        ),
        "unless preempt has pipelined a task there": (
            "allocate, preempt, reclaim",
            ["3/3", "1/1"],
            [([RUNS, RUNS, RUNS], {"least": 2}), ([WAITS, WAITS], {"least": 2})],
            "a3",
        ),
    },
)
def test_the_nodes_and_tasks_that_reclaim_tries(actions, nodes, groups, evicted):
    config = {"actions": actions, "tiers": tiers(["gang", "proportion", "predicates", "nodeorder"])}
    assert play(config, nodes, in_queues(*groups)).evicted == evicted
