"""Watches as long responses."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from msgspec import Raw, json, msgpack

from apiserver.client.clock import Signal
from apiserver.model import wire
from apiserver.model.change import Change

MAX_BACKLOG = 200_000  # changes; a watcher that falls further behind is dropped


class WatchStream:
    """A subscriber that queues changes for one HTTP response."""

    def __init__(self, encode: Callable[[list[Change]], bytes]) -> None:
        self._encode = encode
        self._backlog: list[Change] = []
        self._ended = False
        self._changed = Signal()

    def deliver(self, changes: list[Change]) -> None:
        if len(self._backlog) > MAX_BACKLOG:
            self._backlog.clear()
            self._ended = True
        elif not self._ended:
            self._backlog += changes
        self._changed.wake()

    def disconnect(self) -> None:
        self._ended = True
        self._changed.wake()

    async def respond(
        self, request: web.Request, content_type: str, seconds: float | None = None
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": content_type})
        with suppress(TimeoutError, ConnectionError):
            await response.prepare(request)
            async with asyncio.timeout(seconds):
                while self._backlog or not self._ended:
                    if not self._backlog:
                        await self._changed.wait()
                        continue
                    changes, self._backlog = self._backlog, []
                    await response.write(self._encode(changes))
        return response


def json_lines(changes: list[Change]) -> bytes:
    for change in changes:
        change.as_json = change.as_json or json.encode(change.object)
    return b"".join(b'{"type":"%s","object":%s}\n' % (c.type.encode(), c.as_json) for c in changes)


def msgpack_frame(changes: list[Change]) -> bytes:
    events = [wire.WatchEvent(c.type, c.key, c.version, c.time, Raw(c.as_msgpack)) for c in changes]
    frame = msgpack.encode(events)
    return len(frame).to_bytes(wire.LENGTH_BYTES) + frame
