"""What makes a relay a front: it takes the standard API's HTTP and JSON off the one writer.

A front itself reads, checks and answers the well-formed writes and gets of built-in kinds, and sends the writer only
the request. It passes all else on as it came, so refusals, tables, discovery and faults are decided in one place.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import aiohttp
from msgspec import msgpack
from yarl import URL

from apiserver.client.clocks.clock import Clock
from apiserver.http.calls import Call
from apiserver.http.kubernetes.paths import route
from apiserver.http.kubernetes.presentation import Presenter
from apiserver.http.kubernetes.routes import complete_request, reply_response
from apiserver.http.overload import lane_of
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.relay.uplink import BROKEN, Uplink, no_answer
from apiserver.http.relayed_calls import DECLINED, STANDARD, encode_standard
from apiserver.http.request_metrics import labels_of
from apiserver.http.routing import ANY, Routes
from apiserver.http.watches import WatchStream, json_lines
from apiserver.model import fast_paths
from apiserver.model.errors import ApiError
from apiserver.model.kinds import KINDS
from apiserver.model.requests import Reply
from apiserver.registry.strategy import Strategy

# These headers concern one connection, or the front has dealt with them.
_NOT_PASSED_ON = frozenset(
    [
        "authorization",
        "connection",
        "content-length",
        "date",
        "expect",
        "keep-alive",
        "origin",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ]
)
_NOT_ADDED = ("accept", "accept-encoding", "content-type", "user-agent")

_decode_reply = msgpack.Decoder(Reply).decode


class Front:
    """The handler of every request for which a relay has no route."""

    def __init__(self, clock: Clock, uplink: Uplink) -> None:
        self._clock, self._uplink = clock, uplink
        self._is_fast = fast_paths.are_on()
        self._strategies = {resource: Strategy(kind) for resource, kind in KINDS.items()}

    def routes(self) -> Routes:
        return {ANY: self._handle}

    async def _handle(self, http: HttpRequest) -> HttpResponse:
        body = await http.read()
        response = await self._serve(http)
        return await self._pass_on(http, body) if response is None else response

    async def _serve(self, http: HttpRequest) -> HttpResponse | None:
        """Return the response, or None if the request must be passed on. The writer has then done nothing about it."""
        try:
            if not (found := route(http, KINDS)):
                return None
            kind, request, watch = found
            presenter = Presenter(http, self._strategies[kind.resource], request, self._clock)
            is_plain_read = request.verb == "get" and not request.subresource
            if watch or not presenter.is_plain or (http.method == "GET" and not is_plain_read):
                return None
            warnings = await complete_request(http, kind, request, self._is_fast)
            call = Call(STANDARD, encode_standard(request, labels_of(http, lane_of(http)), self._is_fast))
        except (ApiError, OverflowError, UnicodeError):  # msgpack cannot hold all that a request can
            return None
        answer = await self._uplink.ask(call)
        if answer.code == DECLINED:
            return None
        if answer.code != 200:
            raise answer.error()
        return reply_response(request, _decode_reply(answer.body), presenter, warnings)

    async def _pass_on(self, http: HttpRequest, body: bytes) -> HttpResponse:
        try:
            async with self._uplink.session.request(
                http.method,
                URL(self._uplink.url + http.target, encoded=True),
                headers=_end_to_end(http.headers),
                skip_auto_headers=_NOT_ADDED,
                data=body or None,
                allow_redirects=False,
                middlewares=(_only_once,),
            ) as answer:
                if "transfer-encoding" in answer.headers:
                    return await _stream(http, answer)
                headers = [each for each in _end_to_end(answer.headers) if each[0] != "Content-Type"]
                return HttpResponse(await answer.read(), answer.headers["content-type"], answer.status, headers)
        except BROKEN:
            http.abort()  # the client sees what it would have seen of the writer
            raise no_answer() from None


async def _stream(http: HttpRequest, answer: aiohttp.ClientResponse) -> HttpResponse:
    """Pass on a watch or a log. A client that does not read is dropped, as the writer would drop it."""
    stream = WatchStream(json_lines)

    async def pump() -> None:
        with suppress(*BROKEN):
            async for data in answer.content.iter_any():
                stream.send([data])
        stream.disconnect()

    pumping = asyncio.create_task(pump())
    try:
        return await stream.respond(http, answer.headers["content-type"])
    finally:
        pumping.cancel()


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Keep aiohttp from sending a PUT or a DELETE again when its reply is lost."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _NOT_PASSED_ON]
