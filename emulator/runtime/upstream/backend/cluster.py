"""One scenario's run on a real control plane, with the kubelets, the workloads and the recorder in this process."""

import asyncio
from contextlib import AbstractContextManager, ExitStack

from apiserver.client.clocks.real import RealClock
from apiserver.client.context import Context
from apiserver.model import kinds
from apiserver.model.core.heartbeats import wall_time_heartbeat
from apiserver.model.objects import Obj
from apiserver.model.run_errors import RunError
from emulator.chaos.injector import FaultInjector
from emulator.chaos.targets import Targets
from emulator.chaos.timeline import TimelineFaults
from emulator.checkpoints import Checkpoints
from emulator.runtime.expectation_checker import ExpectationChecker
from emulator.runtime.processes import plan_of, processes_of
from emulator.runtime.supervisor import Supervisor
from emulator.runtime.unsubmitted import unsubmitted_jobs
from emulator.runtime.upstream.api.client import StandardClient
from emulator.runtime.upstream.api.kubelet_client import KubeletClient
from emulator.runtime.upstream.backend.idleness import quiet_needed
from emulator.runtime.upstream.backend.observer import HOLD_SECONDS, Observer
from emulator.runtime.upstream.backend.player_client import PlayerClient
from emulator.runtime.upstream.backend.programs import START_SECONDS, ControlPlane, Program, await_readiness
from emulator.runtime.upstream.backend.refusals import notes_on_idle_times
from emulator.runtime.upstream.backend.replica_names import ReplicaNames
from emulator.runtime.upstream.backend.scheduler_config import configuration_for
from emulator.runtime.upstream.backend.stage import UpstreamStage
from emulator.runtime.upstream.backend.warm_up import open_connections, rehearse_a_pod
from emulator.runtime.upstream.limits import controller_manager_flags
from emulator.runtime.upstream.machine import MachineLoad, why_too_busy
from emulator.runtime.upstream.setup import POD_OWNERS, await_controllers, await_system_objects, send_all, setup_of
from emulator.runtime.virtual.run import OnProgress
from emulator.scenario.play.player import Player
from emulator.spec.process_names import API_SERVER, ETCD
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario
from schedulers.process.deployment import leader_groups_of

_POLL_SECONDS = 0.05  # short, so that the recorder never holds the kubelets up for long
_WATCHED = (kinds.NAMESPACES, kinds.NODES, kinds.PODS, kinds.EVENTS, *POD_OWNERS)
_MADE_BY_CONTROLLERS = (kinds.CONTROLLER_REVISIONS, kinds.VOLUME_CLAIMS, kinds.RESOURCE_CLAIMS)


