"""docs/internals/validation.md in short: minutes of the reference day, so the bounds are those of a small sample."""

from heapq import heapify, heappop, heappush
from itertools import takewhile
from statistics import fmean

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from emulator.scenario.generation import draw_jobs
from loadtest.bench.fidelity.omega import BUSYNESS, FRACTION, REFERENCE, WAIT, overrides_of
from loadtest.scenarios import OMEGA_DAY

# Both workloads have a job at 0 s, and under monolithic the seed would decide which of the two is served first.
BATCH_FIRST = "workloads.service.start=1ms"


def played(configuration, duration, *more):
    overrides = [*overrides_of(configuration, "10s"), f"duration={duration}", *more]
    return emulator.run(OMEGA_DAY, overrides=overrides)


@pytest.mark.parametrize("configuration", ["fine incremental", "coarse all-or-nothing"])
def test_the_service_schedulers_conflicts_and_busyness_are_those_of_the_reference(configuration):
    # The same load in five times as many service jobs, and the cluster as full from the start as it gets later.
    often = ("workloads.service.arrivals.exponential=40s", "workloads.service.duration.exponential=400s")
    result, reference = played(configuration, "1h", "warmup=5m", *often), REFERENCE[configuration]
    assert result.schedulers.service.conflictFraction == pytest.approx(reference[FRACTION][0], rel=0.4)
    assert result.schedulers.service.busyness == pytest.approx(5 * reference[BUSYNESS][0], rel=0.2)
    assert result.schedulers.batch.busyness == pytest.approx(0.030, rel=0.2)
    assert result.workloads.batch.wait.uncensoredMean == pytest.approx(0.0026, rel=0.4)


@pytest.mark.parametrize(("configuration", "tolerance"), [("two-level", 0.2), ("multi-path", 0.4)])
def test_the_batch_wait_is_that_of_the_reference(configuration, tolerance):
    result = played(configuration, "40m", "workloads.service.arrivals=200s", BATCH_FIRST)
    assert result.workloads.batch.wait.uncensoredMean == pytest.approx(REFERENCE[configuration][WAIT][0], rel=tolerance)


def test_on_a_single_path_the_wait_grows_with_the_run_as_the_reference_days_does():
    result = played("single-path", "30m")
    assert result.workloads.batch.wait.uncensoredMean == pytest.approx(REFERENCE["single-path"][WAIT][0] / 48, rel=0.2)


def wait_in_a_plain_queue(scenario, slots):
    """The mean wait of the batch jobs, if each task takes one slot, and room is looked for before the think time."""
    think_times = {each.name: each.think_time for each in scenario.schedulers}
    queue = [
        (job.time, workload.name, job.tasks, job.duration, True)
        for workload in scenario.workloads
        if not workload.prefill
        for job in takewhile(lambda job: job.time < scenario.duration, draw_jobs(workload, scenario.seed))
    ]
    heapify(queue)
    now, ends, waits = 0.0, [], []
    while queue and (now := max(now, queue[0][0])) < scenario.duration:
        queued_at, name, tasks, duration, is_first_attempt = heappop(queue)
        if is_first_attempt and name == "batch":
            waits.append(now - queued_at)
        while ends and ends[0][0] <= now:
            slots += heappop(ends)[1]
        placed = min(tasks, slots)
        slots -= placed
        now += think_times[name].job.mean + think_times[name].task.mean * tasks
        heappush(ends, (now + duration, placed))
        if placed < tasks:
            heappush(queue, (now + 1, name, tasks - placed, duration, False))
    return fmean(waits)


def test_the_monolith_waits_as_a_plain_queue_does():
    small = ("nodes.machine.count=25", "workloads.standing.tasks=1", "workloads.batch.tasks.exponential=1")
    overrides = [*overrides_of("multi-path", "100s"), "duration=40m", BATCH_FIRST, *small]
    scenario = load_scenario(OMEGA_DAY, overrides)
    expected = wait_in_a_plain_queue(scenario, slots=25 * 4 - 1)
    assert expected > 1.05 * wait_in_a_plain_queue(scenario, slots=10_000)  # so room does run out
    assert run_virtual(scenario, with_files=False).workloads.batch.wait.uncensoredMean == pytest.approx(
        expected, abs=1e-3
    )
