"""A replica as a framework of Mesos' allocator: when it revives offers, and for how long it declines them."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.gangs import gang_of, is_tagged_as_gang
from apiserver.model.apis.offer import Terms, is_granted
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from apiserver.model.kinds import OFFERS
from apiserver.model.objects import Obj
from apiserver.model.transaction import Transaction
from schedulers.concurrency.offers.framework import OfferPolicy
from schedulers.concurrency.offers.offer_filters import REFUSE_SECONDS
from schedulers.engine import is_waiting
from schedulers.feed import CellFeed
from schedulers.proposal import Proposal
from schedulers.settings import Replica, job_or_gang
from schedulers.view import View

FUTILE_REVIVES = 2  # after this many in a row that place nothing, a framework lets its filters expire
PARTIAL_OFFERS = 2  # after this many that a job could not use, its framework asks for all the room


class _ShortJob(NamedTuple):
    """A waiting job or gang for which the cluster has more room than the offer."""

    key: str
    pods: list[Pod]
    offered: int  # how many such pods the offer has room for
    free: int  # how many the whole cluster has room for


class MesosFramework(OfferPolicy):
    """A replica's policy under Mesos' allocator. It follows Mesos' guide for frameworks that share a cluster."""

    follows_own_pods = True

    def __init__(self, context: Context, replica: Replica, feed: CellFeed, frameworks: int) -> None:
        super().__init__(context, replica, feed)
        self._frameworks, self._interval = frameworks, replica.scheduler.concurrency.offers.interval
        self._waiting: dict[str, dict[str, Pod]] = {}  # by job or gang, then by UID
        self._new_pod: Pod | None = None  # the last pod to have arrived since an offer was taken
        self._revival: Timer | None = None
        self._revived_at = -self._interval
        self._has_revived = False  # for the offer that is wanted or held
        self._futile_revives = 0
        self._declined = Terms()  # of the last offer
        self._refuses_until = 0.0
        self._partial_offers: dict[str, int] = {}  # by job or gang
        self._needs_all = self._asked_for_all = self._could_use_more = False
        self._reviewed_version = -1
        self._view: View | None = None
        self._room_has_grown = False  # since the last view was taken
        self._on_more_room: Callable[[], None] | None = None
        feed.on_placed_pod.append(lambda old, _: self._room_grew() if old else None)
        feed.on_node.append(lambda *_: self._room_grew())

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        was_waiting = False
        if old and (pods := self._waiting.get(key := job_or_gang(old))):
            was_waiting = pods.pop(old.uid, None) is not None
            if not pods:
                del self._waiting[key]
        if new and is_waiting(new) and self.replica.takes(new):
            self._waiting.setdefault(job_or_gang(new), {})[new.uid] = new
            if not was_waiting:
                self._new_pod = new
                self._plan_revival()

    def terms(self) -> Terms:
        # If no pod has changed since all the room was seen, a part of it would tell the engine nothing.
        is_as_before = self._asked_for_all and self.cell.version == self._reviewed_version
        self._asked_for_all, self._has_revived = self._needs_all or is_as_before, False
        if self._asked_for_all:
            return Terms(whole=True)
        if self._new_pod and self._earliest_revival(self._new_pod) <= self.context.clock.now():
            return self._revive()
        self._plan_revival()
        return self._declined

    async def begin_turn(self, queued_at: float) -> View:
        view = await super().begin_turn(queued_at)
        while not self._asked_for_all and self._splits_a_gang(view):
            # An engine would hold the part that it was offered, and two such gangs would wait for each other.
            self.end_turn()
            self._needs_all = True
            await self.context.client.send(requests.commit(super().transaction([])))
            view = await super().begin_turn(queued_at)
        if self._revival:
            self._revival.cancel()
        self._view, self._new_pod, self._revival = view, None, None
        self._room_has_grown = False
        return view

    def transaction(self, proposals: list[Proposal]) -> Transaction:
        assert self._view
        self._view.withhold_new_nodes()
        now, refuse_seconds = self.context.clock.now(), REFUSE_SECONDS
        if self._view.leaves_work:
            refuse_seconds = 0.0  # the framework wants the same room again in the next round
        elif any(proposal.groups for proposal in proposals):
            self._futile_revives = 0
        elif not self._has_room_for_a_job(self._view):
            self._futile_revives += self._has_revived
            # The room needs time to be offered to every other framework, and each may be as slow as this one.
            refuse_seconds = max(refuse_seconds, self._frameworks * (now - self._view.time + self._interval))
        self._declined, self._refuses_until = Terms(self.ask, refuse_seconds), now + refuse_seconds
        self._review(self._view)
        return super().transaction(proposals)

    def retry_withheld(self, view: View, room_freed: Callable[[], None]) -> None:
        if self._could_use_more and self._asked_for_all:
            # The missing room is in others' reservations, which may last for ever, so this timer keeps no run going.
            self.context.clock.call_later(REFUSE_SECONDS, room_freed, background=True)
        elif self._could_use_more or (view.withheld and self._room_has_grown):
            room_freed()
        elif view.withheld:
            self._on_more_room = room_freed  # the engine may have set pods aside for room that has since been taken

    def _room_grew(self) -> None:
        room_freed, self._on_more_room, self._room_has_grown = self._on_more_room, None, True
        if room_freed:
            room_freed()

    def _earliest_revival(self, pod: Pod) -> float:
        """Return when the framework may next revive offers for this pod.

        A revive clears all filters, so a stream of jobs that fit nowhere would keep room from every other framework.
        """
        earliest = self._revived_at + self._interval
        if self._futile_revives < FUTILE_REVIVES:
            return earliest
        surely_fits = pod.job_size == 1 and View(self.cell, earliest).candidates(pod.shape).any()
        return earliest if surely_fits else max(earliest, self._refuses_until)

    def _revive(self) -> Terms:
        self._revived_at, self._has_revived = self.context.clock.now(), True
        return Terms(revive=True)

    def _plan_revival(self) -> None:
        if self._new_pod and self._revival is None:
            clock = self.context.clock
            self._revival = clock.call_at(max(clock.now(), self._revived_at + self._interval), self._revive_open_ask)

    def _revive_open_ask(self) -> None:
        """Revive offers for work that has arrived while an ask waits, perhaps because of the framework's filters."""
        self._revival = None
        ask, now = self.offers.objects.get(self.ask), self.context.clock.now()
        if self._new_pod is None or self._has_revived or self._asked_for_all:
            return
        if ask is None:
            return  # `offer_changed` plans the revival again once the ask exists
        if not is_granted(ask) and self._earliest_revival(self._new_pod) <= now:
            self.context.client.submit(requests.patch(OFFERS, ask, {"spec": self._revive().as_spec()}))

    def offer_changed(self, old: Obj | None, new: Obj | None) -> None:
        super().offer_changed(old, new)
        if old is None and not self._has_revived:
            self._plan_revival()

    def _has_room_for_a_job(self, view: View) -> bool:
        """Return whether the offer has room for a whole waiting job.

        If so, an engine that placed nothing had its own reasons, such as a session that is still to come.
        """
        slots = cache(partial(_slots, view))
        return any(all(slots(pod.shape) >= len(pods) for pod in pods.values()) for pods in self._waiting.values())

    def _splits_a_gang(self, view: View) -> bool:
        """Return whether a gang would fit the cluster's free room, and does not fit the offer."""
        return any(
            offered < len(pods) <= free and (gang_of(pods[0]) or is_tagged_as_gang(pods[0]))
            for _, pods, offered, free in self._short_jobs(view)
        )

    def _review(self, view: View) -> None:
        """Decide whether to ask for all the room: for a job that leaves offers unused, or waits in a still cluster."""
        short, is_still = self._short_jobs(view), self.cell.version == self._reviewed_version
        self._reviewed_version = self.cell.version
        counts = {} if self._asked_for_all else self._partial_offers
        self._partial_offers = {key: counts.get(key, 0) + (offered > 0 or is_still) for key, _, offered, _ in short}
        self._needs_all = any(count >= PARTIAL_OFFERS for count in self._partial_offers.values())
        self._could_use_more = bool(short)

    def _short_jobs(self, view: View) -> list[_ShortJob]:
        if not view.withheld:
            return []
        everything, assumed, short = View(self.cell, view.time), self.cell.assumed, []
        counted = cache(lambda shape: (_slots(view, shape), _slots(everything, shape)))
        for key, waiting in self._waiting.items():
            pods = [pod for uid, pod in waiting.items() if uid not in assumed]
            for offered, free in map(counted, dict.fromkeys(pod.shape for pod in pods)):
                if offered < free:
                    short.append(_ShortJob(key, pods, offered, free))
                    break
        return short


def _slots(view: View, shape: Shape) -> int:
    """Return how many such pods the view has room for."""
    return int(view.slots(shape)[view.candidates(shape)].sum())
