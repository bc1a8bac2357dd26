import json

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from emulator.scenario.examples import built_in

# A built-in's own lines leave room for the real clock. Virtual time is exact.
IN_VIRTUAL_TIME = {
    "broken-gang": ["shared-state: gangs.heldSeconds.cpu == 0"],
    "gang-coscheduling": ["gangs.heldSeconds.cpu < 1"],
    "gang-deadlock": ["gangs.heldSeconds.cpu > 4790"],
    "gang-native": ["gangs.reservedSeconds.cpu > 119", "gangs.reservedSeconds.cpu < 121"],
    "gang-volcano": ["gangs.heldSeconds.cpu == 0"],
    "head-of-line": ["shared-state: workloads.batch.wait.mean < 50ms"],
    "hpa": [
        "at 29s: deployment/web.spec.replicas == 2",  # a pod has no CPU metric before its second scrape
        "at 31s: deployment/web.spec.replicas == 4",
        "at 15m20s: deployment/web.spec.replicas == 2",
    ],
    "kueue-quota": ["queues.team.wait.max >= 60"],
    "neighbours": [
        "at 100s: max(containers.usage_usec where pod == modest-0) > 299900000",
        "max(containers.usage_usec where pod == modest-0) > 313100000",
        "max(containers.usage_usec where pod == modest-0) < 313300000",
    ],
    "omega-surface": ["workloads.batch.wait.mean < 20ms"],
    "omega-think-time": ["shared-state: workloads.batch.wait.mean < 20ms"],
    "throttled": ["min(containers.usage_usec) > 19990000"],
}


@pytest.mark.parametrize("name", built_in())
@pytest.mark.filterwarnings("ignore:.*waits for the Lease")
def test_every_expect_line_of_a_built_in_holds(name):
    scenario = load_scenario(name)
    assert scenario.expectations
    assert scenario.warnings == [] or name == "lease-trap"  # its warning is what it shows
    lines = json.dumps([*scenario.document["expect"], *IN_VIRTUAL_TIME.get(name, ())])
    for model in sorted({line.model or scenario.concurrency.model for line in scenario.expectations}):
        result = emulator.run(name, overrides=[f"concurrency.model={model}", f"expect={lines}"])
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
