"""A short version of docs/validation.md: minutes of the reference day, so the bounds are those of a small sample."""

import pytest

import emulator
from loadtest.bench.omega import BUSYNESS, FRACTION, REFERENCE, WAIT, overrides_of
from tests.support.needs import shared


def played(configuration, duration, *more):
    overrides = [*overrides_of(configuration, "10s"), f"duration={duration}", *more]
    return emulator.run(shared("scenarios/omega-day.yaml"), overrides=overrides)


@pytest.mark.parametrize("configuration", ["fine incremental", "coarse all-or-nothing"])
def test_the_service_schedulers_conflicts_and_busyness_are_those_of_the_reference(configuration):
    # The same load in five times as many service jobs, and the cluster as full from the start as it gets later.
    often = ("workloads.service.arrivals.exponential=40s", "workloads.service.duration.exponential=400s")
    result, reference = played(configuration, "1h", "warmup=5m", *often), REFERENCE[configuration]
    assert result.schedulers.service.conflictFraction == pytest.approx(reference[FRACTION][0], rel=0.4)
    assert result.schedulers.service.busyness == pytest.approx(5 * reference[BUSYNESS][0], rel=0.2)
    assert result.schedulers.batch.busyness == pytest.approx(0.030, rel=0.2)
    assert result.workloads.batch.wait.mean == pytest.approx(0.0026, rel=0.4)


@pytest.mark.parametrize(("configuration", "tolerance"), [("two-level", 0.2), ("multi-path", 0.4)])
def test_the_batch_wait_is_that_of_the_reference(configuration, tolerance):
    result = played(configuration, "40m", "workloads.service.arrivals=200s")
    assert result.workloads.batch.wait.mean == pytest.approx(REFERENCE[configuration][WAIT][0], rel=tolerance)


def test_on_a_single_path_the_wait_grows_with_the_run_as_the_reference_days_does():
    result = played("single-path", "30m")
    assert result.workloads.batch.wait.mean == pytest.approx(REFERENCE["single-path"][WAIT][0] / 48, rel=0.2)
