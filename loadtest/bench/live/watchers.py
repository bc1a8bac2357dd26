"""Pods created at the API server while clients watch them all, and the same with ten times the watchers."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from statistics import median
from typing import NamedTuple

import uvloop

from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.kubeconfig import endpoint_in
from loadtest.harness.figure import Figure
from loadtest.harness.footprint import Footprint
from loadtest.harness.light_client import PODS, connected, create_all, pod
from loadtest.launch import cluster_up

_LOOK_SECONDS = 0.2


class Trial(NamedTuple):
    """What the API server needed to show every pod to every watcher."""

    seconds: float  # until every watcher has seen every pod
    megabytes: float  # PSS of the API server and etcd, at its highest
    cpu_seconds: float


def measure(pods: int = 2000, watchers: int = 50, rounds: int = 3) -> Iterator[Figure]:
    medians = []
    for count in (watchers, 10 * watchers):
        trials = [_trial(pods, count) for _ in range(rounds)]
        medians.append(Trial(*map(median, zip(*trials, strict=True))))
        yield Figure(f"{pods:,} pods, {count:,} watchers", medians[-1].seconds, "s")
        yield Figure("  memory (PSS)", medians[-1].megabytes, "MB")
    few, many = medians
    yield Figure("ten times the watchers: time", many.seconds / few.seconds, "times", at_most=12)
    yield Figure("  memory", many.megabytes / few.megabytes, "times", at_most=12)
    more_events = 9 * watchers * pods
    yield Figure(
        "  the server's CPU for each further event", 1e6 * (many.cpu_seconds - few.cpu_seconds) / more_events, "µs"
    )


def _trial(pods: int, watchers: int) -> Trial:
    with cluster_up(verb="apiserver") as up:
        return uvloop.run(_watched(endpoint_in(up.kubeconfig), [f"pod-{index}" for index in range(pods)], watchers))


async def _watched(server: Endpoint, names: list[str], watchers: int) -> Trial:
    footprint, megabytes = Footprint({}), 0.0
    async with AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(connected(server)) for _ in range(watchers)]
        await asyncio.gather(*(each.watch() for each in connections))
        watching = asyncio.gather(*(each.await_pods(set(names)) for each in connections))
        cpu_before, began = sum(footprint.cpu_seconds().values()), time.perf_counter()
        work = asyncio.gather(watching, create_all(server, PODS, map(pod, names)))
        while not work.done():
            await asyncio.wait([work], timeout=_LOOK_SECONDS)
            seconds, megabytes = time.perf_counter() - began, max(megabytes, sum(footprint.megabytes().values()))
        if not all(work.result()[0]):
            raise RuntimeError("the server has dropped a watcher")
        return Trial(seconds, megabytes, sum(footprint.cpu_seconds().values()) - cpu_before)
