"""The autoscalers on the real clock."""

import pytest

from emulator.runtime.loading import load_scenario
from tests.support.apps import pool
from tests.support.emulator.autoscalers import CPU, hpa, named, web


@pytest.mark.slow
def test_the_same_controllers_work_on_the_real_clock(live):
    live.speed = 30
    scenario = {
        "duration": "150s",
        "nodes": [pool(1, 2, autoscale={"max": 2, "provisionTime": "5s"})],
        "metrics": [{"name": "rps", "points": 300}],
        "manifests": [web(shared_cpu="2"), hpa(CPU, named("External", "rps", "100"))],
    }
    scaling = live.run(load_scenario(scenario), lambda _: None).autoscaling
    assert scaling.targets.web.peak >= 4
    assert scaling.pools.n.peak == 2