class UpstreamCluster:
    """Plays one scenario on upstream's programs, which are started on `stack` and end with it."""

    def __init__(self, scenario: Scenario, control_plane: ControlPlane, stack: ExitStack) -> None:
        self.stage = UpstreamStage()
        self._scenario, self._control_plane, self._stack = scenario, control_plane, stack
        self._leader_groups = leader_groups_of(scenario.concurrency, scenario.schedulers)
        self._setup = setup_of(scenario)
        self._names, self._expectations = ReplicaNames(scenario), ExpectationChecker(scenario)
        self._supervisor = Supervisor(self.stage.check_programs, _POLL_SECONDS, "kube-apiserver refused a request: ")
        self._load = MachineLoad()
        self._clock, self._player_clock, self._kubelet_clock = (RealClock(self._supervisor.fail) for _ in range(3))
        self._observer = Observer(plan_of(scenario, "real"), self._clock, self._names)
        self._clients = {
            clock: StandardClient(control_plane.access, clock, self._observer.record)
            for clock in (self._clock, self._player_clock, self._kubelet_clock)
        }
        self._clients[self._clock].order_key = id
        self._submitting = PlayerClient(self._clients[self._player_clock], self._names)

    async def start(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS + len(self._scenario.setup) / 20):
                await self._supervisor.run(self._set_up())
        except TimeoutError:
            raise RunError("the real control plane was not ready in time. --state-dir keeps its logs") from None

    async def play(self, on_progress: OnProgress) -> Result:
        self._load, epoch = MachineLoad(), self._clock.unix_time()
        self._player_clock.spawn(send_all(self._submitting, self._setup.active))
        for clock in self._clients:
            clock.start(epoch)
        end, ended_by = await self._supervisor.run(self._follow(on_progress))
        for job in unsubmitted_jobs(self._scenario, self._observer.recorder.progress(end)):
            self._observer.recorder.record(job)
        result = self._result(end)
        result["notes"] += notes_on_idle_times(self._scenario)
        return self._expectations.conclude(result, ended_by)

    async def close(self) -> None:
        await asyncio.gather(*(client.close() for client in self._clients.values()))

    async def _set_up(self) -> None:
        scenario, plane, setup, client = self._scenario, self._control_plane, self._setup, self._clients[self._clock]
        etcd = self._add(ETCD, plane.etcd())
        await_readiness(self._add(API_SERVER, plane.api_server(etcd)).child, etcd.child)
        self._add("controllers", plane.controller_manager(*controller_manager_flags(scenario)))
        await await_system_objects(client)
        await rehearse_a_pod(client)
        await asyncio.gather(send_all(client, setup.nodes), send_all(self._submitting, setup.passive))
        await await_controllers(client, setup.passive)
        await send_all(client, setup.bound_pods)
        # Schedulers start last, so that a ready one has seen all nodes and their pods.
        for group in self._leader_groups:
            self._add(group.processes[0], plane.scheduler(group.replicas[0].name, configuration_for(scenario, group)))
        await self._observer.start(client, self._resources())
        kubelets = KubeletClient(self._clients[self._kubelet_clock], self._kubelet_clock)
        fleet = processes_of(scenario, wall_time_heartbeat(self._kubelet_clock.speed))["kubelets"]
        await fleet(Context(kubelets, self._kubelet_clock, scenario.seed, component="kubelets")).start()
        playing = Context(self._submitting, self._player_clock, scenario.seed, component="scenario")
        await Player(playing, scenario, may_be_held_up=any(step.fault for step in scenario.timeline)).start()
        self._plan_faults(playing)
        for name in self.stage.programs:
            await self.stage.working(name)
        while self._clients[self._kubelet_clock].busy:
            await asyncio.sleep(_POLL_SECONDS)
        for clock in (self._player_clock, self._kubelet_clock):
            await open_connections(self._clients[clock])

    def _add(self, name: str, starting: AbstractContextManager[Program]) -> Program:
        program = self.stage.programs[name] = self._stack.enter_context(starting)
        return program

    def _resources(self) -> set[str]:
        """Return the resources that the recorder must watch."""
        scenario = self._scenario
        written = (*scenario.setup, *(request for step in scenario.timeline for request in step.requests))
        return {*_WATCHED, *_MADE_BY_CONTROLLERS, *(each.resource for each in written)} - {kinds.CLUSTER_SETTINGS}

    def _plan_faults(self, context: Context) -> None:
        injector = FaultInjector(
            context, self.stage, Targets(context.client, list(self.stage.programs), self._leader_groups, [])
        )
        TimelineFaults(context.clock, injector, Checkpoints(context, None), self._scenario.timeline).start()

    async def _follow(self, on_progress: OnProgress) -> tuple[float, str]:
        """Feed the recorder until the run ends. Return the time of the end, and its cause: `duration` or `idle`."""
        observer, expectations, until = self._observer, self._expectations, self._scenario.latest_end
        last_busy = next_check = 0.0
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            observer.record(self._kubelet_clock.take_lag())
            observer.record(self._player_clock.take_lag())
            now = max(0.0, self._clock.now() - HOLD_SECONDS)
            now = now if until is None else min(now, until)
            while (look := expectations.next_look()) is not None and look <= now:
                observer.flush(look)
                expectations.look(look, self._result(look))
            observer.flush(now)
            on_progress(progress := observer.recorder.progress(now))
            if until is not None:
                if now >= until or (progress.cooled_down and look is None):
                    return now, "duration"
                continue
            playing = self._is_busy(self._player_clock)
            expectations.check_progress(progress, not playing)
            if playing or self._kubelet_clock.awaited or look is not None:
                last_busy = now
            elif now >= next_check:
                next_check = now + 1
                if now - max(last_busy, progress.last_change) >= quiet_needed(observer.cache):
                    return progress.last_change, "idle"

    def _is_busy(self, clock: RealClock) -> bool:
        return clock.awaited > 0 or self._clients[clock].busy

    def _result(self, end: float) -> Result:
        result = self._observer.recorder.result(end)
        result.update(backend="upstream", machine=self._load.figures())
        result["incomplete"] |= self._observer.has_gaps
        _blank_unknowns(result)
        if why := why_too_busy(result["machine"]):
            result["notes"].append(f"The machine was too busy for the real programs' times to count: {why}.")
        return result


def _blank_unknowns(result: Obj) -> None:
    """Set to None the figures that only the emulator's own schedulers and API server can supply."""
    for scheduler in result["schedulers"].values():
        for each in (scheduler, *scheduler["replicas"]):
            each.update(busyness=None, fruitless=None)
    result["bottleneck"] = dict.fromkeys(result["bottleneck"])
    result["placement"]["scoreLoss"] = None
    for leg in ("requests", "replies", "watches"):
        result["lag"][leg] = {"mean": None, "max": None}
