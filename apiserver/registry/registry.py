"""The API server without its transport: it checks writes, commits them in groups, and publishes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from apiserver.client.clock import Clock, resolve
from apiserver.client.in_process import Subscriber
from apiserver.model import errors, requests
from apiserver.model.change import Change
from apiserver.model.errors import ApiError
from apiserver.model.kinds import KINDS, NAMESPACES, PODS, Kind
from apiserver.model.objects import Obj, object_key
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from apiserver.model.transaction import Verdict
from apiserver.registry import commits
from apiserver.registry.commits import Commit
from apiserver.registry.filters import Filter
from apiserver.registry.head import Head
from apiserver.registry.verbs import Verbs
from apiserver.registry.watch_cache import HISTORY, WatchCache
from apiserver.storage.store import Group, Store, StoreError, StoreRefusedError

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")

_REOPEN_SECONDS = 0.2
_BOUND = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}
# What reading an object of the wrong shape raises, such as a list where a mapping belongs.
_MALFORMED = (TypeError, ValueError, KeyError, AttributeError, OverflowError, RecursionError)

Done = Callable[[list[Reply]], None]


class Observer(Protocol):
    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        """These have just become durable."""

    def catch_up(self, missed: list[Change]) -> None:
        """These were found in the store when it was opened, and had not been observed."""

    def record(self, sample: Sample) -> None: ...


@dataclass(slots=True)
class _Pending:
    """What has been accepted since the last group went to the store."""

    changes: list[Change] = field(default_factory=list)
    units: list[list[Change]] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    callers: list[tuple[list[Request], list[Reply | None], Done]] = field(default_factory=list)


class Registry:
    def __init__(self, store: Store, clock: Clock, seed: int = 0, history: int = HISTORY) -> None:
        self.store, self.clock, self.seed = store, clock, seed
        self.cache = WatchCache(history)
        self.kinds = dict(KINDS)  # with those that CustomResourceDefinitions add
        self.observers: list[Observer] = []
        self.outage: str | None = "the API server is starting"
        self._head = Head(clock, 0, ())
        self._verbs = Verbs(self._head, seed)
        self._pending = _Pending()
        self._writing = False

    async def open(self) -> None:
        version, objects = await self.store.open()
        missed = self.cache.load(version, objects, self.clock.now())
        for observer in self.observers:
            observer.catch_up(missed)
        self._head = Head(self.clock, version, objects)
        self._verbs = Verbs(self._head, self.seed)
        self.outage = None
        missing = [name for name in SYSTEM_NAMESPACES if name not in self._head.tables[NAMESPACES]]
        await self.handle([requests.create(NAMESPACES, {"metadata": {"name": n}}) for n in missing])

    def handle(self, batch: list[Request]) -> asyncio.Future[list[Reply]]:
        future: asyncio.Future[list[Reply]] = asyncio.get_running_loop().create_future()
        self.serve(batch, partial(resolve, future))
        return future

    def serve(self, batch: list[Request], done: Done) -> None:
        """Answer once every write that the answers rest on is durable. Reads come last."""
        if self.outage:
            done([_refusal(errors.unavailable(self.outage))] * len(batch))
        elif all(request.verb in ("get", "list") for request in batch):
            done([self._read(request) for request in batch])
        else:
            replies = [None if r.verb in ("get", "list") else self._write(r) for r in batch]
            self._pending.callers.append((batch, replies, done))
            self._flush()

    def subscribe(
        self, resource: str, version: int, options: dict[str, str], subscriber: Subscriber
    ) -> Callable[[], None]:
        if self.outage:
            raise errors.unavailable(self.outage)
        return self.cache.subscribe(_kind(resource).resource, version, Filter.parse(options), subscriber)

    def watch(self, request: Request, subscriber: Subscriber) -> Callable[[], None]:
        """A standard watch. From no resourceVersion, or with sendInitialEvents, it begins with what there is."""
        wanted, version = (
            Filter.parse(request.options, request.namespace),
            int(request.options.get("resourceVersion") or 0),
        )
        initial = request.options.get("sendInitialEvents", "false" if version else "true") == "true"
        if initial or not version:
            version = self.cache.version
        if initial:
            existing = self.cache.objects(request.resource).items()
            added = [Change("ADDED", request.resource, key, obj, version) for key, obj in existing]
            subscriber.deliver(wanted.narrow(added) if wanted else added)
        return self.cache.subscribe(request.resource, version, wanted, subscriber)

    def record(self, sample: Sample) -> None:
        for observer in self.observers:
            observer.record(sample)

    def _read(self, request: Request) -> Reply:
        try:
            kind, objects = _kind(request.resource), self.cache.objects(request.resource)
            if request.verb == "list":
                return Reply(200, self._listing(kind, objects, Filter.parse(request.options, request.namespace)))
            if obj := objects.get(object_key(request.namespace, request.name)):
                return Reply(200, obj)
            raise errors.not_found(request.resource, request.name)
        except ApiError as error:
            return _refusal(error)

    def _listing(self, kind: Kind, objects: dict[str, Obj], wanted: Filter | None) -> Obj:
        return {
            "apiVersion": kind.api_version,
            "kind": f"{kind.name}List",
            "metadata": {"resourceVersion": str(self.cache.version)},
            "items": [obj for obj in objects.values() if wanted is None or wanted.matches(obj)],
        }

    def _write(self, request: Request) -> Reply:
        try:
            reply = self._dispatch(request)
        except ApiError as error:
            reply = _refusal(error)
        except _MALFORMED as error:
            cause = f"{error} is required" if isinstance(error, KeyError) else error
            reply = _refusal(errors.bad_request(f"the object is malformed: {cause}"))
        if unit := self._head.accepted:
            self._head.accepted = []
            self._pending.changes += unit
            self._pending.units.append([change for change in unit if KINDS[change.resource].durable])
        return reply

    def _dispatch(self, request: Request) -> Reply:
        kind, verb, subresource = _kind(request.resource), request.verb, request.subresource
        if not kind.namespaced:
            request.namespace = ""
        if verb == "commit" and request.transaction:
            return self._commit(request)
        if subresource == "binding" and kind.resource == PODS and verb == "create":
            return self._bind(request)
        if subresource and not (subresource == "status" and kind.has_status):
            raise errors.no_such_route()
        if verb == "patch":
            return Reply(200, self._verbs.patch(kind, request))
        if verb == "update":
            return Reply(200, self._verbs.update(kind, request))
        if verb == "create" and not subresource:
            return Reply(201, self._verbs.create(kind, request))
        if verb == "delete" and not subresource:
            return Reply(200, self._verbs.delete(kind, request))
        raise errors.not_allowed()

    def _commit(self, request: Request) -> Reply:
        assert request.transaction
        commit = commits.commit(self._head, request.transaction, request.resent)
        if commit is None:
            return Reply(200, [Verdict.BOUND for group in request.transaction.groups for _ in group])
        self._pending.commits.append(commit)
        return Reply(200, commit.verdicts)

    def _bind(self, request: Request) -> Reply:
        commit = commits.plain_binding(self._head, request)
        self._pending.commits.append(commit)
        if commit.verdicts != [Verdict.BOUND]:
            raise commits.binding_refusal(self._head, request)
        return Reply(201, _BOUND)

    def _flush(self) -> None:
        if self._writing or not self._pending.callers:
            return
        group, self._pending, self._writing = self._pending, _Pending(), True
        if group.changes:
            self.store.write(Group(group.units, self._head.version), partial(self._written, group))
        else:
            self._written(group, None)

    def _written(self, group: _Pending, error: StoreError | None) -> None:
        if error:
            self._fail(group, error)
            return
        if group.changes:
            self.cache.publish(group.changes)
        for observer in self.observers:
            observer.observe(group.commits, group.changes)
        for batch, replies, done in group.callers:
            done([reply or self._read(request) for request, reply in zip(batch, replies, strict=True)])
        self._writing = False
        self._flush()

    def _fail(self, group: _Pending, error: StoreError) -> None:
        """The head now holds writes that may not exist, so nothing is served until it is reread."""
        callers, self._pending = group.callers + self._pending.callers, _Pending()
        self.outage, self._writing = str(error), False
        for batch, _, done in callers:
            done([_refusal(errors.unavailable(self.outage))] * len(batch))
        self.clock.spawn(self._reopen())

    async def _reopen(self) -> None:
        while True:
            try:
                return await self.open()
            except StoreRefusedError:
                raise
            except StoreError:
                await self.clock.sleep(_REOPEN_SECONDS)


def _kind(resource: str) -> Kind:
    if kind := KINDS.get(resource):
        return kind
    raise errors.no_such_route()


def _refusal(error: ApiError) -> Reply:
    return Reply(error.code, error.status())
