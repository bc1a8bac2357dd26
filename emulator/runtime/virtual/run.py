"""A run in virtual time: every component on one loop, with the registry called in process."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from msgspec.structs import replace

from apiserver.client.clocks.virtual import StuckError, VirtualLoop
from apiserver.client.context import Context
from apiserver.client.transports.in_process import InProcessClient
from apiserver.model.core.heartbeats import RARE_HEARTBEAT
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.kinds import EVENTS
from apiserver.model.run_errors import RunError, attributed
from apiserver.registry.read.watch_cache import HISTORY
from apiserver.registry.registry import Observer, Registry
from apiserver.storage.memory import MemoryStore, NullStore
from emulator.chaos.start import start_chaos
from emulator.measure.recorder import Progress, Recorder
from emulator.readouts.readers import add_readers
from emulator.runtime.expectation_checker import ExpectationChecker
from emulator.runtime.loading import add_ons_of
from emulator.runtime.processes import plan_of, processes_of
from emulator.runtime.system.collector import rare_collections
from emulator.runtime.unsubmitted import unsubmitted_jobs
from emulator.runtime.virtual.retention import EVERYTHING, Retention, has_faults, retention_for
from emulator.runtime.virtual.stage import VirtualStage
from emulator.scenario.play.player import Player
from emulator.scenario.sections.outsiders import refuse_virtual_time
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

OnProgress = Callable[[Progress], None]

_TIMERS_BETWEEN_REPORTS = 5000
_SETUP_BATCH = 2000  # requests, each of which keeps its object's encoding until the batch is stored
_SHORT_HISTORY = 100  # changes of each kind
_ROUTINE_EVENTS = frozenset(("Scheduled", "FailedScheduling"))


class VirtualCluster:
    """A scenario's cluster on the virtual clock, set up and ready to run. Set-up takes no emulated time."""

    def __init__(
        self, scenario: Scenario, retention: Retention = EVERYTHING, observers: Sequence[Observer] = ()
    ) -> None:
        refuse_virtual_time(scenario.outsiders)
        add_ons = add_ons_of(scenario)
        self.scenario, self.loop = scenario, VirtualLoop(scenario.calendar)
        store, history = (MemoryStore(), HISTORY) if retention.history else (NullStore(), _SHORT_HISTORY)
        self.registry = Registry(store, self.loop.clock(), scenario.seed, history, add_ons.extension)
        plan = replace(plan_of(scenario, "virtual"), files=retention.files)
        self.recorder = Recorder(plan, self.registry.cache, add_ons.meters, batched=True)
        self.registry.observers += [self.recorder, *observers]
        add_readers(self.registry, self.recorder, add_ons.readers)
        self.stage = VirtualStage(self.loop, self.registry, scenario.seed)
        self._chaos_clock = self.loop.clock()
        self.finish(self._set_up(share_history=not retention.history))
        self.stage.set_latency(scenario.latency, scenario.control_plane.capacity)
        if not (retention.routine_events or self.registry.cache.is_watched(EVENTS)):
            self.registry.unread_reasons = _ROUTINE_EVENTS

    @property
    def contexts(self) -> dict[str, Context]:
        return self.stage.contexts

    def finish(self, work: Coroutine[Any, Any, None]) -> None:
        """Run the loop until `work` is done."""
        with self.loop.running():
            self.registry.clock.spawn(work).add_done_callback(lambda _: self.loop.stop())
        self.loop.run()

    def is_played(self) -> bool:
        """Return whether the scenario has nothing more to submit, and no fault left to start or end."""
        return not (self.contexts["scenario"].clock.awaited or self._chaos_clock.awaited)

    def close(self) -> None:
        self.loop.close()

    async def _set_up(self, share_history: bool) -> None:
        await self.registry.open()
        for start in range(0, len(setup := self.scenario.setup), _SETUP_BATCH):
            for reply in await self.registry.handle(setup[start : start + _SETUP_BATCH]):
                if not reply.ok:
                    raise RunError(reply.body["message"])
        processes, clock = processes_of(self.scenario, RARE_HEARTBEAT, share_history=share_history), self._chaos_clock
        await asyncio.gather(*(self.stage.launch(name, make) for name, make in processes.items()))
        player = partial(Player, scenario=self.scenario, may_be_held_up=has_faults(self.scenario))
        await self.stage.launch("scenario", player)
        direct = Context(InProcessClient(self.registry, clock, NO_LATENCY), clock, self.scenario.seed)
        await start_chaos(direct, self.stage, self.scenario, list(processes))


def run_virtual(
    scenario: Scenario,
    on_progress: OnProgress = lambda _: None,
    with_files: bool = True,
    observers: Sequence[Observer] = (),
) -> Result:
    """Play a scenario to its end. Without `with_files` the run is faster, and its result may have no files."""
    checker, retention = ExpectationChecker(scenario), retention_for(scenario, with_files, add_ons_of(scenario).meters)
    with rare_collections(), closing(VirtualCluster(scenario, retention, observers)) as cluster:
        try:
            return _play(cluster, checker, on_progress)
        except StuckError as error:
            raise RunError(str(error)) from None
        except Exception as error:  # a user's meter also runs outside the loop
            if (failure := attributed(error)) is error:
                raise
            raise failure from None


def _play(cluster: VirtualCluster, checker: ExpectationChecker, on_progress: OnProgress) -> Result:
    scenario, loop, recorder = cluster.scenario, cluster.loop, cluster.recorder

    def run_to(until: float | None) -> None:
        while not loop.run(until, _TIMERS_BETWEEN_REPORTS):
            on_progress(progress := recorder.progress(loop.now))
            checker.check_progress(progress, cluster.is_played())
            if progress.cooled_down and loop.now > (scenario.duration or 0.0):
                break

    def stop_once_cooled_down() -> None:
        if recorder.has_cooled_down(loop.now):
            loop.stop()

    while (at := checker.next_look()) is not None:
        run_to(at)
        checker.look(at, recorder.result(at))
    run_to(scenario.duration)
    for job in unsubmitted_jobs(scenario, recorder.progress(loop.now)):
        recorder.record(job)
    if scenario.cooldown and not recorder.has_cooled_down(loop.now):
        recorder.call_after_each(stop_once_cooled_down)
        run_to(scenario.latest_end)
    on_progress(recorder.progress(loop.now))
    return checker.conclude(recorder.result(loop.now), "idle" if scenario.duration is None else "duration")
