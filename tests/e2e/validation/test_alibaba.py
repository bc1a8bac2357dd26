"""Alibaba's public GPU trace loads and runs."""

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from loadtest.scenarios import ALIBABA_BURST, trace_overrides
from tests.support.needs import trace


def test_the_published_trace_has_its_published_totals():
    trace()
    scenario = load_scenario(ALIBABA_BURST, trace_overrides(ALIBABA_BURST))
    gpus = [node.allocatable.get("nvidia.com/gpu", 0) / 1000 for node in scenario.nodes]
    assert (len(gpus), sum(map(bool, gpus)), sum(gpus), scenario.workloads[0].jobs) == (1523, 1213, 6212, 8152)


@pytest.mark.parametrize("pods", ["default", "gpuspec33", "multigpu20"])
def test_each_published_pod_list_runs(pods):
    pod_list = trace(f"alibaba-gpu-2023/openb_pod_list_{pods}.csv")
    overrides = [*trace_overrides(ALIBABA_BURST), f"workloads.production.trace={pod_list}"]
    result = emulator.run(ALIBABA_BURST, overrides=[*overrides, "duration=1s", "controlPlane=unlimited"])
    assert (result.workloads.production.jobs, result.broken) == (250, [])
    assert result.pods.started > 200
