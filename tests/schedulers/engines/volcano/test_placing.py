"""One session of enqueue, allocate and backfill. Each table names the part of Volcano v1.15.1 that gives its values."""

import pytest

from tests.support.volcano import group, node, play, pod, queue, table, tiers

PREFERS_N1 = {
    "preferredDuringSchedulingIgnoredDuringExecution": [
        {"weight": 1, "preference": {"matchExpressions": [{"key": "host", "operator": "In", "values": ["n1"]}]}}
    ]
}


def for_role(role, count=1):
    return [pod("1/1", role=role, nodeSelector={"for": role})] * count


def node_for(role, size):
    return node(size, metadata={"labels": {"for": role}})


# From TestAllocate in actions/allocate/allocate_test.go.
@table(
    ("nodes", "groups", "bound"),
    {
        "a role that fits nowhere does not stop the next": (
            [node_for("worker", "2/4")],
            {"a": group(*for_role("master"), *for_role("worker"))},
            "a2:n1",
        ),
        "a role's extra task may fail": (
            [node_for("master", "1/2"), node_for("worker", "1/2")],
            {"a": group(*for_role("master", 2), *for_role("worker", 2), least=2, roles={"master": 1, "worker": 1})},
            "a1:n1 a3:n2",
        ),
        "a role below its minimum stops the job": (
            [node_for("master", "1/2"), node_for("worker", "2/2")],
            {"a": group(*for_role("master", 2), *for_role("worker", 2), least=2, roles={"master": 2, "worker": 0})},
            "",
        ),
        "no minimum": (["2/4"], {"a": group(pod("1/1"), pod("1/1"), least=0)}, "a1:n1 a2:n1"),
        "two queues take turns": (
            ["2/4"],
            {name: group(pod("1/1"), pod("1/1"), least=0, queue=name) for name in "ab"},
            "a1:n1 b1:n1",
        ),
        "a queue whose task is too large blocks no other": (
            ["2/4"],
            {"a": group(pod("3/1"), least=0), "b": group(pod("1/1"), least=0, queue="r")},
            "b1:n1",
        ),
    },
)
def test_allocate(nodes, groups, bound):
    config = {"actions": "allocate", "tiers": tiers(["gang", "drf", "proportion", "predicates", "nodeorder"])}
    assert play(config, nodes, groups).bound == bound


# From TestFareShareAllocate in the same file.
@table(
    ("others", "bound"),
    {
        "the emptier queue goes first": ({"b": group(pod("2/2")), "c": group(pod("3/2"), queue="r")}, "c1:n1"),
        "a queue is ranked again after each job": (
            {"b": group(pod("2/2")), "c": group(pod("2/2"), queue="r"), "d": group(pod("1/1"), queue="r")},
            "b1:n1 c1:n1",
        ),
        "a job without pending tasks is passed over": ({"b": group(pod("2/2"))}, "b1:n1"),
    },
)
def test_queues_go_by_their_shares(others, bound):
    proportion = {"name": "proportion", "enabledAllocatable": False, "enabledOverused": False}
    config = {"actions": "allocate", "tiers": tiers(["drf", proportion])}
    assert play(config, ["5/5"], {"a": group(pod("1/1", "n1"), phase="Running"), **others}).bound == bound


# From allocate.go, backfill.go, JobInfo's IsReady and NeedContinueAllocating, and the session's JobOrderFn.
@table(
    ("nodes", "groups", "bound"),
    {
        "a role is given up after one failure": (
            ["2", "2"],
            {"a": group(pod("3", role="w"), pod("1", role="w"))},
            "",
        ),
        "tasks without a role are each tried": (["2", "/1"], {"a": group(pod("1/1"), pod("1"))}, "a2:n1"),
        "a task without requests counts before it is placed": (
            [node("2", pods=1)],
            {"a": group(pod("1"), pod(), least=2)},
            "a1:n1",
        ),
        "backfill binds a gang in part": (
            [node("2", pods=2)],
            {"a": group(pod(), pod(), pod(), least=3)},
            "a1:n1 a2:n1",
        ),
        "groups of one second go by name": (["1"], {"b": group(pod("1")), "a": group(pod("1"))}, "a1:n1"),
        "the annotation outranks the pod's priority": (
            ["1"],
            {"a": group(pod("1", priority=5), pod("1", annotations={"volcano.sh/task-priority": "6"}))},
            "a2:n1",
        ),
        "the nominated node comes before a better one": (
            ["2", "2"],
            {"a": group(pod("1", status={"nominatedNodeName": "n2"}, affinity={"nodeAffinity": PREFERS_N1}))},
            "a1:n2",
        ),
        "a gang that waits for room keeps the idle part from a later job": (
            ["2"],
            {"a": group(pod("1", "n1", leaving=True)), "b": group(pod("1"), pod("1"), least=2), "c": group(pod("1"))},
            "",
        ),
        "pod slots count towards a job's dominant share": (
            [node("100", pods=4)],
            {"a": group(pod("0.1", "n1"), pod("0.1", "n1"), pod("0.1")), "b": group(pod("10", "n1"), pod("10"))},
            "b2:n1",
        ),
    },
)
def test_the_shipped_configuration_places(nodes, groups, bound):
    assert play(None, nodes, groups).bound == bound


