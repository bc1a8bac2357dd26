"""SLOT_RESERVE and BACKFILL within one session."""

from math import inf

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.batch.book import Book
from schedulers.engines.batch.jobs import Ask, Job, Span
from schedulers.engines.batch.room import Claim, Plan, Room
from schedulers.engines.batch.session import Session
from schedulers.engines.batch.timeline import Timeline


class Reservations:
    def __init__(self, session: Session, book: Book) -> None:
        self._session, self._book = session, book
        self._held: dict[Job, Plan] = {}
        self._starts: dict[Job, float | None] = {}
        self.slots: dict[Job, float] = {}

    def collect(self, job: Job) -> None:
        """As many of the slots that it needs as are free."""
        room = self._session.room
        before, whole = _free_slots(room), room.fit(job.parts, job.pool, partly=True) or []
        room.take(whole)
        begun = [
            Claim(ask.requests, _nearest_to_fitting(room, ask, job)[: len(pods) - len(rows)])
            for (ask, pods), (_, rows) in zip(job.parts, whole, strict=True)
            if not isinstance(job.pool, Span)  # slots on other hosts are of no use to it
        ]
        room.take(begun)
        self._held[job], self.slots[job] = whole + begun, before - _free_slots(room)

    def backfill(self, job: Job, order: Rows) -> None:
        """Starts it in reserved slots, if its run limit ends before their holders are expected to start."""
        session = self._session
        if job.limit == inf or not any(self.slots.values()):
            return
        lenders = [each for each, start in self._predicted().items() if start and session.now + job.limit <= start]
        for holder in lenders:
            session.room.give(self._held[holder])
        if lenders and (plan := session.find(job, order)):
            session.start(job, plan)
        for holder in lenders:
            self.collect(holder)

    def _predicted(self) -> dict[Job, float | None]:
        if len(self._starts) < len(self._held):
            room = self._session.room.copy()
            for plan in self._held.values():
                room.give(plan)
            timeline = Timeline(room, self._book.runs, list(self._held))
            self._starts = {job: timeline.reserve(job) for job in self._held}
        return self._starts


def _free_slots(room: Room) -> float:
    return int(np.maximum(room.free("cpu"), 0).sum()) / 1000


def _nearest_to_fitting(room: Room, ask: Ask, job: Job) -> Rows:
    """Hosts that have a part of a pod's slots free, and are large enough for all of it."""
    free = room.free("cpu")
    rows = np.flatnonzero((Room.at_best(room.view).slots(ask, job.pool)[0] > 0) & (free > 0))
    return rows[np.argsort(-free[rows], kind="stable")]
