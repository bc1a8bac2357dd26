"""The API server's CPU for a pod with 64 replicas behind 4 relays, over that with 4 replicas.

Each of four processes stands for a machine. It holds a quarter of the components, each with a client and watches of
its own, and their relay. The API server is a process of its own, on etcd, and only its CPU time is counted.
"""

import asyncio
import multiprocessing
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack
from multiprocessing.synchronize import Semaphore
from statistics import median

import psutil
import uvloop

from apiserver.client.clocks.real import RealClock
from apiserver.client.transports.http import HttpClient
from apiserver.http.relay.server import relaying
from apiserver.model.core.heartbeats import wall_time_heartbeat
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.kubeconfig import endpoint_in
from emulator.runtime.live.first_objects import create_first_objects
from emulator.runtime.loading import load_scenario
from emulator.runtime.processes import plan_of, processes_of
from emulator.runtime.ray.host import Connection, Host
from emulator.runtime.system import ports
from emulator.runtime.system.children import die_with_parent
from emulator.spec.scenario import Scenario
from loadtest.harness.figure import Figure
from loadtest.harness.light_client import PODS, await_pods, create_all, pod
from loadtest.launch import cluster_up

MACHINES = 4
_START_SECONDS = 600
_PROCESSES = multiprocessing.get_context("fork")


def measure(pods: int = 5000, nodes: int = 200, replicas: int = 64, rounds: int = 3) -> Iterator[Figure]:
    def cost(count: int, relayed: bool) -> float:
        return median(_cpu_for_a_pod(_scenario(nodes, count), pods, relayed) for _ in range(rounds))

    yield Figure(f"{MACHINES} replicas: the API server's CPU for a pod", few := cost(MACHINES, False), "µs")
    yield Figure(f"{replicas} replicas behind {MACHINES} relays", many := cost(replicas, True), "µs")
    yield Figure(f"  over {MACHINES} replicas", many / few, "times", at_most=1.3)
    yield Figure(f"{MACHINES} replicas behind {MACHINES} relays", cost(MACHINES, True), "µs")
    yield Figure(f"{replicas} replicas with no relay", cost(replicas, False), "µs")


def _scenario(nodes: int, replicas: int) -> Scenario:
    return load_scenario(
        {
            "controlPlane": "unlimited",
            "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": 32, "memory": "128Gi"}}],
            "schedulers": [{"name": "default-scheduler", "replicas": replicas, "thinkTime": {"task": "0s"}}],
        }
    )


def _cpu_for_a_pod(scenario: Scenario, pods: int, relayed: bool) -> float:
    """Return the microseconds that the server spends on a pod, from its creation until it runs."""
    with cluster_up("--store", "etcd", verb="apiserver") as up, ExitStack() as stack:
        server, ready = endpoint_in(up.kubeconfig), _PROCESSES.Semaphore(0)
        connection = Connection(server, scenario.seed, 1.0, scenario.latency, uvloop.run(_set_up(server, scenario)))
        for index in range(MACHINES):
            machine = _PROCESSES.Process(target=_machine, args=(index, scenario, connection, relayed, ready))
            machine.start()
            stack.callback(machine.kill)
        if not all(ready.acquire(timeout=_START_SECONDS) for _ in range(MACHINES)):
            raise RuntimeError("the components have not started")
        before = _cpu_seconds(up.pid)
        uvloop.run(_run_pods(server, [f"pod-{index}" for index in range(pods)]))
        return 1e6 * (_cpu_seconds(up.pid) - before) / pods


def _cpu_seconds(pid: int) -> float:
    return float(sum(psutil.Process(pid).cpu_times()[:2]))


async def _set_up(server: Endpoint, scenario: Scenario) -> float:
    """Create the nodes, start the server's recorder and clock, and return the run's epoch."""
    client = HttpClient(server, RealClock(_fail), NO_LATENCY)
    await client.ask("POST", framing.PLAN, plan_of(scenario, "real"))
    await create_first_objects(client, scenario.setup)
    epoch: float = (await client.ask("POST", framing.CLOCK))["epoch"]
    client.clock.close()
    await client.close()
    return epoch


async def _run_pods(server: Endpoint, names: list[str]) -> None:
    await asyncio.gather(await_pods(server, "status.phase=Running", names), create_all(server, PODS, map(pod, names)))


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
