"""Times the `schedlab` command, as a user would run it, on one core and with no limits on requests."""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any, NamedTuple

# With limits on requests, a benchmark would measure those limits and not this program.
UNLIMITED = ("--set", "controlPlane=unlimited")


class Timed(NamedTuple):
    """What one command took, and the JSON that it printed."""

    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory
    output: Any


def timed(*arguments: object) -> Timed:
    command = [sys.executable, "-m", "emulator", *map(str, arguments), *UNLIMITED, "-o", "json"]
    began = time.perf_counter()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors, preexec_fn=keep_to_one_core)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(errors.read().decode())
        return Timed(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, json.load(output))


def timed_scenario(scenario: dict[str, Any], *arguments: object) -> Timed:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenario, file)
        file.flush()
        return timed("run", file.name, *arguments)


def keep_to_one_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
