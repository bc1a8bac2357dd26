"""One session under the capacity plugin. The values are from plugins/capacity of Volcano v1.15.1."""

from tests.support.volcano import group, play, pod, queue, table, tiers

GANG = {"name": "gang", "enableReclaimable": False}


def in_tree(level=0):
    capacity = {"name": "capacity", "enableHierarchy": True, "arguments": {"ancestorReclaimLevel": level}}
    return {"actions": "enqueue, reclaim, allocate", "tiers": tiers([capacity, "predicates", GANG, "priority"])}


def by_queue(**pods):
    """Return one group for each queue, with the queue's name."""
    return {name: group(*each, queue=name) for name, each in pods.items()}


# From Test_capacityPlugin_OnSessionOpenWithoutHierarchy, but for the last four rows, which are from capacity.go.
@table(
    ("nodes", "queues", "groups", "bound", "evicted"),
    {
        "within the capability": (
            ["2/4"],
            {"a": queue(capability="2/2")},
            by_queue(a=[pod("1/1", "n1"), pod("1/1")]),
            "a2:n1",
            "",
        ),
        "past it": (["2/4"], {"a": queue(capability="1.5/1.5")}, by_queue(a=[pod("1/1", "n1"), pod("1/1")]), "", ""),
        "what was borrowed is reclaimed": (
            ["2/4", "2/4"],
            {"a": queue("2/4"), "b": queue("2/4")},
            by_queue(a=[pod("2/4", "n1", protected=True), pod("2/4", "n2")], b=[pod("2/4")]),
            "",
            "a2",
        ),
        "GPUs are reclaimed for a queue that has too much CPU": (
            ["2/4/10", "2/4/10"],
            {"a": queue("2/4/10"), "b": queue("2/4/10")},
            by_queue(a=[pod("//10", "n1", protected=True), pod("//10", "n2")], b=[pod("2/4", "n1"), pod("2/4", "n2")])
            | {"c": group(pod("//10"), queue="b")},
            "",
            "a2",
        ),
        "the queue of the higher priority goes first": (
            ["2/4"],
            {"a": queue(priority=1), "b": queue(priority=10)},
            by_queue(a=[pod("2/4")], b=[pod("2/4")]),
            "b1:n1",
            "",
        ),
        "one resource within deserved is enough": (
            ["2/4"],
            {"a": queue("2/2", "4/4"), "b": queue("0/0", "2/2")},
            by_queue(a=[pod("1/3", "n1")], b=[pod("1/1", "n1")]) | {"c": group(pod("1/1"), queue="a")},
            "",
            "b1",
        ),
        "none is not": (
            ["2/4"],
            {"a": queue("1/2", "4/4"), "b": queue("0/0", "2/2")},
            by_queue(a=[pod("1/1", "n1")], b=[pod("1/1", "n1")]) | {"c": group(pod("1/2"), queue="a")},
            "",
            "",
        ),
        "a queue at its deserved keeps its tasks": (
            ["4/8/4"],
            {"a": queue("2/4/2"), "c": queue("2/4/2")},
            by_queue(a=[pod("2/4", "n1")], b=[pod("//1", "n1")], c=[pod("2/1/1", "n1")])
            | {"d": group(pod("2/3/1"), queue="c")},
            "",
            "",
        ),
        "a victim holds something that the task wants": (
            ["4/8/1"],
            {"a": queue("2/2"), "b": queue("2/4/1")},
            by_queue(a=[pod("/4", "n1"), pod("1", "n1"), pod("//1", "n1")], b=[pod("2/4", "n1")])
            | {"c": group(pod("1//1"), queue="b")},
            "",
            "a3",
        ),
        "deserved GPUs protect a task's CPU": (
            ["4/8/1"],
            {"a": queue("//1"), "b": queue("2/2")},
            by_queue(a=[pod("4/4/1", "n1")], b=[pod("1/1")]),
            "",
            "",
        ),
        "nothing is reclaimed past the capability": (
            ["8/100", "2/100"],
            {"a": queue("8/100", "8/100"), "b": queue(capability="2/5")},
            by_queue(a=[pod("7/90", "n1")], b=[pod("2/5", "n2")]) | {"c": group(pod("2/5"), queue="a")},
            "",
            "",
        ),
        "idle room is borrowed": (
            ["2"],
            {"a": queue("1"), "b": queue("1")},
            by_queue(a=[pod("1")] * 2),
            "a1:n1 a2:n1",
            "",
        ),
        "a guarantee is not": (["2"], {"b": queue("1", guarantee="1")}, by_queue(a=[pod("1")] * 2), "a1:n1", ""),
        "a victim's queue keeps its guarantee": (
            ["4"],
            {"a": queue("2", guarantee="2"), "b": queue("2")},
            by_queue(a=[pod("3", "n1")], b=[pod("2")]),
            "",
            "",
        ),
        "a queue that deserves nothing goes last": (
            ["2"],
            {"b": queue("1")},
            by_queue(a=[pod("1")], b=[pod("1", "n1"), pod("1")]),
            "b2:n1",
            "",
        ),
    },
)
def test_flat_queues(nodes, queues, groups, bound, evicted):
    config = {"actions": "allocate, reclaim", "tiers": tiers(["capacity", "predicates", GANG])}
    assert play(config, nodes, groups, queues)[:2] == (bound, evicted)


