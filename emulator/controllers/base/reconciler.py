"""The loop that most controllers share: when an object needs a look, bring the world in line with it."""

import asyncio
from abc import ABC, abstractmethod
from math import inf
from typing import ClassVar

from apiserver.client.client import Client
from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.errors import ApiError
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch
from apiserver.model.requests import Reply, Request
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.limits import LimitedClient, limited_client, without_limit
from emulator.controllers.base.retries import FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, Retries
from emulator.controllers.base.work_queue import WorkQueue


class Reconciler(ABC):
    """An object's syncs never overlap, and each starts from caches that show the last one's writes.

    So a controller remembers nothing that it could not read again after a restart.
    """

    resource: ClassVar[str]
    source: ClassVar[str]  # of its events
    workers: ClassVar[int] = 5  # syncs at a time, under a limit

    def __init__(self, context: Context, caches: Caches) -> None:
        self.context, self.clock, self.caches = context, context.clock, caches
        self.objects = caches.watch(self.resource, self.changed)
        self._retries = Retries(self.clock, caches, self.enqueue, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._planned: dict[tuple[str, bool], tuple[float, Timer]] = {}
        self._syncing: dict[str, dict[str, int]] = {}  # by key: the last version written of each resource
        self._again: set[str] = set()
        self.limited, self._unlimited = limited_client(context), without_limit(context).client
        self._queue: WorkQueue[str] = WorkQueue(self.clock, self.workers, self._take)
        self._due_since: dict[str, float] = {}  # by key: when the sync under way, if it has a worker, was due

    @abstractmethod
    async def sync(self, obj: Obj) -> None:
        """An ApiError makes it run again, after a backoff."""

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is not None:
            self.enqueue(key_of(new))
        elif old is not None:
            self._retries.forget(key := key_of(old))
            self._unplan(key, background=False)
            self._unplan(key, background=True)

    def enqueue(self, key: str, delay: float = 0.0, background: bool = False) -> None:
        """Of several wishes the earliest holds, so a sync has to plan again whatever it still waits for."""
        due, planned = self.clock.now() + delay, self._planned.get((key, background))
        if key in self.objects and (planned is None or due < planned[0]):
            self._unplan(key, background)
            timer = self.clock.call_at(due, self._begin, key, background, background=background)
            self._planned[key, background] = due, timer

    def limit_on(self, obj: Obj) -> LimitedClient | None:
        """The controller's client, if it has a limit and the object is not exempt."""
        return None if self.limited is None or self.limited.is_exempt(obj) else self.limited

    def client_for(self, owner: Obj, request: Request) -> Client:
        return self.limit_on(owner) or self._unlimited

    async def write(self, owner: Obj, *batch: Request) -> list[Reply]:
        """Send requests for the owner's sync. Refusals are returned."""
        written = self._syncing[key_of(owner)]
        replies = await asyncio.gather(*(self.client_for(owner, request).send(request) for request in batch))
        for request, reply in zip(batch, replies, strict=True):
            seen = reply
            if reply.code == 409:  # the cache is behind, so the next sync waits for what is there now
                name = request.name or request.body["metadata"]["name"]
                seen = await self._unlimited.send(Request("get", request.resource, request.namespace, name))
            if seen.ok and (version := (seen.body.get("metadata") or EMPTY).get("resourceVersion")):
                written[request.resource] = max(written.get(request.resource, 0), int(version))
        return replies

    async def change(self, owner: Obj, *batch: Request) -> None:
        """Write, and raise at a refusal. An object that is gone needs no change."""
        for reply in await self.write(owner, *batch):
            if reply.code != 404:
                reply.result()

    async def report(self, obj: Obj, status: Obj) -> None:
        """Merge into the status, if that changes it. None removes a field."""
        before = obj.get("status") or {}
        if _without_zeros(merge_patch(before, status)) != _without_zeros(before):
            await self.change(obj, requests.patch_status(self.resource, obj, status))

    def event(self, about: Obj, reason: str, message: str, type_: str = "Normal") -> None:
        self.context.emit_event(about, type_, reason, message, self.source)

    def _unplan(self, key: str, background: bool) -> None:
        if planned := self._planned.pop((key, background), None):
            planned[1].cancel()

    def _begin(self, key: str, background: bool) -> None:
        del self._planned[key, background]
        if key in self._syncing:
            self._again.add(key)
        elif self.limit_on(self.objects.get(key, EMPTY)):
            self._queue.add(key)
        else:
            self._syncing[key] = {}
            self.clock.spawn(self._work(key))

    def _take(self, key: str, since: float) -> None:
        if key in self._syncing:  # an exempt object has taken its name meanwhile
            self._queue.done(key)
            return
        self._syncing[key], self._due_since[key] = {}, since
        self.clock.spawn(self._work(key))

    async def _work(self, key: str) -> None:
        await self.caches.synced.wait()
        try:
            if obj := self.objects.get(key):
                await self.sync(obj)
            self._retries.forget(key)
        except ApiError as error:
            if error.code == 409:
                self.enqueue(key, FIRST_RETRY_SECONDS)
            else:
                self._retries.failed(key, self._due_since.get(key, inf))
        if self._due_since.pop(key, None) is not None:
            self._queue.done(key)
        for resource, version in self._syncing[key].items():
            await self.caches.catch_up(resource, version)
        del self._syncing[key]
        if key in self._again:
            self._again.remove(key)
            self.enqueue(key)


def is_deleted(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def count_of(obj: Obj, field: str) -> int:
    """A number in the status, where zero is often left out."""
    return int((obj.get("status") or EMPTY).get(field) or 0)


def _without_zeros(status: Obj) -> Obj:
    return {key: value for key, value in status.items() if value}
