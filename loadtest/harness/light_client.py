"""Just enough HTTP/1.1 to create and watch pods. A full client would take much of the cores that it measures."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import cache
from urllib.parse import quote, urlsplit

from msgspec import Struct, json

from apiserver.model.wire.endpoint import Endpoint

PODS = "/api/v1/namespaces/default/pods"
CONNECTIONS = 64


class _Metadata(Struct, gc=False):
    name: str = ""


class _Object(Struct, gc=False):
    metadata: _Metadata


class _Event(Struct, gc=False):
    type: str
    object: _Object


_decode_events = json.Decoder(_Event).decode_lines
_tls_of = cache(Endpoint.tls)


class Connection:
    """One keep-alive connection to an API server."""

    def __init__(self, server: Endpoint, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        headers = {"Host": urlsplit(server.url).netloc, "Content-Type": "application/json", **server.headers}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._reader, self._writer = reader, writer

    async def ask(self, method: str, path: str, body: bytes = b"") -> bytes:
        """Send a request, and return the body of its answer. Raises RuntimeError if it is refused."""
        return await self._body(await self._send(method, path, body))

    async def watch(self, field_selector: str = "") -> None:
        """Version 0 starts from the server's cache. Without it, upstream on etcd 3.4 cannot resume once it is idle."""
        await self._send("GET", f"{PODS}?watch=true&resourceVersion=0&fieldSelector={quote(field_selector)}", b"")

    async def await_pods(self, names: set[str]) -> bool:
        """Remove from `names` each pod that the watch shows. Return False if the watch ends before `names` is empty."""
        unfinished = b""
        while names and (chunk := await self._chunk()):
            lines, _, unfinished = (unfinished + chunk).rpartition(b"\n")
            names.difference_update([event.object.metadata.name for event in _decode_events(lines)])
        return not names

    async def _send(self, method: str, path: str, body: bytes) -> bytes:
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        self._writer.write(head.encode() + body)
        answer = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        if not answer.startswith(b"http/1.1 2"):
            raise RuntimeError(f"{method} {path}: {(await self._body(answer)).decode()}")
        return answer

    async def _body(self, head: bytes) -> bytes:
        if length := head.partition(b"\r\ncontent-length:")[2].partition(b"\r")[0]:
            return await self._reader.readexactly(int(length))
        chunks = []
        while chunk := await self._chunk():
            chunks.append(chunk)
        return b"".join(chunks)

    async def _chunk(self) -> bytes:
        size = int(await self._reader.readuntil(b"\r\n"), 16)
        return (await self._reader.readexactly(size + 2))[:-2]


@asynccontextmanager
async def connected(server: Endpoint) -> AsyncIterator[Connection]:
    address = urlsplit(server.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port, ssl=_tls_of(server), limit=2**20)
    try:
        yield Connection(server, reader, writer)
    finally:
        writer.transport.abort()


async def create_all(server: Endpoint, path: str, bodies: Iterable[bytes], connections: int = CONNECTIONS) -> None:
    """Each connection waits for one answer before it sends the next object."""

    async def create_some(waiting: Iterator[bytes]) -> None:
        async with connected(server) as connection:
            for body in waiting:
                await connection.ask("POST", path, body)

    waiting = iter(bodies)
    await asyncio.gather(*(create_some(waiting) for _ in range(connections)))


async def await_pods(server: Endpoint, field_selector: str, names: Iterable[str]) -> None:
    """Wait until a watch with the selector has shown every named pod."""
    unseen = set(names)
    while unseen:  # a server may end a watch that falls behind; the next begins with all that there is
        async with connected(server) as connection:
            await connection.watch(field_selector)
            await connection.await_pods(unseen)


def pod(name: str, millicores: int = 100) -> bytes:
    resources = {"requests": {"cpu": f"{millicores}m", "memory": "64Mi"}}
    spec = {"containers": [{"name": "main", "image": "task", "resources": resources}]}
    metadata = {"name": name, "labels": {"app": "bench"}}
    return json.encode({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