TEAMS = {
    "team": queue("4/4", "4/4"),
    "a": queue("2/2", "4/4", parent="team"),
    "b": queue("2/2", "4/4", parent="team"),
    "c": queue("0/0", "4/4", parent="team"),
    "other": queue("2/2", "4/4"),
}
UNSTATED = {"top": queue(capability="2/4"), "a": queue(parent="top"), "b": queue(parent="top")}


# From Test_capacityPlugin_OnSessionOpenWithHierarchy, but for the last three rows, which are from capacity.go.
@table(
    ("queues", "groups", "outcome"),
    {
        "a leaf": (TEAMS, by_queue(a=[pod("1/1")]), ("a1:n1", "", "")),
        "a parent": (TEAMS, by_queue(team=[pod("1/1")]), ("", "", "")),
        "a leaf borrows": (TEAMS, {"a": group(pod("2/2"), pod("2/2"), least=2, queue="a")}, ("a1:n1 a2:n1", "", "")),
        "a sibling loses first": (
            TEAMS,
            by_queue(other=[pod("4/4", "n1")], a=[pod("2/2", "n1", protected=True), pod("2/2", "n1")], b=[pod("2/2")]),
            ("", "a2", ""),
        ),
        "the parent is full": (
            TEAMS,
            by_queue(a=[pod("2/2", "n1")], b=[pod("2/2", "n1")], c=[pod("3/3")]),
            ("", "", ""),
        ),
        "an unstated resource has no limit": (
            {"top": queue(capability="/4"), "a": queue(capability="/2", parent="top")},
            by_queue(a=[pod("1")]),
            ("a1:n1", "", ""),
        ),
        "siblings share their parent's capability at enqueue": (
            UNSTATED,
            {name: group(phase="Pending", needs="2/4", queue=name) for name in "ab"},
            ("", "", "a"),
        ),
        "each leaf has its own limit of GPUs": (
            {"top": queue(), **{name: queue(capability="4/4/4", parent="top") for name in "ab"}},
            by_queue(a=[pod("1/1/4")], b=[pod("1/1/4")]),
            ("a1:n1 b1:n1", "", ""),
        ),
        "from a sibling that deserves nothing": (
            {"top": queue("//4"), "a": queue("//4", parent="top"), "b": queue(parent="top")},
            by_queue(a=[pod("1/1/4")], b=[pod("1/1/4", "n1"), pod("1/1/4", "n1", protected=True)]),
            ("", "b1", ""),
        ),
        "a job in a parent stops every queue": (TEAMS, by_queue(team=[], other=[pod("1/1")]), ("", "", "")),
        "so does a missing parent": ({"a": queue(parent="gone")}, by_queue(b=[pod("1/1")]), ("", "", "")),
        "the emptier branch goes before the emptier leaf": (
            {
                "x": queue("4"),
                "y": queue("8"),
                "a": queue("2", parent="x"),
                "b": queue("2", parent="x"),
                "c": queue("4", parent="y"),
            },
            by_queue(a=[pod("4", "n1", protected=True)], b=[pod("2")], c=[pod("2", "n1", protected=True), pod("2")]),
            ("c2:n1", "", ""),
        ),
    },
)
def test_a_tree_of_queues(queues, groups, outcome):
    assert play(in_tree(), ["8/8/8"], groups, queues) == outcome


