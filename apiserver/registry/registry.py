"""The API server without its transport: it checks writes, commits them in groups, and publishes."""

import asyncio
import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from apiserver.client.clocks.clock import Clock, resolve
from apiserver.client.transports.in_process import Subscriber
from apiserver.model import errors
from apiserver.model.bootstrap import system_objects
from apiserver.model.change import Change
from apiserver.model.errors import ApiError
from apiserver.model.kinds import EVENTS, NOT_DURABLE, PODS, RESOURCE_QUOTAS, Kind, Kinds, is_durable
from apiserver.model.requests import OwnRequest, Reply, Request
from apiserver.model.samples import Sample
from apiserver.model.transaction import Verdict
from apiserver.model.values.randomness import stream
from apiserver.registry.admission.quota import charge_quotas, recounts
from apiserver.registry.commit import commits
from apiserver.registry.commit.commit_reviews import CommitReview
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.reads import Reads
from apiserver.registry.read.watch_cache import HISTORY, WatchCache
from apiserver.registry.refusals import REFUSALS, refusal
from apiserver.registry.state.head import Head
from apiserver.registry.write.eviction import evict
from apiserver.registry.write.resends import earlier_outcome
from apiserver.registry.write.reviews import Review, may_need_review, needs_review
from apiserver.registry.write.verbs import SUCCESS, Verbs, is_dry_run
from apiserver.storage.store import FullSnapshot, Group, Store, StoreError, StoreFullError, StoreRefusedError

_REOPEN_SECONDS = 0.2
_WRITE_POLL_SECONDS = 0.01
_CREATED = SUCCESS | {"code": 201}
_UNSTORED = Reply(201)
_READS = ("get", "list")
_ACTIONS = ("binding", "eviction")  # the subresources that are created
_MOST_REVIEWS = 5  # of one write, whose object others keep changing while the webhooks think

Done = Callable[[list[Reply]], None]


class Observer(Protocol):
    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        """These have just become durable."""

    def catch_up(self, missed: list[Change]) -> None:
        """These were found in the store when it was opened, and had not been observed."""

    def record(self, sample: Sample) -> None: ...


class _Pending(Struct):
    """What has been accepted since the last group went to the store."""

    changes: list[Change] = []
    units: list[list[Change]] = []
    commits: list[Commit] = []
    callers: list[tuple[list[Request], list[Reply | None], Done]] = []


