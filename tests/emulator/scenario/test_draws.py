"""Distributions and arrival rates. The expected values are worked out from each one's formula."""

import math
import re
from random import Random
from statistics import fmean, median

import pytest

from apiserver.model.emulation.distributions import read_distribution
from apiserver.model.input.fields import Field, InputError
from emulator.experiments.advice.load import arrival_rate
from emulator.runtime.loading import load_scenario
from emulator.scenario.generation import draw_jobs


def read(written):
    return read_distribution(Field.of(written, "test"), Field.duration)


def workload(**keys):
    return load_scenario({"workloads": [{"name": "w", **keys}]}).workloads[0]


@pytest.mark.parametrize(
    ("written", "mean", "middle"),
    [
        ({"pareto": {"min": "2s", "shape": 3}}, 3, 2 * 2 ** (1 / 3)),
        ({"pareto": {"min": 1, "shape": 1, "max": 10}}, math.log(10) / 0.9, 1 / 0.55),
        ({"pareto": {"min": 1, "shape": 0.5, "max": 4}}, 2, 16 / 9),
        ({"weibull": {"scale": "1m", "shape": 2}}, 30 * math.sqrt(math.pi), 60 * math.sqrt(math.log(2))),
        ({"empirical": [1, 2, 6]}, 3, 2),
        ({"empirical": {"values": [9, 1, 5], "weights": [0, 3, 1]}}, 2, 1),
        ({"empirical": {"quantiles": {0: 0, "p50": 10, 1: 12}}}, 8, 10),
    ],
)
def test_draws_have_the_mean_and_median_of_their_distribution(written, mean, middle):
    distribution, random = read(written), Random(1)
    draws = [distribution.draw(random) for _ in range(10_000)]
    assert (distribution.mean, distribution.scaled(2).mean) == pytest.approx((mean, 2 * mean))
    assert (fmean(draws), median(draws)) == pytest.approx((mean, middle), rel=0.03)
    assert read(distribution.written(str)) == distribution


def test_counts_from_a_pareto_distribution_reach_both_its_ends():
    counts = {"pareto": {"min": 1, "shape": 1, "max": 3}}
    jobs = list(draw_jobs(workload(jobs=60, tasks=counts, requests={"nvidia.com/gpu": counts}), 1))
    gpus = {job.pod["spec"]["containers"][0]["resources"]["requests"]["nvidia.com/gpu"] for job in jobs}
    assert ({job.tasks for job in jobs}, gpus) == ({1, 2, 3}, {"1", "2", "3"})


def test_an_empirical_distribution_takes_its_samples_from_a_column(tmp_path):
    (tmp_path / "t.csv").write_text("id,run\n1,500\n2,500\n3,NA\n4,00:00:02\nTotal,3000\n")
    duration = workload(
        duration={"empirical": {"trace": str(tmp_path / "t.csv"), "column": "run", "unit": "ms"}}
    ).duration
    assert (duration.values, duration.mean) == ((0.5, 2), pytest.approx(1))


@pytest.mark.parametrize(
    ("keys", "times"),
    [
        ({"arrivals": {"rate": "0s=0,2s=4,2s=0"}}, [0, 1, math.sqrt(2), math.sqrt(3)]),
        ({"arrivals": {"rate": "0s=0,5s=0,5s=30", "per": "1m"}, "jobs": 2, "start": 1}, [6, 8]),
        ({"arrivals": {"rate": "0s=1,2s=1,2s=0,10s=0", "period": "10s"}, "jobs": 5}, [0, 1, 10, 11, 20]),
    ],
)
def test_even_arrivals_come_whenever_the_area_under_the_rate_is_whole(keys, times):
    found = draw_jobs(workload(**keys | {"arrivals": keys["arrivals"] | {"spacing": "even"}}), 1)
    assert [job.time for job in found] == pytest.approx(times)


def test_random_arrivals_follow_the_rate_of_a_file(tmp_path):
    (tmp_path / "rate.csv").write_text("time,value\n0,0\n100,20\n100,0\n")
    ramp = workload(arrivals={"rate": {"trace": str(tmp_path / "rate.csv")}})
    times = [job.time for job in draw_jobs(ramp, 1)]
    assert (sum(time < 50 for time in times), len(times)) == pytest.approx((250, 1000), rel=0.15)
    assert arrival_rate(ramp) == 10


@pytest.mark.parametrize(
    ("arrivals", "message"),
    [
        ({"pareto": {"min": 0, "shape": 2}}, "pareto.min: must be more than 0"),
        ({"weibull": {"scale": 1, "shape": 0}}, "weibull.shape: must be from 0.1 to 100"),
        ({"empirical": {"values": [1, 2], "weights": [1]}}, "weights: needs a number for each of the 2 values"),
        ({"empirical": {"quantiles": {0.5: 1, 1: 2}}}, "quantiles: must go from 0 to 1"),
        ({"rate": 0}, "rate: is never above 0"),
        ({"rate": "0s=1,1h=2", "period": "1m"}, "period: must be more than 0, and reach to the last point"),
        ({"rate": 1}, "arrivals: would never end"),
    ],
)
def test_arrivals_that_make_no_sense_are_refused(arrivals, message):
    with pytest.raises(InputError, match=re.escape(message)):
        workload(arrivals=arrivals)
