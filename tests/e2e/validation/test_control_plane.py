"""Whole runs under the control plane's limits, against those recorded from the real programs."""

import json
from pathlib import Path
from statistics import mean, median

import pytest

from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual

RECORDED = Path(__file__).parent / "recorded"
REAL = json.loads((RECORDED / "recorded.json").read_text())


def figures(name, seed):
    result = run_virtual(load_scenario(RECORDED / f"{name}.yaml", [f"seed={seed}"]))
    starts = [float(row["started"]) for row in result.table("pods") if row["started"]]
    return len(starts), median(starts), max(starts), result["conflicts"]["atKubelet"]


@pytest.mark.parametrize("name", sorted(REAL))
def test_pods_start_when_they_did_on_the_real_control_plane(name):
    real = {key: mean(values) for key, values in REAL[name].items()}
    seeds = range(1, 6) if real["atKubelet"] > 10 else [1]  # only conflicts vary from seed to seed
    started, middle, last, rejected = map(mean, zip(*(figures(name, seed) for seed in seeds), strict=True))
    assert started == pytest.approx(real["started"], rel=0.15)
    assert (middle, last) == pytest.approx((real["medianStartAt"], real["lastStartAt"]), rel=0.2, abs=0.5)
    assert rejected == pytest.approx(real["atKubelet"], rel=0.3, abs=10)
