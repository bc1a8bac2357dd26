"""The allocator of two-level scheduling: it offers all free room to the lowest dominant share."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np

from apiserver.client.clock import Timer
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model import requests
from apiserver.model.kinds import OFFERS
from apiserver.model.objects import Obj
from apiserver.model.offer import Room, hoarded_pods, is_granted, pods_version
from apiserver.model.pod import Pod, held
from apiserver.model.quantity import Resources, add_resources
from schedulers.cell import Column, Rows
from schedulers.feed import CellFeed
from schedulers.settings import Offers


@dataclass(slots=True)
class _Lock:
    rows: Rows
    amounts: dict[str, Column]
    scheduler: str
    expiry: Timer | None = None
    answered_at: int | None = None  # the pod version that shows the answer


class Allocator:
    def __init__(self, context: Context, settings: Offers) -> None:
        self._context, self._settings = context, settings
        self._asks: dict[str, Obj] = {}  # oldest first
        self._locks: dict[str, _Lock] = {}
        self._used: dict[str, Resources] = defaultdict(dict)  # by scheduler
        self._round: Timer | None = None
        self._pods_version = 0  # of a pod: a list's own version may be one that no watch of pods ever reaches
        self._feed = CellFeed(context)
        self._cell = self._feed.cell
        self._feed.on_placed_pod.append(self._placed_pod_changed)
        self._feed.on_node.append(lambda *_: self._room_freed())
        self._feed.after_pods.append(self._unlock_answered)
        self._offers = Informer(context, OFFERS, unparsed, self._offer_changed)

    async def start(self) -> None:
        await self._feed.start()
        await self._offers.start()

    def _placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if pod := new or old:
            self._pods_version = max(self._pods_version, int(pod.raw["metadata"]["resourceVersion"]))
        if new:
            add_resources(self._used[new.shape.scheduler], held(new))
        if old:
            add_resources(self._used[old.shape.scheduler], held(old), -1)
            self._room_freed()

    def _room_freed(self) -> None:
        if self._asks:
            self._plan_round()

    def _offer_changed(self, old: Obj | None, new: Obj | None) -> None:
        offer = new or old
        assert offer
        name = offer["metadata"]["name"]
        if new is None:
            self._asks.pop(name, None)
            if lock := self._locks.get(name):
                lock.answered_at = pods_version(offer)
                self._unlock_answered()
        elif is_granted(new):
            if name not in self._locks:  # a hoard, or granted before this allocator started
                self._locks[name] = self._lock_of(Room(new), new["spec"]["scheduler"])
            self._expire_later(new)
        elif name not in self._locks:
            self._asks[name] = new
            self._plan_round()

    def _lock_of(self, room: Room, scheduler: str) -> _Lock:
        known = [index for index, name in enumerate(room.nodes) if name in self._cell.by_name]
        rows = np.array([self._cell.by_name[room.nodes[index]].row for index in known], np.intp)
        amounts = {name: np.array(column, np.int64)[known] for name, column in room.amounts.items()}
        return _Lock(rows, amounts, scheduler)

    def _expire_later(self, offer: Obj) -> None:
        lock = self._locks[offer["metadata"]["name"]]
        if lock.expiry:
            lock.expiry.cancel()
        withdraw = partial(self._context.client.submit, requests.delete(OFFERS, offer))
        # A hoard may be renewed for ever, and that alone keeps no run going.
        lock.expiry = self._context.clock.call_later(
            self._settings.timeout, withdraw, background=bool(hoarded_pods(offer))
        )

    def _unlock_answered(self) -> None:
        """Room is offered again only once this view shows what was placed in it."""
        for name, lock in list(self._locks.items()):
            if lock.answered_at is not None and lock.answered_at <= self._cell.version:
                if lock.expiry:
                    lock.expiry.cancel()
                del self._locks[name]
                self._plan_round()

    def _plan_round(self) -> None:
        if self._round is None:
            self._round = self._context.clock.call_later(self._settings.interval, self._offer)

    def _offer(self) -> None:
        self._round = None
        free = self._unlocked() if self._asks else {}
        totals = {resource: int(column.sum()) for resource, column in free.items()}
        if not totals.get("pods") or any(totals.get(r, 0) < least for r, least in self._settings.minimum.items()):
            return
        ask = self._asks.pop(min(self._asks, key=lambda name: self._dominant_share(self._asks[name])))
        rows = np.flatnonzero(free["pods"])
        lock = _Lock(rows, {resource: column[rows] for resource, column in free.items()}, ask["spec"]["scheduler"])
        self._locks[ask["metadata"]["name"]] = lock
        status = {
            "nodes": [self._cell.rows[row].name for row in rows.tolist()],
            "room": {resource: amounts.tolist() for resource, amounts in lock.amounts.items()},
            "podsVersion": self._pods_version,
        }
        self._context.client.submit(requests.patch(OFFERS, ask, {"status": status}))

    def _unlocked(self) -> dict[str, Column]:
        cell, free = self._cell, {}
        for resource in cell.resources():
            column = cell.allocatable(resource) - cell.requested(resource)
            for lock in self._locks.values():
                column[lock.rows] -= lock.amounts.get(resource, 0)
            free[resource] = np.maximum(column, 0)
        return free

    def _dominant_share(self, ask: Obj) -> float:
        """What is locked for a scheduler counts as its own."""
        scheduler = ask["spec"]["scheduler"]
        used = dict(self._used[scheduler])
        for lock in self._locks.values():
            if lock.scheduler == scheduler:
                add_resources(used, {resource: int(column.sum()) for resource, column in lock.amounts.items()})
        totals = {resource: int(self._cell.allocatable(resource).sum()) for resource in used if resource != "pods"}
        return max((used[resource] / total for resource, total in totals.items() if total), default=0.0)
