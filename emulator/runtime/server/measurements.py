"""A live server's recorder, with the questions that can be put to it, and the way to ask them in the same process."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from importlib import import_module
from inspect import isawaitable
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace
from prometheus_client.core import Metric

from apiserver.client.clocks.real import RealClock
from apiserver.model.change import Change
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from apiserver.registry.registry import Observer
from emulator.measure.meters.availability.node_outages import NodeOutages
from emulator.measure.meters.pod_timings import PodTimings
from emulator.measure.prometheus import recorded_metrics
from emulator.measure.recorder import Progress
from emulator.readouts.readers import readers_with
from emulator.readouts.sources import Sources
from emulator.runtime.server.recorder import LiveRecorder
from emulator.scenario.installed import AddOns
from emulator.spec.plan import Plan
from emulator.spec.result import Result

Question = Callable[..., Any]  # a method of Measurements, which may return an awaitable


class Drawing(NamedTuple):
    """The dashboard's content."""

    html: str
    as_of: float  # on the monotonic clock, which goes on while the process is paused
    cost: float  # in seconds of CPU, which a pause does not add to


class Measuring(Observer, Protocol):
    """Measurements, in this process or in another. An answer takes in all that was observed before its question."""

    def begin(self, plan: Plan, gap: str) -> None: ...

    def ask(self, question: Question, *arguments: object) -> asyncio.Future[Any]: ...


class Measurements:
    """The recorder of the current run, and all that is read from it."""

    def __init__(self, cache: WatchCache, clock: RealClock, add_ons: AddOns) -> None:
        self._cache, self._clock, self._add_ons = cache, clock, add_ons
        self._readers = readers_with(add_ons.readers)
        self.begin(Plan(), "")

    def begin(self, plan: Plan, gap: str) -> None:
        """Start a new recorder. `gap` says what its figures miss, if they miss anything."""
        meters = [*self._add_ons.meters, PodTimings, NodeOutages]
        self._recorder, self._gap = LiveRecorder(plan, self._cache, meters), gap

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        self._recorder.observe(commits, changes)

    def catch_up(self, missed: list[Change]) -> None:
        self._recorder.catch_up(missed)

    def record(self, sample: Sample) -> None:
        self._recorder.record(sample)

    def ask(self, question: Question, *arguments: object) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        try:
            if isawaitable(answer := question(self, *arguments)):
                return asyncio.ensure_future(answer)
            future.set_result(answer)
        except Exception as error:
            future.set_exception(error)
        return future

    # The questions

    def progress(self) -> Progress:
        now = self._clock.now()
        queues = self._recorder.queue_lengths(now)
        return replace(self._recorder.progress(now), queues=queues)

    def figures(self, is_idle: bool) -> Obj:
        wall = {"wallSeconds": round(self._clock.now() / self._clock.speed, 3)}
        return self._with_gap(self._recorder.figures(self._end(is_idle))) | wall

    def result(self, is_idle: bool) -> Obj:
        result = self._recorder.result(self._end(is_idle))
        return {"figures": self._with_gap(dict(result)), "files": result.files}

    def metrics(self) -> list[Metric]:
        return list(recorded_metrics(self._recorder))

    def readout(self, request: Request) -> Obj:
        sources = Sources(self._recorder, self._cache, self._clock)
        return self._readers[request.resource, request.subresource].read(sources, request)

    async def load_dashboard(self) -> None:
        await asyncio.to_thread(import_module, "emulator.report.dashboard.page")  # slow, and most runs never need it

    def dashboard(self, refusal: str) -> Awaitable[Drawing]:
        """Copy the cluster's state, and draw it in a thread, so that this process goes on meanwhile."""
        from emulator.report.dashboard.page import render_content
        from emulator.report.dashboard.snapshot import Snapshot

        as_of, began = time.monotonic(), time.thread_time()
        result = self._recorder.dashboard_result(self._end(is_idle=False))
        snapshot = Snapshot.of(self._cache, self._recorder, Result(self._with_gap(dict(result)), result.files), refusal)
        copying = time.thread_time() - began

        def draw() -> Drawing:
            began = time.thread_time()
            html = render_content(snapshot, self._add_ons.meters, self._add_ons.sections)
            return Drawing(html, as_of, copying + time.thread_time() - began)

        return asyncio.to_thread(draw)

    def _with_gap(self, figures: Obj) -> Obj:
        return figures | {"incomplete": True, "notes": [self._gap, *figures["notes"]]} if self._gap else figures

    def _end(self, is_idle: bool) -> float:
        """Return the time of the figures. An idle run ended with its last change, not when the idleness was noticed."""
        now, until = self._clock.now(), self._recorder.plan.until
        if is_idle:
            return self._recorder.progress(now).last_change
        return now if until is None else min(now, until)
