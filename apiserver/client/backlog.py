"""Counts how far past their latency requests take effect, or replies or changes arrive."""

from apiserver.client.real_clock import RealClock
from apiserver.model.samples import Backlog, Leg


class BacklogGauge:
    def __init__(self, of: Leg, clock: RealClock, latency: float) -> None:
        self._of, self._clock, self._latency = of, clock, latency
        self._sum: Backlog | None = None

    def arrived(self, departures: list[float], now: float) -> None:
        """Those from before the clock started, or from while this process was paused, do not count."""
        counted_since = self._clock.counts_lag_since
        if not (departures := [time for time in departures if time > counted_since]):
            return
        in_time, first = now - self._latency, min(departures)
        so_far = self._sum = self._sum or Backlog(self._of, 0, 0.0, 0.0, first, now)
        so_far.count += len(departures)
        so_far.total += sum([in_time - time for time in departures if time < in_time])
        so_far.worst = max(so_far.worst, in_time - first)
        so_far.since, so_far.until = min(so_far.since, first), now

    def take(self) -> Backlog | None:
        taken, self._sum = self._sum, None
        return taken
