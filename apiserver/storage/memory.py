"""A store that lasts as long as its process. Its writes are done at once."""

from collections import defaultdict
from collections.abc import Callable

from apiserver.model.objects import Obj
from apiserver.storage.store import Group, Snapshot, StoreError


class MemoryStore:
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
