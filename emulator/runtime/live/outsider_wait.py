"""Keeps a run without a `duration` from ending before an outside scheduler has had its chance."""

import time

from emulator.measure.recorder import Progress

PATIENCE_SECONDS = 30  # of wall time, which is the only clock that an outside scheduler has


class OutsiderWait:
    """Guesses whether an outside scheduler is still at work, since it cannot be asked."""

    def __init__(self) -> None:
        self._pods, self._since = (0, 0), 0.0

    def goes_on(self, progress: Progress) -> bool:
        """Return whether pods are pending, and the numbers of started and pending pods have changed recently."""
        if (pods := (progress.started, progress.pending)) != self._pods:
            self._pods, self._since = pods, time.monotonic()
        return progress.pending > 0 and time.monotonic() - self._since < PATIENCE_SECONDS
