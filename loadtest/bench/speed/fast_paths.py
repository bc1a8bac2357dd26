"""What each fast path saves in CPU, on a run that it is meant for: the run without it, over the run with it."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from statistics import median
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from emulator.runtime.loading import load_scenario
from emulator.runtime.system.collector import collect_rarely_from_now_on
from emulator.runtime.virtual.run import run_virtual
from emulator.spec.scenario import Scenario
from loadtest.harness.figure import Figure

LONG = True
ROUNDS = 7
LEAST = 3  # percent. A fast path that saves less is not worth its code

TurnOff = Callable[[], AbstractContextManager[Any]]


def _switch_in(module: str) -> TurnOff:
    return partial(patch, f"{module}.fast_paths", SimpleNamespace(are_on=lambda: False))


def _in_writer(name: str, plain: Callable[..., object]) -> TurnOff:
    return partial(patch, f"apiserver.registry.writer.{name}", plain)


# For each: how to turn it off alone, and the pods of a job in its run.
FAST_PATHS: dict[str, tuple[TurnOff, int]] = {
    "validation cache": (_in_writer("ValidationCache", lambda verbs: verbs), 10),
    "own requests": (_in_writer("OwnRequests", lambda verbs, dispatch, _: SimpleNamespace(serve=dispatch)), 1),
    "result cache": (_switch_in("schedulers.engines.kube.framework.framework"), 10),
    "batched meters": (_switch_in("emulator.measure.recorder"), 1),
    "retention": (_switch_in("emulator.runtime.virtual.retention"), 1),
}


def measure(pods: int = 3000, rounds: int = ROUNDS) -> Iterator[Figure]:
    """Each round plays the two sides twice, in mirrored order, so that a drift in the machine's speed cancels."""
    collect_rarely_from_now_on()  # as the command does
    for name, (turn_off, tasks) in FAST_PATHS.items():
        scenario, savings = _scenario(pods, tasks), []
        for _ in range(rounds):
            with_it = _cpu_seconds(scenario)
            with turn_off():
                without = _cpu_seconds(scenario) + _cpu_seconds(scenario)
            savings.append(100 * (1 - (with_it + _cpu_seconds(scenario)) / without))
        yield Figure(name, median(savings), "% saved", at_least=LEAST)


def _scenario(pods: int, tasks: int) -> Scenario:
    workload = {"name": "work", "jobs": pods // tasks, "tasks": tasks, "requests": {"cpu": 1}}
    times = {"arrivals": {"exponential": tasks / 20}, "duration": {"exponential": "30s"}}
    nodes = [{"name": "node", "count": 500, "capacity": {"cpu": 16, "memory": "64Gi"}}]
    return load_scenario({"controlPlane": "unlimited", "nodes": nodes, "workloads": [workload | times]})


def _cpu_seconds(scenario: Scenario) -> float:
    gc.collect()
    began = time.process_time()
    run_virtual(scenario, with_files=False)
    return time.process_time() - began
