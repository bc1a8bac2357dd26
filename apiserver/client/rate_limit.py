"""client-go's limit on a client's requests, on the injected clock."""

from collections import deque
from math import inf
from typing import Any

from apiserver.client.clocks.clock import Callback, Clock
from apiserver.model.emulation.control_plane import RateLimit


class TokenBucket:
    """A token bucket that starts full and serves requests in order. A request that finds no token waits for one.

    The bucket keeps no timer of its own: it works out what has happened whenever it is asked.
    """

    def __init__(self, clock: Clock, limit: RateLimit, round_trip: float = 0.0) -> None:
        """`round_trip` is how long a request takes once it is sent."""
        self._clock, self.round_trip = clock, round_trip
        self._qps, self._refill_seconds = limit.qps, limit.burst / limit.qps
        self._empty_at = -inf  # when the bucket had, or will have, exactly no tokens and no request waiting
        self.last_wait_ends = -inf
        self.backlog = 0  # requests in the background that have yet to ask for their token
        self._backlog_asks_at = -inf
        self._waiting: deque[tuple[Callback, tuple[Any, ...]]] = deque()

    @property
    def has_waiting(self) -> bool:
        """Whether a callback waits for its tokens."""
        return bool(self._waiting)

    def reserve(self, count: int = 1) -> float:
        """Take tokens for requests that are made together. Returns when the last of them may be sent."""
        now = self._clock.now()
        if self.backlog:
            self._work_off_backlog(now)
        if (due := now - self._refill_seconds) < self._empty_at:
            due = self._empty_at
        self._empty_at = due = due + count / self._qps
        if due <= now + 1e-9:
            return now
        self.last_wait_ends = due
        return due

    async def wait(self, count: int = 1) -> None:
        """Take tokens, and return when the last request may be sent."""
        if (due := self.reserve(count)) > self._clock.now():
            await self._clock.sleep_until(due)

    def call(self, count: int, callback: Callback, *args: Any) -> bool:
        """Take tokens, and call back when the last request may be sent: at once, if this returns True.

        Callbacks are called in the order in which they were given.
        """
        due = self.reserve(count)
        if not self._waiting and due <= self._clock.now():
            callback(*args)
            return True
        self._waiting.append((callback, args))
        self._clock.call_at(due, self._call_next)
        return False

    def drop_waiting(self) -> None:
        """Discard the waiting callbacks without calling them. The bucket must not be used afterwards."""
        self._waiting.clear()

    def spend_in_background(self, count: int = 1) -> None:
        """Take tokens for requests that one goroutine sends in turn and that nothing waits for, such as events."""
        now = self._clock.now()
        if self.backlog:
            self._work_off_backlog(now)
        if not self.backlog and self._backlog_asks_at < now:
            self._backlog_asks_at = now
        self.backlog += count

    def has_run_out(self, since: float, count: int = 0) -> bool:
        """Whether any request has waited since that time, or one of `count` more would have to."""
        now = self._clock.now()
        empty_at = max(self._empty_at, now - self._refill_seconds) + count / self._qps
        return self.last_wait_ends > since or empty_at > now + 1e-9

    def _call_next(self) -> None:
        if self._waiting:
            callback, args = self._waiting.popleft()
            callback(*args)

    def _work_off_backlog(self, now: float) -> None:
        while self.backlog and (asks := self._backlog_asks_at) <= now:
            if (due := asks - self._refill_seconds) < self._empty_at:
                due = self._empty_at
            self._empty_at = due = due + 1 / self._qps
            self._backlog_asks_at = (due if due > asks else asks) + self.round_trip
            self.backlog -= 1
