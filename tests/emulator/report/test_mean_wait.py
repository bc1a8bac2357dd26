import pytest

import emulator
from emulator.report.findings.ranking import opening_line


@pytest.mark.parametrize(
    ("cooldown", "opening", "held"), [(None, "Pods waited ≥ 5", False), ("1m", "Pods waited 10", True)]
)
def test_the_mean_wait_is_a_lower_bound_while_pods_still_wait(cooldown, opening, held):
    work = {"name": "w", "as": "Pod", "jobs": 2, "arrivals": 0, "duration": 20, "requests": {"cpu": 1}}
    scenario = {"duration": 10, "cooldown": cooldown, "nodes": [{"name": "n", "capacity": {"cpu": 1}}]}
    result = emulator.run(scenario | {"workloads": [work], "expect": ["meanPodWaitSeconds < 11s"]})
    assert opening_line(result, ()).startswith(opening)
    assert result.expect[0]["held"] == held
