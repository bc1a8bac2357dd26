"""Keeps a run without a `duration` from ending before an outside scheduler has had its chance."""

import time

from emulator.measure.recorder import Progress

PATIENCE_SECONDS = 30  # on the wall, which is the clock that the outside scheduler has


class OutsiderWait:
    """Nobody can ask such a scheduler whether it is busy. It is taken to be, until pods have stayed pending a while."""

    def __init__(self) -> None:
        self._pods, self._since = (0, 0), 0.0

    def goes_on(self, progress: Progress) -> bool:
        if (pods := (progress.started, progress.pending)) != self._pods:
            self._pods, self._since = pods, time.monotonic()
        return progress.pending > 0 and time.monotonic() - self._since < PATIENCE_SECONDS
