"""One scheduler is a queue with one server, whose figures theory knows."""

from itertools import islice

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from emulator.scenario.generation import draw_jobs

NODES = [{"name": "node", "count": 4, "capacity": {"cpu": 100, "memory": "64Gi"}}]
SERVICE_SECONDS = 10
JOBS_PLAYED, JOBS_FOR_THE_MEAN = 500, 100_000


def poisson_queue(engine, load, jobs):
    arrivals = {"exponential": f"{SERVICE_SECONDS / load}s"}
    return load_scenario(
        {
            "nodes": NODES,
            "schedulers": [{"name": "s", "engine": engine, "thinkTime": {"job": f"{SERVICE_SECONDS}s", "task": 0}}],
            "workloads": [{"name": "w", "jobs": jobs, "arrivals": arrivals, "duration": "1s"}],
        }
    )


def mean_wait_by_lindley(arrivals):
    total = free_at = 0.0
    for time in arrivals:
        total += max(0.0, free_at - time)
        free_at = max(free_at, time) + SERVICE_SECONDS
    return total / len(arrivals)


@pytest.mark.parametrize("load", [0.5, 0.8])
def test_the_mean_wait_is_that_of_an_m_d_1_queue(load):
    # At 80% load a mean is sure to 10% only after some 100,000 jobs, which take too long to play. So a short run is
    # held to Lindley's recursion over its own arrivals, and the recursion carries it on over the rest of them.
    long = poisson_queue("kube", load, JOBS_FOR_THE_MEAN)
    arrivals = [job.time for job in islice(draw_jobs(long.workloads[0], long.seed), JOBS_FOR_THE_MEAN)]
    at_first, in_the_long_run = mean_wait_by_lindley(arrivals[:JOBS_PLAYED]), mean_wait_by_lindley(arrivals)
    for engine in ("kube", "omega"):
        played = run_virtual(poisson_queue(engine, load, JOBS_PLAYED), with_files=False).workloads.w.wait.mean
        assert played == pytest.approx(at_first, rel=0.01)
        formula = load * SERVICE_SECONDS / (2 * (1 - load))
        assert played * in_the_long_run / at_first == pytest.approx(formula, rel=0.1)


@pytest.mark.parametrize(("engine", "busyness"), [("omega", 0.5), ("kube", 0.2)])
def test_busyness_counts_the_wait_for_a_commit_of_an_engine_that_waits(engine, busyness):
    scenario = {
        "duration": "100s",
        "latency": {"request": "300ms"},
        "nodes": NODES,
        "schedulers": [{"name": "s", "engine": engine, "thinkTime": {"task": "200ms"}}],
        "workloads": [{"name": "w", "arrivals": "1s", "duration": "1s"}],
    }
    figures = emulator.run(scenario).schedulers.s
    assert (figures.busyness, figures.fruitless) == (pytest.approx(busyness, abs=0.02), 0)
