"""Expected values follow pkg/scheduler/plugins/reservation of Koordinator 1.8.0."""

import json
from pathlib import Path

import pytest
import yaml

import emulator
from apiserver.model.apis.quota_kinds import RESERVATIONS
from apiserver.model.errors import ApiError
from tests.support.builders import node, pod
from tests.support.quotas import KOORD, member, placed, priorities, profiles

OWNED = {"app": "mine"}
SHARED = {"allocateOnce": False}
RESTRICTED = SHARED | {"allocatePolicy": "Restricted"}


def reservation(name="r", cpu=3, on=None, labels=None, **spec):
    template = {"spec": pod(name, cpu, on=on)["spec"]}
    spec = {"template": template, "owners": [{"labelSelector": {"matchLabels": OWNED}}], **spec}
    metadata = {"name": name, "labels": labels or {}}
    return {
        "apiVersion": "scheduling.koordinator.sh/v1alpha1",
        "kind": "Reservation",
        "metadata": metadata,
        "spec": spec,
    }


def owner(name, cpu, affinity=None, **more):
    annotations = {} if affinity is None else {KOORD + "reservation-affinity": json.dumps(affinity)}
    return member(name, cpu=cpu, labels=OWNED, annotations=annotations, **more)


@pytest.fixture
def play(kube):
    def play(*objects, model="unchecked-binding"):
        cluster = kube(model, profiles=profiles("Reservation", 5000))
        cluster.add(node("n", 4), *priorities(1))
        for each in objects:
            cluster.add(each)
            cluster.advance("3s")
        return cluster

    return play


def sources(cluster):
    """Return the Reservation of each placed pod, or "" for one that has none."""
    annotations = {name: cluster.pod(name)["metadata"].get("annotations", {}) for name in placed(cluster)}
    return {
        name: json.loads(each.get(KOORD + "reservation-allocated", "{}")).get("name", "")
        for name, each in annotations.items()
    }