def waiting(needs, **more):
    return group(phase="Pending", needs=needs, **more)


def driver(phase="Running", **more):
    return group(pod("1", "n1"), phase=phase, needs="3", **more)


# From OnSessionOpen of plugins/proportion and plugins/capacity, and TestNoDoubleCountingForInqueueJobWithBindingTasks.
@pytest.mark.parametrize("plugin", ["proportion", "capacity"])
@table(
    ("first", "most"),
    {
        "an enqueued group holds its minimum": (group(needs="3"), 1),
        "its placed tasks are not counted twice": (driver("Inqueue", least=3), 1),
        "a running group holds what it has not used yet": (driver(), 1),
        "a running group below minMember holds only what it uses": (driver(least=2), 3),
        "what is used above the minimum does not count": (group(*[pod("1", "n1")] * 3, phase="Running", needs="1"), 3),
        "a group without a minimum is all elastic": (group(pod("3", "n1"), phase="Running"), 4),
        "gated tasks are deducted": (group(pod("2", schedulingGates=[{"name": "wait"}]), needs="3"), 3),
        "a completed group holds nothing": (group(needs="3", phase="Completed"), 4),
    },
)
def test_enqueue_stays_within_the_queues_capability(plugin, first, most):
    groups = {"a": first, "b": waiting(str(most + 1)), "c": waiting(str(most)), "d": waiting("1")}
    config = {"actions": "enqueue", "tiers": tiers([plugin])}
    assert play(config, ["16"], groups, {"q": queue(capability="4")}).enqueued == "c"


# From plugins/overcommit/overcommit.go: five CPUs allow six.
@table(
    ("first", "most"),
    {
        "a running group holds what it has not used yet": (driver(), 3),
        "an enqueued group's placed tasks are counted twice": (driver("Inqueue", least=3), 2),
        "elastic tasks count": (group(pod("4", "n1"), phase="Running", needs="1"), 2),
    },
)
def test_enqueue_stays_within_a_multiple_of_the_cluster(first, most):
    groups = {"a": first, "b": waiting(str(most + 1)), "c": waiting(str(most))}
    assert play({"actions": "enqueue", "tiers": tiers(["overcommit"])}, ["5"], groups).enqueued == "c"


# From TestEnqueueAndAllocable in plugins/proportion/proportion_test.go.
@table(
    ("size", "in_queue", "bound"),
    {
        "only CPU, in a queue that is full of memory": ("1", "q", "c1:n1"),
        "only memory, in a queue that is full of CPU": ("/1", "r", "c1:n2"),
        "both": ("1/1", "q", ""),
        "a closed queue": ("1", "closed", ""),
    },
)
def test_only_the_requested_resources_must_fit_the_queue(size, in_queue, bound):
    groups = {
        "a": group(pod("1/2", "n1"), phase="Running", needs="1/2"),
        "b": group(pod("2/1", "n2"), phase="Running", needs="2/1", queue="r"),
        "c": group(pod(size), phase="Pending", needs=size, queue=in_queue),
    }
    queues = {"q": queue(capability="2/2"), "r": queue(capability="3/3"), "closed": queue(state="Closed")}
    config = {"actions": "enqueue, allocate", "tiers": tiers(["proportion"])}
    assert play(config, ["2/2", "2/2"], groups, queues) == (bound, "", "c" if bound else "")


# From plugins/sla/sla.go and the session's JobEnqueueable. The groups were created years before the session.
@table(
    ("layout", "waiting_time", "enqueued"),
    {
        "an overdue job passes a later tier": ((["sla"], ["overcommit"]), "1m", "a"),
        "but not its own": ((["sla", "overcommit"],), "1m", ""),
        "a job that has time left does not": ((["sla"], ["overcommit"]), "900000h", ""),
        "nor one whose annotation is faulty": ((["sla"], ["overcommit"]), "soon", ""),
    },
)
def test_sla(layout, waiting_time, enqueued):
    groups = {"a": waiting("9", annotations={"sla-waiting-time": waiting_time})}
    assert play({"actions": "enqueue", "tiers": tiers(*layout)}, ["5"], groups).enqueued == enqueued
