"""How long a user waits for `schedlab --help`, and for a new live cluster to run a first pod."""

import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

import uvloop

from emulator.runtime.access.kubeconfig import endpoint_in
from loadtest.harness.command import UNLIMITED
from loadtest.harness.figure import Figure
from loadtest.harness.light_client import PODS, await_pods, create_all, pod
from loadtest.launch import cluster_up


def measure(rounds: int = 5) -> Iterator[Figure]:
    yield Figure("schedlab --help", median(_help() for _ in range(rounds)), "s", at_most=0.3)
    yield Figure("schedlab up, until a first pod runs", median(_first_pod() for _ in range(rounds)), "s", at_most=10)


def _help() -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "emulator", "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def _first_pod() -> float:
    began = time.perf_counter()
    with cluster_up(*UNLIMITED) as up:
        server = endpoint_in(up.kubeconfig)
        uvloop.run(create_all(server, PODS, [pod("first")], connections=1))
        uvloop.run(await_pods(server, "status.phase=Running", ["first"]))
        return time.perf_counter() - began
