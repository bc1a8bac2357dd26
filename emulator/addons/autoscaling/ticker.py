"""A periodic loop that runs only in the periods for which it is woken."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

from apiserver.client.clocks.clock import Clock, Timer
from apiserver.model.errors import ApiError
from emulator.controllers.base.caches import Caches


class Ticker:
    """Runs a turn at multiples of its period. Only the earliest wake-up is kept, so each turn must ask for the next."""

    def __init__(self, clock: Clock, caches: Caches, period: float, turn: Callable[[float], Awaitable[None]]) -> None:
        self._clock, self._caches, self._period, self._turn = clock, caches, period, turn
        self._planned: dict[bool, tuple[float, Timer]] = {}
        self._busy, self._last = False, -math.inf

    def wake(self, at: float = 0.0, background: bool = False) -> None:
        """Run a turn in the first period at or after `at`. A background turn does not keep a run going."""
        if at == math.inf:
            return
        period = self._period
        due = max(math.ceil(at / period - 1e-9), math.floor(self._clock.now() / period + 1e-9) + 1) * period
        planned = self._planned.get(background)
        if planned is None or due < planned[0]:
            if planned:
                planned[1].cancel()
            self._planned[background] = due, self._clock.call_at(due, self._begin, background, background=background)

    def _begin(self, background: bool) -> None:
        due, _ = self._planned.pop(background)
        if self._busy and due > self._last:
            self.wake(background=background)
        elif due > self._last:
            self._busy, self._last = True, due
            if stale := self._planned.pop(False, None):
                stale[1].cancel()
            self._clock.spawn(self._work(due))

    async def _work(self, due: float) -> None:
        await self._caches.synced.wait()
        with suppress(ApiError):
            await self._turn(due)
        self._busy = False
