"""The causes for which a pod waits to start, and a sum of the pod-seconds for one cause."""

from collections import deque

CAUSES = CONTROLLER, QUOTA, SCHEDULER_QUEUE, NO_ROOM, BIND_LIMIT, CONFLICTS, KUBELET = (
    *("controller", "quota", "schedulerQueue", "noRoom", "bindLimit", "conflicts", "kubelet"),
)
UNCOUNTED = "uncounted"  # time that is no part of a time to start, such as a Job's backoff

_REMEMBERED_SPELLS = 1000  # a change reaches the recorder only once it is stored, so a few later spells may be known


class ThrottledTime:
    """The seconds for which a scheduler has waited for its rate limit, as a clock that runs only while it waits."""

    __slots__ = ("_read_at", "_spells", "_warmup", "in_warmup")

    def __init__(self, warmup: float) -> None:
        self._spells = deque([(0.0, 0.0, 0.0)], _REMEMBERED_SPELLS)  # start, end, and the clock at the start
        self._warmup, self.in_warmup, self._read_at = warmup, 0.0, 0.0

    def add(self, start: float, end: float) -> None:
        """Note a spell of waiting. The part of it that is older than a reading is left out."""
        first, last, before = self._spells[-1]
        if (start := max(start, last, self._read_at)) >= end:
            return
        if start == last:
            self._spells[-1] = first, end, before
        else:
            self._spells.append((start, end, before + last - first))
        self.in_warmup += max(0.0, min(end, self._warmup) - start)

    def read(self, now: float) -> float:
        if now > self._read_at:
            self._read_at = now
        return self.at(now)

    def at(self, now: float) -> float:
        for start, end, before in reversed(self._spells):
            if now >= start:
                return before + (now if now < end else end) - start
        return self._spells[0][2]


class WaitingPods:
    """A count of the pods that wait for a cause, summed over time from `start` on. Steps may come out of order."""

    __slots__ = ("_seconds", "_since", "_start", "_throttled", "cause", "count", "limit")

    def __init__(self, cause: str, start: float) -> None:
        self.cause, self.count, self._start, self._since = cause, 0, start, start
        self.limit: ThrottledTime | None = None  # of the pods' scheduler, once it has waited for its limit
        self._seconds = self._throttled = 0.0

    def step(self, pods: int, now: float) -> None:
        if now > (since := self._since):
            self._seconds += self.count * (now - since)
            self._since = now
        elif now < since:
            self._seconds += pods * (since - max(now, self._start))
        self.count += pods
        if (limit := self.limit) and (throttled := limit.read(now) - limit.in_warmup) > 0:
            self._throttled -= pods * throttled

    def throttle(self, now: float, until: float) -> None:
        """Note that the pods' scheduler waits for its rate limit until `until`."""
        self.limit = self.limit or ThrottledTime(self._start)
        self.limit.add(max(now, self._since) if self._since > self._start else now, until)

    def seconds(self, end: float) -> tuple[float, float]:
        """Return the pod-seconds in all, and the part of them in which the pods' scheduler was throttled."""
        throttled = max(0.0, self.limit.at(end) - self.limit.in_warmup) if self.limit else 0.0
        return self._seconds + self.count * max(0.0, end - self._since), self._throttled + self.count * throttled
