"""Virtual time: an event loop that jumps from one timer to the next, in one total order."""

import asyncio
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from heapq import heappop, heappush
from typing import Any

from apiserver.client.clocks.clock import Callback, Clock, Timer, resolve
from apiserver.client.clocks.running_loop import as_running_loop
from apiserver.model.objects import format_timestamp
from apiserver.model.run_errors import attributed

EPOCH = 1_735_689_600  # 2025-01-01T00:00:00Z, the date of time 0 unless a run has a calendar of its own
TICKS_PER_SECOND = 1_000_000
MAX_TIMERS_AT_ONE_INSTANT = 5_000_000

# Each tick has three slots, in this order. Timers that a pause held up run before those that are due as it ends.
_OVERDUE, _DUE, _SETTLED = range(_PHASES := 3)


class StuckError(RuntimeError):
    """Timers keep firing at one instant, so time cannot advance."""


class VirtualLoop(asyncio.BaseEventLoop):
    """Just enough of an event loop for asyncio's tasks and futures."""

    # With the base class's attributes there are too many for CPython to find quickly in the instance's dict.
    __slots__ = ("_callbacks", "_halted", "_slots", "_tick", "_timers", "now", "stamp", "stamped_at")

    def __init__(self, calendar: float | None = None) -> None:
        super().__init__()
        self.now = 0.0
        self.calendar = EPOCH if calendar is None else calendar  # the Unix time of time 0
        self.stamped_at, self.stamp = -1.0, ""  # the latest time that a clock was asked to format, and its text
        self._tick = self._fired_this_instant = 0
        self._callbacks: deque[tuple[Callback, tuple[Any, ...]]] = deque()
        self._timers: dict[int, list[Timer]] = {}  # by slot, in the order in which they were set
        self._slots: list[int] = []  # a heap
        self._clocks: list[VirtualClock] = []
        self._overdue: dict[Clock, list[tuple[int, Timer]]] = {}  # the held-up timers of each paused clock
        self._halted = self._failed = False

    def clock(self) -> "VirtualClock":
        self._clocks = [clock for clock in self._clocks if not clock.closed]
        self._clocks.append(VirtualClock(self))
        return self._clocks[-1]

    def run(self, until: float | None = None, most_timers: int = -1) -> bool:
        """Run to `until` or, without it, until only background timers are left. Return False if stopped earlier."""
        last_tick = sys.maxsize if until is None else round(until * TICKS_PER_SECOND)
        slots, end, ends_when_idle = self._slots, (last_tick + 1) * _PHASES, until is None
        self._halted, allowance = False, sys.maxsize if most_timers < 0 else most_timers
        with self.running():
            self._drain()
            while not self._halted and allowance > 0:
                if not slots or slots[0] >= end or (fired := self._fire(slots[0], ends_when_idle, allowance)) is None:
                    if until is not None and last_tick > self._tick:
                        self._tick, self.now = last_tick, until
                    return True
                allowance -= fired
        return False

    def _fire(self, slot: int, ends_when_idle: bool, most: int) -> int | None:
        """Fire the first slot's timers, and return how many, or None if the run is over.

        Firing stops early after `most` timers, when an earlier slot appears, or when the loop is stopped.
        """
        timers, slots, ready, tick = self._timers[slot], self._slots, self._callbacks, slot // _PHASES
        done, until_stuck = 0, MAX_TIMERS_AT_ONE_INSTANT - (self._fired_this_instant if tick == self._tick else 0)
        most = most if most < until_stuck else until_stuck
        try:
            for timer in timers:  # a callback may append more timers to this list
                if timer.background and ends_when_idle and self.idle():
                    return None
                done += 1
                if (callback := timer.callback) is None:
                    continue
                if (clock := timer.clock).stopped:
                    self._overdue.get(clock, []).append((slot % _PHASES, timer))
                    continue
                if tick > self._tick:
                    self._tick, self.now, self._fired_this_instant = tick, tick / TICKS_PER_SECOND, 0
                elif until_stuck <= 0:
                    name = getattr(callback, "__qualname__", callback)
                    raise StuckError(f"time stands still at {self.now:g} s: {name} runs again and again")
                args, timer.callback, timer.args = timer.args, None, ()
                if not timer.background:
                    clock.awaited -= 1
                callback(*args)
                while ready:
                    callback, args = ready.popleft()
                    callback(*args)
                if done >= most or slots[0] != slot or self._halted:
                    break
        finally:
            self._fired_this_instant += done
            if done == len(timers) and slots[0] == slot:
                del self._timers[heappop(slots)]
            else:
                del timers[:done]
        return done

    def idle(self) -> bool:
        return not self._callbacks and not any(c.awaited for c in self._clocks if not c.stopped)

    def pause(self, clock: Clock) -> None:
        """Pause a clock as SIGSTOP pauses a process: time passes, and none of its timers runs."""
        clock.stopped = True
        self._overdue.setdefault(clock, [])

    def resume(self, clock: Clock) -> None:
        clock.stopped = clock.closed
        for phase, timer in self._overdue.pop(clock, ()):
            clock.awaited -= not timer.background  # `add_timer` counts the timer again
            self.add_timer(self.now, _SETTLED if phase == _SETTLED else _OVERDUE, timer)

    def stop(self) -> None:
        self._halted = True

    def close(self) -> None:
        with self.running():
            for clock in self._clocks:
                if self._failed:  # an error that has ended the run may still be passing from task to task
                    clock.fail = lambda _: None
                clock.close()
            self._drain()
        self._timers.clear()
        self._slots.clear()
        super().close()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make this loop asyncio's running loop. Another may be running already, as in a notebook."""
        try:
            with as_running_loop(self):
                yield
        except (Exception, SystemExit) as error:
            self._failed = True
            if (failure := attributed(error)) is error:
                raise
            raise failure from error

    def add_timer(self, when: float, phase: int, timer: Timer) -> None:
        if not timer.background:
            timer.clock.awaited += 1
        slot = (round(when * TICKS_PER_SECOND) if when > self.now else self._tick) * _PHASES + phase
        if (timers := self._timers.get(slot)) is None:
            timers = self._timers[slot] = []
            heappush(self._slots, slot)
        timers.append(timer)

    def _drain(self) -> None:
        ready = self._callbacks
        while ready:
            callback, args = ready.popleft()
            callback(*args)

    def time(self) -> float:
        return self.now

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        self._callbacks.append((callback, args))

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        return asyncio.Task(coro, loop=self)

    get_debug = bool  # every new future calls this, and `bool()` returns False without a Python call

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Tasks fail through their Clock, so what asyncio reports here is only their clean-up."""


class VirtualClock(Clock):
    """One process's Clock on a VirtualLoop."""

    def __init__(self, loop: VirtualLoop) -> None:
        super().__init__(_raise)
        self._loop, self._calendar = loop, loop.calendar

    def now(self) -> float:
        return self._loop.now

    def unix_time(self) -> float:
        return self._calendar + self._loop.now

    def timestamp(self, later: float = 0.0) -> str:
        loop = self._loop
        if later:
            return super().timestamp(later)
        if loop.stamped_at != loop.now:
            loop.stamped_at, loop.stamp = loop.now, format_timestamp(int(self._calendar + loop.now))
        return loop.stamp

    def call_at(self, when: float, callback: Callback, *args: Any, background: bool = False) -> Timer:
        timer = Timer(self, callback, args, background)
        self._loop.add_timer(when, _DUE, timer)
        return timer

    def call_later(self, delay: float, callback: Callback, *args: Any, background: bool = False) -> Timer:
        timer, loop = Timer(self, callback, args, background), self._loop
        loop.add_timer(loop.now + delay, _DUE, timer)
        return timer

    def sleep_until(self, when: float, background: bool = False) -> asyncio.Future[None]:
        future: asyncio.Future[None] = asyncio.Future(loop=self._loop)
        self._loop.add_timer(when, _DUE, Timer(self, resolve, (future, None), background))
        return future

    def settle(self) -> asyncio.Future[None]:
        future: asyncio.Future[None] = asyncio.Future(loop=self._loop)
        self._loop.add_timer(self._loop.now, _SETTLED, Timer(self, resolve, (future, None), False))
        return future


def _raise(error: BaseException) -> None:
    raise error
