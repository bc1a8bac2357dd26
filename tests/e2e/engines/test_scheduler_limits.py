"""Schedulers and kubelets keep to their real counterparts' limits on requests."""

from statistics import median

import pytest

import emulator
from schedulers.concurrency import MODELS

INSTANT = {"latency": {"request": 0, "watch": 0}}


def starts(pods, nodes=100, scheduler=None, **scenario):
    """The times at which so many bare pods start, which all come at once."""
    result = emulator.run(
        {
            "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 200}}],
            "schedulers": [{"name": "s", "thinkTime": {"task": 0}, **(scheduler or {})}],
            "workloads": [{"name": "w", "as": "Pod", "jobs": pods, "arrivals": "0s", "requests": {"cpu": 1}}],
            **INSTANT,
            **scenario,
        }
    )
    return sorted(float(row["started"]) for row in result.table("pods") if row["started"])


@pytest.mark.parametrize("model", MODELS)
def test_a_scheduler_binds_a_hundred_pods_at_once_and_then_fifty_a_second(model):
    times, a_round_of_offers = starts(300, concurrency={"model": model}), 1.1 if model == "two-level" else 0.03
    assert [times[99], median(times), times[-1]] == pytest.approx([0, 1, 4], abs=a_round_of_offers)


@pytest.mark.parametrize(
    ("scheduler", "control_plane", "last"),
    [
        ({"config": {"clientConnection": {"qps": 10, "burst": 20}}}, "upstream", 13),
        ({}, {"scheduler": {"qps": 5}}, 10),
        ({"config": {"clientConnection": {"qps": 10, "burst": 20}}}, "unlimited", 0),
        ({"engine": "omega"}, "upstream", 0),
        ({"replicas": 3}, "upstream", 0),
    ],
)
def test_whose_limit_holds(scheduler, control_plane, last):
    assert starts(150, scheduler=scheduler, controlPlane=control_plane)[-1] == pytest.approx(last, abs=0.01)


def test_the_reports_on_pods_that_fit_nowhere_hold_up_the_pods_behind_them():
    too_big = {"name": "big", "as": "Pod", "tasks": 200, "requests": {"cpu": 999}}
    small = {"name": "w", "as": "Pod", "start": "1ms"}
    assert starts(0, workloads=[too_big, small], duration="10s") == [pytest.approx(101 / 50, abs=0.01)]


@pytest.mark.parametrize(("engine", "last"), [("kube", (4 * 100 - 100) / 50), ("omega", 0)])
def test_a_kubelet_makes_four_requests_until_a_pod_runs(engine, last):
    assert starts(100, nodes=1, scheduler={"engine": engine})[-1] == pytest.approx(last, abs=0.01)
