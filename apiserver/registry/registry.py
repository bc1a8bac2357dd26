"""The API server without its transport: it checks writes, commits them in groups, and publishes them."""

import asyncio
import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Protocol

from msgspec.structs import replace

from apiserver.client.clocks.clock import Clock, resolve
from apiserver.client.context import LOG
from apiserver.client.transports.in_process import Subscriber
from apiserver.model import errors
from apiserver.model.bootstrap import system_objects
from apiserver.model.change import Change
from apiserver.model.errors import ApiError
from apiserver.model.kinds import Kind, Kinds
from apiserver.model.objects import Obj
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from apiserver.model.values.randomness import stream
from apiserver.registry.admission.quota import recounts
from apiserver.registry.admission.service_allocation import missing_allocations
from apiserver.registry.commit.commits import Commit
from apiserver.registry.extension import NO_EXTENSION, Extension
from apiserver.registry.kinds import strategies_with
from apiserver.registry.read.reads import Reads
from apiserver.registry.read.watch_cache import HISTORY, WatchCache
from apiserver.registry.refusals import refusal
from apiserver.registry.strategy import Strategy
from apiserver.registry.write.reviews import may_need_review, needs_review
from apiserver.registry.write.verbs import Verbs
from apiserver.registry.writer import ACTIONS, DELETES, Accepted, Writer
from apiserver.storage.store import FullSnapshot, Group, Store, StoreError, StoreFullError, StoreRefusedError

_REOPEN_SECONDS = 0.2
_WRITE_POLL_SECONDS = 0.01
_READS = ("get", "list")

Done = Callable[[list[Reply]], None]
_Caller = tuple[list[Request], list[Reply | None], Done]  # a read's reply is None until the batch's writes are durable


class Observer(Protocol):
    """Is told of all that the API server stores and of the samples that components send, as the recorder is."""

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        """Take in commits and changes that have just become durable."""

    def catch_up(self, missed: list[Change]) -> None:
        """Take in changes that were found in the store when it was opened, and had not been observed."""

    def record(self, sample: Sample) -> None: ...


