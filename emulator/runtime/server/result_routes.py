"""The recorder's routes on the API server: the plan goes in, and progress and results come out."""

import asyncio
import math
import time
from pathlib import Path

from msgspec.structs import replace

from apiserver.client.clocks.clock import Timer
from apiserver.client.clocks.real import RealClock
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import negotiated_response, read_body
from apiserver.http.routing import Routes
from apiserver.model import errors
from apiserver.model.wire import framing
from apiserver.registry.registry import Registry
from emulator.measure.journal import Heading, Journal
from emulator.runtime.server.measurements import Measurements, Measuring, Question
from emulator.scenario.installed import AddOns
from emulator.spec.plan import LAST_CALENDAR, Plan

_OPENING_SECONDS = 0.02
_RUN_IS_OVER = "the run is over"
_RESTARTED = "The API server restarted."
_CLOCK_SKEW_SECONDS = 86_400


class ResultRoutes:
    """Begins each run's recorder. Given a journal folder, a restarted server keeps its clock, plan and figures."""

    def __init__(
        self, registry: Registry, clock: RealClock, measuring: Measuring, add_ons: AddOns, journal: Path | None = None
    ) -> None:
        self._registry, self._clock, self._add_ons = registry, clock, add_ons
        self._measuring = measuring
        self._journal = Journal(journal) if journal else None
        self._ending: Timer | None = None
        self._resuming: asyncio.Task[None] | None = None
        self._record(Plan())
        if self._journal and (heading := self._journal.heading()):
            clock.calendar = heading.plan.calendar
            clock.start(heading.epoch)
            self._current_plan, registry.observers = heading.plan, [self._journal]
            self._journal.resume()
            self.recover(_RESTARTED)

    def routes(self) -> Routes:
        return {
            f"POST {framing.PLAN}": self._plan,
            f"GET {framing.PROGRESS}": self._progress,
            f"GET {framing.FIGURES}": self._figures,
            f"GET {framing.RESULT}": self._result,
        }

    @property
    def is_resuming(self) -> bool:
        """Whether a restarted server has yet to bring its recorder up to date."""
        return self._resuming is not None and not self._resuming.done()

    def recover(self, cause: str) -> None:
        """Bring an empty recorder up to date from the journal, or else measure anew and give `cause` in a note."""
        journal = self._journal if self._journal in self._registry.observers else None
        self._registry.observers = [journal] if journal else []
        if self._resuming:
            self._resuming.cancel()
        self._resuming = self._clock.spawn(self._resume(journal, self._current_plan, cause))

    def _record(self, plan: Plan, journal: Journal | None = None, gap: str = "") -> None:
        registry, self._current_plan = self._registry, plan
        self._measuring.begin(plan, gap)
        registry.observers = [journal, self._measuring] if journal else [self._measuring]
        found = registry.cache.as_additions(0.0)
        for observer in registry.observers:
            observer.catch_up(found)
        self._end_on_time(plan)

    def _end_on_time(self, plan: Plan) -> None:
        if self._ending:
            self._ending.cancel()
        if plan.until is not None:
            self._ending = self._clock.call_at(plan.until, setattr, self._registry, "outage", _RUN_IS_OVER)

    async def _resume(self, journal: Journal | None, plan: Plan, cause: str) -> None:
        self._measuring.begin(plan, "")
        if journal and journal.is_kept and await journal.replay(self._measuring):
            self._registry.observers = [journal, self._measuring]
            self._end_on_time(plan)
            return
        while self._registry.outage not in (None, _RUN_IS_OVER):
            await asyncio.sleep(_OPENING_SECONDS)
        self._measure_from_now(plan, cause)

    def _measure_from_now(self, plan: Plan, cause: str) -> None:
        """Start a new recorder. Earlier time counts as warm-up, so the figures are right for the time they cover."""
        now = self._clock.now()
        gap = f"{cause} The figures cover only what was submitted after {now:.1f} s."
        self._record(replace(plan, warmup=max(plan.warmup, now)), gap=gap)

    async def _plan(self, http: HttpRequest) -> HttpResponse:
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
            self._measure_from_now(plan, _RESTARTED)
            return negotiated_response(http, {})
        clock.reset()
        if journal:
            journal.begin()
            clock.call_at(0.0, lambda: journal.head(Heading(plan, clock.epoch or 0.0)))
        self._record(plan, journal)
        return negotiated_response(http, {})

    async def _progress(self, http: HttpRequest) -> HttpResponse:
        return await self._answer(http, Measurements.progress)

    async def _figures(self, http: HttpRequest) -> HttpResponse:
        return await self._answer(http, Measurements.figures, "idle" in http.query)

    async def _result(self, http: HttpRequest) -> HttpResponse:
        return await self._answer(http, Measurements.result, "idle" in http.query)

    async def _answer(self, http: HttpRequest, question: Question, *arguments: object) -> HttpResponse:
        while self._resuming and not self._resuming.done():
            await asyncio.wait([self._resuming])
        return negotiated_response(http, await self._measuring.ask(question, *arguments))
