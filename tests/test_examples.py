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
