"""Counts how far past their latency requests take effect, or replies or changes arrive."""

from apiserver.client.clocks.real import RealClock
from apiserver.model.samples import Backlog, Leg


class BacklogGauge:
    """Sums up the lateness on one leg between a client and the server, as a Backlog sample."""

    def __init__(self, of: Leg, clock: RealClock) -> None:
        self._of, self._clock = of, clock
        self._sum: Backlog | None = None

    def arrived(self, trips: list[tuple[float, float]], now: float) -> None:
        """Count messages that have arrived. Each trip is the time when one left and the time when it was due.

        Trips from before the clock started, or from while this process was paused, do not count.
        """
        counted_since = self._clock.counts_lag_since
        if not (trips := [trip for trip in trips if trip[0] > counted_since]):
            return
        first, delays = min(trips)[0], [now - due for _, due in trips if due < now]
        so_far = self._sum = self._sum or Backlog(self._of, 0, 0.0, 0.0, first, now)
        so_far.count += len(trips)
        so_far.total += sum(delays)
        so_far.worst = max([so_far.worst, *delays])
        so_far.since, so_far.until = min(so_far.since, first), now

    def take(self) -> Backlog | None:
        taken, self._sum = self._sum, None
        return taken
