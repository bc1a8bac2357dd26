"""The same sweep on one worker and on two, whole commands with Ray's start."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from loadtest.harness.command import UNLIMITED
from loadtest.harness.figure import Figure


def output_of(*arguments: object) -> Any:
    """Return what the command prints when it has all cores to itself and no limits on requests."""
    command = [sys.executable, "-m", "emulator", *map(str, arguments), *UNLIMITED, "-o", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def measure(duration: str = "4m", seeds: int = 12) -> Iterator[Figure]:
    grid = ("crowded", "--vary", "schedulers.0.replicas=4,5", "--set", f"duration={duration}", "--set", "expect=null")
    seconds = []
    for workers in (1, 2):
        began = time.perf_counter()
        runs = output_of("sweep", *grid, "--seeds", seeds, "--workers", workers)
        seconds.append(time.perf_counter() - began)
        yield Figure(f"{len(runs)} runs on {workers} worker{'s' * (workers > 1)}", seconds[-1], "s")
    yield Figure("two workers over one", seconds[0] / seconds[1], "times as fast", at_least=1.7)
