"""The way of every request: the guards, a seat, its handler within the time limit, and the metrics."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from apiserver.http.guards import HEALTH_PATHS, refusal_of
from apiserver.http.overload import Deadlines, Lane, Seats, lane_of
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.request_metrics import RequestMetrics, labels_of
from apiserver.http.responses import error_response, failure_response
from apiserver.http.routing import Handler, Router, Routes
from apiserver.model.errors import ApiError

Middleware = Callable[[HttpRequest, Handler], Awaitable[HttpResponse]]

_NEED_NO_SEAT = (*HEALTH_PATHS, "/metrics")
_TIMED_OUT = "Timeout: request did not complete within the allotted timeout"


class Dispatcher:
    """The handler of all of a server's requests."""

    def __init__(
        self,
        routes: Routes,
        token: str | None,
        seats: Seats,
        metrics: RequestMetrics | None = None,
        middleware: Middleware | None = None,
    ) -> None:
        self.token, self._router, self._seats = token, Router(routes), seats
        self._metrics, self._middleware, self._deadlines = metrics, middleware, Deadlines()

    async def handle(self, http: HttpRequest) -> None:
        began, lane, code = time.perf_counter(), lane_of(http), 500
        try:
            if (response := refusal_of(http, self.token)) is None:
                response = await (self._answer(http) if http.path in _NEED_NO_SEAT else self._admit(http, lane))
            code = response.status
        except asyncio.CancelledError:  # the client has left, which is how most watches end
            code = 200 if lane is Lane.WATCH else 504
            raise
        finally:
            if self._metrics:
                self._metrics.observe(labels_of(http, lane), code, began)
        if not http.is_answered:
            await http.respond(response)

    async def _admit(self, http: HttpRequest, lane: Lane) -> HttpResponse:
        """Hold a seat until the answer has left, so that clients that do not read cannot fill the memory."""
        if refusal := self._seats.take(lane):
            return error_response(refusal)
        task = asyncio.current_task()
        assert task
        try:
            if lane in (Lane.WATCH, Lane.EMULATOR):
                return await self._answer(http)
            self._deadlines.start(task)
            response = await self._answer(http)
            # Most handlers never wait. Without this yield, a queue would build up unseen, in the event loop. It also
            # lets all answers of a group commit be built before any is sent, as a woken client may take this core.
            await asyncio.sleep(0)
            await http.respond(response)
            return response
        except asyncio.CancelledError:
            if not self._deadlines.has_cancelled(task) or task.uncancel():
                raise
            if http.is_answered:
                http.abort()
            return error_response(ApiError(504, "Timeout", _TIMED_OUT))
        finally:
            self._deadlines.stop(task)
            self._seats.taken[lane] -= 1

    async def _answer(self, http: HttpRequest) -> HttpResponse:
        try:
            handler = self._router.handler_of(http)
            return await (self._middleware(http, handler) if self._middleware else handler(http))
        except Exception as error:
            return failure_response(error)
