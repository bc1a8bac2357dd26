"""An etcd store that holds one run's data, and removes it at the end."""

import os
from contextlib import suppress
from typing import Any

from apiserver.storage.etcd.maintenance import current_revision
from apiserver.storage.etcd.store import DEFAULT_PREFIX, EtcdStore
from apiserver.storage.store import Snapshot, StoreError, StoreFullError, StoreRefusedError


class ScratchEtcdStore(EtcdStore):
    """A store for one run, under a prefix of its own.

    It sees no other cluster's data, and deletes its own at the end.
    """

    def __init__(self, urls: str, run: str = "", **options: Any) -> None:
        self._prefix = f"{DEFAULT_PREFIX}-runs/{run or os.urandom(8).hex()}"
        super().__init__(urls, self._prefix, **options)

    async def _as_full(self, snapshot: Snapshot) -> Snapshot:
        """Nobody is there to delete objects, so the run fails unless dropping history makes room."""
        if await self._reclaim(await current_revision(self._connection)):
            raise StoreFullError  # `open` tries again
        if not self._maintenance:
            raise StoreRefusedError(self._advice())
        raise StoreRefusedError(
            f"etcd at {self._connection.urls} is full (database space exceeded), even without its history. "
            "Run a smaller scenario, delete what else etcd holds, or use --store memory"
        )

    async def close(self) -> None:
        await self._finish_work()
        with suppress(StoreError), self._connection.client() as client:
            if self._lease.fence:
                await client.delete_prefix(f"{self._prefix}/".encode())
        await super().close()
