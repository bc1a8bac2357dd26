"""Wall time, scaled by the run's speed. It keeps count of how late its timers run."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any

from apiserver.client.clocks.clock import Callback, Clock, T, Timer, resolve
from apiserver.model.samples import Lag

_TIMER_RESOLUTION = 0.001  # uvloop counts in milliseconds


class RealClock(Clock):
    """A Clock on wall time. It stands at 0 until `start`, so that set-up costs no emulated time."""

    def __init__(
        self, on_failure: Callable[[BaseException], None], speed: float = 1.0, calendar: float | None = None
    ) -> None:
        super().__init__(on_failure)
        self.speed = speed
        self.epoch: float | None = None  # the wall time of time 0
        self.calendar = calendar  # the date of time 0 in objects' timestamps, as Unix time, if that is not `epoch`
        self._loop = asyncio.get_running_loop()
        self.counts_lag_since = 0.0  # timers that were due before this time were held up on purpose
        self._origin = 0.0
        self._parked: list[tuple[float, Timer]] = []
        self._lag = Lag(0, 0.0, 0.0)

    @property
    def counts_lag(self) -> bool:
        """Whether late timers count as lag. They do not while chaos has paused the process."""
        return self.counts_lag_since < math.inf

    @counts_lag.setter
    def counts_lag(self, counts: bool) -> None:
        if counts != self.counts_lag:
            self.counts_lag_since = self.now() if counts else math.inf

    def start(self, epoch: float) -> None:
        self.epoch = epoch
        self._origin = time.monotonic() - (time.time() - epoch)
        for when, timer in self._parked:
            self._arm(when, timer)
        self._parked.clear()

    def reset(self) -> None:
        """Set the clock back to 0 and stop it, for a new run."""
        self.epoch = None

    def now(self) -> float:
        return 0.0 if self.epoch is None else (time.monotonic() - self._origin) * self.speed

    def unix_time(self) -> float:
        if self.calendar is not None:
            return self.calendar + self.now()
        return time.time() if self.epoch is None else self.epoch + self.now()

    def call_at(self, when: float, callback: Callback, *args: Any, background: bool = False) -> Timer:
        timer = Timer(self, callback, args, background)
        self.awaited += not background
        if self.epoch is None:
            self._parked.append((when, timer))
        else:
            self._arm(when, timer)
        return timer

    def settle(self) -> asyncio.Future[None]:
        future = self._loop.create_future()
        self.call_at(self.now(), resolve, future, None)
        return future

    async def go_after(self, others: int) -> None:
        """Processes share no instant in wall time, so there is no order to keep."""

    async def offload(self, work: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(None, work)

    def take_lag(self) -> Lag:
        lag, self._lag = self._lag, Lag(0, 0.0, 0.0)
        return lag

    def _arm(self, when: float, timer: Timer) -> None:
        delay = (when - self.now()) / self.speed
        if delay <= 0:
            self._loop.call_soon(self._fire, when, timer)
        else:
            self._loop.call_later(max(delay, _TIMER_RESOLUTION), self._fire, when, timer)

    def _fire(self, when: float, timer: Timer) -> None:
        if timer.callback is None:
            return
        late = self.now() - when
        if late < 0:  # the loop rounds its times, and a timer must never fire early
            self._arm(when, timer)
            return
        if when >= self.counts_lag_since:
            lag = self._lag
            lag.timers, lag.total, lag.worst = lag.timers + 1, lag.total + late, max(lag.worst, late)
        try:
            timer.fire()
        except Exception as error:
            self.fail(error)
