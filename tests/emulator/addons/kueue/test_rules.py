"""Kueue's pure rules. The quotas of 9 and 12 CPUs are the example in Kueue's documentation of ClusterQueues."""

import pytest

from emulator.addons.kueue.api.specs import TopologyRequest
from emulator.addons.kueue.quota.packing import pack
from emulator.addons.kueue.quota.queues import Hierarchy
from tests.support.kueue import kueue, queue

CPU = ("any", "cpu")


def cohort(*queues):
    """The ClusterQueues by name, all in one cohort."""
    raw = {each["metadata"]["name"]: each | {"spec": each["spec"] | {"cohortName": "all"}} for each, _ in queues}
    return Hierarchy(raw, {}, {"any": kueue("ResourceFlavor", "any")}, {}, {}).queues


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
    queues = cohort(queue("a", 9, limits=limits_of_a), queue("b", 12, limits=limits_of_b))
    queues["b"].charge({CPU: used_by_b * 1000})
    assert queues["a"].available(CPU) == left_for_a * 1000


@pytest.mark.parametrize(("used", "weight", "share"), [(2, 1, 0), (4, 1, 200), (4, 2, 100), (4, 0, 200), (2, 0, 0)])
def test_the_fair_share_is_what_is_borrowed_over_what_can_be_lent_and_the_weight(used, weight, share):
    own = cohort(queue("a", 2, fairSharing={"weight": weight}), queue("b", 8))["a"]
    own.charge({CPU: used * 1000})
    assert own.share() == (share > 0 and weight == 0, share)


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
