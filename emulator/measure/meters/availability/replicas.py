"""One workload's ready replicas over time, set against the number that it wants."""

from copy import copy
from math import inf

from emulator.measure.meters.availability.blocking import Blocking
from emulator.spec.figures import Replicas
from emulator.spec.plan import Plan


class ReplicaHistory:
    """Follows one workload from the end of its first start.

    The first start ends when all the wanted replicas are ready, or when a ready one is lost. A state counts only once
    it has lasted, so the order of the changes at one instant does not matter.
    """

    def __init__(self, plan: Plan) -> None:
        self.ready = self.wanted = 0
        self.is_deleted = self.is_starting = True  # until `begin`
        self.blocking = Blocking()
        self._from, self._until = plan.warmup, inf if plan.cooldown_from is None else plan.cooldown_from
        self._since = 0.0  # when `ready` and `wanted` last changed
        self._ready_before, self._in_outage = 0, False  # in the last state that lasted
        self._fewest: int | None = None
        self._most_missing = self._outages = 0
        self._seconds_below = self._seconds_down = 0.0

    def begin(self, now: float) -> None:
        """Note that the workload was created, perhaps under the name of an earlier one."""
        self.advance(now)
        self.is_deleted, self.is_starting, self._ready_before, self._in_outage = False, True, 0, False

    def advance(self, now: float) -> None:
        """Count the current state up to `now`. Call this before each change."""
        if now > self._since:
            self._count(now)

    @property
    def was_disturbed(self) -> bool:
        return bool(self._outages or self.blocking.by_budget(0.0))

    def entry(self, end: float) -> Replicas:
        """Return the figures, with the current state counted even if it has only just begun."""
        now = copy(self)
        now._count(max(end, self._since))
        is_short = not self.is_deleted and self.ready < self.wanted
        lasting = {
            "secondsBelowWanted": is_short and not now.is_starting,
            "secondsDown": is_short and not now.is_starting and not self.ready,
            "blockedSeconds": bool(self.blocking.current),
        }
        return {
            "wanted": self.wanted,
            "ready": self.ready,
            "fewestReady": self.ready if now._fewest is None else now._fewest,
            "mostMissing": now._most_missing,
            "outages": now._outages,
            "secondsBelowWanted": round(now._seconds_below, 6),
            "secondsDown": round(now._seconds_down, 6),
            "neverComplete": is_short and now.is_starting,
            "blockedSeconds": self.blocking.seconds(end),
            "blockedBy": self.blocking.by_budget(end),
            "lowerBounds": [name for name, lasts in lasting.items() if lasts],
        }

    def _count(self, now: float) -> None:
        since, self._since = self._since, now
        if self.is_deleted:
            return
        missing, has_lost = max(0, self.wanted - self.ready), self.ready < self._ready_before
        if has_lost or (self.wanted and not missing):
            self.is_starting = False
        if not self.is_starting and since <= self._until and now >= self._from:
            seconds = min(now, self._until) - max(since, self._from)
            self._fewest = self.ready if self._fewest is None else min(self._fewest, self.ready)
            self._most_missing = max(self._most_missing, missing)
            if missing:
                self._outages += has_lost and not self._in_outage
                self._seconds_below += seconds
                self._seconds_down += 0.0 if self.ready else seconds
        self._ready_before, self._in_outage = self.ready, bool(missing) and (self._in_outage or has_lost)
