"""What `--out` adds to a run's CPU, report included."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from loadtest.harness.command import keep_to_one_core
from loadtest.harness.figure import Figure

LONG = True
ROUNDS = 3
MOST = 25  # percent


def measure(pods: int = 20_000, rounds: int = ROUNDS) -> Iterator[Figure]:
    """The two runs of a round share one core at the same time, so that a drift in the machine's speed cancels."""
    for name, scenario in _scenarios(pods).items():
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "scenario.json")).write_text(json.dumps(scenario))
            added = [_added(path, Path(folder, f"out-{number}")) for number in range(rounds)]
        yield Figure(name, median(added), "% more CPU", at_most=MOST)


def _scenarios(pods: int) -> dict[str, dict[str, Any]]:
    nodes = [{"name": "node", "count": 500, "capacity": {"cpu": 4, "memory": "16Gi"}}]
    common = {"controlPlane": "unlimited", "nodes": nodes, "concurrency": {"model": "shared-state"}}
    steady = {"jobs": pods // 10, "tasks": 10, "arrivals": {"exponential": "1s"}, "requests": {"cpu": 1}}
    burst = {"jobs": pods // 4, "arrivals": "4ms", "requests": {"cpu": {"choice": [1, 2, 3]}}}
    lasting = {"name": "work", "duration": {"exponential": "150s"}}
    return {
        "omega, at three quarters of the capacity": common
        | {"schedulers": [{"name": "batch", "engine": "omega"}], "workloads": [lasting | steady]},
        "four kube replicas, with a burst that does not fit": common
        | {"schedulers": [{"name": "kube", "replicas": 4}], "workloads": [lasting | burst], "duration": "40s"},
    }


def _added(scenario: Path, out: Path) -> float:
    command = [sys.executable, "-m", "emulator", "run", str(scenario)]
    quiet = subprocess.DEVNULL
    runs = [
        subprocess.Popen([*command, *more], stdout=quiet, stderr=quiet, preexec_fn=keep_to_one_core)
        for more in ((), ("--out", str(out)))
    ]
    seconds = []
    for run in runs:
        _, run.returncode, usage = os.wait4(run.pid, 0)
        seconds.append(usage.ru_utime + usage.ru_stime)
    if any(run.returncode for run in runs):
        sys.exit(f"a run of {scenario.read_text()} failed")
    return 100 * (seconds[1] / seconds[0] - 1)
