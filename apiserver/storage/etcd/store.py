"""Groups of writes as etcd transactions."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from aetcd.rpc import TxnRequest
from msgspec import msgpack

from apiserver.model.change import Change
from apiserver.storage.endpoints import DEFAULT_MAX_OPERATIONS
from apiserver.storage.etcd.connection import ETCD_ERRORS, Connection
from apiserver.storage.etcd.tenure import Tenure
from apiserver.storage.store import TIMEOUT_SECONDS, Group, Snapshot, StoreError, StoreRefusedError

DEFAULT_PREFIX = "/schedlab"
COMPACT_SECONDS = 30.0

_COMPACT_BYTES = 128 * 2**20  # sooner after this much, as etcd stops at 2 GiB
_MAX_BYTES = 1_200_000  # etcd takes 1.5 MiB
_RETRY_SECONDS = 0.2

_Writes = dict[bytes, bytes | None]  # None deletes


class EtcdStore:
    """`patient`: wait for an etcd that is down, as a restarted server must. Otherwise that is an error."""

    def __init__(
        self,
        urls: str,
        prefix: str = DEFAULT_PREFIX,
        *,
        say: Callable[[str], None] = lambda _: None,
        on_deposed: Callable[[StoreRefusedError], None] = lambda _: None,
        patient: bool = False,
        compact_seconds: float = COMPACT_SECONDS,
        max_operations: int = DEFAULT_MAX_OPERATIONS,
    ) -> None:
        self._max_keys = max_operations - 2  # a transaction also saves the version
        self._connection = Connection(urls)
        self._tenure = Tenure(self._connection, prefix, say)
        self._on_deposed, self._patient, self._compact_seconds = on_deposed, patient, compact_seconds
        self._version, self._objects, self._staged, self._marker = (
            f"{prefix}/{name}".encode() for name in ("version", "objects/", "staged/", "marker")
        )
        self._writing: asyncio.Task[None] | None = None
        self._chores: list[asyncio.Task[None]] = []
        self._uncompacted_bytes = 0

    async def open(self) -> Snapshot:
        members_left = self._connection.members
        while True:
            try:
                return await self._open()
            except StoreRefusedError:
                raise
            except StoreError:
                members_left -= 1
                if members_left <= 0:
                    if self._chores or not (self._patient or self._tenure.waiting):
                        raise
                    await asyncio.sleep(_RETRY_SECONDS)

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        self._writing = asyncio.create_task(self._write(group, done))

    async def close(self) -> None:
        await self._finish_work()
        await self._tenure.give_up()
        await self._connection.close()

    async def _open(self) -> Snapshot:
        await self._tenure.take()
        await self._finish_staged()
        with self._connection.client() as client:
            version, stored = await client.get(self._version), await client.get_prefix(self._objects)
        self._chores = self._chores or [asyncio.create_task(each) for each in (self._keep(), self._compact())]
        objects = [
            (item.key[len(self._objects) :].partition(b"/")[0].decode(), msgpack.decode(item.value)) for item in stored
        ]
        objects.sort(key=lambda pair: int(pair[1]["metadata"]["resourceVersion"]))
        return Snapshot(int(version.value) if version else 0, objects)

    async def _keep(self) -> None:
        self._on_deposed(await self._tenure.keep())

    async def _compact(self) -> None:
        """Nothing here reads etcd's history. One round of it is kept, for others that share the etcd."""
        last_round, revision = -self._compact_seconds, 0
        while True:
            await asyncio.sleep(min(1.0, self._compact_seconds))
            if time.monotonic() - last_round < self._compact_seconds and self._uncompacted_bytes < _COMPACT_BYTES:
                continue
            with suppress(StoreError), self._connection.client() as client:
                latest = (await client.get_prefix(self._marker)).header.revision
                with suppress(*ETCD_ERRORS):  # somebody may have got there first
                    if revision:
                        await client.compact(revision)
                last_round, revision, self._uncompacted_bytes = time.monotonic(), latest, 0

    async def _finish_work(self) -> None:
        for chore in self._chores:
            chore.cancel()
        while self._writing and not self._writing.done():
            await self._writing

    async def _write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        # Every part saves the group's last version, so none is used twice after a crash.
        version: _Writes = {self._version: str(group.version).encode()}
        try:
            for writes in self._pack(group.units):
                if self._fits(writes):
                    await self._transact(writes | version)
                else:
                    await self._stage(version | writes)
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
            writes: _Writes = {}
            size = 0
            for change in unit:
                key = self._objects + f"{change.resource}/{change.key}".encode()
                value = writes[key] = None if change.type == "DELETED" else change.as_msgpack
                size += len(key) + len(value or b"")
            self._uncompacted_bytes += size
            if packed and (len(packed) + len(writes) > self._max_keys or packed_bytes + size > _MAX_BYTES):
                yield packed
                packed, packed_bytes = {}, 0
            packed.update(writes)
            packed_bytes += size
        yield packed

    async def _stage(self, writes: _Writes) -> None:
        """Write a unit that is too large for one transaction aside. The marker makes it count."""
        for number, part in enumerate(self._split(writes)):
            await self._transact({self._staged + b"%08d" % number: msgpack.encode(list(part.items()))})
        await self._transact({self._marker: b"1"})

    async def _finish_staged(self) -> None:
        with self._connection.client() as client:
            parts, marked = list(await client.get_prefix(self._staged)), await client.get(self._marker)
        if marked:
            for part in parts:
                await self._transact(dict(msgpack.decode(part.value)))
            await self._transact({self._marker: None})
        for leftovers in self._split({part.key: None for part in parts}):
            await self._transact(leftovers)

    async def _transact(self, writes: _Writes) -> None:
        """The request is built here, as aetcd's `transaction` makes five objects for each key."""
        with self._connection.client() as client:
            request = TxnRequest(compare=[self._tenure.guard(client).build_message()])
            add_step = request.success.add
            for key, value in writes.items():
                if value is None:
                    add_step().request_delete_range.key = key
                else:
                    put = add_step().request_put
                    put.key, put.value = key, value
            await client.connect()
            response = await client.kvstub.Txn(request, timeout=TIMEOUT_SECONDS)
        if not response.succeeded:
            raise self._tenure.deposed()

    def _fits(self, writes: _Writes) -> bool:
        return len(writes) <= self._max_keys and _size(writes) <= _MAX_BYTES

    def _split(self, writes: _Writes) -> Iterator[_Writes]:
        part: _Writes = {}
        part_bytes = 0
        for key, value in writes.items():
            size = _size({key: value})
            if part and (len(part) == self._max_keys or part_bytes + size > _MAX_BYTES):
                yield part
                part, part_bytes = {}, 0
            part[key] = value
            part_bytes += size
        if part:
            yield part


class ScratchEtcdStore(EtcdStore):
    """For one run: it meets no other cluster's data, and leaves none."""

    def __init__(self, urls: str, run: str = "", **options: Any) -> None:
        self._prefix = f"{DEFAULT_PREFIX}-runs/{run or os.urandom(8).hex()}"
        super().__init__(urls, self._prefix, **options)

    async def close(self) -> None:
        await self._finish_work()
        with suppress(StoreError), self._connection.client() as client:
            if self._tenure.fence:
                await client.delete_prefix(f"{self._prefix}/".encode())
        await super().close()


def _size(writes: _Writes) -> int:
    return sum(map(len, writes)) + sum(map(len, filter(None, writes.values())))
