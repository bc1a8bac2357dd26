"""What the benchmarks' bounds are ratios to. Each baseline is measured in the same run, on the same core."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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


class Played(NamedTuple):
    """What a command cost, and the digest of its placements."""

    cpu_seconds: float
    digest: str


def side_by_side(*commands: Command) -> list[Played]:
    """Run the commands at once on one core. A drift in the machine's speed hits all."""
    with ExitStack() as stack:
        outputs = [stack.enter_context(tempfile.TemporaryFile()) for _ in commands]
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", "emulator", *map(str, arguments), "-o", "json"],
                cwd=tree,
                env=os.environ | {"PYTHONPATH": str(tree)},
                stdout=output,
                preexec_fn=keep_to_one_core,
            )
            for (arguments, tree), output in zip(commands, outputs, strict=True)
        ]
        ends = [os.wait4(process.pid, 0) for process in processes]
        played = []
        for process, output, (_, status, usage) in zip(processes, outputs, ends, strict=True):
            process.returncode = status
            if status:
                sys.exit("a command that the benchmark times has failed")
            output.seek(0)
            played.append(Played(usage.ru_utime + usage.ru_stime, json.load(output)["digest"]))
        return played


@contextmanager
def first_release() -> Iterator[Path]:
    """Unpack the first release from the checkout's git history."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "release.tar")
        subprocess.run(["git", "-C", CHECKOUT, "archive", "--output", archive, FIRST_RELEASE], check=True)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)
