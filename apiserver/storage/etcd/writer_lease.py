"""Makes one API server the only writer. A lease tells others to wait, and every write checks a fencing token.

The token (the fence) is what makes this safe. A full etcd takes no new fence. The writer then deletes the old fence,
which stops earlier writers just as well, and goes on until another writer sets one.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from apiserver.model.pid_namespace import machine
from apiserver.storage.etcd.connection import Connection
from apiserver.storage.store import WAITING, StoreError, StoreFullError, StoreRefusedError

FORMAT_VERSION = 2
LEASE_SECONDS = 5

_RENEW_SECONDS = 1.0
_WAIT_SECONDS = 0.2

Repair = Callable[[], Awaitable[dict[bytes, bytes]]]


class WriterLease:
    """One server's hold on the keys under a prefix."""

    def __init__(self, connection: Connection, prefix: str, say: Callable[[str], None]) -> None:
        self._connection, self._say = connection, say
        self._format, self._writer, self._holder = (f"{prefix}/{n}".encode() for n in ("format", "writer", "holder"))
        self.stored_format = FORMAT_VERSION  # as it was read when the lease was last taken
        self._identity = os.urandom(8).hex().encode()
        self._lease = 0
        self._lock = asyncio.Lock()
        self.fence = b""  # the identity, then a part that is new at each opening
        self.waiting = False
        self.unfenced = False  # etcd was full, so this writer has deleted the fence and set none

    def guard(self, client: Any) -> Any:
        """Return the comparison that every transaction must carry."""
        if self.unfenced:
            return client.transactions.create(self._writer) == 0
        return client.transactions.value(self._writer) == self.fence

    async def check(self) -> None:
        """Raise StoreRefusedError if another writer has taken over."""
        with self._connection.client() as client:
            self._check_own(await client.get(self._writer))

    async def take(self, repair: Repair) -> None:
        """Become the writer, waiting for any other writer to go. No write under an earlier fence can land afterwards.

        If there is no fence, `repair` gives writes that must land together with the new one.
        """
        while True:
            async with self._lock:
                try:
                    rival = await self._claim(self._identity + os.urandom(8).hex().encode(), repair)
                except StoreFullError:
                    return await self._drop_fence()
                if rival is None:
                    return None
            if not self.waiting:
                self.waiting = True
                self._say(f"Another API server ({rival}) uses etcd at {self._connection.urls}. {WAITING}")
            await asyncio.sleep(_WAIT_SECONDS)

    async def keep(self) -> StoreRefusedError:
        """Renew the lease until another writer has taken over, and return the error that says so."""
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            try:
                async with self._lock:
                    await self._renew()
            except StoreRefusedError as error:
                return error
            except StoreError:
                continue

    async def give_up(self) -> None:
        """Revoke the lease, so that a waiting server need not wait for it to expire."""
        with suppress(StoreError, TimeoutError), self._connection.client() as client:
            if self._lease:
                await asyncio.wait_for(client.revoke_lease(self._lease), _RENEW_SECONDS)

    def takeover_error(self) -> StoreRefusedError:
        return StoreRefusedError(f"another API server has taken over etcd at {self._connection.urls}")

    async def _renew(self) -> None:
        with self._connection.client() as client:
            renewal = await client.refresh_lease(self._lease) if self._lease else None
            writer = await client.get(self._writer)
        self._check_own(writer)
        if not self.unfenced and (not renewal or renewal.TTL <= 0):
            await self._claim(writer.value)

    async def _claim(self, fence: bytes, repair: Repair | None = None) -> str | None:
        """Try to set the fence. Return None on success, or else a description of the writer that is in the way."""
        with self._connection.client() as client:
            self.stored_format = self._readable_format(await client.get(self._format))
            writer, holder = await client.get(self._writer), await client.get(self._holder)
            if self.fence or self.unfenced:
                self._check_own(writer)  # a writer may renew its own fence, but never retakes a lost one
            elif holder and not (writer and writer.value.startswith(self._identity)) and _may_live(holder.value):
                return " on ".join(f"process {holder.value.decode(errors='replace')}".split("@")[:2])
            lease, steps = await client.lease(LEASE_SECONDS), client.transactions
            unchanged = steps.mod(self._writer) == (writer.mod_revision if writer else 0)
            puts = [
                steps.put(self._writer, fence),
                steps.put(self._format, b"%d" % self.stored_format),
                steps.put(self._holder, f"{os.getpid()}@{machine()}".encode(), lease.id),
            ]
            if repair and not writer:
                puts += [steps.put(key, value) for key, value in (await repair()).items()]
            taken, _ = await client.transaction([unchanged], puts, [])
        if not taken:
            return "just starting"
        self.fence, self._lease, self.unfenced = fence, lease.id, False
        return None

    async def _drop_fence(self) -> None:
        self.unfenced = True
        with self._connection.client() as client:
            await client.delete(self._writer)

    def _check_own(self, writer: Any) -> None:
        if not (writer.value.startswith(self._identity) if writer else self.unfenced):
            raise self.takeover_error()

    def _readable_format(self, found: Any) -> int:
        """Return the format of the stored data. A new store has the current one."""
        if found and found.value not in (b"%d" % each for each in range(1, FORMAT_VERSION + 1)):
            raise StoreRefusedError(
                f"etcd at {self._connection.urls} holds data of format {found.value.decode(errors='replace')}, "
                f"and this release reads format {FORMAT_VERSION}. Upgrade schedlab"
            )
        return int(found.value) if found else FORMAT_VERSION


def _may_live(holder: bytes) -> bool:
    """Whether the lease's holder may still be running.

    A holder that has crashed on this machine need not be waited for.
    """
    pid, _, where = holder.partition(b"@")
    if where == machine().encode() and pid.isdigit():
        try:
            os.kill(int(pid), 0)  # sends nothing
        except ProcessLookupError:
            return False
        except (PermissionError, OverflowError):
            pass
    return True
