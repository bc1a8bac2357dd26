"""The recorder's routes on the API server: the plan goes in, and progress and results come out."""

import asyncio
import math
import time
from pathlib import Path

from aiohttp import web
from msgspec.structs import replace

from apiserver.client.clocks.clock import Timer
from apiserver.client.clocks.real import RealClock
from apiserver.http.responses import negotiated_response, read_body
from apiserver.model import errors
from apiserver.model.objects import Obj
from apiserver.model.wire import framing
from apiserver.registry.registry import Registry
from emulator.measure.journal import Heading, Journal
from emulator.measure.meters.availability.node_outages import NodeOutages
from emulator.measure.meters.pod_timings import PodTimings
from emulator.measure.recorder import Recorder
from emulator.readouts.readers import add_readers
from emulator.runtime.server.recorder import LiveRecorder
from emulator.scenario.installed import AddOns
from emulator.spec.plan import LAST_CALENDAR, Plan
from emulator.spec.result import Result

_OPENING_SECONDS = 0.02
_RUN_IS_OVER = "the run is over"
_CLOCK_SKEW_SECONDS = 86_400


class ResultRoutes:
    """Owns a live server's recorder. Given a journal folder, a restarted server keeps its clock, plan and figures."""

    def __init__(self, registry: Registry, clock: RealClock, add_ons: AddOns, journal: Path | None = None) -> None:
        self._registry, self._clock, self._add_ons = registry, clock, add_ons
        self._journal = Journal(journal) if journal else None
        self._ending: Timer | None = None
        self._resuming: asyncio.Task[None] | None = None
        self._measured_since: float | None = None  # the measurements before this time have been lost
        self._record(Plan())
        if self._journal and (heading := self._journal.heading()):
            clock.calendar = heading.plan.calendar
            clock.start(heading.epoch)
            kept = self._journal.resume()
            registry.observers = [self._journal]
            self._resuming = clock.spawn(self._resume(self._journal if kept else None, heading.plan))

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(framing.PLAN, self._plan),
            web.get(framing.PROGRESS, self._progress),
            web.get(framing.FIGURES, self._figures),
            web.get(framing.RESULT, self._result),
        ]

    @property
    def is_resuming(self) -> bool:
        """Whether a restarted server has yet to bring its recorder up to date."""
        return self._resuming is not None and not self._resuming.done()

    def glance(self) -> Result:
        """Return the result so far, for the dashboard."""
        now, until = self._clock.now(), self.recorder.plan.until
        result = self.recorder.dashboard_result(now if until is None else min(now, until))
        return Result(self._with_gap(dict(result)), result.files)

    def _new_recorder(self, plan: Plan) -> Recorder:
        meters = [*self._add_ons.meters, PodTimings, NodeOutages]
        self.recorder: Recorder = LiveRecorder(plan, self._registry.cache, meters)
        add_readers(self._registry, self.recorder, self._add_ons.readers)
        return self.recorder

    def _record(self, plan: Plan, journal: Journal | None = None) -> None:
        registry, recorder = self._registry, self._new_recorder(plan)
        registry.observers = [journal, recorder] if journal else [recorder]
        found = registry.cache.as_additions(0.0)
        for observer in registry.observers:
            observer.catch_up(found)
        self._end_on_time(plan)

    def _end_on_time(self, plan: Plan) -> None:
        if self._ending:
            self._ending.cancel()
        if plan.until is not None:
            self._ending = self._clock.call_at(plan.until, setattr, self._registry, "outage", _RUN_IS_OVER)

    async def _resume(self, journal: Journal | None, plan: Plan) -> None:
        if journal and await journal.replay(self._new_recorder(plan)):
            self._registry.observers = [journal, self.recorder]
            self._end_on_time(plan)
            return
        while self._registry.outage:
            await asyncio.sleep(_OPENING_SECONDS)
        self._measure_from_now(plan)

    def _measure_from_now(self, plan: Plan) -> None:
        """Start a new recorder. Earlier time counts as warm-up, so the figures are right for the time they cover."""
        self._measured_since = self._clock.now()
        self._record(replace(plan, warmup=max(plan.warmup, self._measured_since)))

    async def _plan(self, http: web.Request) -> web.Response:
        """Begin a new run with its clock stopped. With `epoch`, continue a run that an earlier server was serving."""
        plan, clock, journal = await read_body(http, Plan), self._clock, self._journal
        epoch = http.query.get("epoch")
        if epoch and not (epoch.replace(".", "", 1).isdecimal() and float(epoch) < time.time() + _CLOCK_SKEW_SECONDS):
            raise errors.bad_request("epoch must be a past time, in seconds since 1970")
        if not all(0 <= seconds < math.inf for seconds in (plan.warmup, plan.until or 0)):
            raise errors.bad_request("a plan's warmup and until must be times from 0 on")
        if not 0 <= (plan.calendar or 0) < LAST_CALENDAR:
            raise errors.bad_request("a plan's calendar must be a date, in seconds since 1970")
        if not all(plan.replicas.values()):
            raise errors.bad_request("each of a plan's schedulers needs a replica")
        if missing := set(plan.add_ons) - {each.name for each in self._add_ons.all}:
            raise errors.bad_request(f"the add-on {min(missing)!r} is not loaded. Start the API server with --add-on")
        if self._registry.outage == _RUN_IS_OVER:
            self._registry.outage = None
        clock.calendar = plan.calendar
        if epoch:
            clock.start(float(epoch))
            self._measure_from_now(plan)
            return negotiated_response(http, {})
        clock.reset()
        self._measured_since = None
        if journal:
            journal.begin()
            clock.call_at(0.0, lambda: journal.head(Heading(plan, clock.epoch or 0.0)))
        self._record(plan, journal)
        return negotiated_response(http, {})

    async def _progress(self, http: web.Request) -> web.Response:
        await self._caught_up()
        now = self._clock.now()
        queues = self.recorder.queue_lengths(now)
        return negotiated_response(http, replace(self.recorder.progress(now), queues=queues))

    async def _figures(self, http: web.Request) -> web.Response:
        await self._caught_up()
        wall = {"wallSeconds": round(self._clock.now() / self._clock.speed, 3)}
        return negotiated_response(http, self._with_gap(self.recorder.figures(self._end(http))) | wall)

    async def _result(self, http: web.Request) -> web.Response:
        await self._caught_up()
        result = self.recorder.result(self._end(http))
        return negotiated_response(http, {"figures": self._with_gap(dict(result)), "files": result.files})

    async def _caught_up(self) -> None:
        if self._resuming:
            await asyncio.shield(self._resuming)

    def _with_gap(self, figures: Obj) -> Obj:
        if self._measured_since is None:
            return figures
        note = (
            f"The API server restarted. The figures cover only what was submitted after {self._measured_since:.1f} s."
        )
        return figures | {"incomplete": True, "notes": [note, *figures["notes"]]}

    def _end(self, http: web.Request) -> float:
        """Return the time of the figures. An idle run ended with its last change, not when the idleness was noticed."""
        now, until = self._clock.now(), self.recorder.plan.until
        if "idle" in http.query:
            return self.recorder.progress(now).last_change
        return now if until is None else min(now, until)
