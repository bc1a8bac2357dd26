"""The API server's front processes, which share its listening socket and pass requests on to the one writer."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from apiserver.client.clocks.real import RealClock
from apiserver.http.relay.front import Front
from apiserver.http.relay.server import relaying
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.credentials import server_side
from emulator.runtime.server.children import ServerChild, run_as_child, until_stopped


class _Settings(Struct):
    writer: Endpoint
    listener: int
    credentials: str


@asynccontextmanager
async def running_fronts(
    count: int, writer: Endpoint, listener: socket.socket, credentials: str, clock: RealClock
) -> AsyncIterator[None]:
    """Keep `count` fronts running for the length of the block. One that is killed is replaced."""
    settings = _Settings(writer, listener.fileno(), credentials)
    start = partial(ServerChild, "a front of the API server", __spec__.name, settings, settings.listener)
    fronts = [start() for _ in range(count)]

    async def keep_running(index: int) -> None:
        while True:
            await fronts[index].until_killed()
            fronts[index] = start()

    keeping = [clock.spawn(keep_running(index)) for index in range(count)]
    try:
        yield
    finally:
        for task in keeping:
            task.cancel()
        await asyncio.gather(*(front.stop() for front in fronts))


async def _serve(settings: _Settings) -> None:
    tls, token = server_side(Path(settings.credentials)) if settings.credentials else (None, None)
    listener, clock = socket.socket(fileno=settings.listener), RealClock(lambda error: sys.exit(repr(error)))
    async with relaying(settings.writer, listener, lambda uplink: Front(clock, uplink).routes(), tls=tls, token=token):
        await until_stopped()


if __name__ == "__main__":
    run_as_child(_Settings, _serve)
