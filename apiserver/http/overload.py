"""Limits on requests in flight. A request past the limit is answered with 429 at once."""

import asyncio
from collections import Counter
from contextlib import suppress
from enum import StrEnum

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from apiserver.http.guards import HEALTH_PATHS
from apiserver.http.responses import error_response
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


def lane_of(request: web.Request) -> Lane:
    path = request.path
    if not path.startswith("/api"):
        return Lane.WATCH if path.startswith((framing.WATCH, framing.CALLS)) else Lane.EMULATOR
    if request.method not in (hdrs.METH_GET, hdrs.METH_HEAD):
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

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in HEALTH_PATHS or request.path == "/metrics":
            return await handler(request)
        lane = lane_of(request)
        if refusal := self.take(lane):
            return error_response(refusal)
        try:
            if lane in (Lane.WATCH, Lane.EMULATOR):
                return await handler(request)
            return await _answer_in_time(request, handler)
        finally:
            self.taken[lane] -= 1


async def _answer_in_time(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Handle a request and send its answer within the timeout.

    The seat is held until the answer has left, so clients that do not read cannot fill the memory.
    """
    response = None
    with suppress(TimeoutError):
        async with asyncio.timeout(REQUEST_SECONDS):
            # Most handlers never wait. Without this yield, a queue would build up unseen, in the event loop.
            await asyncio.sleep(0)
            response = await handler(request)
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write_eof()
            return response
    if response is not None and request.transport is not None:
        request.transport.abort()
    message = "Timeout: request did not complete within the allotted timeout"
    return error_response(ApiError(504, "Timeout", message)) if response is None else response
