"""Runs a relay on each Ray node where one pays. Import this module only inside `ray_cluster`."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.system import ports

_RETRY_SECONDS = 0.5
_START_SECONDS = 60.0  # how long a run waits for its relays before it begins without them
_STOP_SECONDS = 5.0


class RelayActor:
    """The relay of one Ray node. It listens on loopback, and has a token of its own for each start."""

    def __init__(self) -> None:
        self._running, self._stopped = AsyncExitStack(), asyncio.Event()
        self._stopped.set()

    async def start(self, server: Endpoint) -> Endpoint:
        """Return where the relay serves."""
        from apiserver.http.relay.server import relaying  # the command's process has no use for aiohttp's server

        await self.stop()
        listener, token = self._running.enter_context(ports.listen(0)), secrets.token_urlsafe()
        await self._running.enter_async_context(relaying(server, listener, token=token))
        self._stopped.clear()
        return Endpoint(ports.url_of(listener), token)

    async def until_stopped(self) -> None:
        """Return at once if this is a new process, in which the relay has not been started."""
        await self._stopped.wait()

    async def stop(self) -> None:
        self._stopped.set()
        await self._running.pop_all().aclose()


_RemoteRelay: Any = ray.remote(num_cpus=0, memory=1, max_restarts=-1)(RelayActor)


class Relays:
    """The session's relays. While a node's relay is away, its actors talk to the API server directly."""

    def __init__(self, on_start: Callable[[str, Endpoint], None]) -> None:
        """`on_start` gets a Ray node's ID and its relay, each time that the relay has started."""
        self._on_start = on_start
        self._pool: dict[str, Any] = {}  # by Ray node, as are the others
        self._keeping: dict[str, asyncio.Task[None]] = {}
        self.endpoints: dict[str, Endpoint] = {}

    async def start(self, nodes: list[str], server: Endpoint) -> None:
        """Start a relay on each of these Ray nodes, and return once they serve."""
        tried = {node: asyncio.Event() for node in nodes}
        for node in nodes:
            if node not in self._pool:
                there = NodeAffinitySchedulingStrategy(node, soft=False)
                self._pool[node] = _RemoteRelay.options(scheduling_strategy=there).remote()
            self._keeping[node] = asyncio.create_task(self._keep_running(node, server, tried[node]))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(each.wait() for each in tried.values())), _START_SECONDS)

    async def stop(self) -> None:
        keeping, self._keeping, self.endpoints = self._keeping, {}, {}
        for task in keeping.values():
            task.cancel()
        stopping = asyncio.gather(*(self._pool[node].stop.remote() for node in keeping), return_exceptions=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping, _STOP_SECONDS)

    async def _keep_running(self, node: str, server: Endpoint, tried: asyncio.Event) -> None:
        """Start the relay again in each new process that Ray gives it."""
        while True:
            with suppress(RayError):
                self.endpoints[node] = await self._pool[node].start.remote(server)
                tried.set()
                self._on_start(node, self.endpoints[node])
                await self._pool[node].until_stopped.remote()
            tried.set()
            self.endpoints.pop(node, None)
            await asyncio.sleep(_RETRY_SECONDS)
