import pytest

import emulator
from emulator.examples import built_in
from emulator.scenario.scenario import load_scenario


@pytest.mark.parametrize("name", built_in())
def test_every_expect_line_of_a_built_in_holds(name):
    scenario = load_scenario(name)
    assert scenario.expectations
    assert scenario.warnings == [] or name == "lease-trap"  # its warning is what it shows
    for model in sorted({line.model or scenario.concurrency.model for line in scenario.expectations}):
        result = emulator.run(name, overrides=[f"concurrency.model={model}"])
        assert result.expect
        assert result.broken == [], model


def test_the_wide_job_starves_under_the_engines_that_reserve_nothing():
    results = emulator.compare("wide-job", engines=["kube", "volcano", "slurm", "lsf", "yarn"])
    assert [name for name, result in results.items() if result.workloads.wide.neverStarted] == [
        "kube",
        "volcano",
        "lsf",
    ]
    assert [name for name, result in results.items() if result.workloads.small.neverStarted] == ["yarn"]
    assert [line for result in results.values() for line in result.broken] == []