TAINT = [{"key": "k", "effect": "NoSchedule"}]
CASES = {  # on a node of four CPUs
    "others get only the rest": ([reservation(), member("a", cpu=2), member("b")], {"b": ""}),
    "an owner may use it and the rest": ([reservation(), owner("a", 4)], {"a": "r"}),
    "once used, the remainder is free": ([reservation(), member("b", cpu=3), owner("a", 1)], {"a": "r", "b": ""}),
    "a shared one keeps the remainder": ([reservation(**SHARED), owner("a", 1), member("b", cpu=2)], {"a": "r"}),
    "an owner does not count twice": ([reservation(**SHARED), owner("a", 2), member("b")], {"a": "r", "b": ""}),
    "restricted to its size": ([reservation(**RESTRICTED), owner("a", 4)], {}),
    "beyond which owners use the node": (
        [reservation(**RESTRICTED), owner("a", 3), owner("b", 1)],
        {"a": "r", "b": ""},
    ),
    "unless they need it": ([reservation(**RESTRICTED), owner("a", 3), owner("b", 1, {"name": "r"})], {"a": "r"}),
    "no pod spans two": ([reservation("r", 2), reservation("q", 2), owner("a", 3)], {}),
    "the fullest is chosen": ([reservation("r", 3), reservation("q", 1), owner("a", 1)], {"a": "q"}),
    "after the order": (
        [reservation("q", 1), reservation("r", 3, labels={KOORD + "reservation-order": "5"}), owner("a", 1)],
        {"a": "r"},
    ),
    "affinity selects": (
        [reservation("q", 1), reservation(labels={"k": "v"}), owner("a", 1, {"reservationSelector": {"k": "v"}})],
        {"a": "r"},
    ),
    "affinity waits for one": ([owner("a", 1, {"name": "r"}), reservation()], {"a": "r"}),
    "affinity finds none": ([reservation(), owner("a", 1, {"name": "q"})], {}),
    "unschedulable": ([reservation(unschedulable=True), owner("a", 2)], {}),
    "tainted": ([reservation(taints=TAINT), owner("a", 2)], {}),
    "tolerated": ([reservation(taints=TAINT), owner("a", 2, {"tolerations": [{"operator": "Exists"}]})], {"a": "r"}),
    "an owner by name": (
        [reservation(owners=[{"object": {"name": "b"}}]), owner("a", 2), member("b", cpu=2)],
        {"b": "r", "a": ""},
    ),
    "ignored": ([reservation(), member("a", cpu=4, labels={KOORD + "reservation-ignored": "true"})], {"a": ""}),
    "it cannot be preempted": ([reservation(), member("a", cpu=2, priority=1)], {}),
    "nor can its owner, in vain": ([reservation(**SHARED), owner("a", 3), member("b", cpu=2, priority=1)], {"a": "r"}),
    "it steers owners to its node": ([node("big", 64), reservation(on="n"), owner("a", 1)], {"a": "r"}),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_who_gets_the_room(play, objects, expected):
    assert sources(play(*objects)) == expected


def status(cluster, name="r"):
    return cluster.get(RESERVATIONS, name)["status"]


@pytest.mark.parametrize("model", ["monolithic", "shared-state", "two-level"])
def test_a_shared_reservation_gets_its_room_back(play, model):
    cluster = play(reservation(**SHARED), owner("a", 2, duration="10s"), member("b", cpu=2), model=model)
    assert (status(cluster)["allocated"], status(cluster)["currentOwners"][0]["name"]) == ({"cpu": "2"}, "a")
    cluster.advance("30s")
    assert (status(cluster)["phase"], status(cluster).get("allocated"), placed(cluster)) == (
        "Available",
        None,
        {"a": "n"},
    )


def test_it_waits_for_room_then_expires_and_is_removed_a_day_later(play):
    cluster = play(member("a", cpu=4, duration="10s"), reservation(ttl="1m"))
    assert "Insufficient cpu" in status(cluster)["conditions"][0]["message"]
    cluster.advance("20s")
    cluster.add(member("b", cpu=4))
    cluster.advance("30s")
    assert (status(cluster)["phase"], "b" in placed(cluster)) == ("Available", False)
    cluster.advance("20s")
    assert (status(cluster)["phase"], "b" in placed(cluster)) == ("Failed", True)
    cluster.advance("24h")
    assert cluster.get(RESERVATIONS, "r") is None


def test_it_fails_with_its_node(play):
    cluster = play(reservation(ttl="0s"))
    cluster.call("delete", "nodes", "", "n")
    cluster.advance("1s")
    assert status(cluster)["phase"] == "Failed"


def test_the_default_policy_shares_no_node_with_another(play):
    cluster = play(reservation("q", 1), reservation("r", 1, **RESTRICTED))
    assert "allocate policy conflict" in status(cluster)["conditions"][0]["message"]


@pytest.mark.parametrize(
    ("spec", "place"),
    [({"owners": []}, "spec.owners"), ({"ttl": "soon"}, "spec.ttl"), ({"template": {}}, "spec.template")],
)
def test_a_bad_reservation_is_refused(cluster, spec, place):
    with pytest.raises(ApiError, match=place):
        cluster.add(reservation(**spec))


def test_a_swap_of_the_configuration_starts_and_ends_the_holding(make_cluster):
    swaps = [{"at": "5s", "config": {"profiles": profiles("Reservation")}}, {"at": "20s"}]
    timeline = [each | {"configure": "scheduler/default-scheduler"} for each in swaps]
    cluster = make_cluster(schedulers=[{"name": "default-scheduler"}], timeline=timeline)
    cluster.add(node("n", 4), reservation())
    cluster.advance("10s")
    cluster.add(member("a", cpu=2))
    cluster.advance("5s")
    assert (status(cluster)["phase"], placed(cluster)) == ("Available", {})
    cluster.advance("20s")
    assert placed(cluster) == {"a": "n"}


def test_the_manuals_examples_hold():
    for page in ("capacity-scheduling", "koordinator"):
        text = (Path(emulator.__file__).parents[1] / f"docs/reference/engines/{page}.md").read_text()
        result = emulator.run(yaml.safe_load(text.partition("```yaml\n")[2].partition("```")[0]))
        assert (len(result.expect), result.broken) == (3, [])


def test_many_replicas_agree_on_one_node_and_keep_it_free(make_cluster):
    scheduler = {"name": "default-scheduler", "replicas": 8, "config": {"profiles": profiles("Reservation")}}
    cluster = make_cluster(schedulers=[scheduler], concurrency={"model": "shared-state"})
    cluster.add(node("n", 3), node("m", 3), reservation())
    cluster.advance("5s")
    cluster.add(*(member(f"p{index}") for index in range(6)))
    cluster.advance("30s")
    assert list(placed(cluster).values()) == [{"n": "m", "m": "n"}[status(cluster)["nodeName"]]] * 3
