"""What the control plane's limits and varying timings cost in CPU: `upstream` over `unlimited`, in virtual time."""

import gc
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

from emulator.runtime.loading import load_scenario
from emulator.runtime.system.collector import collect_rarely_from_now_on
from emulator.runtime.virtual.run import run_virtual
from emulator.spec.scenario import Scenario
from loadtest.harness.figure import Figure

PODS = 1000  # in each run
ROUNDS = 9
MOST = 1.15

# For each: the pods of a job, the mean seconds between jobs, and the kind of job.
WORKLOADS = {
    "bare pods": (1, 0.1, "Pod"),
    "one-pod Jobs, within the limit": (1, 1.0, "Job"),
    "one-pod Jobs, beyond the limit": (1, 0.05, "Job"),
    "ten-pod Jobs": (10, 5.0, "Job"),
    "200-pod Jobs": (200, 60.0, "Job"),
    "three-pod Deployments": (3, 5.0, "Deployment"),
    "200-pod Deployments": (200, 60.0, "Deployment"),
}


def measure(pods: int = PODS, rounds: int = ROUNDS) -> Iterator[Figure]:
    """Each round plays the two sides twice, in mirrored order, so that a drift in the machine's speed cancels."""
    collect_rarely_from_now_on()  # as the command does
    for name in WORKLOADS:
        limited, unlimited = (scenario_for(name, plane, pods) for plane in ("upstream", "unlimited"))
        ratios = []
        for _ in range(rounds):
            first, second, third, fourth = map(_cpu_seconds, (limited, unlimited, unlimited, limited))
            ratios.append((first + fourth) / (second + third))
        yield Figure(name, median(ratios), "times the CPU for each pod", at_most=MOST)


def scenario_for(name: str, control_plane: str, pods: int) -> Scenario:
    """The cluster has room for every pod, and the run goes on until all have ended."""
    tasks, gap, kind = WORKLOADS[name]
    workload: dict[str, Any] = {
        "name": "work",
        "as": kind,
        "jobs": pods // tasks,
        "tasks": tasks,
        "arrivals": {"exponential": gap},
        "duration": "60s" if kind == "Deployment" else {"exponential": "30s"},
        "requests": {"cpu": 1},
    }
    nodes = [{"name": "node", "count": 50, "capacity": {"cpu": 64, "memory": "256Gi"}}]
    return load_scenario({"controlPlane": control_plane, "nodes": nodes, "workloads": [workload]})


def _cpu_seconds(scenario: Scenario) -> float:
    gc.collect()
    began = time.process_time()
    pods = run_virtual(scenario, with_files=False)["pods"]
    seconds = time.process_time() - began
    assert not (pods["pending"] or pods["running"]), pods
    return float(seconds / pods["created"])
