"""Measures how busy the machine was during a run on the real programs."""

import os
import time
from contextlib import suppress

import psutil

from apiserver.model.objects import Obj
from emulator.measure.meter import ratio

MOST_FOR_OTHERS, MOST_IN_ALL = 0.25, 0.9  # shares of the machine's cores


class MachineLoad:
    """Measures the machine's load from the moment of its creation."""

    def __init__(self) -> None:
        self._cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
        self._began, self._idle, self._own = time.monotonic(), self._idle_seconds(), _own_seconds()

    def figures(self) -> Obj:
        """Return the number of cores, and the shares of their time that this run and other processes took."""
        idle = self._idle_seconds()
        whole = (time.monotonic() - self._began) * len(idle)
        own = _own_seconds() - self._own
        others = max(0.0, whole - (sum(idle) - sum(self._idle)) - own)
        return {"cores": len(idle), "own": ratio(own, whole), "others": ratio(others, whole)}

    def _idle_seconds(self) -> list[float]:
        times = psutil.cpu_times(percpu=True)
        usable = [each for core, each in enumerate(times) if self._cores is None or core in self._cores]
        return [each.idle + getattr(each, "iowait", 0.0) for each in usable or times]


def why_too_busy(machine: Obj) -> str | None:
    """Return why the machine was too busy for the run's times to count, or None if it was not."""
    if machine["others"] > MOST_FOR_OTHERS:
        return f"other processes took {machine['others']:.0%} of its {machine['cores']} cores"
    if (used := machine["own"] + machine["others"]) > MOST_IN_ALL:
        return f"its {machine['cores']} cores were {min(used, 1):.0%} busy"
    return None


def _own_seconds() -> float:
    """Return the CPU seconds of this process and its children, including children that have ended."""
    seconds = sum(os.times()[:4])
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:2])
    return seconds
