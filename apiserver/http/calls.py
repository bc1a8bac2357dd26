"""Carries the requests of a relay's clients over one POST that never ends, and their answers back in its response.

Both travel many to a frame. Each call is answered when it is ready, so one that waits for a webhook or for the store
holds up no other.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable

from msgspec import DecodeError, Struct, json, msgpack

from apiserver.client.clocks.clock import Signal
from apiserver.http.protocol import STREAMED, HttpRequest, HttpResponse
from apiserver.http.protocol.body import MOST_UNREAD_BYTES
from apiserver.http.responses import JSON, error_response
from apiserver.model.errors import ApiError
from apiserver.model.wire import framing

_FRAME_BYTES = 2**20  # a frame takes no further call or answer once it is this long
MAX_CALL_BYTES = MOST_UNREAD_BYTES - 2 * _FRAME_BYTES  # so that its frame is never too long to be taken
_WAIT_SECONDS = 0.1  # for company, by a call that may wait
_UNSENT_BYTES = 8 * 2**20  # while so much waits for a peer that does not read, its calls wait too


class Call(Struct, array_like=True, gc=False):
    """The body of a POST to one of the emulator's routes. The relay does not decode it."""

    route: str
    body: bytes
    content_type: str = framing.MSGPACK  # of the body and of its answer
    resent: bool = False
    may_wait: bool = False  # the call can travel with later ones
    id: int = 0

    def encode(self, answer: object) -> bytes:
        return msgpack.encode(answer) if self.content_type == framing.MSGPACK else json.encode(answer)


class Answer(Struct, array_like=True, gc=False):
    """The answer to a call. Unless the code is 200, the body is a Status as JSON."""

    code: int
    body: bytes = b""
    took_effect: float = 0.0
    id: int = 0

    @classmethod
    def of_error(cls, error: ApiError) -> "Answer":
        return cls(error.code, json.encode(error.status()))

    def error(self) -> ApiError:
        return ApiError.from_status(json.decode(self.body))


OnAnswer = Callable[[Answer], object]
Perform = Callable[[Call, OnAnswer], None]

_decode_calls = msgpack.Decoder(list[Call]).decode


async def call_of(http: HttpRequest) -> Call:
    content_type = framing.MSGPACK if http.content_type == framing.MSGPACK else JSON
    return Call(http.path, await http.read(), content_type, "resent" in http.query, framing.MAY_WAIT in http.query)


def response_of(call: Call, answer: Answer) -> HttpResponse:
    if answer.code != 200:
        return error_response(answer.error())
    return HttpResponse(answer.body, call.content_type, headers=[(framing.TOOK_EFFECT, repr(answer.took_effect))])


class Outbox:
    """Gives all that has been queued since the last frame as one frame."""

    def __init__(self) -> None:
        self._queue: deque[Call | Answer] = deque()
        self._bytes = 0
        self._filled, self._emptied = Signal(), Signal()

    def put(self, item: Call | Answer, may_wait: bool = False) -> None:
        self._queue.append(item)
        self._bytes += len(item.body)
        if not may_wait:
            self._filled.wake()
        elif len(self._queue) == 1:
            asyncio.get_running_loop().call_later(_WAIT_SECONDS, self._filled.wake)

    async def until_there_is_room(self) -> None:
        while self._bytes > _UNSENT_BYTES:
            await self._emptied.wait()

    async def frames(self) -> AsyncIterator[bytes]:
        while True:
            if not self._queue:
                await self._filled.wait()
            items, size = [], 0
            while self._queue and size < _FRAME_BYTES:
                items.append(self._queue.popleft())
                size += len(items[-1].body)
            frame = msgpack.encode(items)
            yield len(frame).to_bytes(framing.LENGTH_BYTES) + frame
            self._bytes -= size
            self._emptied.wake()


async def answer_calls(http: HttpRequest, perform: Perform) -> HttpResponse:
    """Serve one relay's calls until it leaves."""
    http.begin_stream(framing.MSGPACK)
    outbox = Outbox()

    def start(call: Call) -> None:
        number = call.id

        def reply(answer: Answer) -> None:
            outbox.put(Answer(answer.code, answer.body, answer.took_effect, number))

        perform(call, reply)

    async def keep_sending() -> None:
        async for frame in outbox.frames():
            await http.write(frame)

    sending = asyncio.create_task(keep_sending())
    try:
        while True:
            size = int.from_bytes(await http.body.take(framing.LENGTH_BYTES))
            for call in _decode_calls(await http.body.take(size)):
                await outbox.until_there_is_room()
                start(call)
    except (EOFError, DecodeError, UnicodeDecodeError):
        return STREAMED
    finally:
        sending.cancel()
