"""How long a user waits for `schedlab --help`, and for a new live cluster to run a first pod."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

import uvloop

from emulator.runtime.access.kubeconfig import endpoint_in
from loadtest.harness.command import UNLIMITED
from loadtest.harness.figure import Figure
from loadtest.harness.light_client import PODS, await_pods, create_all, pod
from loadtest.launch import cluster_up


def measure(rounds: int = 5) -> Iterator[Figure]:
    for what, wait, library, most in (
        ("schedlab --help", partial(_python, "-m", "emulator", "--help"), "typer", 3),
        ("schedlab up, until a first pod runs", _first_pod, "ray", 20),
    ):
        yield Figure(what, seconds := median(wait() for _ in range(rounds)), "s")
        baseline = median(_python("-c", f"import {library}") for _ in range(rounds))
        yield Figure(f"  over a Python that only imports {library}", seconds / baseline, "times", at_most=most)


def _python(*arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def _first_pod() -> float:
    began = time.perf_counter()
    with cluster_up(*UNLIMITED) as up:
        server = endpoint_in(up.kubeconfig)
        uvloop.run(create_all(server, PODS, [pod("first")], connections=1))
        uvloop.run(await_pods(server, "status.phase=Running", ["first"]))
        return time.perf_counter() - began
