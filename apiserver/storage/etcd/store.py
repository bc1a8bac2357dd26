"""The etcd store, which commits groups of writes as etcd transactions."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from aetcd.rpc import TxnRequest
from msgspec import DecodeError, msgpack

from apiserver.model.objects import Obj, key_of
from apiserver.storage.endpoints import DEFAULT_MAX_OPERATIONS, NO_TLS_FILES, TlsFiles
from apiserver.storage.etcd.connection import Connection
from apiserver.storage.etcd.maintenance import Maintenance, current_revision, members_out_of_space, recovery_advice
from apiserver.storage.etcd.packing import Packer, Writes
from apiserver.storage.etcd.unreadable import Check, Unreadable, printable, read_objects
from apiserver.storage.etcd.writer_lease import FORMAT_VERSION, WriterLease
from apiserver.storage.store import (
    TIMEOUT_SECONDS,
    WARNING,
    FullSnapshot,
    Group,
    Migration,
    Snapshot,
    StoreError,
    StoreFullError,
    StoreRefusedError,
)

DEFAULT_PREFIX = "/schedlab"

_RETRY_SECONDS = 0.2

_ROOM_SECONDS = 0.5  # between checks of whether a full etcd has room again
# While etcd is full the version cannot be saved. Each of its revisions since then stands for this many versions,
# which is more than a server gives out between two deletes, as kinds that are not stored use versions too.
_VERSIONS_PER_REVISION = 100_000


class _Item(NamedTuple):
    key: bytes
    value: bytes
    mod_revision: int = 0


class EtcdStore:
    """The objects under one prefix of an etcd.

    `patient`: wait for an etcd that is down, as a restarted server must. Otherwise that is an error.
    `compact_seconds`: None leaves etcd's history, files and alarms alone, as other applications may use it.
    `migrations`: what brings the objects of an older format up to date. Each must leave current objects alone.
    """

    def __init__(
        self,
        urls: str,
        prefix: str = DEFAULT_PREFIX,
        *,
        say: Callable[[str], None] = lambda _: None,
        on_takeover: Callable[[StoreRefusedError], None] = lambda _: None,
        patient: bool = False,
        compact_seconds: float | None = None,
        max_operations: int = DEFAULT_MAX_OPERATIONS,
        tls: TlsFiles = NO_TLS_FILES,
        check: Check = lambda resource, key, obj: None,
        migrations: Sequence[Migration] = (),
    ) -> None:
        self._migrations = migrations
        self._packer = Packer(max_operations)
        self._connection = Connection(urls, tls)
        self._lease = WriterLease(self._connection, prefix, say)
        self._maintenance = Maintenance(self._connection, compact_seconds) if compact_seconds else None
        self._say, self._on_takeover, self._patient, self._check = say, on_takeover, patient, check
        self._root = f"{prefix}/".encode()
        self._version, self._objects, self._staged, self._marker, self._unreadable = (
            self._root + name for name in (b"version", b"objects/", b"staged/", b"marker", b"unreadable/")
        )
        self._writing: asyncio.Task[None] | None = None
        self._background: list[asyncio.Task[None]] = []
        self._awaiting_room: asyncio.Task[None] | None = None
        self._reclaiming = asyncio.Lock()  # etcd answers nothing while it defragments, so deletes wait
        self._reclaimed_at = 0  # etcd's revision when space was last reclaimed
        self._unfinished: Writes = {}  # a committed staged unit that cannot be applied while etcd is full
        self._warned: set[str] = set()
        self._was_full = False

    async def open(self) -> Snapshot:
        members_left = self._connection.members
        while True:
            try:
                return await self._open()
            except StoreRefusedError:
                raise
            except StoreFullError:  # etcd has filled up meanwhile, and the next attempt opens it as full
                await asyncio.sleep(_RETRY_SECONDS)
            except StoreError:
                members_left -= 1
                if members_left <= 0:
                    if self._background or not (self._patient or self._lease.waiting):
                        raise
                    await asyncio.sleep(_RETRY_SECONDS)

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        self._writing = asyncio.create_task(self._write(group, done))

    async def close(self) -> None:
        await self._finish_work()
        await self._lease.give_up()
        await self._connection.close()

    async def _open(self) -> Snapshot:
        if self._awaiting_room:
            self._awaiting_room.cancel()
        await self._lease.take(self._version_after_deletes)
        is_full = self._lease.unfenced
        if is_full:
            self._unfinished = (await self._read_staged())[0]
        else:
            await self._finish_staged()
        snapshot = await self._read()
        if not self._background:
            self._background.append(asyncio.create_task(self._keep_lease()))
            if self._maintenance:
                self._background.append(asyncio.create_task(self._maintenance.keep_compacting()))
        if is_full:
            return await self._as_full(snapshot)
        if self._was_full:
            self._say(f"{WARNING}etcd at {self._connection.urls} was full, and takes writes again")
        self._was_full, self._unfinished = False, {}
        return snapshot

    async def _read(self) -> Snapshot:
        with self._connection.client() as client:
            items = list(await client.get_prefix(self._objects))
            earlier = list(await client.get_prefix(self._unreadable, keys_only=True))
        if self._lease.unfenced and (unfinished := self._unfinished):
            items = [item for item in items if item.key not in unfinished]
            items += [_Item(key, value) for key, value in unfinished.items() if value and key != self._version]
        objects, unreadable = read_objects(items, self._objects, self._check)
        if earlier and not self._background:
            self._say(f"{WARNING}{len(earlier)} unreadable values are set aside under {printable(self._unreadable)}")
        await self._set_aside(unreadable)
        if self._lease.stored_format < FORMAT_VERSION:
            objects = await self._migrate(objects)
        newest = int(objects[-1][1]["metadata"]["resourceVersion"]) if objects else 0
        return Snapshot(max(await self._saved_version(self._lease.unfenced), newest), objects)

    async def _migrate(self, objects: list[tuple[str, Obj]]) -> list[tuple[str, Obj]]:
        """Return the objects in the current format, and store them unless etcd is full.

        The format's number is raised last, so a migration that a crash has cut short is made again.
        """
        tables: dict[str, dict[str, Obj]] = defaultdict(dict)
        for resource, obj in objects:
            tables[resource][key_of(obj)] = obj
        writes: Writes = {}
        for migrate in self._migrations:
            for resource, obj in list(migrate(tables)):
                tables[resource][key_of(obj)] = obj
                writes[self._objects + f"{resource}/{key_of(obj)}".encode()] = msgpack.encode(obj)
        if not self._lease.unfenced:
            for part in self._packer.split(writes | {self._root + b"format": b"%d" % FORMAT_VERSION}):
                await self._transact(part)
        return [(resource, tables[resource][key_of(obj)]) for resource, obj in objects]

    async def _saved_version(self, after_deletes: bool) -> int:
        with self._connection.client() as client:
            saved = await client.get(self._version)
        if not (saved and saved.value.isdigit()):
            return 0
        revisions = await current_revision(self._connection) - saved.mod_revision + 1 if after_deletes else 0
        return int(saved.value) + int(revisions) * _VERSIONS_PER_REVISION

    async def _version_after_deletes(self) -> dict[bytes, bytes]:
        version = await self._saved_version(after_deletes=True)
        return {self._version: b"%d" % version} if version else {}

    async def _set_aside(self, unreadable: list[Unreadable]) -> None:
        """Move each unreadable value in one transaction. The new key has the revision, so it overwrites no other."""
        for each in unreadable:
            aside = self._unreadable + each.key.removeprefix(self._root) + b"@%d" % each.revision
            outcome = "It is left out until etcd has room to set it aside"
            if not self._lease.unfenced:
                await self._transact({aside: each.value, each.key: None})
                outcome = f"It is set aside as {printable(aside)}"
            self._warn_once(f"{printable(each.key)} in etcd cannot be read: {each.cause}. {outcome}")

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._say(WARNING + text)

    async def _as_full(self, snapshot: Snapshot) -> Snapshot:
        full = FullSnapshot(*snapshot)
        full.advice, full.has_room = self._advice(), asyncio.Event()
        if not self._was_full:
            self._say(WARNING + full.advice)
        self._was_full, self._awaiting_room = True, asyncio.create_task(self._await_room(full.has_room))
        return full

    def _advice(self) -> str:
        return recovery_advice(self._connection, self._maintenance is not None)

    async def _await_room(self, has_room: asyncio.Event) -> None:
        """Set `has_room` once etcd has space. Space is reclaimed at once, and again after each series of deletes."""
        seen = 0
        while not has_room.is_set():
            await asyncio.sleep(_ROOM_SECONDS)
            with suppress(StoreError):
                seen, before = await current_revision(self._connection), seen
                if before in (0, seen):
                    await self._reclaim(seen)
                if not await members_out_of_space(self._connection):
                    has_room.set()

    async def _reclaim(self, revision: int) -> bool:
        """Reclaim space. Return False if that is not allowed, or nothing has changed since the last time."""
        if not self._maintenance or revision == self._reclaimed_at:
            return False
        async with self._reclaiming:
            await self._maintenance.reclaim()
        self._reclaimed_at = revision
        return True

    async def _keep_lease(self) -> None:
        self._on_takeover(await self._lease.keep())

    async def _finish_work(self) -> None:
        for task in filter(None, (*self._background, self._awaiting_room)):
            task.cancel()
        while self._writing and not self._writing.done():
            await self._writing

    async def _write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        # Every part saves the group's last version, so no version is used twice after a crash.
        version: Writes = {self._version: str(group.version).encode()}
        try:
            for writes, size in self._packer.pack(group.units, self._objects):
                if self._maintenance:
                    self._maintenance.uncompacted_bytes += size
                if self._lease.unfenced:
                    await self._delete(writes)
                elif self._packer.fits(writes):
                    await self._transact(writes | version)
                else:
                    await self._stage(writes, version)
                    await self._finish_staged()
        except StoreFullError:
            done(StoreFullError(self._advice()))
        except StoreError as error:
            done(error)
        else:
            done(None)

    async def _delete(self, writes: Writes) -> None:
        """Deletes from a full etcd. Past its quota, etcd 3.4 refuses even a transaction that only deletes."""
        if any(writes.values()) or not self._unfinished.keys().isdisjoint(writes):
            raise StoreFullError
        async with self._reclaiming:
            for part in self._packer.split(writes):
                try:
                    await self._transact(part)
                except StoreFullError:
                    await self._lease.check()
                    with self._connection.client() as client:
                        for key in part:
                            await client.delete(key)

    async def _stage(self, writes: Writes, version: Writes) -> None:
        """Write a unit that is too large for one transaction to staging keys. Setting the marker commits it."""
        for number, part in enumerate(self._packer.split(writes)):
            await self._transact({self._staged + b"%08d" % number: msgpack.encode(list(part.items()))})
        await self._transact({self._marker: b"1"} | version)

    async def _read_staged(self) -> tuple[Writes, list[bytes]]:
        """Return the staged writes and the keys of their parts, if committed. Uncommitted parts are removed."""
        with self._connection.client() as client:
            parts, marked = list(await client.get_prefix(self._staged)), await client.get(self._marker)
        if not marked:
            await self._remove([part.key for part in parts])
            return {}, []
        writes: Writes = {}
        for part in parts:
            try:
                writes.update(msgpack.decode(part.value, type=list[tuple[bytes, bytes | None]]))
            except DecodeError as error:
                await self._set_aside([Unreadable.of(part, error)])
        return writes, [self._marker, *(part.key for part in parts)]

    async def _finish_staged(self) -> None:
        writes, keys = await self._read_staged()
        for part in self._packer.split(writes):
            await self._transact(part)
        await self._remove(keys)

    async def _remove(self, keys: list[bytes]) -> None:
        for part in self._packer.split(dict.fromkeys(keys)):
            await (self._delete if self._lease.unfenced else self._transact)(part)

    async def _transact(self, writes: Writes) -> None:
        """Commit one fenced transaction.

        The request is built here, as aetcd's `transaction` makes five objects for each key.
        """
        with self._connection.client() as client:
            request = TxnRequest(compare=[self._lease.guard(client).build_message()])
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
            raise self._lease.takeover_error()
