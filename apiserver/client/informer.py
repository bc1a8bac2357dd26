"""A local copy of one kind, kept current by list and watch."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from apiserver.client.context import Context
from apiserver.model.change import Change
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj, key_of
from apiserver.model.requests import Request

T = TypeVar("T")


def unparsed(obj: Obj) -> Obj:
    return obj


class Mirror(Generic[T]):
    """Keeps the objects of the listings and changes that it is given.

    It calls `on_change(old, new)`, with None for `old` on creation and for `new` on deletion.
    On deletion, `old` is the object's last state, which an earlier call may not have shown.
    """

    def __init__(
        self,
        parse: Callable[[Obj], T],
        on_change: Callable[[T | None, T | None], None],
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self.objects: dict[str, T] = {}
        self.version = 0
        self._parse, self._on_change, self._after_batch = parse, on_change, after_batch
        self._uids: dict[str, str] = {}  # by key; parsed pods are left out, as they are many and carry their UIDs

    def on_listing(self, listing: Obj) -> None:
        self.version = int(listing["metadata"]["resourceVersion"])
        self._replace({key_of(obj): obj for obj in listing["items"]})
        self._after_batch()

    def on_changes(self, changes: list[Change]) -> None:
        objects, parse, on_change = self.objects, self._parse, self._on_change
        self.version = changes[-1].version
        for change in changes:
            new = change.value if change.parser is parse else change.parsed(parse)
            if change.type == "MODIFIED":
                old, objects[change.key] = objects[change.key], new
                on_change(old, new)
            elif change.type == "ADDED":
                objects[change.key] = new
                if type(new) is not Pod:
                    self._uids[change.key] = change.object["metadata"]["uid"]
                on_change(None, new)
            else:
                del objects[change.key]
                if self._uids:
                    del self._uids[change.key]
                on_change(new, None)
        self._after_batch()

    def _replace(self, listed: dict[str, Obj]) -> None:
        for key, known in list(self.objects.items()):
            uid = known.uid if isinstance(known, Pod) else self._uids.pop(key)
            if key not in listed or listed[key]["metadata"]["uid"] != uid:
                self._on_change(self.objects.pop(key), None)
        for key, obj in listed.items():
            old = self.objects.get(key)
            new = self.objects[key] = self._parse(obj)
            if type(new) is not Pod:
                self._uids[key] = obj["metadata"]["uid"]
            if old != new:
                self._on_change(old, new)


class Informer(Mirror[T]):
    """A Mirror that lists and watches for itself."""

    def __init__(
        self,
        context: Context,
        resource: str,
        parse: Callable[[Obj], T],
        on_change: Callable[[T | None, T | None], None],
        options: dict[str, str] | None = None,
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(parse, on_change, after_batch)
        self._context, self._resource, self._options = context, resource, options or {}

    async def start(self) -> None:
        await self.list_once()
        self._context.client.watch(self._resource, self.version, self._options, self)

    async def list_once(self) -> None:
        self.on_listing(await self._context.client.call(Request("list", self._resource, options=self._options)))

    def on_expired(self) -> None:
        self._context.log("the watch of %s has expired, so they are listed again", self._resource)
        self._context.clock.spawn(self.start())


async def start_all(*informers: Informer[Any]) -> None:
    """Start the informers with one round trip. Their lists are processed in the order given."""
    await asyncio.gather(*(informer.start() for informer in informers))
