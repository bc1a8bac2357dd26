"""One component on the real clock. Each Ray actor is a Host."""

import asyncio
import gc
from collections.abc import Callable
from typing import NamedTuple

from apiserver.client.client import Latency
from apiserver.client.context import Component, Context
from apiserver.client.http import HttpClient
from apiserver.client.real_clock import RealClock


class Connection(NamedTuple):
    url: str
    seed: int
    speed: float
    latency: Latency


class Host:
    """It is used again for the next run, as starting an actor takes seconds."""

    def __init__(self) -> None:
        self._client: HttpClient | None = None
        self._failure: BaseException | None = None

    async def start(self, make: Callable[[Context], Component], connection: Connection) -> None:
        gc.set_threshold(50_000, 20, 100)  # a full collection would be a pause in emulated time
        clock = RealClock(self._fail, connection.speed)
        self._client, self._failure = HttpClient(connection.url, clock, connection.latency), None
        await make(Context(self._client, clock, connection.seed)).start()
        clock.spawn(self._client.follow_server_clock())

    async def is_busy(self) -> bool:
        """Raises what the component has raised."""
        if self._failure:
            raise self._failure
        return self._client is not None and (self._client.busy or self._client.clock.awaited > 0)

    async def stop(self) -> None:
        if client := self._client:
            self._client = None
            client.clock.close()
            await asyncio.sleep(0)  # its tasks end before their connections do
            await client.close()

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
