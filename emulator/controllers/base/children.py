"""The objects that each object of a kind controls."""

from collections import defaultdict
from collections.abc import Callable

from apiserver.model.objects import Obj, controller_of, object_key
from emulator.controllers.base.caches import Caches


class Children:
    """An index of one resource's objects by their controlling owner, which is told when one of them changes."""

    def __init__(self, caches: Caches, resource: str, owner_kind: str, tell_owner: Callable[[str], None]) -> None:
        """`tell_owner` gets the owner's key. The index may be built after the caches have started."""
        self._owner_kind, self._tell_owner = owner_kind, tell_owner
        self._by_owner: dict[str, dict[str, Obj]] = defaultdict(dict)  # by the owner's UID, and then by name
        for obj in caches.watch(resource, self._changed).values():
            self._changed(None, obj)

    def of(self, owner: Obj) -> list[Obj]:
        return list(self._by_owner.get(owner["metadata"]["uid"], {}).values())

    def is_child(self, obj: Obj, owner: Obj) -> bool:
        return (found := controller_of(obj)) is not None and found["uid"] == owner["metadata"]["uid"]

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        for obj in (old, new):
            if obj is None or (owner := controller_of(obj)) is None or owner["kind"] != self._owner_kind:
                continue
            metadata, siblings = obj["metadata"], self._by_owner[owner["uid"]]
            if obj is new:
                siblings[metadata["name"]] = obj
            elif siblings.pop(metadata["name"], None) and not siblings:
                del self._by_owner[owner["uid"]]
            self._tell_owner(object_key(metadata["namespace"], owner["name"]))
