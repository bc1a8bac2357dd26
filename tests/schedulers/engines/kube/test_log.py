"""The kube and volcano engines log the decisions that the scheduling loop cannot see."""

import logging
import re

import pytest

import emulator


@pytest.mark.parametrize(
    ("example", "lines"),
    [
        ("preemption", [r"preempting \S+ on \S+ for \S+", r"nominated \S+ to \S+"]),
        ("gang-coscheduling", [r"\S+ waits on \S+ for Permit of \['Coscheduling'\]"]),
        ("volcano-queues", [r"enqueued \S+ in queue \S+", r"evicting \S+ from \S+ \(reclaim\)"]),
    ],
)
def test_an_engine_logs_its_own_decisions(caplog, example, lines):
    with caplog.at_level(logging.INFO, "schedlab"):
        emulator.run(example)
    assert [line for line in lines if not re.search(f": {line}$", caplog.text, re.M)] == []
