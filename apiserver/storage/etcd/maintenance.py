"""Keeps etcd below its quota. Compaction and defragmentation affect every application that uses the same etcd."""

import asyncio
import shlex
import time
from contextlib import suppress

from aetcd import rpc

from apiserver.storage.etcd.connection import ETCD_ERRORS, Connection
from apiserver.storage.store import ONLY_DELETES, TIMEOUT_SECONDS, StoreError

COMPACT_SECONDS = 30.0

_COMPACT_BYTES = 128 * 2**20  # a round comes sooner after this much, as etcd's default quota is 2 GiB
_RECLAIM_SECONDS = 600  # the time limit for compacting or defragmenting a full database


class Maintenance:
    """Compacts and defragments an etcd that schedlab may treat as its own."""

    def __init__(self, connection: Connection, compact_seconds: float) -> None:
        self._connection, self._compact_seconds = connection, compact_seconds
        self.uncompacted_bytes = 0

    async def keep_compacting(self) -> None:
        """Each round compacts up to the revision of the round before, as kube-apiserver does."""
        last_round, revision = -self._compact_seconds, 0
        while True:
            await asyncio.sleep(min(1.0, self._compact_seconds))
            if time.monotonic() - last_round < self._compact_seconds and self.uncompacted_bytes < _COMPACT_BYTES:
                continue
            with suppress(StoreError), self._connection.client() as client:
                latest = await current_revision(self._connection)
                with suppress(*ETCD_ERRORS):  # another client may have compacted already
                    if revision:
                        await client.compact(revision)
                last_round, revision, self.uncompacted_bytes = time.monotonic(), latest, 0

    async def reclaim(self) -> None:
        """Drop all history, shrink each member's file and disarm the alarms. A full etcd raises them again."""
        request = rpc.CompactionRequest(revision=await current_revision(self._connection), physical=True)
        with self._connection.client() as client, suppress(*ETCD_ERRORS):  # etcd may be compacted already
            await client.kvstub.Compact(request, timeout=_RECLAIM_SECONDS)
        for member in range(self._connection.members):
            with suppress(StoreError), self._connection.client(member) as client:
                await client.connect()
                await client.maintenancestub.Defragment(rpc.DefragmentRequest(), timeout=_RECLAIM_SECONDS)
        for member_id in await members_out_of_space(self._connection):
            with self._connection.client() as client:
                disarm = rpc.AlarmRequest(action=rpc.AlarmRequest.DEACTIVATE, memberID=member_id, alarm=rpc.NOSPACE)
                await client.maintenancestub.Alarm(disarm, timeout=TIMEOUT_SECONDS)


async def current_revision(connection: Connection) -> int:
    with connection.client() as client:
        await client.connect()
        response = await client.kvstub.Range(rpc.RangeRequest(key=b"\0", count_only=True), timeout=TIMEOUT_SECONDS)
    return int(response.header.revision)


async def members_out_of_space(connection: Connection) -> list[int]:
    """Return the IDs of the members with a NOSPACE alarm. While there is any, etcd takes only reads and deletes."""
    with connection.client() as client:
        await client.connect()
        request = rpc.AlarmRequest(action=rpc.AlarmRequest.GET)
        response = await client.maintenancestub.Alarm(request, timeout=TIMEOUT_SECONDS)
    return [each.memberID for each in response.alarms if each.alarm == rpc.NOSPACE]


def recovery_advice(connection: Connection, is_maintained: bool) -> str:
    """Return the message that tells the user of a full etcd how to recover."""
    situation = (
        f"etcd at {connection.urls} is full (database space exceeded), so {ONLY_DELETES}. "
        "Delete objects that you no longer need"
    )
    if is_maintained:
        return f"{situation}. schedlab then compacts and defragments etcd, and writes work again"
    files = (
        f"{flag}={path}" for flag, path in zip(("--cacert", "--cert", "--key"), connection.tls, strict=True) if path
    )
    etcdctl = shlex.join(["etcdctl", f"--endpoints={connection.urls.replace(' ', '')}", *files])
    revision = f"$({etcdctl} get / -w fields | awk '/^\"Revision\"/ {{print $3}}')"
    return (
        f"{situation}, then free the space, which drops the history of all applications on this etcd: "
        f"`{etcdctl} compact --physical {revision}; {etcdctl} defrag --command-timeout=10m && {etcdctl} alarm disarm`. "
        "Writes then work again. With --etcd-compact, schedlab does this itself"
    )
