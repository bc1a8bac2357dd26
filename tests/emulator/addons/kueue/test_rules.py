"""Kueue's pure rules. The quotas of 9 and 12 CPUs are the example in Kueue's documentation of ClusterQueues."""

import math

import pytest

from apiserver.model.core.shape import shape_of
from emulator.addons.kueue.api.configuration import stored_configuration
from emulator.addons.kueue.api.specs import TopologyRequest
from emulator.addons.kueue.quota.packing import pack
from emulator.addons.kueue.quota.queues import Hierarchy
from emulator.addons.kueue.quota.topology_capacity import TopologyCapacity
from emulator.addons.kueue.quota.usage_cache import UsageCache
from emulator.addons.kueue.quota.workload import Reservation, Workload
from emulator.addons.kueue.scheduler.flavors import Mode, nominate
from tests.support.builders import pod
from tests.support.kueue import kueue, queue

CPU = ("any", "cpu")
RECLAIMS = {"preemption": {"reclaimWithinCohort": "Any"}}
PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}


def cohort(*queues, flavors=("any",)):
    """A usage cache over ClusterQueues that all share one cohort."""
    raw = {each["metadata"]["name"]: each | {"spec": each["spec"] | {"cohortName": "all"}} for each, _ in queues}
    hierarchy = Hierarchy(raw, {}, {name: kueue("ResourceFlavor", name) for name in flavors}, {})
    return UsageCache(hierarchy, TopologyCapacity(None, lambda: None), stored_configuration({}))


def workload(name, cpu, priority=0, arrival=0):
    metadata = {"name": name, "namespace": "default", "uid": name, "creationTimestamp": "2025-01-01T00:00:00Z"}
    pod_sets = [{"name": "main", "count": 1, "template": pod(name, cpu=cpu)}]
    made = Workload({"metadata": metadata, "spec": {"podSets": pod_sets, "priority": priority}}, arrival)
    made.read_spec(lambda _, spec: shape_of(spec))
    made.take_rank(False)
    return made


def admit(cache, *admitted):
    """Each is a name, a queue, CPUs and a priority, in the order of their admission."""
    for arrival, (name, to, cpu, priority) in enumerate(admitted):
        each = workload(name, cpu, priority, arrival)
        each.reservation = Reservation(to, {CPU: cpu * 1000}, [])
        cache.add(each)


@pytest.mark.parametrize(
    ("limits_of_a", "limits_of_b", "used_by_b", "left_for_a"),
    [
        ({}, {}, 0, 21),
        ({}, {}, 12, 9),
        ({}, {}, 15, 6),
        ({"borrowingLimit": 1}, {}, 0, 10),
        ({"borrowingLimit": 0}, {}, 0, 9),
        ({}, {"lendingLimit": 1}, 0, 10),
        ({}, {"lendingLimit": 1}, 11, 10),
        ({}, {"lendingLimit": 1}, 12, 9),
        ({"lendingLimit": 2}, {}, 14, 7),
    ],
)
def test_a_queue_may_use_its_quota_and_what_the_others_lend(limits_of_a, limits_of_b, used_by_b, left_for_a):
    queues = cohort(queue("a", 9, limits=limits_of_a), queue("b", 12, limits=limits_of_b)).hierarchy.queues
    queues["b"].charge({CPU: used_by_b * 1000})
    assert queues["a"].available(CPU) == left_for_a * 1000


@pytest.mark.parametrize(
    ("used", "weight", "share"), [(2, 1, 0), (4, 1, 200), (4, 2, 100), (4, 0, math.inf), (2, 0, 0)]
)
def test_the_fair_share_is_what_is_borrowed_over_what_can_be_lent_and_the_weight(used, weight, share):
    own = cohort(queue("a", 2, fairSharing={"weight": weight}), queue("b", 8)).hierarchy.queues["a"]
    own.charge({CPU: used * 1000})
    assert own.share() == share


@pytest.mark.parametrize(
    ("policy", "admitted", "cpu", "priority", "mode", "victims"),
    [
        ({}, [], 21, 0, Mode.FIT, []),
        ({}, [], 22, 0, Mode.NO_FIT, []),
        ({}, [("loan", "b", 21, 0)], 9, 9, Mode.NO_VICTIMS, []),
        (RECLAIMS, [("loan", "b", 21, 9)], 9, 0, Mode.PREEMPT, ["loan"]),
        (RECLAIMS, [("loan", "b", 21, 0)], 10, 9, Mode.NO_FIT, []),
        (RECLAIMS, [("old", "b", 12, 0), ("new", "b", 9, 0)], 9, 0, Mode.PREEMPT, ["new"]),
        (RECLAIMS, [("low", "b", 12, 0), ("high", "b", 9, 1)], 9, 0, Mode.PREEMPT, ["low"]),
        (PREEMPTS, [("own", "a", 9, 0), ("full", "b", 12, 0)], 9, 1, Mode.PREEMPT, ["own"]),
        (PREEMPTS, [("own", "a", 9, 1), ("full", "b", 12, 0)], 9, 1, Mode.NO_VICTIMS, []),
        (PREEMPTS, [("small", "a", 1, 0), ("big", "a", 8, 1), ("full", "b", 12, 0)], 8, 2, Mode.PREEMPT, ["big"]),
    ],
)
def test_whom_a_workload_preempts(policy, admitted, cpu, priority, mode, victims):
    cache = cohort(queue("a", 9, **policy), queue("b", 12))
    admit(cache, *admitted)
    nomination = nominate(workload("asks", cpu, priority, arrival=9), cache.hierarchy.queues["a"], cache)
    assert (nomination.mode, [each.uid for each in nomination.victims]) == (mode, victims)
    assert cache.hierarchy.cohorts["all"].usage.get(CPU, 0) == 1000 * sum(each[2] for each in admitted)


@pytest.mark.parametrize(("when_can_borrow", "flavor"), [("MayStopSearch", "any"), ("TryNextFlavor", "other")])
def test_flavor_fungibility_decides_between_borrowing_and_the_next_flavor(when_can_borrow, flavor):
    flavors, rules = ("any", "other"), {"whenCanBorrow": when_can_borrow}
    cache = cohort(queue("a", 9, flavors, flavorFungibility=rules), queue("b", 12, flavors), flavors=flavors)
    admit(cache, ("first", "a", 9, 0))
    assert nominate(workload("asks", 1), cache.hierarchy.queues["a"], cache).flavors == {"main": {"cpu": flavor}}


ROOM = {("r1", "a"): 3, ("r1", "b"): 3, ("r2", "c"): 2, ("r2", "d"): 1}


@pytest.mark.parametrize(
    ("asked", "pods", "packed"),
    [
        (TopologyRequest(required="host"), 2, {"c": 2}),
        (TopologyRequest(required="host"), 4, 3),
        (TopologyRequest(required="rack"), 3, {"c": 2, "d": 1}),
        (TopologyRequest(required="rack"), 5, {"a": 3, "b": 2}),
        (TopologyRequest(required="rack"), 7, 6),
        (TopologyRequest(preferred="rack"), 7, {"a": 3, "b": 3, "d": 1}),
        (TopologyRequest(preferred="rack"), 10, 9),
    ],
)
def test_a_pod_set_takes_the_tightest_domain_that_holds_it(asked, pods, packed):
    found = pack(ROOM, ("rack", "host"), asked, pods)
    assert (found if isinstance(found, int) else {host: count for (_, host), count in found.items()}) == packed