PROJECTS = {
    "small": queue("//1", "//2"),
    "a": queue(parent="small"),
    "large": queue("//3", "//4"),
    "b": queue(parent="large"),
    "c": queue("//3", "//3", parent="large"),
}
BRANCHES = {
    "left": queue("2/2", "4/4"),
    "x": queue("2/2", "2/2", parent="left"),
    "a": queue("2/2", "2/2", parent="x"),
    "right": queue("3/3", "4/4"),
    "y": queue("1/1", "2/2", parent="right"),
    "b": queue("1/1", "2/2", parent="y"),
}
GPU, WHOLE_NODE = pod("//1", "n1", priority=2), by_queue(a=[pod("2/2")], b=[pod("2/2", "n1")])


# From Test_capacityPlugin_AncestorReclaimScenarios. The first row is the second without the argument.
@table(
    ("level", "size", "queues", "groups", "evicted"),
    {
        "a leaf that deserves nothing": (0, "//4", PROJECTS, by_queue(a=[pod("//1")], z=[pod("//4", "n1")]), ""),
        "reclaims by its parent's right": (1, "//4", PROJECTS, by_queue(a=[pod("//1")], z=[pod("//4", "n1")]), "z1"),
        "from a parent above its own": (
            1,
            "//4",
            PROJECTS,
            by_queue(a=[pod("//1")], b=[pod("//1", "n1"), GPU, GPU, GPU]),
            "b1",
        ),
        "from a sibling": (1, "//4", PROJECTS, by_queue(a=[GPU], b=[GPU, GPU, GPU], c=[pod("//1")]), "b3"),
        "not from a leaf within its own": (
            1,
            "//2",
            {
                "x": queue("//1"),
                "a": queue("//1", parent="x"),
                "b": queue(parent="x"),
                "y": queue("//1"),
                "c": queue("//1", parent="y"),
            },
            by_queue(a=[GPU], b=[pod("//1", "n1", protected=True)], c=[pod("//1")]),
            "",
        ),
        "only the leaf counts": (0, "2/2", BRANCHES, WHOLE_NODE, "b1"),
        "the parent is above its own too": (1, "2/2", BRANCHES, WHOLE_NODE, "b1"),
        "the grandparent is not": (2, "2/2", BRANCHES, WHOLE_NODE, ""),
        "siblings that deserve nothing": (1, "2/2", UNSTATED | {"top": queue("4/4", "4/4")}, WHOLE_NODE, ""),
        "cousins that deserve nothing": (
            2,
            "2/2",
            {
                "top": queue("4/4"),
                "x": queue(parent="top"),
                "a": queue(parent="x"),
                "y": queue(parent="top"),
                "b": queue(parent="y"),
            },
            WHOLE_NODE,
            "",
        ),
        "such relatives at different depths": (
            2,
            "2/2",
            {"top": queue("4/4"), "a": queue(parent="top"), "y": queue("1/1", parent="top"), "b": queue(parent="y")},
            WHOLE_NODE,
            "",
        ),
        "a deep branch within its own": (
            2,
            "//2",
            {
                "x": queue("//1"),
                "a": queue("//1", parent="x"),
                "top": queue("//2"),
                "y": queue("//1", parent="top"),
                "b": queue("//1", parent="y"),
            },
            by_queue(a=[pod("//1")], b=[pod("//2", "n1")]),
            "",
        ),
    },
)
def test_the_ancestors_that_have_a_part_in_reclaim(level, size, queues, groups, evicted):
    assert play(in_tree(level), [size], groups, queues).evicted == evicted
