"""Pods from created to bound: schedlab and upstream's control plane in turns, on the same cores, with the same client.

Both get a new etcd with the same flags, the same nodes and pods, and one scheduler with the default profile. The time
runs from the first POST until a standard watch has shown every pod with a node. The pods are small and alike, or
real-sized and from 500 templates. What differs:

- Upstream serves TLS and checks a token, as it has no other mode. schedlab serves plain HTTP, as it does on loopback.
- schedlab also runs kubelets, which start every pod, its controllers and its recorder. Upstream runs no kubelet and no
  controller. Its priority and fairness and its ServiceAccount admission are off. Neither side's clients have limits.
- Upstream's scheduler scores a sample of the nodes, as it does by default.
"""

import asyncio
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import uvloop
from msgspec import json

from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.kubeconfig import endpoint_in
from emulator.runtime.access.remote import ask_cluster
from emulator.runtime.live.session import ACTORS_LOG
from loadtest.harness.command import timed
from loadtest.harness.figure import Figure
from loadtest.harness.footprint import Footprint
from loadtest.harness.light_client import PODS, await_pods, create_all, pod
from loadtest.harness.pod_templates import pods_from_templates
from loadtest.launch import cluster_up
from loadtest.scenarios import OMEGA_DAY
from loadtest.upstream import PROGRAMS, kube_apiserver, kube_scheduler

_CAPACITY = {"cpu": "32", "memory": "128Gi", "pods": "110"}
_BOUND = "spec.nodeName!="
_PATIENCE_SECONDS = 900
_TEMPLATES = 500

Plane = Callable[[int], AbstractContextManager[tuple[Endpoint, Footprint]]]
Bodies = Callable[[list[str]], Iterable[bytes]]  # makes pods with these names


class Trial(NamedTuple):
    """The speed, memory and CPU time of one control plane in one round."""

    pods_a_second: float
    megabytes: dict[str, float]  # by process
    cpu_per_pod: dict[str, float]  # seconds, by process, until all has come to rest


def measure(pods: int = 10_000, nodes: tuple[int, ...] = (1000, 5000), rounds: int = 3) -> Iterator[Figure]:
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        sys.exit(f"{missing[0]} is not on PATH. `make bench` installs it")
    upstream_rates = []
    for count in nodes:
        ours, theirs = _in_turns(small_pods, pods, count, rounds)
        yield from _compared(f"{count:,} nodes", ours, theirs, least_rate=7, most_memory=1)
        upstream_rates.append(median(each.pods_a_second for each in theirs))
    ours, theirs = _in_turns(real_sized_pods, pods, nodes[-1], rounds)
    yield from _compared(f"{nodes[-1]:,} nodes, {_TEMPLATES} templates", ours, theirs, least_rate=5, most_memory=None)
    day = timed("run", OMEGA_DAY)
    lives = day.output["pods"]["succeeded"] / day.seconds
    yield Figure("omega-day.yaml in virtual time, on one core", lives, "pod lives a second")
    yield Figure("  over upstream's best median", lives / max(upstream_rates), "times", at_least=10)


def small_pods(names: list[str]) -> Iterable[bytes]:
    return map(pod, names)


def real_sized_pods(names: list[str]) -> Iterable[bytes]:
    return pods_from_templates(names, _TEMPLATES)


@contextmanager
def schedlab(nodes: int) -> Iterator[tuple[Endpoint, Footprint]]:
    scenario = {
        "controlPlane": "unlimited",
        "latency": {"request": "0s", "watch": "0s", "start": "0s"},
        "nodes": [{"name": "node", "count": nodes, "capacity": _CAPACITY}],
        "schedulers": [{"name": "default-scheduler", "thinkTime": {"job": "0s", "task": "0s"}}],
    }
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        Path(file.name).write_bytes(json.encode(scenario))
        with cluster_up(file.name, "--store", "etcd") as up:
            actors = json.decode((up.kubeconfig.parent / ACTORS_LOG).read_bytes())
            kinds = {pid: name.partition("/")[0] for name, pid in actors.items()}
            roles = {pid: kind if kind in ("kubelets", "controllers") else "scheduler" for pid, kind in kinds.items()}
            yield endpoint_in(up.kubeconfig), Footprint(roles)
            counts = ask_cluster(up.kubeconfig, "GET", framing.FIGURES)["pods"]
            if counts["running"] != counts["created"]:
                sys.exit(f"the kubelets have not started every pod: {counts}")


