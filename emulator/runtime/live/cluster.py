"""One scenario's cluster on the real clock: its API server, its Ray actors, and the scenario's workloads and faults."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import convert
from msgspec.structs import replace

from apiserver.client.clocks.real import RealClock
from apiserver.client.context import Context
from apiserver.client.transports.http import HttpClient
from apiserver.model.core.heartbeats import wall_time_heartbeat
from apiserver.model.emulation.timings import NO_LATENCY
from apiserver.model.errors import ApiError
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import CLUSTER_SETTINGS
from apiserver.model.requests import Request
from apiserver.model.run_errors import RunError
from apiserver.model.wire import framing
from apiserver.model.wire.endpoint import Endpoint
from emulator.chaos.injector import FaultInjector
from emulator.chaos.start import start_chaos
from emulator.checkpoints import Checkpoints
from emulator.measure.recorder import Progress
from emulator.runtime.expectation_checker import ExpectationChecker
from emulator.runtime.layout import kubelet_actors
from emulator.runtime.live.first_objects import create_first_objects
from emulator.runtime.live.outsider_wait import OutsiderWait
from emulator.runtime.live.stage import LiveStage
from emulator.runtime.processes import plan_of, processes_of
from emulator.runtime.ray.host import Connection, Host
from emulator.runtime.supervisor import Supervisor
from emulator.runtime.system.children import Child
from emulator.runtime.unsubmitted import unsubmitted_jobs
from emulator.runtime.virtual.run import OnProgress
from emulator.scenario.play.player import Player
from emulator.scenario.resume.curves import has_curves, resumed_plan
from emulator.scenario.resume.opening import open_checkpoints
from emulator.spec.process_names import API_SERVER, ETCD
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

if TYPE_CHECKING:
    from emulator.runtime.ray.actors import Actors

_POLL_SECONDS = 0.25
_SLOW_POLL_SECONDS = 1.0  # between polls of a cluster that runs until it is stopped; a poll calls every actor
_CHECKPOINT_SECONDS = 1.0  # between checkpoints, so a restart repeats at most this much waiting
_LAST_ANSWER_SECONDS = 10  # how long the end of a run waits for an API server that it did not start


class LiveCluster:
    """Sets one scenario up on the real clock, follows it to its end, and fetches its result."""

    def __init__(
        self, scenario: Scenario, server: Endpoint, speed: float, actors: "Actors", children: list[Child]
    ) -> None:
        self._scenario, self._actors, self._plan = scenario, actors, plan_of(scenario, "real")
        self._connection = Connection(server, scenario.seed, speed, scenario.latency)
        self._supervisor = Supervisor(lambda: self._stage.check_children(), _POLL_SECONDS)
        self._client = HttpClient(server, RealClock(self._supervisor.fail, speed), NO_LATENCY)
        self._player, self._expectations = Host(), ExpectationChecker(scenario)
        self._stage = LiveStage(self._client, actors, self._player, children)
        self._chaos_clock = RealClock(self._supervisor.fail, speed)
        self._injector: FaultInjector | None = None
        self._ends_by_itself = True
        self.restart_note = ""

    async def start(self, ends_by_itself: bool, resumes: bool = False) -> None:
        """Create the first objects, start the components, and then start the clock.

        With `resumes`, the scenario goes on from the stored checkpoints, and keeps them up to date.
        """
        self._ends_by_itself = ends_by_itself
        if not ends_by_itself:
            self._plan = replace(self._plan, until=None, cooldown_from=None)
        await self._supervisor.run(self._set_up(resumes))

    async def until_store_is_full(self) -> None:
        """Return once a write has had to wait for room in the store."""
        await self._client.found_store_full.wait()

    async def play(self, on_progress: OnProgress) -> Result:
        """Play the scenario to its end or, if the cluster does not end by itself, until cancelled."""
        ended_by = await self._supervisor.run(self._follow(on_progress))
        return await self.conclude(ended_by)

    async def conclude(self, ended_by: str) -> Result:
        """Lift the faults on the API server and etcd, stop the components, and return the result."""
        self._chaos_clock.close()
        await self._stage.heal_servers()
        result = await self._supervisor.run(self._last_result("?idle" if ended_by == "idle" else ""))
        return self._expectations.conclude(result, ended_by)

    async def close(self) -> None:
        self._chaos_clock.close()
        self._client.clock.close()
        patience = _LAST_ANSWER_SECONDS if self._stage.server_answers else _POLL_SECONDS
        with suppress(TimeoutError):  # the last samples have nowhere to go if the server is dead or paused
            await asyncio.wait_for(asyncio.gather(self._stop_components(), self._client.close()), patience)

    async def _set_up(self, resumes: bool) -> None:
        scenario, client = self._scenario, self._client
        await self._until_server_answers()
        await self._stage.start()
        self._refuse_impossible_faults()
        fleets = kubelet_actors(self._actors.options.kubelet_actors, scenario, self._actors.cores)
        heartbeat = wall_time_heartbeat(self._connection.speed)._replace(fleets=fleets)
        self._actors.prepare(len(processes_of(scenario, heartbeat)))
        position = None
        if resumes:
            scenario, position, self.restart_note = await open_checkpoints(client, scenario)
            self._expectations, self._plan = ExpectationChecker(scenario), resumed_plan(self._plan, position)
        self._plan = replace(self._plan, calendar=scenario.calendar)
        self._connection = self._connection._replace(calendar=scenario.calendar)
        client.clock.calendar = self._chaos_clock.calendar = scenario.calendar
        await client.ask("POST", framing.PLAN, self._plan)
        processes = processes_of(scenario, heartbeat, self._plan.elapsed)
        await create_first_objects(client, scenario.setup)
        await self._actors.start(processes, self._connection, self._died)
        await self._player.start("scenario", partial(Player, scenario=scenario, position=position), self._connection)
        chaos = Context(client, self._chaos_clock, scenario.seed)
        self._injector = await start_chaos(chaos, self._stage, scenario, list(processes), position)
        if position and (
            scenario.workloads
            or scenario.timeline
            or scenario.replay
            or scenario.calendar
            or has_curves(self._scenario)
        ):
            every = _CHECKPOINT_SECONDS * self._chaos_clock.speed
            queues = self._queue_lengths if any(metric.is_queue for metric in scenario.metrics) else None
            self._chaos_clock.spawn(
                Checkpoints(chaos, position).keep_time(every, queues, scenario.calendar is not None)
            )
        epoch = (await client.ask("POST", framing.CLOCK))["epoch"]
        for start in (client.clock.start, self._chaos_clock.start, self._actors.begin):
            start(epoch)
        self._stage.on_death = self._died

    async def _until_server_answers(self) -> None:
        answer = self._client.send(Request("list", CLUSTER_SETTINGS))
        while not (await asyncio.wait([answer], timeout=_POLL_SECONDS))[0]:
            if notice := self._stage.waiting_notice():
                logging.getLogger(__name__).warning(notice)
                await answer

    def _refuse_impossible_faults(self) -> None:
        for step in self._scenario.timeline:
            if step.fault is None or (kind := step.fault.target.kind) not in (API_SERVER, ETCD):
                continue
            if reason := self._stage.refusal(step.fault.verb, kind):
                raise InputError(f"{step.place}: cannot {step.fault.verb} {kind}: {reason}")

    async def _follow(self, on_progress: OnProgress) -> str:
        """Poll the cluster until the run ends, and return what ended it: `duration` or `idle`."""
        clock, expectations = self._client.clock, self._expectations
        until, pause = self._plan.until, _POLL_SECONDS if self._ends_by_itself else _SLOW_POLL_SECONDS
        quiet_since: Progress | None = None
        outsider_wait = OutsiderWait()
        asking: asyncio.Task[Progress] | None = None  # a request for progress, which may last through an outage
        try:
            while True:
                look = expectations.next_look()
                due = min((time for time in (look, until) if time is not None), default=float("inf"))
                await asyncio.sleep(min(pause, (due - clock.now()) / clock.speed + 0.001))
                if look is not None and clock.now() >= look:
                    expectations.look(look, await self._result(""))
                    continue
                playing = await self._player.is_busy() or self._chaos_clock.awaited > 0
                busy = await self._actors.any_busy() or playing or self._client.busy
                overdue, asking = asking is not None, asking or asyncio.create_task(self._progress())
                await asyncio.wait([asking], timeout=_POLL_SECONDS)
                if progress := asking.result() if asking.done() else None:
                    asking = None
                    on_progress(progress)
                if until is not None and look is None and (clock.now() >= until or (progress and progress.cooled_down)):
                    return "duration"
                if progress and until is None and self._ends_by_itself:
                    expectations.check_progress(progress, not playing)
                    busy |= bool(self._scenario.outsiders) and outsider_wait.goes_on(progress)
                    # A change may be on its way to a component that looks idle, so two quiet polls are needed.
                    if not busy and look is None and quiet_since and quiet_since.last_change == progress.last_change:
                        return "idle"
                    quiet_since = None if busy or overdue else progress
        finally:
            if asking:
                asking.cancel()

    async def _progress(self) -> Progress:
        if not self._stage.owns_server:
            await self._rejoin()
        progress: Progress = convert(await self._ask("GET", framing.PROGRESS), Progress)
        return progress

    async def _queue_lengths(self) -> dict[str, float]:
        return (await self._progress()).queues

    async def _rejoin(self) -> None:
        """Send the plan and the strikes again if the API server has been restarted by whoever runs it."""
        if (await self._ask("GET", framing.CLOCK))["epoch"] != (epoch := self._client.clock.epoch):
            await self._until_server_answers()
            await self._ask("POST", f"{framing.PLAN}?epoch={epoch!r}", self._plan)
            if self._injector:
                self._injector.report_all_again()

    async def _ask(self, method: str, path: str, body: object = None) -> Any:
        """Send the request again and again until it is answered.

        The supervisor notices if the run's own server has died.
        """
        while True:
            try:
                return await self._client.ask(method, path, body)
            except ApiError as error:
                if error.code not in (429, 503):
                    raise
            except ConnectionError:
                pass
            await asyncio.sleep(_POLL_SECONDS)

    async def _result(self, query: str) -> Result:
        answer = await self._ask("GET", framing.RESULT + query)
        return Result(answer["figures"], answer["files"])

    async def _last_result(self, query: str) -> Result:
        try:
            async with asyncio.timeout(None if self._stage.owns_server else _LAST_ANSWER_SECONDS):
                progress = await self._progress()
        except TimeoutError:
            raise RunError(f"no schedlab API server answers at {self._client.url}") from None
        await self._stop_components()  # before the result is fetched, so that their last samples count
        if self._injector:
            self._injector.report_all_again()
        for job in unsubmitted_jobs(self._scenario, progress):
            self._client.record(job)
        await self._client.flush_samples()
        return await self._result(query)

    async def _stop_components(self) -> None:
        await asyncio.gather(self._player.stop(), self._actors.stop())

    def _died(self, victim: str) -> None:
        if self._injector is None:
            self._supervisor.fail(RunError(f"the process of {victim} has died"))
        elif not self._chaos_clock.closed:
            self._chaos_clock.spawn(self._injector.note_death(victim))
