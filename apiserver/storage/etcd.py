"""The etcd store: fenced group commits of msgpack values. docs/architecture.md gives the layout."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import aetcd
import grpc
from msgspec import msgpack

from apiserver.model.change import Change
from apiserver.storage.store import Group, Snapshot, StoreError, StoreRefusedError

FORMAT_VERSION = 1
DEFAULT_PREFIX = "/schedlab"

_MAX_OPERATIONS = 126  # etcd takes 128, and a transaction also saves the version
_MAX_BYTES = 1_200_000  # etcd takes 1.5 MiB
_TIMEOUT_SECONDS = 10
_CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_http_proxy": 0,
    "grpc.max_reconnect_backoff_ms": 500,
}

_Writes = dict[bytes, bytes | None]  # None deletes


class EtcdStore:
    def __init__(self, url: str, prefix: str = DEFAULT_PREFIX) -> None:
        address = urlsplit(url if "//" in url else f"//{url}")
        self._url = url
        self._client = aetcd.Client(
            address.hostname, address.port or 2379, timeout=_TIMEOUT_SECONDS, options=_CHANNEL_OPTIONS
        )
        self._format, self._writer, self._version, self._objects, self._staged, self._marker = (
            f"{prefix}/{name}".encode() for name in ("format", "writer", "version", "objects/", "staged/", "marker")
        )
        self._fence = b""
        self._writing: asyncio.Task[None] | None = None

    async def open(self) -> Snapshot:
        async with self._errors():
            await self._check_format()
            await self._take_fence()
            await self._finish_staged()
            version = await self._client.get(self._version)
            stored = await self._client.get_prefix(self._objects)
        objects = [
            (item.key[len(self._objects) :].partition(b"/")[0].decode(), msgpack.decode(item.value)) for item in stored
        ]
        objects.sort(key=lambda pair: int(pair[1]["metadata"]["resourceVersion"]))
        return Snapshot(int(version.value) if version else 0, objects)

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        self._writing = asyncio.create_task(self._write(group, done))

    async def close(self) -> None:
        await self._finish_writing()
        await self._client.close()

    async def _finish_writing(self) -> None:
        while self._writing and not self._writing.done():
            await self._writing

    async def _write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        # Every part saves the group's last version, so none is used twice after a crash.
        version: _Writes = {self._version: str(group.version).encode()}
        try:
            async with self._errors():
                for writes in self._pack(group.units):
                    if _fits(writes):
                        await self._transact(writes | version)
                    else:
                        await self._stage(writes | version)
                        await self._finish_staged()
        except StoreError as error:
            done(error)
        else:
            done(None)

    def _pack(self, units: list[list[Change]]) -> Iterator[_Writes]:
        """Whole units, as many to a transaction as fit. Of two writes to a key the later stays."""
        packed: _Writes = {}
        packed_bytes = 0
        for unit in units:
            writes = {
                self._objects + f"{change.resource}/{change.key}".encode(): (
                    None if change.type == "DELETED" else change.as_msgpack
                )
                for change in unit
            }
            size = _size(writes)
            if packed and (len(packed) + len(writes) > _MAX_OPERATIONS or packed_bytes + size > _MAX_BYTES):
                yield packed
                packed, packed_bytes = {}, 0
            packed.update(writes)
            packed_bytes += size
        yield packed

    async def _stage(self, writes: _Writes) -> None:
        """Write a unit that is too large for one transaction aside. The marker makes it count."""
        for number, part in enumerate(_split(writes)):
            await self._transact({self._staged + b"%08d" % number: msgpack.encode(list(part.items()))})
        await self._transact({self._marker: b"1"})

    async def _finish_staged(self) -> None:
        parts = list(await self._client.get_prefix(self._staged))
        if await self._client.get(self._marker):
            for part in parts:
                await self._transact(dict(msgpack.decode(part.value)))
            await self._transact({self._marker: None})
        for leftovers in _split({part.key: None for part in parts}):
            await self._transact(leftovers)

    async def _check_format(self) -> None:
        found = await self._client.get(self._format)
        if found and found.value != str(FORMAT_VERSION).encode():
            raise StoreRefusedError(
                f"etcd at {self._url} holds data of format {found.value.decode(errors='replace')}, "
                f"and this release reads format {FORMAT_VERSION}. Upgrade schedlab"
            )

    async def _take_fence(self) -> None:
        """A writer that reopens may renew its own fence, but never takes another's back."""
        identity = self._fence[:16] or os.urandom(8).hex().encode()
        current = await self._client.get(self._writer)
        if self._fence and not (current and current.value.startswith(identity)):
            raise self._deposed()
        fence = identity + os.urandom(8).hex().encode()
        operations = self._client.transactions
        unchanged = operations.mod(self._writer) == (current.mod_revision if current else 0)
        puts = [operations.put(self._writer, fence), operations.put(self._format, b"%d" % FORMAT_VERSION)]
        taken, _ = await self._client.transaction([unchanged], puts, [])
        if not taken:
            raise StoreError(f"another API server is opening etcd at {self._url}")
        self._fence = fence

    async def _transact(self, writes: _Writes) -> None:
        operations = self._client.transactions
        steps: list[Any] = [
            operations.delete(key) if value is None else operations.put(key, value) for key, value in writes.items()
        ]
        held, _ = await self._client.transaction([operations.value(self._writer) == self._fence], steps, [])
        if not held:
            raise self._deposed()

    def _deposed(self) -> StoreRefusedError:
        return StoreRefusedError(f"another API server has taken over etcd at {self._url}")

    @asynccontextmanager
    async def _errors(self) -> AsyncIterator[None]:
        try:
            yield
        except (aetcd.ClientError, grpc.RpcError) as error:
            cause = (str(error) or type(error).__name__).splitlines()[0]
            raise StoreError(f"etcd at {self._url} does not answer: {cause}") from error


class ScratchEtcdStore(EtcdStore):
    """For one run: it meets no other cluster's data, and leaves none."""

    def __init__(self, url: str) -> None:
        self._prefix = f"{DEFAULT_PREFIX}-runs/{os.urandom(8).hex()}"
        super().__init__(url, self._prefix)

    async def close(self) -> None:
        await self._finish_writing()
        with suppress(StoreError):
            async with self._errors():
                if self._fence:
                    await self._client.delete_prefix(self._prefix.encode())
        await super().close()


def _size(writes: _Writes) -> int:
    return sum(len(key) + len(value or b"") for key, value in writes.items())


def _fits(writes: _Writes) -> bool:
    return len(writes) <= _MAX_OPERATIONS and _size(writes) <= _MAX_BYTES


def _split(writes: _Writes) -> Iterator[_Writes]:
    part: _Writes = {}
    for key, value in writes.items():
        if part and not _fits({**part, key: value}):
            yield part
            part = {}
        part[key] = value
    if part:
        yield part
