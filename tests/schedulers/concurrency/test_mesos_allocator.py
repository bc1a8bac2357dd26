"""The rules of Mesos' allocator, and that every engine's work starts under them."""

import numpy as np
import pytest

import emulator
from apiserver.model.apis.offer import Terms
from schedulers.concurrency.offers import drf
from schedulers.concurrency.offers.offer_filters import OfferFilters
from tests.support.builders import node, pod
from tests.support.schedulers.two_level import bound, play, scheduler, work

NO_LATENCY = {"request": 0, "watch": 0, "start": 0}


def role(share, *frameworks, allocations=0, rank=0):
    return drf.Role([share], allocations, rank, list(frameworks))


def framework(share=0.0, filters=(), rank=0):
    return drf.Framework([share], 0, rank, [agent in filters for agent in range(8)])


def test_shares_are_sorted_again_after_each_agent():
    low, high = framework(), framework()
    drf.allocate([role(5 / 32, high), role(0, low)], [(agent, [1 / 16]) for agent in range(7)])
    assert (low.offered, high.offered) == ([0, 1, 2, 4, 6], [3, 5])


def test_a_role_gets_no_more_for_having_more_frameworks():
    many, one = [framework(rank=rank) for rank in range(4)], framework()
    drf.allocate([role(0, *many), role(0, one, rank=1)], [(agent, [1 / 8]) for agent in range(8)])
    assert [len(each.offered) for each in (*many, one)] == [1, 1, 1, 1, 4]


def test_equal_shares_go_by_the_count_of_allocations_and_a_filtered_agent_to_the_next():
    often, seldom = framework(), framework(filters=[0])
    drf.allocate([role(0, often, allocations=9), role(0, seldom, rank=1)], [(0, [0]), (1, [0])])
    assert (often.offered, seldom.offered) == ([0], [1])


@pytest.mark.parametrize(("interval", "lasts"), [(1, 5), (8, 8)])
def test_a_filter_covers_no_more_than_was_declined_and_outlasts_a_round(interval, lasts):
    filters, free = OfferFilters(interval), {"cpu": np.array([1, 2, 3, 1]), "pods": np.array([9, 9, 9, 9])}
    filters.add("offer", np.arange(3), {"cpu": np.array([2, 2, 2]), "pods": np.array([9, 9, 9])}, now=0)
    filters.expire(lasts - 0.1)
    assert filters.filtered(free).tolist() == [True, True, False, False]
    filters.expire(lasts)
    assert not filters.filtered(free).any()
    filters.add("offer", np.arange(4), free, now=10)
    filters.follow(Terms(revive=True))
    assert not filters.filtered(free).any()


def test_frameworks_that_ask_together_think_at_the_same_time():
    result = play([scheduler(name, "10s") for name in "abc"], [work(name, name) for name in "abc"], latency=NO_LATENCY)
    assert [bound(result, name) for name in "abc"] == [[10]] * 3


@pytest.mark.parametrize("allocator", ["mesos", "paper"])
def test_the_seed_decides_which_of_two_equal_schedulers_gets_the_only_node(allocator):
    pair = [scheduler(name) for name in "ab"], [work(name, name, cpu=4) for name in "ab"]
    results = [play(*pair, 1, allocator, seed=seed, duration="3s") for seed in range(1, 9)]
    assert {len(bound(result, "a")) for result in results} == {0, 1}


def test_declined_room_comes_again_with_the_first_round_after_five_seconds():
    result = play([scheduler("s", "100ms")], [work("huge", "s", cpu=9)], latency=NO_LATENCY, duration="59s")
    assert result.schedulers.s.fruitless == pytest.approx(10 * 0.1 / 59, rel=1e-3)  # at 0, 6, … 54 s


def test_new_work_revives_offers():
    result = play([scheduler("s")], [work("huge", "s", cpu=9), work("small", "s", start="2.5s")], duration="9s")
    assert bound(result, "small") == [pytest.approx(2.5, abs=0.05)]


def test_room_that_has_grown_passes_a_filter():
    first, second = work("first", "s", cpu=4, duration="2.5s"), work("second", "s", cpu=4, start="0.1s")
    assert bound(play([scheduler("s", engine="kube")], [first, second], 1), "second") == [pytest.approx(3, abs=0.05)]


def test_a_new_agent_is_offered_without_waiting_for_a_round(make_cluster):
    concurrency = {"model": "two-level", "offers": {"interval": "1m"}}
    cluster = make_cluster(concurrency=concurrency, schedulers=[scheduler("s")])
    cluster.add(pod("p", cpu=1, scheduler="s"))
    cluster.advance("2s")
    cluster.add(node("n1"))
    cluster.advance("1s")
    assert cluster.pod("p")["spec"]["nodeName"] == "n1"


@pytest.mark.parametrize(
    ("think", "unfit", "longest"),
    [
        ("1ms", {"cpu": 9}, 3),
        ("1ms", {"tasks": 40, "gang": True}, 3),
        ("100ms", {"cpu": 9, "arrivals": "2s"}, 15),
        ("6s", {"cpu": 9}, 15),
    ],
)
def test_two_schedulers_whose_jobs_fit_nowhere_do_not_starve_a_third(think, unfit, longest):
    standing = work("standing", "third", tasks=20)  # so that its share is always the highest
    third = work("third", "third", start="5s", jobs=5, arrivals="7s", duration="1s")
    schedulers = [scheduler("a", think), scheduler("b", think), scheduler("third")]
    result = play(
        schedulers, [standing, third, *(work(name, name, start="2s", **unfit) for name in "ab")], duration="50s"
    )
    assert len(bound(result, "third")) == 5
    assert result.workloads.third.toStart.max < longest


def test_under_the_papers_allocator_they_do():
    workloads = [work("standing", "c"), work("c", "c", start="5s"), *(work(n, n, cpu=9, start="2s") for n in "ab")]
    assert not bound(play([scheduler(name) for name in "abc"], workloads, allocator="paper", duration="50s"), "c")


@pytest.mark.parametrize("engine", ["slurm", "lsf"])
def test_wide_jobs_that_are_not_declared_as_gangs_start_too(engine):
    jobs = [work(name, name, tasks=32, duration="2s") for name in "ab"]
    assert play([scheduler(name, engine=engine) for name in "ab"], jobs, duration="2m").pods.succeeded == 64


@pytest.mark.parametrize("interval", ["0s", "1s"])
def test_pods_set_aside_for_room_that_another_then_takes_start_when_it_is_free_again(interval):
    schedulers = [scheduler("slow", "500ms", "kube"), scheduler("quick", engine="kube")]
    jobs = [work(name, name, cpu=4, tasks=2, duration="9s") for name in ("slow", "quick")]
    result = play(schedulers, jobs, 2, concurrency={"model": "two-level", "offers": {"interval": interval}})
    assert result.pods.succeeded == 4


def test_an_unknown_allocator_is_refused():
    with pytest.raises(emulator.InputError, match=r"offers\.allocator"):
        play([scheduler("s")], [], allocator="yarn")


def test_a_node_may_join_while_a_framework_thinks_about_an_offer():
    workloads = [work(name, name, cpu=4, tasks=3, duration="5s") for name in "ab"]
    joins = [{"at": time, "apply": node(f"late-{time}")} for time in (1, 2, 3)]
    result = play([scheduler(name, think="2s") for name in "ab"], workloads, nodes=2, timeline=joins)
    assert result.pods.succeeded == 6