@contextmanager
def upstream(nodes: int) -> Iterator[tuple[Endpoint, Footprint]]:
    with tempfile.TemporaryDirectory() as folder, kube_apiserver(Path(folder)) as started:
        server = endpoint_in(started.kubeconfig)
        uvloop.run(create_all(server, "/api/v1/nodes", (_node(f"node-{index}") for index in range(nodes))))
        with kube_scheduler(started.folder, started.kubeconfig):
            yield server, Footprint({})


def trial(plane: Plane, pods: int, nodes: int, bodies: Bodies = small_pods) -> Trial:
    names = [f"pod-{index}" for index in range(pods)]
    made = list(bodies(names))
    with plane(nodes) as (server, footprint):
        uvloop.run(_seconds_to_bind(server, ["first"], [pod("first")]))  # the scheduler has read the nodes by then
        footprint.await_rest()
        before, client_before = footprint.cpu_seconds(), time.process_time()
        seconds = uvloop.run(_seconds_to_bind(server, names, made))
        client, when_bound = time.process_time() - client_before, footprint.megabytes()
        footprint.await_rest()
        used = {role: total - before[role] for role, total in footprint.cpu_seconds().items()}
        memory = max(when_bound, footprint.megabytes(), key=lambda by_role: sum(by_role.values()))
    return Trial(pods / seconds, memory, {role: cpu / pods for role, cpu in (used | {"the client": client}).items()})


def _in_turns(bodies: Bodies, pods: int, nodes: int, rounds: int) -> tuple[list[Trial], list[Trial]]:
    turns = [(trial(schedlab, pods, nodes, bodies), trial(upstream, pods, nodes, bodies)) for _ in range(rounds)]
    return [ours for ours, _ in turns], [theirs for _, theirs in turns]


async def _seconds_to_bind(server: Endpoint, names: list[str], bodies: list[bytes]) -> float:
    began = time.perf_counter()
    async with asyncio.timeout(_PATIENCE_SECONDS):
        await asyncio.gather(await_pods(server, _BOUND, names), create_all(server, PODS, bodies))
    return time.perf_counter() - began


def _node(name: str) -> bytes:
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
    status = {"capacity": _CAPACITY, "allocatable": _CAPACITY, "conditions": [{"type": "Ready", "status": "True"}]}
    return json.encode({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})


def _compared(
    where: str, ours: list[Trial], theirs: list[Trial], least_rate: float, most_memory: float | None
) -> Iterator[Figure]:
    sides = {"schedlab": ours, "upstream": theirs}
    rates = [
        _median(f"{where}, {name}", [each.pods_a_second for each in trials], "pods a second")
        for name, trials in sides.items()
    ]
    yield from rates
    yield Figure("  schedlab over upstream", rates[0].value / rates[1].value, "times", at_least=least_rate)
    totals = []
    for name, trials in sides.items():
        yield from _by_process(f"{where}, {name}, CPU", [each.cpu_per_pod for each in trials], 1e6, "µs a pod")
        memory = _by_process(f"{where}, {name}, memory (PSS)", [each.megabytes for each in trials], 1, "MB")
        yield from memory
        totals.append(memory[0].value)
    yield Figure("  all memory, schedlab over upstream", totals[0] / totals[1], "times", at_most=most_memory)


def _by_process(what: str, rounds: list[dict[str, float]], scale: float, unit: str) -> list[Figure]:
    """Yield a figure for the total, and then one for each process."""
    parts = [_median(f"  {role}", [scale * each[role] for each in rounds], unit) for role in sorted(rounds[0])]
    return [_median(what, [scale * sum(each.values()) for each in rounds], unit), *parts]


def _median(what: str, values: list[float], unit: str) -> Figure:
    return Figure(what, median(values), f"{unit} ({min(values):,.0f} to {max(values):,.0f})")
