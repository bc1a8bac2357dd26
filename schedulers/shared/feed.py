"""Moves shared cells along the history as the watches deliver, and skips what does not concern a replica."""

import asyncio
from collections.abc import Sized

from apiserver.client.context import Context
from apiserver.model.change import Change
from apiserver.model.kinds import NAMESPACES, NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from schedulers.feed import CellFeed
from schedulers.settings import Replica
from schedulers.shared.cell import SharedCell
from schedulers.shared.history import Batch, History, Share, Step

_KINDS = (NAMESPACES, NODES, PODS)


class Sharing:
    """What the feeds of one run have in common. Those that have listed the same objects get the same History."""

    def __init__(self, hear_at_once: bool) -> None:
        """If the replicas hear of each change at the same instant, one set of watches serves them all."""
        self.sharded: dict[str, Replica] = {}  # one of the replicas among which each scheduler's pods are dealt
        self._hear_at_once = hear_at_once
        self._listed: list[list[Obj]] = []
        self._watches: _Watches | None = None  # the last that were opened

    def join(self, feed: "SharedFeed", context: Context, listings: list[Obj]) -> None:
        version, listed = int(listings[0]["metadata"]["resourceVersion"]), [each["items"] for each in listings]
        watches = self._watches
        if watches and watches.history.listings and listed == self._listed:
            history = watches.history
        else:
            self._listed, history, watches = listed, History(self.sharded, zip(_KINDS, listings, strict=True)), None
        feed.begin(history, version)
        if not (watches and self._hear_at_once and watches.version == version):
            watches = self._watches = _Watches(history, version)
            for resource in _KINDS:
                context.client.watch(resource, version, {}, watches)
        watches.add(feed)


class _Watches:
    """The watches of one or more feeds. They never break, so all get the same batches in the same order."""

    def __init__(self, history: History, version: int) -> None:
        self.history, self.version, self._batch = history, version, history.listings[-1]
        self._feeds: list[SharedFeed] = []
        self._listeners: list[Sized] = []
        self._takers: dict[Share, list[SharedFeed]] = {}

    def add(self, feed: "SharedFeed") -> None:
        self._feeds.append(feed)
        self._listeners += feed.listeners
        for share in feed.shares:
            self._takers.setdefault(share, []).append(feed)

    def on_changes(self, changes: list[Change]) -> None:
        batch = self._batch = self._batch.next or self.history.add(changes)
        assert batch.version == changes[-1].version
        last, feeds = batch.steps[-1], self._feeds
        if batch.concerns_all or any(self._listeners):
            for feed in feeds:
                feed.take(batch)
            return
        concerned = {feed.cell for share in batch.shares for feed in self._takers.get(share, ())}
        for key in batch.touched:
            concerned.update(self.history.holders.get(key, ()))
        for feed in feeds:
            if (cell := feed.cell) in concerned:
                feed.take(batch)
            else:
                cell.step = last

    def on_expired(self) -> None:
        raise AssertionError("replicas share a history only in a run without faults, where no watch expires")


class SharedFeed(CellFeed):
    """The feed of one replica. Only its engine listens to it."""

    cell: SharedCell

    def __init__(self, context: Context, sharing: Sharing, replica: Replica) -> None:
        super().__init__(context, SharedCell())
        names, is_sharded = replica.scheduler.scheduler_names, replica.of > 1 and replica.scheduler.sharded
        if is_sharded:
            sharing.sharded.update(dict.fromkeys(names, replica))
        self.shares: set[Share] = {(name, replica.index if is_sharded else 0) for name in names}
        self.listeners: tuple[Sized, ...] = ()  # while all are empty, other replicas' moves may be skipped
        self._sharing = sharing

    async def start(self) -> None:
        self.listeners = (self.cell.followers, self.cell.counts_topology, *self.waiting_for_room)
        listings = await asyncio.gather(*(self._context.client.call(Request("list", each)) for each in _KINDS))
        self._sharing.join(self, self._context, listings)

    def begin(self, history: History, version: int) -> None:
        self.cell.join(history, version)
        for batch in history.listings:
            self.take(batch)

    def take(self, batch: Batch) -> None:
        cell = self.cell
        if batch.resource == PODS:
            self._take_pods(batch)
        elif batch.resource == NODES:
            for step in batch.steps:
                if cell.take_node_step(step) and any(self.waiting_for_room):
                    for listener in self.on_node:
                        listener(step.old, step.new)
        else:
            for step in batch.steps:
                cell.step = step
                self._namespace_changed(step.old, step.new)

    def _take_pods(self, batch: Batch) -> None:
        cell, shares, listeners, concerns_all = self.cell, self.shares, self.listeners, batch.concerns_all
        own_rows, assumed = cell.own_rows, cell.assumed
        hears_all = concerns_all or any(listeners)
        for step in batch.steps:
            is_own = not shares.isdisjoint(step.shares)
            if is_own or step.row in own_rows or step.uid in assumed or (hears_all and step.move):
                self._take_pod(step, is_own)
                hears_all = concerns_all or any(listeners)
            else:
                cell.step = step

    def _take_pod(self, step: Step, is_own: bool) -> None:
        if moved := self.cell.take_pod_step(step):
            for listener in self.on_placed_pod:
                listener(*moved)
        if is_own and step.uid not in self.cell.assumed:
            self.on_pod_of[step.shares[0][0]](step.old, step.new)
