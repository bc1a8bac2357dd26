"""Finds offers that time out unanswered, one after another."""

from apiserver.model.apis.offer import is_granted, reserved_pods
from apiserver.model.change import Change
from apiserver.model.kinds import OFFERS
from apiserver.registry.commit.commits import Commit
from emulator.measure.meter import Meter, Shared
from emulator.spec.plan import Plan

EXPIRIES_TO_NOTE = 5
EXPIRIES_TO_STOP = 100


class ExpiryMeter(Meter):
    """Notes a series of expired offers, and reports a long series as an endless loop."""

    watches = (OFFERS,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._unanswered: set[str] = set()  # granted offers, by name
        self._in_a_row = 0

    def changed(self, change: Change) -> None:
        if change.type == "MODIFIED" and is_granted(change.object) and not reserved_pods(change.object):
            self._unanswered.add(change.key)
        elif change.type == "DELETED" and change.key in self._unanswered:
            self._unanswered.remove(change.key)
            self._in_a_row += 1

    def committed(self, commit: Commit) -> None:
        if commit.transaction.offer in self._unanswered:
            self._unanswered.remove(commit.transaction.offer)
            self._in_a_row = 0

    def endless_loop(self) -> str | None:
        return self._described() if self._in_a_row >= EXPIRIES_TO_STOP else None

    def notes(self, end: float) -> list[str]:
        return [f"A loop: {self._described()}."] if self._in_a_row >= EXPIRIES_TO_NOTE else []

    def _described(self) -> str:
        return f"offers reach `offers.timeout` before they are answered, {self._in_a_row:,} times in a row"
