"""Time for one component: its timers and its tasks, which end together."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from msgspec import Struct

from apiserver.model.objects import format_timestamp

T = TypeVar("T")

Callback = Callable[..., object]


class Timer(Struct, eq=False):
    """A callback that is due later.

    Its clock creates it, and counts it in `awaited` unless it is a background timer.
    """

    clock: "Clock"
    callback: Callback | None
    args: tuple[Any, ...]
    background: bool

    def cancel(self) -> None:
        if self.callback is not None:
            self.callback, self.args = None, ()
            if not self.background:
                self.clock.awaited -= 1

    def fire(self) -> None:
        callback, args = self.callback, self.args
        if callback is not None:
            self.callback, self.args = None, ()
            self.clock.awaited -= not self.background
            if not self.clock.closed:
                callback(*args)


class Clock(ABC):
    """A component's time, timers and tasks. Times are emulated seconds from the run's epoch.

    A background timer (a heartbeat, a resync) does not keep a run going.
    """

    def __init__(self, on_failure: Callable[[BaseException], None]) -> None:
        self.closed = False
        self.stopped = False  # closed or paused
        self.awaited = 0  # timers that are not in the background
        self.fail = on_failure
        self._tasks: dict[asyncio.Task[None], None] = {}

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def unix_time(self) -> float:
        """Return the current time as Unix time, which objects' timestamps use."""

    @abstractmethod
    def call_at(self, when: float, callback: Callback, *args: Any, background: bool = False) -> Timer: ...

    @abstractmethod
    def settle(self) -> asyncio.Future[None]:
        """Return a future that is done once everything else that is due at this instant has been delivered."""

    async def go_after(self, others: int) -> None:
        """Wait so that the callers at one instant continue in the order of the numbers that they give."""
        for _ in range(others):
            await self.settle()

    def call_later(self, delay: float, callback: Callback, *args: Any, background: bool = False) -> Timer:
        return self.call_at(self.now() + delay, callback, *args, background=background)

    def sleep_until(self, when: float, background: bool = False) -> asyncio.Future[None]:
        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.call_at(when, resolve, future, None, background=background)
        return future

    def sleep(self, seconds: float, background: bool = False) -> asyncio.Future[None]:
        return self.sleep_until(self.now() + seconds, background)

    async def offload(self, work: Callable[[], T]) -> T:
        """Do blocking I/O. On the virtual clock it takes no time."""
        return work()

    def timestamp(self, later: float = 0.0) -> str:
        return format_timestamp(int(self.unix_time() + later))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task. If it raises, the run fails."""
        task = asyncio.get_running_loop().create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._task_ended)
        return task

    def close(self) -> None:
        self.closed = self.stopped = True
        for task in list(self._tasks):
            task.cancel()

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)


class Signal:
    """Wakes one waiting task. A wake-up with nobody waiting is lost, so waiters check first."""

    def __init__(self) -> None:
        self._waiter: asyncio.Future[None] | None = None

    def wait(self) -> asyncio.Future[None]:
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter

    def wake(self) -> None:
        if self._waiter is not None:
            resolve(self._waiter, None)
            self._waiter = None


def resolve(future: asyncio.Future[Any], value: object) -> None:
    if not future.done():
        future.set_result(value)
