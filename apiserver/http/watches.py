"""Watches as streaming responses. A watch whose client does not read is dropped before it has cost much memory."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from msgspec import Raw, json, msgpack

from apiserver.client.clocks.clock import Signal
from apiserver.http.protocol import STREAMED, HttpRequest, HttpResponse
from apiserver.http.protocol.messages import Headers
from apiserver.model.change import Change
from apiserver.model.encoding import to_json
from apiserver.model.wire import framing

# Pairs of seconds and bytes. A watcher is dropped when it has read nothing for that long while that much waits for it.
# The middle pair spares a watcher that is reading through a burst.
_STALL_LIMITS = ((30.0, 0), (2.0, 8 * 2**20), (0.0, 64 * 2**20))

_WRITE_BYTES = 2**18
_WRITE_CHANGES = 256

Encode = Callable[[list[Change]], list[bytes]]


class WatchStream:
    """A subscriber that queues changes for one HTTP response."""

    def __init__(self, encode: Encode) -> None:
        self._encode = encode
        self._past: deque[Change] = deque()  # changes from before the response began, which the cache holds anyway
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._blocked_since: float | None = None
        self._request: HttpRequest | None = None
        self._ended = False
        self._changed = Signal()

    def deliver(self, changes: list[Change]) -> None:
        if self._request is None:
            self._past += changes
        elif not self._ended:
            self.send(self._encode(changes))

    def send(self, pieces: list[bytes]) -> None:
        """Queue bytes behind everything that has been delivered so far."""
        self._drop_if_stuck()
        if not self._ended:
            self._backlog += pieces
            self._backlog_bytes += sum(map(len, pieces))
            self._changed.wake()

    def disconnect(self) -> None:
        """End the response once everything that is queued has been written."""
        self._ended = True
        self._changed.wake()

    async def respond(self, request: HttpRequest, content_type: str, headers: Headers = ()) -> HttpResponse:
        request.begin_stream(content_type, headers)
        self._request, guard = request, asyncio.create_task(self._guard())
        try:
            while (data := self._take()) or not self._ended:
                if not data:
                    await self._changed.wait()
                    await _let_writers_go_first()
                    continue
                self._blocked_since = time.monotonic()
                await request.write(data)
                self._blocked_since = None
        finally:
            guard.cancel()
        return STREAMED

    def _take(self) -> bytes:
        if past := self._past:
            return b"".join(self._encode([past.popleft() for _ in range(min(len(past), _WRITE_CHANGES))]))
        if self._backlog_bytes <= _WRITE_BYTES:
            everything, self._backlog, self._backlog_bytes = self._backlog, deque(), 0
            return b"".join(everything)
        pieces: list[bytes] = []
        size = 0
        while self._backlog and size < _WRITE_BYTES:
            pieces.append(self._backlog.popleft())
            size += len(pieces[-1])
        self._backlog_bytes -= size
        return b"".join(pieces)

    async def _guard(self) -> None:
        """Check for a stuck watcher periodically, in case no more changes come for it."""
        while True:
            await asyncio.sleep(_STALL_LIMITS[1][0])
            self._drop_if_stuck()

    def _drop_if_stuck(self) -> None:
        if self._blocked_since is None:
            return
        blocked = time.monotonic() - self._blocked_since
        if any(blocked >= seconds and self._backlog_bytes >= size for seconds, size in _STALL_LIMITS):
            self._past.clear()
            self._backlog, self._backlog_bytes = deque(), 0
            self.disconnect()
            if self._request:
                self._request.abort()  # closing would wait for the watcher to read


async def _let_writers_go_first() -> None:
    """Wait for the two turns of the event loop in which a group's answers leave, and the next group goes to the store.

    A watcher that is woken may take this process's core, and would hold both up.
    """
    await asyncio.sleep(0)
    await asyncio.sleep(0)


def json_lines(changes: list[Change]) -> list[bytes]:
    """Encode changes as JSON lines, in pieces, so that all watchers of a change share its bytes."""
    pieces: list[bytes] = []
    for change in changes:
        change.as_json = change.as_json or to_json(change.object)
        pieces += _OPENINGS[change.type], change.as_json, b"}\n"
    return pieces


def json_line(type_: str, obj: object) -> bytes:
    return json.encode({"type": type_, "object": obj}) + b"\n"


def msgpack_frame(changes: list[Change]) -> list[bytes]:
    events = [framing.WatchEvent(c.type, c.key, c.version, c.time, Raw(c.as_msgpack)) for c in changes]
    frame = msgpack.encode(events)
    return [len(frame).to_bytes(framing.LENGTH_BYTES), frame]


_OPENINGS = {type_: b'{"type":"%s","object":' % type_.encode() for type_ in ("ADDED", "MODIFIED", "DELETED")}
