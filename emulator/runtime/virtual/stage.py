"""Starts the processes of a virtual run, and applies faults to them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from apiserver.client.clocks.virtual import VirtualLoop
from apiserver.client.context import Component, Context
from apiserver.client.transports.in_process import InProcessClient
from apiserver.client.transports.link import HEALTHY, Condition, Link
from apiserver.client.transports.server_queue import ServerQueue
from apiserver.model.emulation.control_plane import Capacity
from apiserver.model.emulation.fault import RESTART_SECONDS
from apiserver.model.emulation.timings import NO_LATENCY, Latency
from apiserver.model.values.randomness import stream
from apiserver.registry.registry import Registry
from emulator.chaos import server
from emulator.chaos.stage import seen_through
from emulator.spec.process_names import API_SERVER, ETCD

_POLL_SECONDS = 0.01


@dataclass
class _Process:
    """One emulated process: how its component is made, and what the running component was given."""

    make: Callable[[Context], Component]
    context: Context
    client: InProcessClient
    link: Link
    started: asyncio.Task[None]


class VirtualStage:
    """The emulated processes of a virtual run. A killed process loses its memory, and is built anew."""

    def __init__(self, loop: VirtualLoop, registry: Registry, seed: int) -> None:
        self._loop, self._registry, self._seed = loop, registry, seed
        self._latency = NO_LATENCY
        self._queue: ServerQueue | None = None
        self._processes: dict[str, _Process] = {}
        self._conditions: dict[str, Condition] = defaultdict(Condition)
        self._changed = asyncio.Event()

    @property
    def contexts(self) -> dict[str, Context]:
        return {name: process.context for name, process in self._processes.items()}

    def launch(self, name: str, make: Callable[[Context], Component]) -> asyncio.Task[None]:
        """Build the component, and return the task that starts it."""
        clock = self._loop.clock()
        client = InProcessClient(self._registry, clock, NO_LATENCY, stream(self._seed, f"latency/{name}"))
        client.set_latency(self._latency, self._queue)
        context = Context(link := Link(client, clock), clock, self._seed, partial(self._start_over, name), name)
        process = self._processes[name] = _Process(make, context, client, link, clock.spawn(make(context).start()))
        process.started.add_done_callback(self._wake)
        self._impair(name)
        return process.started

    def set_latency(self, latency: Latency, capacity: Capacity | None) -> None:
        self._latency, self._queue = latency, ServerQueue(capacity) if capacity else None
        for process in self._processes.values():
            process.client.set_latency(latency, self._queue)

    def refusal(self, verb: str, victim: str) -> str | None:
        return None

    async def flush_samples(self) -> None:
        """Do nothing, because samples reach the recorder at once in virtual time."""

    async def put(self, victim: str, condition: Condition) -> None:
        before, self._conditions[victim] = self._conditions[victim], condition
        if victim in (API_SERVER, ETCD):
            self._impair_server(killed=victim == API_SERVER and condition.dead and not before.dead)
        elif condition.dead:
            self._end(victim)
        elif before.dead:
            self._relaunch(victim)
        else:
            self._impair(victim)
        self._wake()

    async def working(self, victim: str) -> None:
        while not self._works(victim):
            if victim in (API_SERVER, ETCD) and self._registry.outage and not self._store_is_out_of_reach():
                await self._registry.clock.sleep(_POLL_SECONDS)  # the registry is about to reopen its store
            else:
                await self._changed.wait()

    async def drop_watches(self, compact: bool) -> None:
        server.drop_watches(self._registry, compact)

    def _works(self, victim: str) -> bool:
        if self._conditions[victim].dead or self._conditions[victim].paused:
            return False
        if process := self._processes.get(victim):
            return process.started.done() and not process.context.clock.closed
        return not self._registry.outage

    def _store_is_out_of_reach(self) -> bool:
        """Return whether a fault still keeps the API server from its store."""
        etcd = self._conditions[ETCD]
        return self._conditions[API_SERVER].dead or etcd.dead or etcd.paused or etcd.cut_off

    def _impair_server(self, killed: bool) -> None:
        """Apply the faults on the API server and etcd.

        The recorder survives a kill. The registry reads all its other state from the store again.
        """
        down = self._conditions[API_SERVER].dead
        server.impair_store(self._registry, Condition(dead=True) if down else self._conditions[ETCD])
        if killed:
            self._registry.interrupt("the API server is down")
        for name in self._processes:
            self._impair(name)

    def _impair(self, name: str) -> None:
        """Apply the faults on this process, and those on the API server, to the process's link and clock."""
        process, own = self._processes[name], self._conditions.get(name, HEALTHY)
        process.link.put(seen_through(own, self._conditions[API_SERVER]))
        (self._loop.pause if own.paused else self._loop.resume)(process.context.clock)

    def _end(self, name: str) -> None:
        process = self._processes[name]
        process.context.clock.close()
        process.client.close()
        self._loop.resume(process.context.clock)

    def _start_over(self, name: str) -> None:
        self._end(name)
        self._registry.clock.call_later(RESTART_SECONDS, self._relaunch, name)

    def _relaunch(self, name: str) -> None:
        process = self._processes[name]
        if process.context.clock.closed and not self._conditions[name].dead:
            self.launch(name, process.make)

    def _wake(self, _: object = None) -> None:
        self._changed.set()
        self._changed.clear()
