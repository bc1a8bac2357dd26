"""The cooldown in random runs, and on the real clock."""

import pytest

import emulator
from emulator.measure.statistics.censored import STATISTICS
from emulator.runtime.loading import load_scenario
from tests.support.emulator.lower_bounds import BACKLOG, random_scenario

TIMES = ("wait", "toStart", "toFinish", "boundedSlowdown")


def test_a_live_run_cools_down_too(live):
    live.speed = 10
    work = {"name": "w", "jobs": 3, "arrivals": "0s", "duration": "5s", "requests": {"cpu": 1}}
    scenario = {"duration": "3s", "cooldown": "10m", "nodes": BACKLOG["nodes"], "workloads": [work]}
    result = live.run(load_scenario(scenario), lambda _: None)
    assert (result.workloads.w.neverStarted, 7 <= result.cooldownSeconds < 300) == (0, True)
    assert result.throughput <= 1 / 3 + 1e-6


@pytest.mark.parametrize("seed", range(15))
def test_a_cooldown_only_completes_the_figures(seed):
    cut, whole = (emulator.run(random_scenario(seed) | {"cooldown": limit}) for limit in (0, "20m"))
    assert cut.workloads.w.jobs == whole.workloads.w.jobs > 0
    for time in TIMES:
        early, late = cut.workloads.w[time], whole.workloads.w[time]
        for name in STATISTICS:
            assert early[name] <= late[name] + 1e-6 if name in early["lowerBounds"] else early[name] == late[name]
    for rate in ("throughput", "conflicts", "schedulers", "utilization", "usage", "nodeHours", "unservedSeconds"):
        assert cut[rate] == whole[rate], rate
    warmup = random_scenario(seed)["warmup"]
    for result in (cut, whole):
        starts = [float(row["started"] or -1) for row in result.table("pods") if row["workload"] == "w"]
        assert result.throughput == pytest.approx(sum(warmup <= at <= 45 for at in starts) / (45 - warmup), abs=1e-6)
