"""What the schedulers write to the log."""

import logging

import emulator


def log_of(caplog, model, **scheduler):
    """Two schedulers each want the only node, which has room for one pod."""
    scenario = {
        "duration": "5s",
        "nodes": [{"name": "n", "capacity": {"cpu": 1}}],
        "concurrency": {"model": model},
        "schedulers": [
            {"name": name, "engine": "omega", "thinkTime": {"job": think}, **scheduler}
            for name, think in (("quick", "1s"), ("slow", "2s"))
        ],
        "workloads": [{"name": name, "scheduler": name, "requests": {"cpu": 1}} for name in ("quick", "slow")],
    }
    with caplog.at_level(logging.INFO, "schedlab"):
        emulator.run(scenario)
    return caplog.text


def test_each_replica_says_what_it_decided_committed_and_lost(caplog):
    log = log_of(caplog, "shared-state")
    assert "scheduler/slow: decided on default/slow-0: found room for 1 of 1 tasks" in log
    assert "scheduler/quick: committed default/quick-0" in log
    assert "scheduler/slow: lost default/slow-0" in log
    assert "on n-0: NoFit" in log


def test_the_allocator_says_what_it_offered(caplog):
    assert "allocator: offered the free room of 1 nodes to " in log_of(caplog, "two-level")


def test_the_election_says_who_leads(caplog):
    log = log_of(caplog, "shared-state", standbys=1)
    assert "scheduler/quick: leads, as the holder of the Lease quick" in log
    assert "scheduler/quick/standby-0: stands by for the Lease quick" in log
