"""Runs one component on the real clock. Each Ray actor is a Host."""

import asyncio
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from apiserver.client.clocks.real import RealClock
from apiserver.client.context import Component, Context
from apiserver.client.transports.http import HttpClient
from apiserver.client.transports.link import HEALTHY, Condition, Link
from apiserver.model.emulation.timings import Latency
from apiserver.model.run_errors import attributed
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.system.collector import collect_briefly_from_now_on


class Connection(NamedTuple):
    """What a component needs to join a run: the API server, the seed and the timing."""

    server: Endpoint
    seed: int
    speed: float
    latency: Latency
    epoch: float | None = None  # the Unix time of the run's start, once the run has begun
    calendar: float | None = None  # the date of time 0, if it is not `epoch`


class Host:
    """Runs one component at a time. A host is used again for the next run, because an actor takes seconds to start."""

    def __init__(self) -> None:
        self._client: HttpClient | None = None
        self._link: Link | None = None
        self._relay: Endpoint | None = None
        self._failure: BaseException | None = None
        self._ended = asyncio.Event()

    async def start(
        self, name: str, make: Callable[[Context], Component], connection: Connection, link: Condition = HEALTHY
    ) -> None:
        """Stop the earlier component, if any, and start a new one. `name` stands for the component in the log."""
        collect_briefly_from_now_on()
        earlier, clock = self._end(), RealClock(self._fail, connection.speed, connection.calendar)
        if connection.epoch is not None:
            clock.start(connection.epoch)
        client = self._client = HttpClient(connection.server, clock, connection.latency, Random())
        if self._relay:
            client.use_relay(self._relay)
        self._link, self._failure, self._ended = Link(client, clock), None, asyncio.Event()
        self._link.put(link)
        context = Context(self._link, clock, connection.seed, self._start_over, name)
        if earlier:
            await earlier.close()
        starting = clock.spawn(_start(make, context))
        await asyncio.wait([starting])
        if not starting.cancelled():
            if error := starting.exception():
                raise attributed(error)
            if clock.epoch is None:
                clock.spawn(client.follow_server_clock())

    async def until_ended(self) -> None:
        """Return when the component asks to be restarted, or is stopped."""
        await self._ended.wait()

    async def use_relay(self, relay: Endpoint | None) -> None:
        """Name the relay of this host's machine. The component's link, with its faults, lies before the relay."""
        self._relay = relay
        if relay and self._client:
            self._client.use_relay(relay)

    async def impair(self, link: Condition) -> None:
        if self._link:
            self._link.put(link)

    async def prepare_for_signal(self) -> None:
        """Flush samples and stop counting lag before a kill or pause, so that the fault distorts no figure."""
        if client := self._client:
            client.clock.counts_lag = False
            await client.flush_samples()

    async def resume(self) -> None:
        """Count lag again after a pause."""
        if self._client:
            self._client.clock.counts_lag = True

    async def is_busy(self) -> bool:
        """Return whether the component has requests or timers outstanding. If it has failed, raise its error."""
        if self._failure:
            raise self._failure
        return self._client is not None and (self._client.busy or self._client.clock.awaited > 0)

    async def stop(self) -> None:
        if client := self._end():
            await asyncio.sleep(0)  # lets the component's tasks end before their connections close
            await client.close()

    def _start_over(self) -> None:
        if self._client:
            self._client.clock.close()
        self._ended.set()

    def _end(self) -> HttpClient | None:
        self._start_over()
        client, self._client, self._link = self._client, None, None
        return client

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or attributed(error)


async def _start(make: Callable[[Context], Component], context: Context) -> None:
    await make(context).start()