class Registry:
    """Serves requests from memory, and answers a write once its store has it."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        seed: int = 0,
        history: int = HISTORY,
        extension: Extension = NO_EXTENSION,
    ) -> None:
        """`extension` holds the kinds and admission plugins that are added to the built-in ones."""
        self.store, self.clock, self.seed, self.extension = store, clock, seed, extension
        self.cache = WatchCache(history)
        self.observers: list[Observer] = []
        self.outage: str | None = "the API server is starting"  # why requests are refused, while they are
        self.calls_webhooks = True
        # By resource and subresource: the functions that compute what is served but never stored, such as metrics.
        self.readers: dict[tuple[str, str], Callable[[Request], Any]] = {}
        self._unread_reasons: set[str] = set()
        self._reads = Reads(self.cache, clock)
        self._review_uids = stream(seed, "admission reviews")
        self._writer = self._new_writer(0, [])
        self._callers: list[_Caller] = []  # the callers that wait for the next group to be written
        self._writing = False
        self._held: list[Callable[[], None]] | None = None  # the requests that wait while a full store is read again
        self._awaiting_room: asyncio.Task[None] | None = None

    @property
    def kinds(self) -> Kinds:
        """The kinds that are served: those of the strategies, and those of the CustomResourceDefinitions."""
        return self._writer.head.kinds

    def strategy_of(self, kind: Kind) -> Strategy:
        return strategies_with(self.extension).get(kind.resource) or Strategy(kind)

    @property
    def unread_reasons(self) -> Collection[str]:
        """The reasons of components' Events that nobody reads. A fast path may leave these Events unstored."""
        return self._unread_reasons

    @unread_reasons.setter
    def unread_reasons(self, reasons: Collection[str]) -> None:
        self._unread_reasons.clear()
        self._unread_reasons.update(reasons)

    async def open(self) -> None:
        """Read the store, create the system's objects if they are missing, and begin to serve."""
        if self._awaiting_room:
            self._awaiting_room.cancel()
        version, objects = snapshot = await self.store.open()
        if version:  # kinds that are not durable have vanished with no event, so every watcher must list again
            version += 1
        missed = self.cache.load(version, objects, self.clock.now())
        for observer in self.observers:
            observer.catch_up(missed)
        self._writer = self._new_writer(version, objects)
        head = self._writer.head
        if objects:
            LOG.info("%.6f apiserver: read %d stored objects at version %d", self.clock.now(), len(objects), version)
        if isinstance(snapshot, FullSnapshot):
            head.full = snapshot.advice
            self._awaiting_room = self.clock.spawn(self._reread_when(snapshot.has_room))
        held, self._held, self.outage = self._held, None, None
        missing = [r for r in system_objects() if r.body["metadata"]["name"] not in head.tables[r.resource]]
        repaired = self.handle(missing + recounts(head) + missing_allocations(head))
        for resume in held or ():
            resume()
        await repaired

    def _new_writer(self, version: int, objects: list[tuple[str, Obj]]) -> Writer:
        return Writer(Verbs(self.clock, self.seed, self.extension, version, objects), self._unread_reasons)

    # Serving requests

    def handle(self, batch: list[Request]) -> asyncio.Future[list[Reply]]:
        future: asyncio.Future[list[Reply]] = asyncio.get_running_loop().create_future()
        self.serve(batch, partial(resolve, future))
        return future

    def serve(self, batch: list[Request], done: Done) -> None:
        """Call `done` once every write that the replies rest on is durable. A batch's reads follow its writes."""
        if self._held is not None:
            self._held.append(partial(self.serve, batch, done))
        elif self.outage:
            done(self._unavailable(batch))
        elif not batch or (batch[0].verb in _READS and all(request.verb in _READS for request in batch)):
            done([self._read(request) for request in batch])
        elif self.calls_webhooks and may_need_review(self._writer.head, batch):
            self.clock.spawn(self._serve_reviewed(batch, done))
        else:
            write = self._writer.write
            replies: list[Reply | None] = []
            for request in batch:
                replies.append(None if request.verb in _READS else write(request))
            self._answer(batch, replies, done)

    def subscribe(
        self, resource: str, version: int, options: dict[str, str], subscriber: Subscriber
    ) -> Callable[[], None]:
        if (
            resource not in self.kinds and "." in resource
        ):  # the definition is gone, as the watcher's next list will show
            raise errors.expired(version, self.cache.version)
        request = Request("list", resource, options={**options, "resourceVersion": str(version)})
        return self.watch(request, subscriber, is_standard=False)

    def watch(self, request: Request, subscriber: Subscriber, is_standard: bool = True) -> Callable[[], None]:
        """Start a watch, and return the function that ends it."""
        if self.outage:
            raise errors.unavailable(self.outage)
        return self._reads.watch(self._writer.head.kind_for(request), request, subscriber, is_standard)

    def record(self, sample: Sample) -> None:
        for observer in self.observers:
            observer.record(sample)

    def _read(self, request: Request) -> Reply:
        try:
            if reader := self.readers.get((request.resource, request.subresource)):
                return Reply(200, reader(request))
            kind = self._writer.head.kind_for(request)
            if request.subresource in (*ACTIONS, "finalize"):
                raise errors.not_allowed()
            return Reply(200, (self._reads.get if request.verb == "get" else self._reads.listing)(kind, request))
        except ApiError as error:
            return refusal(request, error)
        except Exception as error:  # a read may be part of a group commit, whose other callers must get their answers
            logging.getLogger(__name__).exception("a request failed")
            return refusal(request, ApiError(500, "InternalError", f"Internal error occurred: {error!r}"))

    async def _serve_reviewed(self, batch: list[Request], done: Done) -> None:
        """Perform the requests one by one and in order, each once its webhooks have answered."""
        answers: list[asyncio.Future[list[Reply]]] = []
        writer = self._writer

        def is_lost() -> bool:
            return writer is not self._writer or bool(self.outage)

        for request in batch:
            if request.verb in _READS or is_lost():
                reply = None
            elif needs_review(writer.head, request):
                reply = await writer.write_reviewed(request, self._review_uids, is_lost)
            else:
                reply = writer.write(request)
            answers.append(asyncio.get_running_loop().create_future())
            self._answer([request], [reply], partial(resolve, answers[-1]))
        replies = [(await answer)[0] for answer in answers]
        done(self._unavailable(batch) if is_lost() else replies)

    # Writing groups to the store

    def _answer(self, batch: list[Request], replies: list[Reply | None], done: Done) -> None:
        if self.outage:
            done(self._unavailable(batch))
        else:
            self._callers.append((batch, replies, done))
            self._flush()

    def _flush(self) -> None:
        """Send all accepted writes to the store as one group, unless a group is on its way."""
        if self._writing or not self._callers:
            return
        writer, callers, self._callers, self._writing = self._writer, self._callers, [], True
        group, writer.accepted = writer.accepted, Accepted()
        if group.changes:
            self.store.write(Group(group.units, writer.head.version), partial(self._written, group, callers))
        else:
            self._written(group, callers, None)

    def _written(self, group: Accepted, callers: list[_Caller], error: StoreError | None) -> None:
        if error:
            self._fail(callers, error)
            return
        if group.changes:
            self.cache.publish(group.changes)
        for observer in self.observers:
            observer.observe(group.commits, group.changes)
        for batch, replies, done in callers:
            if not all(replies):
                replies = [reply or self._read(request) for request, reply in zip(batch, replies, strict=True)]
            done(replies)  # type: ignore[arg-type]
        self._writing = False
        if self._callers:
            self._flush()

    # Losing the store, and reading it again

    def interrupt(self, cause: str) -> None:
        """Lose all that is not in the store, as a crash would. The caller makes sure that no write is under way."""
        self.cache.disconnect_all()
        if not self.outage:
            self._fail([], StoreError(cause))

    def _fail(self, callers: list[_Caller], error: StoreError) -> None:
        """Serve nothing until the store has been read again, because the head holds writes that may not exist."""
        callers, self._callers = callers + self._callers, []
        self.outage, self._writing = str(error), False
        LOG.info("%.6f apiserver: stopped serving until the store is read again: %s", self.clock.now(), error)
        if isinstance(error, StoreFullError):  # etcd is up, so requests wait until it has been read again
            held = [partial(self._answer_when_full, batch, done, str(error)) for batch, _, done in callers]
            self._held = [*held, *(self._held or ())]
        else:
            for batch, _, done in callers:
                done(self._unavailable(batch))
        self.clock.spawn(self._reopen())

    def _unavailable(self, batch: list[Request]) -> list[Reply]:
        return [Reply(503, errors.unavailable(self.outage or "the API server has restarted").status())] * len(batch)

    def _answer_when_full(self, batch: list[Request], done: Done, advice: str) -> None:
        """Answer a batch whose write found the store full, and may have landed. Only deletes can be tried again."""
        if all(request.verb in (*_READS, *DELETES) for request in batch):
            self.serve([replace(request, resent=True) for request in batch], done)
        else:
            done([Reply(503, errors.unavailable(advice).status())] * len(batch))

    async def _reread_when(self, has_room: asyncio.Event) -> None:
        await has_room.wait()
        self._held = self._held or []
        while self._writing:
            await asyncio.sleep(_WRITE_POLL_SECONDS)
        if not self.outage:
            self._fail([], StoreFullError(self._writer.head.full))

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
