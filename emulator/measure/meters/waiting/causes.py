"""The causes for which a pod waits to start, and a sum of the pod-seconds for one cause."""

CAUSES = CONTROLLER, QUOTA, SCHEDULER_QUEUE, NO_ROOM, BIND_LIMIT, CONFLICTS, KUBELET = (
    *("controller", "quota", "schedulerQueue", "noRoom", "bindLimit", "conflicts", "kubelet"),
)


class WaitingPods:
    """A count of pods, summed over time from `start` on."""

    __slots__ = ("_seconds", "_since", "_throttled", "_throttled_until", "count")

    def __init__(self, start: float) -> None:
        self.count, self._since = 0, start
        self._seconds = self._throttled = self._throttled_until = 0.0

    def step(self, pods: int, now: float) -> None:
        if now > (since := self._since):
            if self._throttled_until > since:
                self._seconds, self._throttled = self.seconds(now)
            elif self.count:
                self._seconds += self.count * (now - since)
            self._since = now
        self.count += pods

    def throttle(self, now: float, until: float) -> None:
        """Note that the pods' scheduler waits for its rate limit until `until`."""
        self.step(0, now)
        self._throttled_until = max(self._throttled_until, until)

    def seconds(self, end: float) -> tuple[float, float]:
        """Return the pod-seconds in all, and the part of them in which the pods' scheduler was throttled."""
        since, count = self._since, self.count
        if end <= since:
            return self._seconds, self._throttled
        throttled = min(end, self._throttled_until) - since if self._throttled_until > since else 0.0
        return self._seconds + count * (end - since), self._throttled + count * throttled
