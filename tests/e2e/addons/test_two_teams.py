"""The built-in comparison, at a quarter of its load and without Ray."""

import json

import pytest
import yaml

import emulator
from emulator.scenario.examples import built_in

SYSTEMS = yaml.safe_load(built_in()["two-teams"].read_text())["sweep"]["vary"]["system"]
SMALL = [
    "expect=null",
    *(
        f"workloads.{team}.{each}"
        for team in ("early", "late")
        for each in ("requests.cpu=8", "duration=20m", "arrivals=1s")
    ),
    *("workloads.early.jobs=4", "workloads.late.jobs=2"),
]


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_late_team_gets_its_half_by_preemption_or_by_waiting(system):
    case = [f"{path}={json.dumps(value)}" for path, value in SYSTEMS[system].items()]
    result = emulator.run("two-teams", overrides=SMALL + case)
    assert (result.pods.succeeded, result.lostWork.late.pods) == (6, 0)
    if system == "Slurm":
        assert (result.lostWork.early.pods, result.workloads.late.toStart.mean) == (0, pytest.approx(600, abs=60))
    else:  # two pods of 8 CPUs have run for ten minutes, and for as long as the system takes to preempt them
        assert (result.lostWork.early.pods, result.workloads.late.toStart.mean < 90) == (2, True)
        assert 2 * 8 * 595 < result.lostWork.early.cpuSeconds < 2 * 8 * 690
