"""Runs each component in a Ray actor, which is a process of its own. Import this module only inside `ray_cluster`."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from apiserver.model.run_errors import RunError
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.layout import relayed_nodes
from emulator.runtime.options import LiveOptions
from emulator.runtime.ray.actor import GIVE_UP_SECONDS, RETRY_SECONDS, Actor
from emulator.runtime.ray.cluster import own_node_check
from emulator.runtime.ray.host import Connection
from emulator.runtime.ray.host_actor import RemoteHost
from emulator.runtime.ray.relays import Relays
from schedulers.model import Processes


class Actors:
    """The session's pool of Ray actors, which serve one run after another."""

    def __init__(self, options: LiveOptions) -> None:
        self.options, self.cores = options, int(ray.cluster_resources().get("CPU", 0))
        self._pool: list[Any] = []
        self._placements: list[str] = []  # the Ray node of each actor in the pool
        self._relays = Relays(self._relay_started)
        self._check_own_node = own_node_check() if options.ray_address else lambda: None
        self.by_name: dict[str, Actor] = {}

    def prepare(self, count: int) -> None:
        """Grow the pool to `count` actors. This returns at once, though their processes take seconds to start."""
        nodes = _nodes_for_actors()
        for index in range(len(self._pool), count):  # round robin, as Ray's SPREAD may put all actors on one node
            self._placements.append(nodes[index % len(nodes)])
            there = NodeAffinitySchedulingStrategy(self._placements[-1], soft=True)
            self._pool.append(RemoteHost.options(scheduling_strategy=there).remote())

    async def start(self, processes: Processes, connection: Connection, on_death: Callable[[str], None]) -> None:
        """Start each component in an actor, and return once all of them are ready."""
        self.prepare(len(processes))
        relayed = relayed_nodes(self.options.relays, self._placements[: len(processes)], self.cores)
        await self._relays.start(relayed, connection.server)
        self.by_name = {
            name: Actor(name, handle, make, connection, on_death, self._relays)
            for (name, make), handle in zip(processes.items(), self._pool, strict=False)
        }
        located, deadline = 0, time.monotonic() + GIVE_UP_SECONDS
        while not all(actor.ready.is_set() for actor in self.by_name.values()):
            waiting = [name for name, actor in self.by_name.items() if not actor.has_process]
            if len(processes) - len(waiting) > located:
                located, deadline = len(processes) - len(waiting), time.monotonic() + GIVE_UP_SECONDS
            elif waiting and time.monotonic() > deadline:
                raise RunError(f"Ray has not started a process for {waiting[0]} within {GIVE_UP_SECONDS:g} s")
            done, _ = await asyncio.wait(
                [actor.task for actor in self.by_name.values()], timeout=RETRY_SECONDS, return_when="FIRST_COMPLETED"
            )
            for task in done:
                task.result()

    def begin(self, epoch: float) -> None:
        """Note when the run began, so that a component that is restarted later finds its clock running."""
        for actor in self.by_name.values():
            actor.connection = actor.connection._replace(epoch=epoch)

    def pids(self) -> dict[str, int]:
        """Return, by component, the process IDs of the actors that run on this machine now."""
        return {name: actor.pid for name, actor in self.by_name.items() if actor.pid}

    async def any_busy(self) -> bool:
        self._check_own_node()
        return any(await asyncio.gather(*(actor.is_busy() for actor in self.by_name.values())))

    async def stop(self) -> None:
        stopping, self.by_name = self.by_name.values(), {}
        await asyncio.gather(*(actor.stop() for actor in stopping))
        await self._relays.stop()

    def _relay_started(self, ray_node: str, relay: Endpoint) -> None:
        for actor in self.by_name.values():
            actor.use_relay(ray_node, relay)


def _nodes_for_actors() -> list[str]:
    """Return the IDs of the live Ray nodes that offer CPUs, or of all that take actors if none does."""
    alive = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("memory")]  # type: ignore[no-untyped-call]
    return [node["NodeID"] for node in [node for node in alive if node["Resources"].get("CPU")] or alive]
