"""Accepts connections, and passes the requests of each to a handler, one at a time and in order."""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import cast

from httptools import HttpParserCallbackError, HttpParserError, HttpParserUpgrade, HttpRequestParser
from msgspec import json

from apiserver.client.clocks.clock import Signal
from apiserver.http.protocol.body import MOST_UNREAD_BYTES, Body
from apiserver.http.protocol.messages import HttpRequest, HttpResponse, Wire
from apiserver.model import errors
from apiserver.model.errors import ApiError

Handle = Callable[[HttpRequest], Awaitable[None]]  # it answers the request

MAX_HEAD_BYTES = 2**20  # as upstream's; selectors get long

_BACKLOG = 4096
_CONTINUE = "100-continue"  # what curl expects before it sends a long body
_LINGER_SECONDS = 10.0  # for the rest of a refused request. Closing sooner could destroy the refusal on its way
_CLOSING_SECONDS = 1.0


@asynccontextmanager
async def accepting(handle: Handle, listener: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    """Serve for the length of the block. Requests that are under way at its end get a moment to finish."""
    connections: set[_Connection] = set()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # each connection inherits these options
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    loop = asyncio.get_running_loop()
    server = await loop.create_server(
        lambda: _Connection(handle, connections), sock=listener, backlog=_BACKLOG, ssl=tls
    )
    try:
        yield
    finally:
        server.close()
        for abort in (False, True):
            for connection in connections:
                connection.close(abort)
            if connections:
                await asyncio.wait([each.serving for each in connections], timeout=_CLOSING_SECONDS)


class _Connection(asyncio.Protocol):
    """One client's connection. The methods that begin with `on_` are the parser's callbacks."""

    def __init__(self, handle: Handle, connections: set["_Connection"]) -> None:
        self._handle, self._connections = handle, connections
        self._parser: HttpRequestParser | None = HttpRequestParser(self)  # None once nothing more is taken
        self._requests: deque[HttpRequest | ApiError] = deque()  # the first is being answered
        self._has_request, self._is_reading = Signal(), True
        self._target, self._headers = b"", dict[str, str]()
        self._body: Body | None = None  # the one that is arriving
        self._unparsed = 0  # bytes that have come since a head, or a piece of a body, was last whole

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = Wire(cast(asyncio.Transport, transport))
        self._connections.add(self)
        self.serving = asyncio.create_task(self._serve())

    def connection_lost(self, _: Exception | None) -> None:
        self._connections.remove(self)
        self._forget_requests()
        self.serving.cancel()

    def pause_writing(self) -> None:
        self._wire.has_room.clear()

    def resume_writing(self) -> None:
        self._wire.has_room.set()

    def close(self, abort: bool) -> None:
        """Close the connection, after the request that is being answered unless `abort` is set."""
        if abort:
            self._wire.transport.abort()
        elif not self._requests:
            self._wire.close()
        elif isinstance(request := self._requests[0], HttpRequest):
            request.keeps_alive = False

    # Reading

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        try:
            while data and self._parser:
                data = self._parse(self._parser, data)
        except HttpParserCallbackError:  # the fault is not the client's. The loop logs it and breaks the connection
            raise
        except HttpParserError as error:
            self._give_up(errors.bad_request(f"the request is not valid HTTP: {error}"))
        if self._unparsed > MAX_HEAD_BYTES and self._parser:
            message = f"the request's head is longer than the limit of {MAX_HEAD_BYTES} bytes"
            self._give_up(ApiError(431, "RequestHeaderFieldsTooLarge", message))
        self._regulate()

    def _parse(self, parser: HttpRequestParser, data: bytes) -> bytes:
        """Parse the data, and return what must be parsed anew.

        No other protocol is spoken. The parser stops at a request for one, such as a Java client's for HTTP/2, and
        would skip its body. So that request is parsed again without its `Upgrade`.
        """
        try:
            parser.feed_data(data)
        except HttpParserUpgrade as stop:
            if self._headers.pop("upgrade", None) is None:
                raise HttpParserError("CONNECT is not served") from None
            lines = [f"{name}: {value}\r\n".encode(errors="replace") for name, value in self._headers.items()]
            first = b"%s %s HTTP/%s\r\n" % (parser.get_method(), self._target, parser.get_http_version().encode())
            self._parser = HttpRequestParser(self)
            return b"".join([first, *lines, b"\r\n", data[stop.args[0] :]])
        return b""

    def on_message_begin(self) -> None:
        self._target, self._headers = b"", {}

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._body is None:  # a trailer is not a header
            self._headers.setdefault(name.decode().lower(), value.decode(errors="replace").rstrip(" \t"))

    def on_headers_complete(self) -> None:
        parser, self._unparsed = self._parser, 0
        if parser and not parser.should_upgrade():
            body = self._body = Body(self._regulate)
            method, target = parser.get_method().decode(), self._target.decode(errors="replace")
            request = HttpRequest(self._wire, method, target, self._headers, body)
            request.keeps_alive, request.is_http_1_1 = parser.should_keep_alive(), parser.get_http_version() == "1.1"
            self._requests.append(request)
            self._has_request.wake()

    def on_body(self, data: bytes) -> None:
        if self._body:
            self._unparsed = 0
            self._body.feed(data)

    def on_message_complete(self) -> None:
        if self._body:
            self._body.end()
            self._body = None

    def _give_up(self, error: ApiError) -> None:
        """Take nothing more. The error is the answer to the request that was arriving, or follows the other answers."""
        self._parser = None
        if self._body and isinstance(request := self._requests[-1], HttpRequest):
            request.keeps_alive = False
            self._body.end(error)
        else:
            self._requests.append(error)
            self._has_request.wake()

    def _forget_requests(self) -> None:
        """Take nothing more. The parser and each body refer to the connection, so this also lets it be freed."""
        self._parser = self._body = None
        self._requests.clear()

    def _regulate(self) -> None:
        """Stop reading while the client is ahead of its answers, or of the handler that takes its body."""
        has_room = len(self._requests) < 2 and (self._body is None or len(self._body.unread) <= MOST_UNREAD_BYTES)
        has_room = has_room or self._parser is None  # what comes is then thrown away, and the client's leaving is seen
        if has_room != self._is_reading and not (transport := self._wire.transport).is_closing():
            self._is_reading = has_room
            transport.resume_reading() if has_room else transport.pause_reading()

    # Answering

    async def _serve(self) -> None:
        # A task that ends as cancelled keeps its frames, which refer to the task.
        with suppress(asyncio.CancelledError), closing(self._wire):
            await self._answer_requests()
            if self._parser is None or len(self._requests) > 1:
                await self._linger()

    async def _answer_requests(self) -> None:
        while True:
            if not self._requests:
                await self._has_request.wait()
            if isinstance(request := self._requests[0], ApiError):
                refusal = HttpResponse(json.encode(request.status()), "application/json", request.code)
                return await HttpRequest(self._wire, "GET", "/", {}, Body(self._regulate)).respond(refusal)
            if "expect" in request.headers and request.is_http_1_1 and request.headers["expect"].lower() == _CONTINUE:
                self._wire.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            await self._handle(request)
            if not request.body.is_complete:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        await request.body.drop()
            if not (request.keeps_alive and request.body.is_complete and self._requests):
                return
            del request, self._requests[0]  # an idle connection must not hold its last body
            self._regulate()

    async def _linger(self) -> None:
        """Throw away what the client still sends, until it leaves. Closing with bytes unread would reset it."""
        self._forget_requests()
        self._regulate()
        if not (transport := self._wire.transport).is_closing():
            if transport.can_write_eof():
                with suppress(OSError):
                    transport.write_eof()
            await asyncio.sleep(_LINGER_SECONDS)
