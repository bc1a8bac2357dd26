import pytest

from apiserver.model import requests
from apiserver.model.transaction import Placement, Transaction
from tests.support.builders import node, pod


@pytest.fixture
def commit(cluster):
    """Commit groups such as "a@n1 b@n2" from one old view of two nodes of 2 CPUs and the pods a to d of 1 CPU."""
    cluster.add(node("n1", cpu=2), node("n2", cpu=2), *(pod(name, cpu=1) for name in "abcd"))
    view = cluster.registry.cache.version

    def send(replica, check, *groups):
        placements = [[Placement("default", each[0], "", each[2:]) for each in group.split()] for group in groups]
        return cluster.send(requests.commit(Transaction(replica, placements, check, view))).result()

    return send


def test_a_plain_commit_does_not_look_at_capacity(commit):
    assert commit("one", "none", "a@n1", "b@n1", "c@n1") == ["Bound"] * 3


def test_a_fine_check_refuses_only_what_no_longer_fits(commit):
    commit("one", "fine", "a@n1")
    assert commit("two", "fine", "b@n1", "c@n1", "d@n2") == ["Bound", "NoFit", "Bound"]


def test_a_coarse_check_refuses_a_node_that_another_has_used_since_the_view(commit):
    commit("one", "coarse", "a@n1")
    assert commit("two", "coarse", "b@n1", "c@n2", "d@n2") == ["NodeChanged", "Bound", "Bound"]


def test_a_pod_that_ends_is_no_change_to_a_coarse_check(cluster):
    cluster.add(node("n1", cpu=2), pod("old", cpu=1, on="n1", duration="1s"), pod("new", cpu=1))
    view = cluster.registry.cache.version
    cluster.advance("5s")
    transaction = Transaction("one", [[Placement("default", "new", "", "n1")]], "coarse", view)
    assert cluster.send(requests.commit(transaction)).result() == ["Bound"]


def test_one_conflict_voids_its_whole_group_and_leaves_the_room_free(commit, cluster):
    commit("one", "fine", "a@n1")
    assert commit("two", "fine", "d@n2 b@n1 c@n1") == ["Voided", "Voided", "NoFit"]
    assert [name for name in "abcd" if "nodeName" in cluster.pod(name)["spec"]] == ["a"]
    assert commit("two", "fine", "b@n1 c@n2 d@n2") == ["Bound"] * 3


def test_a_pod_is_bound_once(commit):
    assert commit("one", "none", "a@n1") + commit("two", "none", "a@n2") == ["Bound", "AlreadyBound"]


def test_a_commit_on_an_offer_that_is_gone_is_refused(cluster):
    cluster.add(node("n1"), pod("a"))
    transaction = Transaction("one", [[Placement("default", "a", "", "n1")]], offer="expired")
    assert cluster.send(requests.commit(transaction)).result() == ["OfferExpired"]
