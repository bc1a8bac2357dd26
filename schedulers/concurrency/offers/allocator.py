"""What the allocators of two-level scheduling share: asks, the locks on offered room, and what each scheduler holds."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.client.informer import Informer, unparsed
from apiserver.model import requests
from apiserver.model.apis.offer import Room, is_granted, pods_version, reserved_pods
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held
from apiserver.model.kinds import OFFERS
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources, add_resources
from schedulers.cell import Rows
from schedulers.columns import Column
from schedulers.feed import CellFeed
from schedulers.settings import Offers, Replica

Amounts = dict[str, Column]  # by resource


@dataclass(slots=True, eq=False)
class Lock:
    """Room that is offered or reserved, and so is offered to nobody else."""

    rows: Rows  # in ascending order
    amounts: Amounts  # an entry for each of `rows`
    scheduler: str
    replica: str
    is_reservation: bool = False
    expiry: Timer | None = None
    timed_out: bool = False
    answered_at: int | None = None  # the pod version that shows the answer
    launched: list[Pod] = field(default_factory=list)  # the holder's pods that were bound meanwhile

    def totals(self) -> Resources:
        return {resource: int(column.sum()) for resource, column in self.amounts.items()}


class Allocator(ABC):
    """Fills asks with free room, and locks that room until the answer. A subclass says when to offer, and to whom."""

    def __init__(self, context: Context, settings: Offers, replicas: list[Replica]) -> None:
        self.context, self.settings = context.named("allocator"), settings
        self.random = context.random("allocator")
        self.asks: dict[str, Obj] = {}  # by name, oldest first
        self.locks: dict[str, Lock] = {}  # by the Offer's name
        self.used: dict[str, Resources] = defaultdict(dict)  # by scheduler
        self.replicas_under: dict[str, list[Replica]] = defaultdict(list)  # by spec.schedulerName
        for replica in replicas:
            for name in replica.scheduler.scheduler_names:
                self.replicas_under[name].append(replace(replica, seed=context.seed))
        self._pods_version = 0  # the newest of any placed pod; a list's version may never show on a watch of pods
        self._feed = CellFeed(context)
        self.cell = self._feed.cell
        self._feed.on_placed_pod.append(self.placed_pod_changed)
        self._feed.on_node.append(self.node_changed)
        self._feed.after_pods.append(self._unlock_answered)
        self._offers = Informer(context, OFFERS, unparsed, self._offer_changed)

    async def start(self) -> None:
        await self._feed.start()
        await self._offers.start()

    @abstractmethod
    def plan_round(self) -> None:
        """Schedule an allocation. Called when there is more room to offer, or a new ask."""

    def asked(self, ask: Obj) -> None:
        """Called when an ask is new or has changed."""
        self.plan_round()

    def unlocked(self, name: str, lock: Lock) -> None:
        self.plan_round()

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        if self.asks:
            self.plan_round()

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if pod := new or old:
            self._pods_version = max(self._pods_version, int(pod.raw["metadata"]["resourceVersion"]))
        if new:
            self.charge(new, 1)
        if old:
            self.charge(old, -1)
            if self.asks:
                self.plan_round()

    def charge(self, pod: Pod, times: int) -> None:
        """Add the pod's resources to its scheduler's use (`times` is 1), or take them off (-1)."""
        if replicas := self.replicas_under.get(pod.shape.scheduler):
            add_resources(self.used[replicas[0].scheduler.name], held(pod), times)

    def offerable(self) -> Amounts | None:
        """Return the free room that is not locked, by row, or None if it is too little to offer."""
        cell, free = self.cell, {}
        for resource, column in cell.room().items():
            for lock in self.locks.values():
                column[lock.rows] -= lock.amounts.get(resource, 0)
            free[resource] = np.maximum(column, 0)
        wanted = [("pods", 1), *self.settings.minimum.items()]
        is_enough = all((free[resource].sum() if resource in free else 0) >= least for resource, least in wanted)
        return free if is_enough else None

    def grant(self, name: str, rows: Rows, free: Amounts) -> Lock:
        """Fill the ask with all that is free on the rows."""
        ask = self.asks.pop(name)
        amounts = {resource: column[rows] for resource, column in free.items()}
        lock = self.locks[name] = Lock(rows, amounts, ask["spec"]["scheduler"], ask["spec"]["replica"])
        infos = self.cell.rows
        status = {
            "nodes": [infos[row].name for row in rows.tolist()],
            "room": {resource: column.tolist() for resource, column in amounts.items()},
            "podsVersion": self._pods_version,
        }
        self.context.client.submit(requests.patch(OFFERS, ask, {"status": status}))
        self.context.log("offered the free room of %s nodes to %s", len(rows), lock.replica)
        return lock

    def capacity(self) -> Resources:
        """Return the cluster's total of each resource that counts towards a share. Pod slots do not count."""
        totals = {resource: int(self.cell.allocatable(resource).sum()) for resource in self.cell.resources()}
        return {resource: total for resource, total in totals.items() if total and resource != "pods"}

    def held_by(self, scheduler: str) -> Resources:
        """Return what the scheduler's pods use, plus the room that is locked for it."""
        amounts = dict(self.used[scheduler])
        for lock in self.locks.values():
            if lock.scheduler == scheduler:
                add_resources(amounts, lock.totals())
        return amounts

    def dominant_share(self, scheduler: str) -> float:
        amounts = self.held_by(scheduler)
        return max((amounts.get(resource, 0) / total for resource, total in self.capacity().items()), default=0.0)

    def _offer_changed(self, old: Obj | None, new: Obj | None) -> None:
        offer = new or old
        assert offer
        name = offer["metadata"]["name"]
        if new is None:
            self.asks.pop(name, None)
            if lock := self.locks.get(name):
                lock.answered_at = pods_version(offer)
                self._unlock_answered()
        elif is_granted(new):
            if name not in self.locks:  # a reservation, or an offer granted before this allocator started
                self.asks.pop(name, None)
                self.locks[name] = self._lock_of(new)
            self._expire_later(new)
        elif name not in self.locks:
            self.asks[name] = new
            self.asked(new)

    def _lock_of(self, offer: Obj) -> Lock:
        room, spec = Room(offer), offer["spec"]
        by_name = self.cell.by_name
        known = dict(sorted((by_name[name].row, index) for index, name in enumerate(room.nodes) if name in by_name))
        rows = np.array(list(known), np.intp)
        amounts = {name: np.array(column, np.int64)[list(known.values())] for name, column in room.amounts.items()}
        return Lock(rows, amounts, spec["scheduler"], spec["replica"], is_reservation=bool(reserved_pods(offer)))

    def _expire_later(self, offer: Obj) -> None:
        lock = self.locks[offer["metadata"]["name"]]
        if lock.expiry:
            lock.expiry.cancel()
        # A reservation may be renewed for ever, so its timer must not keep the run going.
        lock.expiry = self.context.clock.call_later(
            self.settings.timeout, self._rescind, offer, lock, background=lock.is_reservation
        )

    def _rescind(self, offer: Obj, lock: Lock) -> None:
        lock.timed_out = True
        self.context.log("rescinded the offer to %s, which has timed out", lock.replica)
        self.context.client.submit(requests.delete(OFFERS, offer))

    def _unlock_answered(self) -> None:
        """Unlock each answered offer, but only once the allocator's cell shows the pods that were placed in it."""
        for name, lock in list(self.locks.items()):
            if lock.answered_at is not None and lock.answered_at <= self.cell.version:
                if lock.expiry:
                    lock.expiry.cancel()
                del self.locks[name]
                self.unlocked(name, lock)
