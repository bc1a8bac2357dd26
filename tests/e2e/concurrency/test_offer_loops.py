"""A run whose offers always time out is stopped, and the cause is named."""

import pytest

import emulator


@pytest.mark.parametrize(("watch", "timeout"), [("1s", "1s"), ("5ms", "1ms")])
@pytest.mark.filterwarnings("ignore:.*before a renewal")
def test_offers_that_always_time_out_are_named_as_a_loop(watch, timeout):
    scenario = {
        "latency": {"watch": watch},
        "concurrency": {"model": "two-level", "offers": {"timeout": timeout}},
        "nodes": [{"name": "node", "capacity": {"cpu": 4, "memory": "16Gi"}}],
        "schedulers": [{"name": "only", "thinkTime": {"job": "2s"}}],
        "workloads": [{"name": "w", "duration": "1s"}],
    }
    with pytest.raises(emulator.RunError, match=r"would never end: offers reach `offers\.timeout`"):
        emulator.run(scenario)
    assert "A loop: offers reach" in emulator.run(scenario, overrides=["duration=2m"]).notes[0]
    assert (
        emulator.run(
            scenario, overrides=["concurrency.offers.timeout=3s", "workloads.w.arrivals=10s", "duration=2m"]
        ).notes
        == []
    )
