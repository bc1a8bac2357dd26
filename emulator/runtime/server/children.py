"""The API server's own child processes: its fronts and its recorder. They die with it, and share its log."""

import asyncio
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import uvloop
from msgspec import Struct, json

from apiserver.model.run_errors import RunError
from emulator.runtime.system.children import die_with_parent, import_path
from emulator.runtime.system.collector import collect_briefly_from_now_on

_POLL_SECONDS = 0.05
_STOP_SECONDS = 2.0

S = TypeVar("S", bound=Struct)


class ServerChild:
    """Runs a module that calls `run_as_child`. Its settings go to its standard input, as they may hold a token."""

    def __init__(self, name: str, module: str, settings: Struct, descriptor: int) -> None:
        self._name = name
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            bufsize=0,
            stdin=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": import_path()},
            pass_fds=[descriptor],
            start_new_session=True,
        )
        assert self._process.stdin
        self._input = self._process.stdin
        with suppress(BrokenPipeError):  # the child has been killed already
            self._input.write(json.encode(settings) + b"\n")

    async def until_killed(self) -> None:
        """Return once a signal has ended the child. Raises RunError if it ends by itself."""
        while (code := self._process.poll()) is None:
            await asyncio.sleep(_POLL_SECONDS)
        self._input.close()
        if code >= 0:
            raise RunError(f"{self._name} has stopped with exit code {code}")
        logging.getLogger(__name__).warning("%s was killed, and is being restarted", self._name)

    def kill(self) -> None:
        self._process.kill()

    async def stop(self) -> None:
        self._input.close()
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self._process.wait, _STOP_SECONDS)
        self._process.kill()
        self._process.wait()


def run_as_child(settings: type[S], work: Callable[[S], Coroutine[Any, Any, None]]) -> None:
    die_with_parent()
    collect_briefly_from_now_on()
    if line := sys.stdin.buffer.readline():
        uvloop.run(work(json.decode(line, type=settings)))


async def until_stopped() -> None:
    """In a child, return once the API server has stopped it or has gone."""
    await asyncio.to_thread(sys.stdin.buffer.read)
