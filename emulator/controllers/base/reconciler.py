"""The loop that most controllers share: when an object changes, bring the cluster in line with the object."""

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

_PAST_TENSE = {
    "create": "created",
    "update": "updated",
    "patch": "patched",
    "delete": "deleted",
    "deletecollection": "deleted",
}


class Reconciler(ABC):
    """The base of a controller that syncs the objects of one kind.

    An object's syncs never overlap, and each starts from caches that show the previous sync's writes. A controller
    therefore remembers nothing that it could not read again after a restart.
    """

    resource: str
    source: str  # the component that the controller's events name
    workers: ClassVar[int] = 5  # concurrent syncs, under a rate limit

    def __init__(self, context: Context, caches: Caches) -> None:
        self.context, self.clock, self.caches = context, context.clock, caches
        self.objects = caches.watch(self.resource, self.changed)
        self._retries = Retries(self.clock, caches, self.enqueue, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._planned: dict[tuple[str, bool], tuple[float, Timer]] = {}
        self._syncing: dict[str, dict[str, int]] = {}  # by key: the last version written of each resource
        self._again: set[str] = set()
        self.limited, self._unlimited = limited_client(context), without_limit(context).client
        self._queue: WorkQueue[str] = WorkQueue(self.clock, self.workers, self._start_worker)
        self._due_since: dict[str, float] = {}  # by key: when the sync that a worker is running became due

    @abstractmethod
    async def sync(self, obj: Obj) -> None:
        """Reconcile one object. An ApiError makes the sync run again after a backoff."""

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is not None:
            self.enqueue(key_of(new))
        elif old is not None:
            self._retries.forget(key := key_of(old))
            self._unplan(key, background=False)
            self._unplan(key, background=True)

    def enqueue(self, key: str, delay: float = 0.0, background: bool = False) -> None:
        """Schedule a sync. Only the earliest request is kept, so a sync must ask again for any later one it needs."""
        due, planned = self.clock.now() + delay, self._planned.get((key, background))
        if key in self.objects and (planned is None or due < planned[0]):
            self._unplan(key, background)
            timer = self.clock.call_at(due, self._begin, key, background, background=background)
            self._planned[key, background] = due, timer

    def limit_on(self, obj: Obj) -> LimitedClient | None:
        """Return the controller's client, if the client has a limit and the object is not exempt."""
        return None if self.limited is None or self.limited.is_exempt(obj) else self.limited

    def client_for(self, owner: Obj, request: Request) -> Client:
        return self.limit_on(owner) or self._unlimited

    async def write(self, owner: Obj, *batch: Request) -> list[Reply]:
        """Send requests for the owner's sync, and return the replies, refusals included."""
        written = self._syncing[key_of(owner)]
        replies = await asyncio.gather(*(self.client_for(owner, request).send(request) for request in batch))
        for request, reply in zip(batch, replies, strict=True):
            seen = reply
            if reply.code < 300 and request.subresource != "status":
                self._log_write(request)
            if reply.code == 409:  # the cache is behind, so the next sync waits for what is there now
                name = request.name or request.body["metadata"]["name"]
                seen = await self._unlimited.send(Request("get", request.resource, request.namespace, name))
            if seen.ok and (version := (seen.body.get("metadata") or EMPTY).get("resourceVersion")):
                written[request.resource] = max(written.get(request.resource, 0), int(version))
        return replies

    async def change(self, owner: Obj, *batch: Request) -> None:
        """Write, and raise ApiError at a refusal. A 404 is ignored, because an object that is gone needs no change."""
        for reply in await self.write(owner, *batch):
            if reply.code != 404:
                reply.result()

    async def report(self, obj: Obj, status: Obj) -> None:
        """Merge `status` into the object's status, if that changes anything. None removes a field."""
        before = obj.get("status") or {}
        if _without_zeros(merge_patch(before, status)) != _without_zeros(before):
            await self.change(obj, requests.patch_status(self.resource, obj, status))

    def event(self, about: Obj, reason: str, message: str, type_: str = "Normal") -> None:
        self.context.emit_event(about, type_, reason, message, self.source)

    def _log_write(self, request: Request) -> None:
        name = request.name or (request.body.get("metadata") or EMPTY).get("name", "*")
        key = f"{request.namespace}/{name}" if request.namespace else name
        self.context.log("%s %s %s", _PAST_TENSE.get(request.verb, request.verb), request.resource, key)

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

    def _start_worker(self, key: str, since: float) -> None:
        if key in self._syncing:  # an exempt object with the same name has replaced the queued one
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
    """Return a count from the object's status, where zero is often left out."""
    return int((obj.get("status") or EMPTY).get(field) or 0)


def _without_zeros(status: Obj) -> Obj:
    return {key: value for key, value in status.items() if value}
