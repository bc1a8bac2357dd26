"""What the benchmarks' bounds are ratios to. Each baseline is measured in the same run, on the same core."""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from loadtest.harness.command import keep_to_one_core, timed
from loadtest.harness.figure import Figure
from loadtest.scenarios import OMEGA_DAY

FIRST_RELEASE = "66cb112"
CHECKOUT = Path(__file__).parents[2]


class Command(NamedTuple):
    """The arguments of a `schedlab` command, and the source tree that runs it."""

    arguments: Sequence[object]
    tree: Path = CHECKOUT


@cache
def pod_life_seconds() -> float:
    """Return the CPU time of one pod's whole life in virtual time, from the second hour of omega-day.yaml on."""
    short, long = (timed("run", OMEGA_DAY, "--set", f"duration={hours}h") for hours in (1, 4))
    pods: int = long.output["pods"]["succeeded"] - short.output["pods"]["succeeded"]
    return (long.cpu_seconds - short.cpu_seconds) / pods


def in_pod_lives(what: str, cpu_seconds: float, at_most: float | None = None) -> Figure:
    return Figure(what, cpu_seconds / pod_life_seconds(), "pod lives", at_most=at_most)


def cpu_side_by_side(*commands: Command) -> list[float]:
    """Run the commands at once on one core, and return their CPU times. A drift in the machine's speed hits all."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "emulator", *map(str, arguments), "-o", "json"],
            cwd=tree,
            env=os.environ | {"PYTHONPATH": str(tree)},
            stdout=subprocess.DEVNULL,
            preexec_fn=keep_to_one_core,
        )
        for arguments, tree in commands
    ]
    ends = [os.wait4(process.pid, 0) for process in processes]
    for process, (_, status, _) in zip(processes, ends, strict=True):
        process.returncode = status
    if any(process.returncode for process in processes):
        sys.exit("a command that the benchmark times has failed")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in ends]


@contextmanager
def first_release() -> Iterator[Path]:
    """Unpack the first release from the checkout's git history."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "release.tar")
        subprocess.run(["git", "-C", CHECKOUT, "archive", "--output", archive, FIRST_RELEASE], check=True)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)
