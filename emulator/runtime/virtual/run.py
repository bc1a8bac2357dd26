"""A run in virtual time: every component on one loop, with the registry called in process."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import partial
from typing import Any

from msgspec.structs import replace

from apiserver.client.clocks.virtual import StuckError, VirtualLoop
from apiserver.client.context import Context
from apiserver.client.transports.in_process import InProcessClient
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.kinds import EVENTS, FAULTS
from apiserver.model.run_errors import RunError
from apiserver.registry.read.watch_cache import HISTORY
from apiserver.registry.registry import Registry
from apiserver.storage.memory import ForgetfulStore, MemoryStore
from apiserver.storage.store import Store
from emulator.chaos.start import start_chaos
from emulator.measure.batching import Batching
from emulator.measure.recorder import Progress, Recorder
from emulator.readouts.readers import add_readers
from emulator.runtime.expectation_checker import ExpectationChecker
from emulator.runtime.processes import plan_of, processes_of
from emulator.runtime.unsubmitted import unsubmitted_jobs
from emulator.runtime.virtual.collector import rare_collections
from emulator.runtime.virtual.stage import VirtualStage
from emulator.scenario.expect.grammar import reads_files
from emulator.scenario.play.player import Player
from emulator.scenario.sections.outsiders import refuse_virtual_time
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

OnProgress = Callable[[Progress], None]

_TIMERS_BETWEEN_REPORTS = 5000
_SHORT_HISTORY = 100  # changes of each kind
_ROUTINE_EVENTS = frozenset(("Scheduled", "FailedScheduling"))  # no figure rests on them, only files


class VirtualCluster:
    """Set-up takes no emulated time, as on the real clock."""

    def __init__(
        self, scenario: Scenario, with_files: bool = True, history: int = HISTORY, store: Store | None = None
    ) -> None:
        refuse_virtual_time(scenario.outsiders)
        self.scenario, self.loop = scenario, VirtualLoop()
        self.registry = Registry(store or MemoryStore(), self.loop.clock(), scenario.seed, history, encodes=False)
        self.recorder = Recorder(replace(plan_of(scenario, "virtual"), files=with_files), self.registry.cache)
        self.registry.observers.append(self.recorder)
        add_readers(self.registry, self.recorder)
        self.stage = VirtualStage(self.loop, self.registry, scenario.seed)
        self._chaos_clock = self.loop.clock()
        self.finish(self._set_up())
        self.stage.set_latency(scenario.latency, scenario.control_plane.capacity)

    @property
    def contexts(self) -> dict[str, Context]:
        return self.stage.contexts

    def finish(self, work: Coroutine[Any, Any, None]) -> None:
        """Run the loop until `work` is done."""
        with self.loop.running():
            self.registry.clock.spawn(work).add_done_callback(lambda _: self.loop.stop())
        self.loop.run()

    def is_played(self) -> bool:
        """Whether the scenario has nothing more to submit, and no fault to strike or lift."""
        return not (self.contexts["scenario"].clock.awaited or self._chaos_clock.awaited)

    def close(self) -> None:
        self.loop.close()

    async def _set_up(self) -> None:
        await self.registry.open()
        for reply in await self.registry.handle(self.scenario.setup):
            if not reply.ok:
                raise RunError(reply.body["message"])
        processes, clock = processes_of(self.scenario), self._chaos_clock
        await asyncio.gather(*(self.stage.launch(name, make) for name, make in processes.items()))
        player = partial(Player, scenario=self.scenario, may_be_held_up=_has_faults(self.scenario))
        await self.stage.launch("scenario", player)
        direct = Context(InProcessClient(self.registry, clock, NO_LATENCY), clock, self.scenario.seed)
        await start_chaos(direct, self.stage, self.scenario, list(processes))


def run_virtual(scenario: Scenario, on_progress: OnProgress = lambda _: None, with_files: bool = True) -> Result:
    """Without `with_files` it is quicker: unless an `expect` line reads them, it keeps no files or routine events."""
    with rare_collections():
        return _play(scenario, on_progress, with_files or any(map(reads_files, scenario.expectations)))


def _play(scenario: Scenario, on_progress: OnProgress, with_files: bool) -> Result:
    referee = ExpectationChecker(scenario)
    history, store = (HISTORY, MemoryStore()) if _has_faults(scenario) else (_SHORT_HISTORY, ForgetfulStore())
    with closing(VirtualCluster(scenario, with_files, history, store)) as cluster:
        if not (with_files or cluster.registry.cache.is_watched(EVENTS)):
            cluster.registry.unread_reasons = _ROUTINE_EVENTS
        loop, batching = cluster.loop, Batching(cluster.registry, cluster.recorder)
        recorder = batching.recorder

        def run_to(until: float | None) -> None:
            while not loop.run(until, _TIMERS_BETWEEN_REPORTS):
                on_progress(progress := recorder().progress(loop.now))
                referee.check_progress(progress, cluster.is_played())
                if progress.cooled_down and loop.now > (scenario.duration or 0.0):
                    break

        def stop_once_cooled_down(current: Recorder) -> None:
            if current.has_cooled_down(loop.now):
                loop.stop()

        try:
            while (at := referee.next_look()) is not None:
                run_to(at)
                referee.look(at, recorder().result(at))
            run_to(scenario.duration)
            for job in unsubmitted_jobs(scenario, recorder().progress(loop.now)):
                recorder().record(job)
            if scenario.cooldown and not recorder().has_cooled_down(loop.now):
                batching.end_batches(stop_once_cooled_down)
                run_to(scenario.latest_end)
        except StuckError as error:
            raise RunError(str(error)) from None
        on_progress(recorder().progress(loop.now))
        return referee.conclude(recorder().result(loop.now), "idle" if scenario.duration is None else "duration")


def _has_faults(scenario: Scenario) -> bool:
    """Only then is the past asked for. Not keeping it saves a tenth of a run, in misses of the CPU's cache."""
    requests = (*scenario.setup, *(request for step in scenario.timeline for request in step.requests))
    return any(step.fault for step in scenario.timeline) or any(request.resource == FAULTS for request in requests)
