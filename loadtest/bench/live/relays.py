"""The API server's CPU for a pod with 64 replicas behind 4 relays, over that with 4 replicas.

Each of four processes stands for a machine. It holds a quarter of the components, each with a client and watches of
its own, and their relay. The API server is a process of its own, on etcd, and only its CPU time is counted.

Pods come at one rate in every trial. Flat out, replicas that share a few cores fall behind, the server has time to
spare, and it commits in smaller groups: that ratio is given too, but it measures the machine.
"""

import asyncio
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack
from math import inf
from multiprocessing.synchronize import Semaphore
from statistics import median

import uvloop

from apiserver.client.clocks.real import RealClock
from apiserver.client.transports.http import HttpClient
from apiserver.http.relay.server import relaying
from apiserver.model.core.heartbeats import wall_time_heartbeat
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.kubeconfig import endpoint_in
from emulator.runtime.access.remote import ask_cluster
from emulator.runtime.live.first_objects import create_first_objects
from emulator.runtime.loading import load_scenario
from emulator.runtime.processes import plan_of, processes_of
from emulator.runtime.ray.host import Connection, Host
from emulator.runtime.system import ports
from emulator.runtime.system.children import die_with_parent
from emulator.spec.scenario import Scenario
from loadtest.harness.figure import Figure
from loadtest.harness.footprint import Footprint
from loadtest.harness.light_client import CONNECTIONS, PODS, await_pods, connected, pod
from loadtest.harness.light_client import Connection as HttpConnection
from loadtest.launch import cluster_up

MACHINES = 4
WRITER = "writer"
_BURST = 10  # pods that come together
_START_SECONDS = 600
_PROCESSES = multiprocessing.get_context("fork")


def measure(
    pods: int = 2000, nodes: int = 200, replicas: int = 64, rate: float = 100, rounds: int = 3
) -> Iterator[Figure]:
    """`rate` is in pods a second. It must be one that the replicas can follow."""

    def in_turns(rate: float, *layouts: tuple[int, bool]) -> list[list[float]]:
        """Return each layout's costs. The layouts take turns, as the machine's speed drifts."""
        turns = [
            [cpu_for_a_pod(scenario_of(nodes, count), pods, relayed, rate)[WRITER] for count, relayed in layouts]
            for _ in range(rounds)
        ]
        return [list(costs) for costs in zip(*turns, strict=True)]

    few, many, direct = in_turns(rate, (MACHINES, False), (replicas, True), (replicas, False))
    yield Figure(f"{MACHINES} replicas: the API server's CPU for a pod", median(few), "µs")
    yield Figure(f"  {replicas} replicas behind {MACHINES} relays, over that", _ratio(many, few), "times", at_most=1.3)
    yield Figure(f"  {replicas} replicas with no relay, over that", _ratio(direct, few), "times")
    few, many = in_turns(inf, (MACHINES, False), (replicas, True))
    yield Figure(f"flat out: {MACHINES} replicas", median(few), "µs")
    yield Figure(f"  {replicas} behind relays, over that", _ratio(many, few), "times")


def _ratio(costs: list[float], base: list[float]) -> float:
    return median(cost / other for cost, other in zip(costs, base, strict=True))


def scenario_of(nodes: int, replicas: int) -> Scenario:
    return load_scenario(
        {
            "controlPlane": "unlimited",
            "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 32, "memory": "128Gi"}}],
            "schedulers": [{"name": "default-scheduler", "replicas": replicas, "thinkTime": {"task": "0s"}}],
        }
    )


def cpu_for_a_pod(scenario: Scenario, pods: int, relayed: bool, rate: float = inf, fronts: int = 0) -> dict[str, float]:
    """Return the microseconds that each role's processes spend on a pod, from its creation until it runs."""
    with cluster_up("--store=etcd", f"--fronts={fronts}", verb="apiserver") as up, ExitStack() as stack:
        server, ready = endpoint_in(up.kubeconfig), _PROCESSES.Semaphore(0)
        connection = Connection(server, scenario.seed, 1.0, scenario.latency, uvloop.run(_set_up(server, scenario)))
        for index in range(MACHINES):
            machine = _PROCESSES.Process(target=_machine, args=(index, scenario, connection, relayed, ready))
            machine.start()
            stack.callback(machine.kill)
        if not all(ready.acquire(timeout=_START_SECONDS) for _ in range(MACHINES)):
            raise RuntimeError("the components have not started")
        footprint = Footprint({up.pid: WRITER})
        ask_cluster(up.kubeconfig, "GET", framing.PROGRESS)  # a recorder in a process of its own has then started
        before = footprint.cpu_seconds()
        uvloop.run(_run_pods(server, [f"pod-{index}" for index in range(pods)], rate))
        ask_cluster(up.kubeconfig, "GET", framing.PROGRESS)  # and it has then caught up
        return {role: 1e6 * (seconds - before[role]) / pods for role, seconds in footprint.cpu_seconds().items()}


async def _set_up(server: Endpoint, scenario: Scenario) -> float:
    """Create the nodes, start the server's recorder and clock, and return the run's epoch."""
    client = HttpClient(server, RealClock(_fail), NO_LATENCY)
    await client.ask("POST", framing.PLAN, plan_of(scenario, "real"))
    await create_first_objects(client, scenario.setup)
    epoch: float = (await client.ask("POST", framing.CLOCK))["epoch"]
    client.clock.close()
    await client.close()
    return epoch


async def _run_pods(server: Endpoint, names: list[str], rate: float) -> None:
    async def create() -> None:
        began, burst = time.monotonic(), len(names) if rate == inf else _BURST
        async with AsyncExitStack() as stack:
            connections = [await stack.enter_async_context(connected(server)) for _ in range(min(burst, CONNECTIONS))]
            for start in range(0, len(names), burst):
                await asyncio.sleep(began + start / rate - time.monotonic())
                waiting = iter(names[start : start + burst])
                await asyncio.gather(*(_create_some(connection, waiting) for connection in connections))

    await asyncio.gather(await_pods(server, "status.phase=Running", names), create())


async def _create_some(connection: HttpConnection, names: Iterator[str]) -> None:
    for name in names:
        await connection.ask("POST", PODS, pod(name))


def _machine(index: int, scenario: Scenario, connection: Connection, relayed: bool, ready: Semaphore) -> None:
    async def host_components() -> None:
        async with AsyncExitStack() as stack:
            relay, hosts = None, []
            if relayed:
                await stack.enter_async_context(relaying(connection.server, listener := ports.listen(0)))
                relay = Endpoint(ports.url_of(listener))
            for name, make in list(processes_of(scenario, wall_time_heartbeat(1.0)).items())[index::MACHINES]:
                hosts.append(host := Host())
                await host.use_relay(relay)
                await host.start(name, make, connection)
            ready.release()
            await asyncio.Event().wait()

    die_with_parent()
    uvloop.run(host_components())


def _fail(error: BaseException) -> None:
    raise error
