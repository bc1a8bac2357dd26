"""A request with the means to answer it, and a response."""

import asyncio
import re
import time
from collections.abc import Iterable
from email.utils import formatdate
from functools import lru_cache
from http.client import responses as _REASONS
from urllib.parse import parse_qsl, unquote

from msgspec import Struct

from apiserver.http.protocol.body import Body, too_large
from apiserver.model.wire.framing import MAX_BODY_BYTES

Headers = Iterable[tuple[str, str]]

_SCHEME_AND_HOST = re.compile(r"https?://[^/?]*", re.IGNORECASE)
_LINE_BREAKS = str.maketrans("\r\n", "  ")


class HttpResponse(Struct, gc=False):
    """A whole answer."""

    body: bytes
    content_type: str
    status: int = 200
    headers: list[tuple[str, str]] = []


STREAMED = HttpResponse(b"", "")  # what a handler returns once it has written its answer in pieces


class Wire:
    """The sending side of a connection. What is written after the client has left goes nowhere."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.transport, self.scheme = transport, "https" if transport.get_extra_info("sslcontext") else "http"
        self.has_room = asyncio.Event()  # it is cleared while the client does not read
        self.has_room.set()

    def write(self, *pieces: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.writelines(pieces)

    def close(self) -> None:
        if not self.transport.is_closing():  # asyncio's TLS transport cannot be aborted once it has been closed twice
            self.transport.close()


class HttpRequest:
    """A request whose head has arrived. Headers go by their names in lower case, and the first of a name counts."""

    __slots__ = (
        *("_is_streaming", "body", "headers", "is_answered", "is_http_1_1", "keeps_alive"),
        *("method", "path", "query", "raw_path", "target", "wire"),
    )

    def __init__(self, wire: Wire, method: str, target: str, headers: dict[str, str], body: Body) -> None:
        if target[:1] != "/":  # the form that a proxy is sent
            target = _SCHEME_AND_HOST.sub("", target, 1)
        self.wire, self.method, self.target, self.headers, self.body = wire, method, target, headers, body
        self.raw_path, _, query = target.partition("?")
        self.path = unquote(self.raw_path)
        # Of a parameter that is given twice, the first counts.
        self.query = dict(reversed(parse_qsl(query, keep_blank_values=True))) if query else {}
        self.is_answered = self._is_streaming = self.keeps_alive = False
        self.is_http_1_1 = True

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    async def read(self) -> bytes:
        """Return the body. Raises ApiError, at once if the head announces too many bytes."""
        if not self.body.is_complete and float(self.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large()
        return await self.body.read()

    async def respond(self, response: HttpResponse) -> None:
        """Send the answer, or end a stream. Return once the client has taken nearly all of it."""
        self.is_answered, has_body = True, self.method != "HEAD"
        if not self._is_streaming:
            length = b"Content-Length: %d\r\n" % len(response.body)
            head = self._head(response.status, response.content_type, response.headers, length)
            self.wire.write(head, response.body) if has_body else self.wire.write(head)
        elif response is not STREAMED:  # the handler has failed, and its stream must not look whole
            self.abort()
        elif has_body and self.is_http_1_1:
            self.wire.write(b"0\r\n\r\n")
        if not self.wire.has_room.is_set():
            await self.wire.has_room.wait()

    def begin_stream(self, content_type: str, headers: Headers = ()) -> None:
        # A client takes the answer to HEAD as whole while the handler goes on, so its next request would wait for ever.
        self._is_streaming, self.keeps_alive = True, self.keeps_alive and self.is_http_1_1 and self.method != "HEAD"
        self.wire.write(self._head(200, content_type, headers, b"Transfer-Encoding: chunked\r\n" * self.is_http_1_1))

    async def write(self, data: bytes) -> None:
        """Send a piece of a stream, and wait while the client does not read."""
        if data and self.method != "HEAD":
            self.wire.write(b"%x\r\n" % len(data), data, b"\r\n") if self.is_http_1_1 else self.wire.write(data)
        await self.wire.has_room.wait()

    def abort(self) -> None:
        """Break the connection, with no regard for what has yet to be sent."""
        self.wire.transport.abort()

    def _head(self, status: int, content_type: str, headers: Headers, framing: bytes) -> bytes:
        head = _usual_head(status, content_type, int(time.time())) + framing
        for name, value in headers:
            head += f"{name}: {value.translate(_LINE_BREAKS)}\r\n".encode(errors="replace")
        if not (self.keeps_alive and self.is_http_1_1):
            head += b"Connection: keep-alive\r\n" if self.keeps_alive else b"Connection: close\r\n"
        return head + b"\r\n"


@lru_cache(64)
def _usual_head(status: int, content_type: str, second: int) -> bytes:
    date = formatdate(second, usegmt=True)
    return f"HTTP/1.1 {status} {_REASONS.get(status, '')}\r\nDate: {date}\r\nContent-Type: {content_type}\r\n".encode()
