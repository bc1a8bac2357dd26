"""Limits on requests in flight: how many there may be, and how long each may take."""

import asyncio
import time
from collections import Counter
from enum import StrEnum
from typing import Any

from apiserver.http.protocol import HttpRequest
from apiserver.model.errors import ApiError
from apiserver.model.wire import framing

REQUEST_SECONDS = 60.0  # upstream's --request-timeout

_TRY_LATER = "Too many requests, please try again later."


class Lane(StrEnum):
    """A class of requests with its own limit, so that a flood from outside does not starve schedulers and kubelets."""

    READ = "readOnly"
    WRITE = "mutating"
    WATCH = "watch"
    EMULATOR = "emulator"


SEATS = {Lane.READ: 400, Lane.WRITE: 400, Lane.WATCH: 10_000, Lane.EMULATOR: 1000}


def lane_of(request: HttpRequest) -> Lane:
    path = request.path
    if not path.startswith("/api"):
        return Lane.WATCH if path.startswith((framing.WATCH, framing.CALLS)) else Lane.EMULATOR
    if request.method not in ("GET", "HEAD"):
        return Lane.WRITE
    streams = any(request.query.get(flag, "0").lower() not in ("0", "false") for flag in ("watch", "follow"))
    return Lane.WATCH if streams or "/v1/watch/" in path else Lane.READ


class Seats:
    """Counts the requests in flight in each lane, and refuses those past the lane's limit."""

    def __init__(self, times: int = 1) -> None:
        """`times` multiplies the limits."""
        self._times = times
        self.taken: Counter[Lane] = Counter()
        self.refused: Counter[Lane] = Counter()

    def has_room(self, lane: Lane) -> bool:
        return self.taken[lane] < SEATS[lane] * self._times

    def take(self, lane: Lane) -> ApiError | None:
        """Take a seat, or return the refusal if none is free."""
        if not self.has_room(lane):
            self.refused[lane] += 1
            return ApiError(429, "TooManyRequests", _TRY_LATER, {"retryAfterSeconds": 1})
        self.taken[lane] += 1
        return None


class Deadlines:
    """Cancels the task of a request that has taken too long. All requests share one timer."""

    def __init__(self) -> None:
        self._due: dict[asyncio.Task[Any], float] = {}  # the earliest first
        self._cancelled: set[asyncio.Task[Any]] = set()
        self._has_timer = False

    def start(self, task: asyncio.Task[Any]) -> None:
        self._due[task] = time.monotonic() + REQUEST_SECONDS
        if not self._has_timer:
            self._cancel_overdue()

    def stop(self, task: asyncio.Task[Any]) -> None:
        if self._due.pop(task, None) is None:
            self._cancelled.discard(task)

    def has_cancelled(self, task: asyncio.Task[Any]) -> bool:
        return task in self._cancelled

    def _cancel_overdue(self) -> None:
        now, self._has_timer = time.monotonic(), False
        for task, due in list(self._due.items()):
            if due > now:
                self._has_timer = True
                asyncio.get_running_loop().call_later(due - now, self._cancel_overdue)
                return
            del self._due[task]
            self._cancelled.add(task)
            task.cancel()
