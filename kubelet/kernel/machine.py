"""The kernel's side of a node, which plans every process's resource use."""

import math
from collections.abc import Callable

from apiserver.client.clocks.clock import Timer
from apiserver.model.use import ContainerUse, CpuTrouble, NodeStall, Use
from apiserver.model.values.curve import INSTANT, Horizon, Line
from apiserver.model.values.duration import MAX_SECONDS
from kubelet.config import hardware_of
from kubelet.kernel.cgroups import usual_use
from kubelet.kernel.cpu import CpuPlan, plan_cpu
from kubelet.kernel.memory import OomKill, plan_memory
from kubelet.kernel.process import Process
from kubelet.pods.container import RUNNING, SIGKILL_EXIT_CODE, Container
from kubelet.pods.host import Host
from kubelet.pods.shared_cpu import SharedCpu
from kubelet.pods.worker import PodWorker

_FIRST_PID = 1000


class Machine:
    """Plans every process's use up to the next change, and sleeps until then.

    While every pod uses exactly its request and all the pods fit, the machine is not `busy` and plans nothing.
    """

    def __init__(self, host: Host, shared: SharedCpu) -> None:
        self._host, self._shared, self._clock = host, shared, host.link.context.clock
        self.hardware = hardware_of(host.node, host.config)
        self.observers: list[Callable[[Horizon], None]] = []  # each sees every plan, and may shorten its horizon
        self.pods: dict[PodWorker, list[Process]] = {}  # as of the latest plan
        self.busy = False
        self._planned_at, self._kills, self._stalls = 0.0, 0, (0.0, 0.0, 0.0)
        self._timer: Timer | None = None
        self._outdated = False

    def size(self, resource: str) -> float:
        """Return how much all the pods may take. A node that shrinks still honours the requests that it admitted."""
        return max(self.hardware.for_pods.get(resource, 0), self._requested(resource))

    def node_changed(self) -> None:
        self.hardware = hardware_of(self._host.node, self._host.config)
        self.replan_soon()

    def pod_changed(self, worker: PodWorker) -> None:
        self._shared.follow(worker, self.replan_soon)
        if self.busy or worker.behaviour.declares_use:
            self.replan_soon()
        elif worker.tracked:
            for container in worker.containers:
                if container.state is RUNNING:
                    use = usual_use(container.spec, self._host.config, worker.suspended_at is not None)
                    self._record_use(worker, container, use, self._clock.now())

    def replan_soon(self) -> None:
        """Schedule one new plan for all the changes of this instant."""
        if not self._outdated:
            self._wake_at(self._clock.now())
            self._outdated = True

    def replan(self) -> None:
        now = self._clock.now()
        for processes in self.pods.values():
            for process in processes:
                process.advance(now - self._planned_at)
        self._planned_at = now
        while (settled := self._plan(now)) is None:
            pass
        plans, horizon = settled
        self._outdated = False
        for observer in self.observers:
            observer(horizon)
        self._publish(plans, horizon.seconds, now)
        overcommitted = self._requested("cpu") > self.hardware.capacity.get("cpu", math.inf)
        self.busy = overcommitted or any(worker.behaviour.declares_use for worker in self.pods)
        if not self.busy:
            self.pods = {}
        if not self._outdated:
            self._wake_at(now + horizon.seconds)

    def _plan(self, now: float) -> tuple[list[CpuPlan], Horizon] | None:
        """Plan memory and CPU. Return None if a process has ended, in which case the caller must plan again."""
        config, horizon, millicores = self._host.config, Horizon(), self.hardware.capacity.get("cpu")
        self.pods = {worker: self._processes(worker, now) for worker in self._host.workers.values()}
        if kill := plan_memory(self.pods, self.size("memory"), config, self.hardware, horizon):
            self._oom_kill(kill, now)
            return None
        plans = plan_cpu(self.pods, millicores / 1000 if millicores else None, config, self._shared, horizon)
        finished = [plan.process for plan in plans if plan.time_to_finish() < INSTANT]
        for process in finished:
            if process.container.state is RUNNING:
                process.worker.exited(process.container, process.container.script.exit_code)
        if finished:
            return None
        return plans, horizon

    def _processes(self, worker: PodWorker, now: float) -> list[Process]:
        known = {(process.container, process.run): process for process in self.pods.get(worker, ())}
        own_time = now if worker.suspended_at is None else worker.suspended_at
        return [
            known.get((container, container.restarts)) or _process(worker, container, own_time)
            for container in worker.containers
            if container.state is RUNNING
        ]

    def _oom_kill(self, kill: OomKill, now: float) -> None:
        worker, container, link, node = kill.victim.worker, kill.victim.container, self._host.link, self._host.node.raw
        self._kills += 1
        pid = _FIRST_PID + self._kills
        self._record_use(worker, container, Use(heap=Line(kill.resident + kill.shmem)), now)
        link.event(node, "Warning", "OOMKilling", kill.kernel_line(pid), "kernel-monitor")
        if not kill.cgroup:
            victim = f"victim process: {container.spec.name}, pid: {pid}"
            link.event(node, "Warning", "SystemOOM", f"System OOM encountered, {victim}")
        link.context.log("%s OOM-killed container %s of pod %s", worker.pod.node, container.spec.name, worker.pod.key)
        worker.exited(container, SIGKILL_EXIT_CODE, "OOMKilled")

    def _publish(self, plans: list[CpuPlan], lasts: float, now: float) -> None:
        troubles: list[CpuTrouble] = [plan.trouble(lasts, self._host.config.cfs_period) for plan in plans]
        for plan, trouble in zip(plans, troubles, strict=True):
            if plan.process.container.state is RUNNING:
                self._record_use(plan.process.worker, plan.process.container, plan.process.use(trouble, lasts), now)
        memory = [plan.process.memory_stalled for plan in plans if plan.process.memory_stalled or plan.peak.value]
        stalls = (
            max((each.stalled for each in troubles), default=0.0),
            max(memory, default=0.0),
            min(memory, default=0.0),
        )
        if stalls != self._stalls:
            self._stalls = stalls
            self._host.link.context.client.record(NodeStall(self._host.node.name, now, *stalls))

    def _record_use(self, worker: PodWorker, container: Container, use: Use, now: float) -> None:
        if not worker.tracked:
            if use == usual_use(container.spec, self._host.config):
                return
            self._host.track(worker)
        if use != container.recorded_use:
            container.recorded_use = use
            self._host.link.context.client.record(ContainerUse(worker.pod.uid, container.spec.name, now, use))

    def _requested(self, resource: str) -> int:
        return sum(worker.spec.requests.get(resource, 0) for worker in self._host.workers.values() if worker.begun)

    def _wake_at(self, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._clock.call_at(when, self.replan) if when - self._clock.now() <= MAX_SECONDS else None


def _process(worker: PodWorker, container: Container, now: float) -> Process:
    """Return a new Process. A container that has run without a plan is assumed to have got its CPU request."""
    age = max(0.0, now - container.started_at)
    work_done = age * container.spec.usual.get("cpu", 0) / 1000
    return Process(worker, container, container.restarts, age, work_done, found=container.files)
