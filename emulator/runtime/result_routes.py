"""The recorder's routes on the API server: the plan goes in, and progress and results come out."""

from aiohttp import web

from apiserver.client.real_clock import RealClock
from apiserver.http.responses import negotiated_response, read_body
from apiserver.model import wire
from apiserver.registry.registry import Registry
from emulator.measure.plan import Plan
from emulator.measure.recorder import Recorder


class ResultRoutes:
    def __init__(self, registry: Registry, clock: RealClock) -> None:
        self._registry, self._clock = registry, clock
        self._recorder = self._record(Plan())

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(wire.PLAN, self._plan),
            web.get(wire.PROGRESS, self._progress),
            web.get(wire.FIGURES, self._figures),
            web.get(wire.RESULT, self._result),
        ]

    def _record(self, plan: Plan) -> Recorder:
        recorder = Recorder(plan, self._registry.cache)
        recorder.catch_up(self._registry.cache.as_additions(self._clock.now()))
        self._registry.observers = [recorder]
        return recorder

    async def _plan(self, http: web.Request) -> web.Response:
        """The measuring starts over."""
        plan: Plan = await read_body(http, Plan)
        self._recorder = self._record(plan)
        if plan.until is not None:
            self._clock.call_at(plan.until, setattr, self._registry, "outage", "the run is over")
        return negotiated_response(http, {})

    async def _progress(self, http: web.Request) -> web.Response:
        return negotiated_response(http, self._recorder.progress(self._clock.now()))

    async def _figures(self, http: web.Request) -> web.Response:
        wall = {"wallSeconds": round(self._clock.now() / self._clock.speed, 3)}
        return negotiated_response(http, self._recorder.figures(self._end(http)) | wall)

    async def _result(self, http: web.Request) -> web.Response:
        result = self._recorder.result(self._end(http))
        return negotiated_response(http, {"figures": dict(result), "files": result.files})

    def _end(self, http: web.Request) -> float:
        """A run that has gone idle ended with its last change, not when that was noticed."""
        now, until = self._clock.now(), self._recorder.plan.until
        if "idle" in http.query:
            return self._recorder.progress(now).last_change
        return now if until is None else min(now, until)
