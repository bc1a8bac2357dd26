"""Kueue on the real clock."""

from emulator.runtime.loading import load_scenario
from tests.support.kueue import two_waves


def test_the_quota_holds_on_the_real_clock(live):
    live.speed = 20
    result = live.run(load_scenario(two_waves()), lambda _: None)
    assert (result["pods"]["succeeded"], result["queues"]["q"]["use"]["cpu"]["max"]) == (4, 2)
