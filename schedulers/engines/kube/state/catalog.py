"""The objects, other than nodes and pods, that plugins watch."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from apiserver.client.clocks.clock import resolve
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model.errors import ApiError
from apiserver.model.objects import Obj, key_of

T = TypeVar("T")
OnChange = Callable[[str, Obj | None, Obj | None], None]

_MISSING_KIND_RETRY_SECONDS = 10.0


class Catalog:
    """Holds the current objects of each watched resource, as upstream's listers do."""

    def __init__(self) -> None:
        self.objects: dict[str, dict[str, Obj]] = defaultdict(dict)  # by resource, then namespace/name or name
        self.versions: dict[str, int] = defaultdict(int)  # a counter for each resource, which grows at every change
        self.assumed: dict[tuple[str, str], Any] = {}  # by resource and key: writes that the watch has yet to show
        # By resource: each is given a key and its new object, or None, just before the catalog changes.
        self.listeners: dict[str, list[Callable[[str, Obj | None], None]]] = defaultdict(list)
        self._parsed: dict[str, dict[Callable[[Obj], Any], dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
        self._followed: set[str] = set()
        self._waiters: list[asyncio.Future[None]] = []

    def get(self, resource: str, key: str) -> Obj | None:
        return self.objects[resource].get(key)

    def all(self, resource: str) -> Iterable[Obj]:
        return self.objects[resource].values()

    def parsed(self, resource: str, key: str, parse: Callable[[Obj], T]) -> T | None:
        """Return the object as `parse` reads it, or None if there is none. Each version is parsed once."""
        values: dict[str, T] = self._parsed[resource][parse]
        if key not in values and (obj := self.objects[resource].get(key)) is not None:
            values[key] = parse(obj)
        return values.get(key)

    def all_parsed(self, resource: str, parse: Callable[[Obj], T]) -> list[T]:
        return [value for key in self.objects[resource] if (value := self.parsed(resource, key, parse)) is not None]

    def put(self, resource: str, key: str, obj: Obj | None) -> None:
        for listener in self.listeners[resource]:
            listener(key, obj)
        for values in self._parsed[resource].values():
            values.pop(key, None)
        if obj is None:
            self.objects[resource].pop(key, None)
        else:
            self.objects[resource][key] = obj
        self.versions[resource] += 1
        while self._waiters:
            resolve(self._waiters.pop(0), None)

    def next_change(self) -> asyncio.Future[None]:
        self._waiters.append(asyncio.get_running_loop().create_future())
        return self._waiters[-1]

    async def follow(self, context: Context, resources: Iterable[str], on_change: OnChange) -> None:
        """Start an informer for each resource that has none yet, and wait until those have listed."""

        def changed(resource: str, old: Obj | None, new: Obj | None) -> None:
            self.put(resource, key_of(new or old or {}), new)
            on_change(resource, old, new)

        fresh = [resource for resource in dict.fromkeys(resources) if resource not in self._followed]
        self._followed.update(fresh)
        informers = [Informer(context, resource, unparsed, partial(changed, resource)) for resource in fresh]
        await asyncio.gather(*(_start(context, informer) for informer in informers))


async def _start(context: Context, informer: Informer[Obj]) -> None:
    """Start the informer. If its kind does not exist, keep trying, because a CRD may define the kind later."""
    try:
        await informer.start()
    except ApiError as error:
        if error.code != 404:
            raise
        clock = context.clock
        clock.call_later(_MISSING_KIND_RETRY_SECONDS, lambda: clock.spawn(_start(context, informer)), background=True)
