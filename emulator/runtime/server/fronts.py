"""The API server's front processes, which share its listening socket and pass requests on to the one writer."""

import asyncio
import gc
import logging
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvloop
from msgspec import Struct, json

from apiserver.client.clocks.real import RealClock
from apiserver.http.relay.front import Front
from apiserver.http.relay.server import relaying
from apiserver.model.run_errors import RunError
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.credentials import server_side
from emulator.runtime.system.children import die_with_parent, import_path

_POLL_SECONDS = 0.1
_STOP_SECONDS = 2.0


class _Settings(Struct):
    """A front's settings. It reads them from standard input, as they hold the writer's token."""

    writer: Endpoint
    listener: int
    credentials: str


@asynccontextmanager
async def running_fronts(
    count: int, writer: Endpoint, listener: socket.socket, credentials: str, clock: RealClock
) -> AsyncIterator[None]:
    """Keep `count` fronts running for the length of the block. One that is killed is replaced."""
    settings = _Settings(writer, listener.fileno(), credentials)
    fronts = [_start(settings) for _ in range(count)]

    async def replace_killed() -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for index, front in enumerate(fronts):
                if (code := front.poll()) is not None:
                    if code >= 0:
                        raise RunError(f"a front of the API server has stopped with exit code {code}")
                    logging.getLogger(__name__).warning("a front of the API server was killed, and is being restarted")
                    _dismiss(front)
                    fronts[index] = _start(settings)

    replacing = clock.spawn(replace_killed())
    try:
        yield
    finally:
        replacing.cancel()
        for front in fronts:
            _dismiss(front)
        await asyncio.gather(*(asyncio.to_thread(_await_end, front) for front in fronts))


def _start(settings: _Settings) -> "subprocess.Popen[bytes]":
    front = subprocess.Popen(
        [sys.executable, "-P", "-m", __spec__.name],
        bufsize=0,
        stdin=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": import_path()},
        pass_fds=[settings.listener],
        start_new_session=True,
    )
    assert front.stdin
    with suppress(BrokenPipeError):  # the front has been killed already
        front.stdin.write(json.encode(settings) + b"\n")
    return front


def _dismiss(front: "subprocess.Popen[bytes]") -> None:
    assert front.stdin
    front.stdin.close()


def _await_end(front: "subprocess.Popen[bytes]") -> None:
    with suppress(subprocess.TimeoutExpired):
        front.wait(_STOP_SECONDS)
    front.kill()
    front.wait()


async def _serve(settings: _Settings) -> None:
    """Serve until standard input is closed."""
    tls, token = server_side(Path(settings.credentials)) if settings.credentials else (None, None)
    listener, clock = socket.socket(fileno=settings.listener), RealClock(lambda error: sys.exit(repr(error)))
    async with relaying(settings.writer, listener, lambda uplink: Front(clock, uplink).routes(), tls=tls, token=token):
        await asyncio.to_thread(sys.stdin.buffer.read)


if __name__ == "__main__":
    die_with_parent()
    gc.set_threshold(50_000, 20, 100)
    if line := sys.stdin.buffer.readline():
        uvloop.run(_serve(json.decode(line, type=_Settings)))
