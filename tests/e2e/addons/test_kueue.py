"""Kueue on the real clock."""

from emulator.runtime.loading import load_scenario
from tests.support.kueue import checked_queue, provisioning, two_waves


def test_the_quota_and_an_admission_check_hold_on_the_real_clock(live):
    live.speed, scenario = 20, two_waves()
    scenario["manifests"][2:] = [*provisioning("example.com", managedResources=["nvidia.com/gpu"]), *checked_queue()]
    result = live.run(load_scenario(scenario), lambda _: None)
    assert (result["pods"]["succeeded"], result["queues"]["q"]["use"]["cpu"]["max"]) == (4, 2)
