"""Stores that last as long as their process, at most. Their writes are done at once."""

from collections import defaultdict
from collections.abc import Callable

from apiserver.model.objects import Obj
from apiserver.storage.store import Group, Snapshot, StoreError, StoreRefusedError


class MemoryStore:
    """Keeps objects in memory, so that a registry which restarts within the process can read them back."""

    def __init__(self) -> None:
        self._version = 0
        self._objects: dict[str, dict[str, Obj]] = defaultdict(dict)  # by resource and key

    async def open(self) -> Snapshot:
        return Snapshot(self._version, [(kind, obj) for kind, table in self._objects.items() for obj in table.values()])

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        for unit in group.units:
            for change in unit:
                if change.type == "DELETED":
                    del self._objects[change.resource][change.key]
                else:
                    self._objects[change.resource][change.key] = change.object
        self._version = group.version
        done(None)

    async def close(self) -> None:
        pass


class NullStore(MemoryStore):
    """A store that keeps no objects, for a registry that never restarts and so never reads them back."""

    async def open(self) -> Snapshot:
        if self._version:
            raise StoreRefusedError("the API server cannot restart in a run whose scenario has no faults")
        return await super().open()

    def write(self, group: Group, done: Callable[[StoreError | None], None]) -> None:
        self._version = group.version
        done(None)
