"""A relay's connections to the API server."""

import asyncio
from contextlib import closing
from functools import partial
from itertools import count

import aiohttp
from msgspec import msgpack

from apiserver.client.clocks.clock import resolve
from apiserver.client.transports.tcp import watchful_socket
from apiserver.http.calls import MAX_CALL_BYTES, Answer, Call, OnAnswer, Outbox
from apiserver.http.protocol.body import too_large
from apiserver.model import errors
from apiserver.model.errors import ApiError
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint

BROKEN = (aiohttp.ClientError, asyncio.IncompleteReadError, OSError)

_decode_answers = msgpack.Decoder(list[Answer]).decode


def no_answer() -> ApiError:
    return errors.unavailable("the relay has lost its connection to the API server")


class Uplink:
    """Passes calls on over one connection. It never sends one twice: if the connection breaks, each caller gets 503."""

    def __init__(self, server: Endpoint) -> None:
        self.url = server.url
        self.session = aiohttp.ClientSession(
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=server.headers,
            timeout=aiohttp.ClientTimeout(total=None),
            connector=aiohttp.TCPConnector(limit=0, ssl=server.tls() or True, socket_factory=watchful_socket),
            read_bufsize=2**20,
        )
        self._numbers = count()
        self._waiting: dict[int, OnAnswer] = {}
        self._outbox = Outbox()
        self._connection: asyncio.Task[None] | None = None

    def perform(self, call: Call, then: OnAnswer) -> None:
        if len(call.body) > MAX_CALL_BYTES:  # a front's msgpack can be longer than the JSON that it stands for
            then(Answer.of_error(too_large()))
            return
        call.id = next(self._numbers)
        self._waiting[call.id] = then
        self._outbox.put(call, call.may_wait)
        self._connection = self._connection or asyncio.create_task(self._exchange())

    def ask(self, call: Call) -> asyncio.Future[Answer]:
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self.perform(call, partial(resolve, future))
        return future

    async def close(self) -> None:
        if connection := self._connection:
            connection.cancel()
            await asyncio.wait([connection])
        await self.session.close()

    async def _exchange(self) -> None:
        failure = no_answer()
        try:
            with closing(await self.session.post(self.url + framing.CALLS, data=self._outbox.frames())) as response:
                if response.status == 401:
                    failure = ApiError(401, "Unauthorized", "Unauthorized")
                while response.status == 200:
                    size = int.from_bytes(await response.content.readexactly(framing.LENGTH_BYTES))
                    for answer in _decode_answers(await response.content.readexactly(size)):
                        self._waiting.pop(answer.id)(answer)
        except BROKEN:
            pass
        finally:
            waiting, self._waiting, self._outbox, self._connection = self._waiting, {}, Outbox(), None
            for then in waiting.values():
                then(Answer.of_error(failure))
