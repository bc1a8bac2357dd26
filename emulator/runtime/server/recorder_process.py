"""The recorder in a process of its own, with a copy of the stored objects.

One stream carries the recorder's input, in the journal's form, and the questions, so each answer is as of its
question. Only the two processes hold the stream's ends, which is why it can carry pickles.
"""

import asyncio
import pickle
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from msgspec import Struct

from apiserver.client.clocks.clock import Signal
from apiserver.client.clocks.real import RealClock
from apiserver.http.responses import as_api_error
from apiserver.model import errors
from apiserver.model.change import Change
from apiserver.model.errors import ApiError
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from emulator.addons.built_in import BUILT_IN
from emulator.measure.journal import MAX_BYTES, encode_entry, replay_entry
from emulator.runtime.server.children import ServerChild, run_as_child
from emulator.runtime.server.measurements import Measurements, Question
from emulator.spec.plan import Plan

_ENTRY, _PLAN, _QUESTION, _ANSWER = range(4)  # the first byte of a frame; its length follows
_HEAD_BYTES = 9
_MOST_UNSENT_BYTES = 2 * MAX_BYTES  # a recorder that is this far behind is replaced; a whole journal must fit
_GATHER_SECONDS = 0.02  # input waits this long for more, unless a question follows it


class _Settings(Struct):
    stream: int
    speed: float
    add_ons: tuple[str, ...]


class RecorderProcess:
    """The writer's end of the stream. If the process is killed, a new one starts empty, and `on_loss` is called."""

    def __init__(self, clock: RealClock, add_ons: tuple[str, ...]) -> None:
        self._clock, self._add_ons = clock, add_ons
        self.on_loss: Callable[[], None] = lambda: None
        self._numbers, self._has_unsent = count(), Signal()
        self._unsent = bytearray()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._start()
        self._keeping = clock.spawn(self._keep_running())

    def begin(self, plan: Plan, gap: str) -> None:
        self._send(_PLAN, pickle.dumps((plan, gap)))

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        if commits or changes:
            self._send(_ENTRY, encode_entry("observed", changes, commits))

    def catch_up(self, missed: list[Change]) -> None:
        self._send(_ENTRY, encode_entry("missed", missed))

    def record(self, sample: Sample) -> None:
        self._send(_ENTRY, encode_entry("sample", sample=sample))

    def ask(self, question: Question, *arguments: object) -> asyncio.Future[Any]:
        number, clock = next(self._numbers), self._clock
        self._send(_QUESTION, pickle.dumps((number, (clock.epoch, clock.calendar, clock.now()), question, arguments)))
        self._has_unsent.wake()
        future = self._waiting[number] = asyncio.get_running_loop().create_future()
        return future

    async def close(self) -> None:
        self._keeping.cancel()
        self._child.kill()
        await self._child.stop()

    def _send(self, kind: int, data: bytes) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._has_unsent.wake)
        self._unsent += _head(kind, data)
        self._unsent += data
        if len(self._unsent) > _MOST_UNSENT_BYTES:
            self._child.kill()

    def _start(self) -> None:
        self._stream, theirs = socket.socketpair()
        with theirs:
            settings = _Settings(theirs.fileno(), self._clock.speed, self._add_ons)
            self._child = ServerChild("the API server's recorder", __spec__.name, settings, settings.stream)

    async def _keep_running(self) -> None:
        while True:
            reader, writer = await asyncio.open_unix_connection(sock=self._stream)
            talking = [self._clock.spawn(self._keep_sending(writer)), self._clock.spawn(self._take_answers(reader))]
            try:
                await self._child.until_killed()
            finally:
                for task in talking:
                    task.cancel()
                writer.transport.abort()
            waiting, self._waiting, self._unsent = self._waiting, {}, bytearray()
            for future in waiting.values():
                if not future.done():
                    future.set_exception(errors.unavailable("the recorder is being restarted"))
            self._start()
            self.on_loss()

    async def _keep_sending(self, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while not writer.is_closing():
                if self._unsent:
                    data, self._unsent = self._unsent, bytearray()
                    writer.write(data)
                    await writer.drain()
                else:
                    await self._has_unsent.wait()

    async def _take_answers(self, reader: asyncio.StreamReader) -> None:
        while frame := await _next_frame(reader):
            number, answer, status = pickle.loads(frame[1])
            if not (future := self._waiting.pop(number)).done():
                future.set_exception(ApiError.from_status(status)) if status else future.set_result(answer)


class _QuestionClock(RealClock):
    """Stands at the time of the latest question, as the recorder has seen nothing later."""

    time = 0.0

    def now(self) -> float:
        return self.time


def _head(kind: int, data: bytes) -> bytes:
    return bytes([kind]) + len(data).to_bytes(_HEAD_BYTES - 1)


async def _next_frame(reader: asyncio.StreamReader) -> tuple[int, bytes] | None:
    """Return a frame's kind and its data, or None if the other process has gone."""
    try:
        head = await reader.readexactly(_HEAD_BYTES)
        return head[0], await reader.readexactly(int.from_bytes(head[1:]))
    except (asyncio.IncompleteReadError, OSError):
        return None


async def _record(settings: _Settings) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=settings.stream), limit=2**20)
    cache, clock = WatchCache(history=0), _QuestionClock(lambda error: sys.exit(repr(error)), settings.speed)
    measurements = Measurements(cache, clock, BUILT_IN.with_own(settings.add_ons))

    def answer(number: int, done: asyncio.Future[Any]) -> None:
        try:
            data = pickle.dumps((number, done.result(), None))
        except Exception as error:
            data = pickle.dumps((number, None, as_api_error(error).status()))
        writer.writelines([_head(_ANSWER, data), data])

    while frame := await _next_frame(reader):
        kind, data = frame
        if kind == _ENTRY:
            replay_entry(measurements, data, cache)
        elif kind == _PLAN:
            cache.load(0, [], 0.0)
            measurements.begin(*pickle.loads(data))
        else:
            number, (clock.epoch, clock.calendar, clock.time), question, arguments = pickle.loads(data)
            measurements.ask(question, *arguments).add_done_callback(partial(answer, number))
            await asyncio.sleep(0)  # the answer leaves before further input can change what it holds


if __name__ == "__main__":
    run_as_child(_Settings, _record)