class Registry:
    """Serves requests from memory, and answers a write once its store has it."""

    def __init__(self, store: Store, clock: Clock, seed: int = 0, history: int = HISTORY, encodes: bool = True) -> None:
        """`encodes` may be False if neither the store nor any watcher is in another process."""
        self._encodes = encodes
        self.store, self.clock, self.seed = store, clock, seed
        self.cache = WatchCache(history)
        self.observers: list[Observer] = []
        self.outage: str | None = "the API server is starting"
        self.calls_webhooks = True
        self.unread_reasons: Collection[str] = ()  # components' events with these are acknowledged, and not stored
        # By resource and subresource: what is computed when asked for, and never stored.
        self.readers: dict[tuple[str, str], Callable[[Request], Any]] = {}
        self._reads = Reads(self.cache, clock)
        self._review_uids = stream(seed, "admission reviews")
        self._head = Head(clock, 0, ())
        self._verbs = Verbs(self._head, seed)
        self._pending = _Pending()
        self._writing = False
        self._held: list[Callable[[], None]] | None = None  # what waits while a store that is or was full is reread
        self._awaiting_room: asyncio.Task[None] | None = None

    @property
    def kinds(self) -> Kinds:
        """The built-in ones, and those of the CustomResourceDefinitions."""
        return self._head.kinds

    async def open(self) -> None:
        if self._awaiting_room:
            self._awaiting_room.cancel()
        version, objects = snapshot = await self.store.open()
        if version:  # kinds that are not durable have vanished with no event, so every watcher must list again
            version += 1
        missed = self.cache.load(version, objects, self.clock.now())
        for observer in self.observers:
            observer.catch_up(missed)
        self._head = Head(self.clock, version, objects, self._encodes)
        self._verbs = Verbs(self._head, self.seed)
        if isinstance(snapshot, FullSnapshot):
            self._head.full = snapshot.advice
            self._awaiting_room = self.clock.spawn(self._reread_when(snapshot.has_room))
        held, self._held, self.outage = self._held, None, None
        missing = [r for r in system_objects() if r.body["metadata"]["name"] not in self._head.tables[r.resource]]
        repaired = self.handle(missing + recounts(self._head))
        for resume in held or ():
            resume()
        await repaired

    def handle(self, batch: list[Request]) -> asyncio.Future[list[Reply]]:
        future: asyncio.Future[list[Reply]] = asyncio.get_running_loop().create_future()
        self.serve(batch, partial(resolve, future))
        return future

    def serve(self, batch: list[Request], done: Done) -> None:
        """Answer once every write that the answers rest on is durable. Reads come last."""
        if self._held is not None:
            self._held.append(partial(self.serve, batch, done))
        elif self.outage:
            done(self._unavailable(batch))
        elif not batch or (batch[0].verb in _READS and all(request.verb in _READS for request in batch)):
            done([self._read(request) for request in batch])
        elif self.calls_webhooks and may_need_review(self._head, batch):
            self.clock.spawn(self._serve_reviewed(batch, done))
        else:
            replies: list[Reply | None] = []
            write, dispatch, unread = self._write, self._dispatch, self.unread_reasons
            for request in batch:
                if (
                    unread
                    and request.resource == EVENTS
                    and type(request) is OwnRequest
                    and request.body["reason"] in unread
                ):
                    replies.append(_UNSTORED)
                else:
                    replies.append(None if request.verb in _READS else write(request, dispatch))
            self._answer(batch, replies, done)

    def subscribe(
        self, resource: str, version: int, options: dict[str, str], subscriber: Subscriber
    ) -> Callable[[], None]:
        if resource not in self.kinds and "." in resource:  # its definition has gone, which a new list will tell
            raise errors.expired(version, self.cache.version)
        request = Request("list", resource, options={**options, "resourceVersion": str(version)})
        return self.watch(request, subscriber, is_standard=False)

    def watch(self, request: Request, subscriber: Subscriber, is_standard: bool = True) -> Callable[[], None]:
        """Returns what ends the watch."""
        if self.outage:
            raise errors.unavailable(self.outage)
        return self._reads.watch(self._kind(request), request, subscriber, is_standard)

    def record(self, sample: Sample) -> None:
        for observer in self.observers:
            observer.record(sample)

    def _kind(self, request: Request) -> Kind:
        kind = self._head.kinds.get(request.resource)
        if kind is None or (request.subresource and request.subresource not in kind.subresources):
            raise errors.no_such_route()
        if not kind.namespaced:
            request.namespace = ""
        return kind

    def _read(self, request: Request) -> Reply:
        try:
            if reader := self.readers.get((request.resource, request.subresource)):
                return Reply(200, reader(request))
            kind = self._kind(request)
            if request.subresource in (*_ACTIONS, "finalize"):
                raise errors.not_allowed()
            return Reply(200, (self._reads.get if request.verb == "get" else self._reads.listing)(kind, request))
        except ApiError as error:
            return refusal(request, error)
        except Exception as error:  # a read may be part of a group commit, whose other callers must get their answers
            logging.getLogger(__name__).exception("a request failed")
            return refusal(request, ApiError(500, "InternalError", f"Internal error occurred: {error!r}"))

    def _write(self, request: Request, perform: Callable[[Request], Reply]) -> Reply:
        """All that one request changes is one atomic unit."""
        head = self._head
        try:
            head.dry_run = bool(request.options or type(request) is not OwnRequest) and is_dry_run(request)
            reply = (request.resent and earlier_outcome(head, request)) or perform(request)
        except REFUSALS as error:
            reply = refusal(request, error)
        head.dry_run = False
        if unit := head.accepted:
            if head.tables[RESOURCE_QUOTAS] and not head.full:
                charge_quotas(head)
            head.accepted = []
            self._pending.changes += unit
            if len(unit) > 1 or unit[0].resource in NOT_DURABLE:
                unit = [change for change in unit if is_durable(change.resource)]
            self._pending.units.append(unit)
        return reply

    def _dispatch(self, request: Request) -> Reply:
        if type(request) is OwnRequest and (reply := self._verbs.report(request)):
            return reply
        if request.verb == "commit" and request.transaction:
            return self._commit(request)
        kind, verb, subresource = self._kind(request), request.verb, request.subresource
        if verb in ("patch", "update") and subresource not in _ACTIONS:
            return self._verbs.write(kind, request)
        match verb, subresource:
            case "create", "":
                return self._verbs.write(kind, request)
            case "delete", "":
                return self._verbs.delete(kind, request)
            case "create", "binding":
                return self._bind(request)
            case "create", "eviction":
                evict(self._head, request)
                return Reply(201, _CREATED)
            case "deletecollection", "":
                return self._verbs.delete_collection(kind, request)
        raise errors.not_allowed()

    async def _serve_reviewed(self, batch: list[Request], done: Done) -> None:
        """The requests take effect one by one and in order, each once its webhooks have answered."""
        answers: list[asyncio.Future[list[Reply]]] = []
        head = self._head
        for request in batch:
            reply = None
            if request.verb not in _READS and head is self._head and not self.outage:
                reply = (
                    await self._reviewed(request)
                    if needs_review(head, request)
                    else self._write(request, self._dispatch)
                )
            answers.append(asyncio.get_running_loop().create_future())
            self._answer([request], [reply], partial(resolve, answers[-1]))
        replies = [(await answer)[0] for answer in answers]
        done(replies if head is self._head and not self.outage else self._unavailable(batch))

    async def _reviewed(self, request: Request) -> Reply | None:
        """None if the store was lost meanwhile."""
        if request.verb == "commit":
            return await self._reviewed_commit(request)
        head = self._head
        for _ in range(_MOST_REVIEWS):
            try:
                review = Review(head, self._verbs, self._review_uids, self._kind(request), request)
                draft = await review.run()
            except REFUSALS as error:
                return refusal(request, error)
            if head is not self._head or self.outage:
                return None
            if draft is None or draft.is_current(head):
                reply = self._write(request, (lambda _: self._verbs.store(draft)) if draft else self._dispatch)  # noqa: B023
                return Reply(reply.code, reply.body, reply.warnings + review.warnings)
        return refusal(request, errors.conflict(request.resource, request.name, "the object keeps being modified"))

    async def _reviewed_commit(self, request: Request) -> Reply | None:
        if not (head := self._head).full and request.transaction:
            review_of = partial(Review, head, self._verbs, self._review_uids, head.kinds[PODS])
            await (review := CommitReview(request.transaction, review_of)).run()
            if head is not self._head or self.outage:
                return None
            for event in review.events(head):
                self._write(event, self._dispatch)
            reviewed = replace(request, transaction=review.transaction)
            return review.reply(self._write(reviewed, partial(self._commit, refused=review.refused)))
        return self._write(request, self._dispatch)

    def _answer(self, batch: list[Request], replies: list[Reply | None], done: Done) -> None:
        if self.outage:
            done(self._unavailable(batch))
        else:
            self._pending.callers.append((batch, replies, done))
            self._flush()

    def _unavailable(self, batch: list[Request]) -> list[Reply]:
        return [Reply(503, errors.unavailable(self.outage or "the API server has restarted").status())] * len(batch)

    def _commit(self, request: Request, refused: Collection[str] = ()) -> Reply:
        assert request.transaction
        commit = commits.commit(self._head, request.transaction, request.resent, refused)
        if commit is None:
            return Reply(200, commits.earlier_answers(self._head, request.transaction))
        self._pending.commits.append(commit)
        return Reply(200, commit.answers())

    def _bind(self, request: Request) -> Reply:
        commit = commits.plain_binding(self._head, request)
        if not self._head.dry_run:
            self._pending.commits.append(commit)
        if commit.verdicts != [Verdict.BOUND]:
            raise commits.binding_refusal(self._head, request)
        return Reply(201, _CREATED)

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
            if not all(replies):
                replies = [reply or self._read(request) for request, reply in zip(batch, replies, strict=True)]
            done(replies)  # type: ignore[arg-type]
        self._writing = False
        if self._pending.callers:
            self._flush()

    def interrupt(self, cause: str) -> None:
        """Lose all that is not in the store, as in a crash. No write may be under way."""
        self.cache.disconnect_all()
        if not self.outage:
            self._fail(_Pending(), StoreError(cause))

    def _fail(self, group: _Pending, error: StoreError) -> None:
        """The head now holds writes that may not exist, so nothing is served until it is reread."""
        callers, self._pending = group.callers + self._pending.callers, _Pending()
        self.outage, self._writing = str(error), False
        if isinstance(error, StoreFullError):  # etcd is up, so requests wait for the rereading and are then served
            held = [partial(self._answer_when_full, batch, done, str(error)) for batch, _, done in callers]
            self._held = [*held, *(self._held or ())]
        else:
            for batch, _, done in callers:
                done(self._unavailable(batch))
        self.clock.spawn(self._reopen())

    def _answer_when_full(self, batch: list[Request], done: Done, advice: str) -> None:
        """For a batch whose write found the store full, and may have landed. Deletes can safely be tried again."""
        if all(request.verb in (*_READS, "delete", "deletecollection") for request in batch):
            self.serve([replace(request, resent=True) for request in batch], done)
        else:
            done([Reply(503, errors.unavailable(advice).status())] * len(batch))

    async def _reread_when(self, has_room: asyncio.Event) -> None:
        await has_room.wait()
        self._held = self._held or []
        while self._writing:
            await asyncio.sleep(_WRITE_POLL_SECONDS)
        if not self.outage:
            self._fail(_Pending(), StoreFullError(self._head.full))

    async def _reopen(self) -> None:
        while True:
            try:
                return await self.open()
            except StoreRefusedError:
                raise
            except StoreError as error:
                if (held := self._held) is not None:
                    self._held, self.outage = None, str(error)
                    for resume in held:
                        resume()
                await self.clock.sleep(_REOPEN_SECONDS)
