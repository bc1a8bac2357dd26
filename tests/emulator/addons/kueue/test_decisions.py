"""Who gets quota, in which flavor, and who loses it.

Each expected value is what Kueue's own scheduler (commit ff69552, on the way to 0.20) decides for the case. A
Workload's queue is the first letter of its name, and a name alone in the steps deletes that Workload.
"""

import json
from pathlib import Path

import pytest

from tests.support.kueue_cases import cohort, cq, play, pod_set, random_case, wl

LOWER, NEWER, NEXT, STOP = "LowerPriority", "LowerOrNewerEqualPriority", "TryNextFlavor", "MayStopSearch"
XY = {"x": 2, "y": 2}
WHILE_BORROWING = {"reclaim": "Any", "borrow": {"policy": LOWER}}
TREE = [cohort("all"), cohort("left", "all"), cohort("right", "all")]
FAIR, FINAL, INITIAL = (
    {},
    *({"preemptionStrategies": [each]} for each in ("LessThanOrEqualToFinalShare", "LessThanInitialShare")),
)


def ones(names, priority=0):
    return [wl(name, 1, priority) for name in names.split()]


ORDER = {
    "priority before age": ([cq("a", 1)], [*ones("a1 a2"), wl("a3", 1, 1), "a1"], "a3:x"),
    "age among equals": ([cq("a", 1)], [*ones("a1 a2 a3"), "a1"], "a2:x"),
    "best effort passes the head": ([cq("a", 3)], [wl("a1", 2), wl("a2", 2), wl("a3", 1)], "a1:x a3:x"),
    "strict waits behind the head": ([cq("a", 3, strict=True)], [wl("a1", 2), wl("a2", 2), wl("a3", 1)], "a1:x"),
    "strict waits behind a head that can never fit": ([cq("a", 3, strict=True)], [wl("a1", 4), wl("a2", 1)], ""),
    "an owner before a borrower of higher priority": (
        [cq("a", 2), cq("b", 0)],
        [wl("b1", 2), wl("b2", 2, 9), wl("a1", 2), "b1"],
        "a1:x",
    ),
    "priority among borrowers": (
        [cq("a", 0), cq("b", 0), cq("c", 2)],
        [wl("c1", 2), wl("a1", 2), wl("b1", 2, 1), "c1"],
        "b1:x",
    ),
    "a near borrower before a far one": (
        [*TREE, cq("a", 0, "right"), cq("b", 0, "left"), cq("c", 2, "left")],
        [wl("c1", 2), wl("a1", 2, 9), wl("b1", 2), "c1"],
        "b1:x",
    ),
    "a strict head that cannot reclaim keeps borrowers off": (
        [cq("a", 3, strict=True), cq("b", 0)],
        [wl("b1", 1), wl("a1", 3), wl("b2", 1)],
        "b1:x",
    ),
    "a head that can reclaim from anyone does not": (
        [cq("a", 3, strict=True, reclaim="Any"), cq("b", 0)],
        [wl("a1", 1), wl("a2", 3), wl("b1", 1)],
        "a1:x b1:x",
    ),
    "a borrowing limit": ([cq("a", (1, 1)), cq("b", 9)], ones("a1 a2 a3"), "a1:x a2:x"),
    "a lending limit": ([cq("a", 0), cq("b", (9, None, 1))], ones("a1 a2"), "a1:x"),
    "a cohort's own quota": ([cohort("all", cpu=1), cq("a", 1)], ones("a1 a2 a3"), "a1:x a2:x"),
    "a cohort's borrowing limit": (
        [cohort("all", cpu=9), cohort("left", "all", (0, 1)), cq("a", 1, "left")],
        ones("a1 a2 a3"),
        "a1:x a2:x",
    ),
}
FLAVORS = {
    "the first that fits": ([cq("a", XY)], [wl("a1", 2), wl("a2", 2)], "a1:x a2:y"),
    "a node selector": ([cq("a", XY)], [wl("a1", 1, on="y")], "a1:y"),
    "each pod set on its own": ([cq("a", XY)], [wl("a1", 2, more=[pod_set(1, name="aside")])], "a1:x+y"),
    "each resource group on its own": ([cq("a", XY, gpu={"g": 1, "h": 2})], [wl("a1", 1, gpu=2)], "a1:xh"),
    "a resource that the queue lacks": ([cq("a", 2)], [wl("a1", 1, gpu=1)], ""),
    "none of a resource that the queue lacks": ([cq("a", 2)], [wl("a1", 1, gpu=0)], "a1:x"),
    "none of a resource that the queue has": ([cq("a", 2, gpu=1)], [wl("a1", 1, gpu=0)], "a1:xg"),
    "borrowing before the next flavor": ([cq("a", XY), cq("b", XY)], [wl("a1", 2), wl("a2", 2)], "a1:x a2:x"),
    "the next flavor before borrowing": (
        [cq("a", XY, whenCanBorrow=NEXT), cq("b", XY)],
        [wl("a1", 2), wl("a2", 2)],
        "a1:x a2:y",
    ),
    "the first flavor if all must borrow": ([cq("a", XY, whenCanBorrow=NEXT), cq("b", XY)], [wl("a1", 3)], "a1:x"),
    "the next flavor before preempting": ([cq("a", XY, own=LOWER)], [wl("a1", 2), wl("a2", 2, 1)], "a1:x a2:y"),
    "preempting before the next flavor": (
        [cq("a", XY, own=LOWER, whenCanPreempt=STOP)],
        [wl("a1", 2), wl("a2", 2, 1)],
        "a1:y a2:x",
    ),
    "no stop at a flavor without victims": (
        [cq("a", XY, own=LOWER, whenCanPreempt=STOP)],
        [wl("a1", 2, 2), wl("a2", 2, 1)],
        "a1:x a2:y",
    ),
    "the flavor that has victims": (
        [cq("a", XY, own=LOWER)],
        [wl("a1", 2, 2), wl("a2", 2), wl("a3", 2, 1)],
        "a1:x a3:y",
    ),
    "reclaiming before preempting": (
        [cq("a", XY, own=LOWER, reclaim="Any"), cq("b", {"y": 0})],
        [wl("a1", 2), wl("b1", 2), wl("a2", 2, 1)],
        "a1:x a2:y",
    ),
    "borrowing over preemption": (
        [cq("a", {"x": 2, "y": 0}, own=LOWER, whenCanBorrow=NEXT), cq("b", {"y": 2})],
        [wl("a1", 2, on="x"), wl("a2", 2, 1)],
        "a1:x a2:y",
    ),
    "preemption over borrowing": (
        [
            cq("a", {"x": 2, "y": 0}, own=LOWER, whenCanBorrow=NEXT, preference="PreemptionOverBorrowing"),
            cq("b", {"y": 2}),
        ],
        [wl("a1", 2, on="x"), wl("a2", 2, 1)],
        "a2:x",
    ),
    "the nearer lender": (
        [*TREE, cq("a", {"x": 0, "y": 0}, "left", whenCanBorrow=NEXT), cq("b", {"y": 2}, "left"), cq("c", 2, "right")],
        [wl("a1", 2)],
        "a1:y",
    ),
}
PREEMPTION = {
    "never by default": ([cq("a", 1)], [wl("a1", 1), wl("a2", 1, 9)], "a1:x"),
    "the lowest priority first": ([cq("a", 2, own=LOWER)], [wl("a1", 1), wl("a2", 1, 1), wl("a3", 1, 2)], "a2:x a3:x"),
    "the latest among equals": ([cq("a", 2, own=LOWER)], [*ones("a1 a2"), wl("a3", 1, 1)], "a1:x a3:x"),
    "not an equal": ([cq("a", 1, own=LOWER)], ones("a1 a2"), "a1:x"),
    "a newer equal": ([cq("a", 3, own=NEWER)], [wl("a1", 2), wl("a2", 3), wl("a3", 1), "a1"], "a2:x"),
    "not an older equal": ([cq("a", 1, own=NEWER)], ones("a1 a2"), "a1:x"),
    "no more victims than needed": (
        [cq("a", 4, own=LOWER)],
        [wl("a1", 1), wl("a2", 3, 1), wl("a3", 3, 2)],
        "a1:x a3:x",
    ),
    "nobody if all would not do": ([cq("a", 3, own=LOWER)], [wl("a1", 1), wl("a2", 2, 2), wl("a3", 2, 1)], "a1:x a2:x"),
    "only users of what is short": (
        [cq("a", 9, gpu=1, own=LOWER)],
        [wl("a1", 1), wl("a2", 1, 1, gpu=1), wl("a3", 1, 2, gpu=1)],
        "a1:x a3:xg",
    ),
    "any borrower": ([cq("a", 2, reclaim="Any"), cq("b", 0)], [wl("b1", 2, 9), wl("a1", 2)], "a1:x"),
    "only a lower borrower": ([cq("a", 2, reclaim=LOWER), cq("b", 0)], [wl("b1", 2), wl("a1", 2)], "b1:x"),
    "not a queue within its quota": (
        [cq("a", 1, reclaim="Any"), cq("b", 1), cq("c", 0)],
        [wl("c1", 1, 5), wl("b1", 1), wl("a1", 1)],
        "a1:x b1:x",
    ),
    "a borrower before one's own": (
        [cq("a", 2, own=LOWER, reclaim="Any"), cq("b", 0)],
        [wl("a1", 1), wl("b1", 1, 5), wl("a2", 1, 1)],
        "a1:x a2:x",
    ),
    "no reclaiming in order to borrow": (
        [cq("a", 1, reclaim="Any"), cq("b", 1)],
        [wl("b1", 2), wl("a1", 2, 9)],
        "b1:x",
    ),
    "unless the queue allows it": ([cq("a", 1, **WHILE_BORROWING), cq("b", 1)], [wl("b1", 2), wl("a1", 2, 9)], "a1:x"),
    "and then only below the threshold": (
        [cq("a", 1, reclaim="Any", borrow={"policy": LOWER, "maxPriorityThreshold": 0}), cq("b", 1)],
        [wl("b1", 2, 1), wl("a1", 2, 9)],
        "b1:x",
    ),
    "nor an equal while borrowing": ([cq("a", 1, **WHILE_BORROWING), cq("b", 1)], [wl("b1", 2), wl("a1", 2)], "b1:x"),
    "a subtree takes back what it lent": (
        [*TREE, cq("a", 0, "left", reclaim="Any"), cq("b", 2, "left"), cq("c", 0, "right")],
        [wl("c1", 2, 9), wl("a1", 2)],
        "a1:x",
    ),
    "but not from a neighbour in it": (
        [*TREE, cq("a", 0, "left", reclaim="Any"), cq("b", 2, "left"), cq("c", 0, "left")],
        [wl("c1", 2), wl("a1", 2, 9)],
        "c1:x",
    ),
    "nor from a subtree within its quota": (
        [*TREE, cq("a", 1, "left", reclaim="Any"), cq("b", 0, "left"), cq("c", 0, "right"), cq("d", 1, "right")],
        [wl("c1", 1), wl("b1", 1, 5), wl("a1", 1)],
        "a1:x c1:x",
    ),
}
PARTIAL_ADMISSION = {
    "all if all fit": ([cq("a", 4)], [wl("a1", 1, pods=4, least=1)], "a1:x*4"),
    "as many as fit": ([cq("a", 7)], [wl("a1", 2, pods=5, least=1)], "a1:x*3"),
    "no fewer than the least": ([cq("a", 2)], [wl("a1", 1, pods=5, least=3)], ""),
    "with borrowed quota": ([cq("a", 1), cq("b", 2)], [wl("a1", 1, pods=5, least=1)], "a1:x*3"),
    "preempting before shrinking": ([cq("a", 4, own=LOWER)], [wl("a1", 2), wl("a2", 1, 1, pods=4, least=1)], "a2:x*4"),
    "shrinking and preempting": ([cq("a", 4, own=LOWER)], [wl("a1", 2), wl("a2", 1, 1, pods=9, least=3)], "a2:x*4"),
    "pod sets shrink in proportion": (
        [cq("a", 9)],
        [wl("a1", 1, pods=10, least=2, more=[pod_set(1, 5, 1, name="aside")])],
        "a1:x*6+x*3",
    ),
    "no growth later": ([cq("a", 4)], [wl("a1", 2), wl("a2", 1, pods=4, least=1), "a1"], "a2:x*2"),
}
SHARED = [cohort("all", cpu=4), cq("a", 0, reclaim="Any"), cq("b", 0, reclaim="Any")]
FAIR_SHARING = {
    "the lower share before priority": (
        [cohort("all", cpu=3), cq("a", 0), cq("b", 0)],
        [*ones("a1 a2 a3"), wl("a4", 1, 9), wl("b1", 1), "a1"],
        "a2:x a3:x b1:x",
        FAIR,
    ),
    "priority among equal shares": (
        [cohort("all", cpu=1), cq("a", 0), cq("b", 0)],
        [*ones("a1 a2"), wl("b1", 1, 1), "a1"],
        "b1:x",
        FAIR,
    ),
    "the greater weight": (
        [cohort("all", cpu=1), cq("a", 0), cq("b", 0, weight=2)],
        [*ones("a1 a2 b1"), "a1"],
        "b1:x",
        FAIR,
    ),
    "the smaller loan among weights of 0": (
        [cohort("all", cpu=2), cq("a", 0, weight=0), cq("b", 0, weight=0)],
        [wl("a1", 2), wl("a2", 2), wl("b1", 1), "a1"],
        "b1:x",
        FAIR,
    ),
    "an owner first, though it borrows something else": (
        [cq("a", 2, gpu=0), cq("b", 1, gpu=0), cq("c", 0, gpu=4)],
        [wl("a1", None, gpu=4), wl("c1", 3), wl("b1", 2), wl("a2", 2), "c1"],
        "a1:g a2:x",
        FAIR,
    ),
    "preemption until shares are equal": (SHARED, ones("a1 a2 a3 a4 b1 b2 b3"), "a1:x a2:x b1:x b2:x", FAIR),
    "from the highest share": (
        [*SHARED, cq("c", 0, reclaim="Any")],
        ones("a1 a2 a3 b1 c1"),
        "a1:x a2:x b1:x c1:x",
        FAIR,
    ),
    "the final share spares a large workload": (SHARED, [wl("a1", 4), wl("b1", 1)], "a1:x", FINAL),
    "the initial share does not": (SHARED, [wl("a1", 4), wl("b1", 1)], "b1:x", INITIAL),
    "both by default": (SHARED, [wl("a1", 4), wl("b1", 1)], "b1:x", FAIR),
    "an owner reclaims whatever its share": (
        [cq("a", 2, gpu=0, reclaim="Any"), cq("b", 1, gpu=4)],
        [wl("a1", None, gpu=4), wl("b1", 2), wl("a2", 2)],
        "a1:g a2:x",
        FAIR,
    ),
    "cohorts are compared before queues": (
        [cohort("all", cpu=4), *TREE[1:], cq("a", 0, "left"), cq("b", 0, "left"), cq("c", 0, "right", reclaim="Any")],
        ones("a1 a2 a3 b1 c1 c2 c3"),
        "a1:x b1:x c1:x c2:x",
        FAIR,
    ),
}
CASES = {
    f"{subject}: {name}": case
    for subject, table in (
        ("order", ORDER),
        ("flavors", FLAVORS),
        ("preemption", PREEMPTION),
        ("partial", PARTIAL_ADMISSION),
        ("fair sharing", FAIR_SHARING),
    )
    for name, case in table.items()
}
RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_what_holds_quota_in_the_end(name):
    queues, steps, expected, *fair = CASES[name]
    assert list(play(queues, steps, *fair))[-1] == expected


@pytest.mark.parametrize("seed", RECORDED)
def test_each_step_of_a_random_case_ends_as_it_did_upstream(seed):
    assert list(play(*random_case(int(seed)))) == RECORDED[seed]


def test_time_passes_although_workloads_preempt_each_other_in_a_circle():
    assert len(list(play(*random_case(15)))) == 20  # upstream never settles at the 15th step
