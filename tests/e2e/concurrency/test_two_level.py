"""Whole runs in which many frameworks, or large gangs, compete for offers."""

import pytest

from schedulers.engines import ENGINES
from tests.support.schedulers.two_level import bound, play, scheduler, work


def test_sixteen_replicas_wait_no_more_than_about_a_round():
    jobs = work("w", "s", arrivals={"exponential": "100ms"}, duration="1s")
    mesos, paper = (
        play([scheduler("s", replicas=16)], [jobs], 32, allocator, duration="20s").workloads.w.wait
        for allocator in ("mesos", "paper")
    )
    assert (mesos.mean < 1, mesos.max < 2.1, paper.mean > 3) == (True, True, True)


@pytest.mark.filterwarnings("ignore:.*places pods singly")
@pytest.mark.parametrize("engine", ENGINES)
def test_gangs_that_each_need_most_of_the_cluster_start_in_turn_beside_a_stream_of_small_jobs(engine):
    gangs = [work(name, name, tasks=24, gang=True, duration="2s") for name in "ab"]
    small = work("small", "c", jobs=50, arrivals="500ms", duration="100ms")
    result = play([scheduler("a", engine=engine), scheduler("b", engine=engine), scheduler("c")], [*gangs, small])
    assert (result.pods.succeeded, result.deadlocks.count, result.conflicts.atCommit) == (98, 0, 0)
    assert max(bound(result, "a") + bound(result, "b")) < 25
    assert result.workloads.small.toStart.max < 6  # a gang may hold what is free while the other runs


@pytest.mark.parametrize("engine", ["kube", "volcano", "slurm"])
def test_a_run_ends_although_two_frameworks_keep_work_that_cannot_start(engine):
    standing = {"name": "standing", "tasks": 8, "requests": {"cpu": 3}, "prefill": True}
    jobs = [work(name, name, tasks=12, gang=True) for name in "ab"]
    assert play([scheduler(name, engine=engine) for name in "ab"], [standing, *jobs]).pods.pending == 24
