"""A node's cores, divided down the cgroup tree: kubepods, QoS tiers, pods, containers."""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from apiserver.model.use import CpuTrouble
from apiserver.model.values.curve import ZERO, Horizon, Line
from kubelet.config import KubeletConfig
from kubelet.kernel.cgroups import cpu_limit, cpu_weight
from kubelet.kernel.process import Process
from kubelet.kernel.shares import CpuGroup
from kubelet.kernel.throttling import bursts_under_quota
from kubelet.pods.shared_cpu import SharedCpu
from kubelet.pods.spec import BEST_EFFORT, BURSTABLE
from kubelet.pods.worker import PodWorker

_NOISE = 1e-9
# Stall shares are ratios of lines, so they are recomputed when a line has moved by _DRIFT, but at most once a step.
_DRIFT, _LEAST_STEP_SECONDS = 0.05, 0.1


@dataclass(slots=True)
class CpuPlan:
    """One process's place in the cgroup tree, and its CPU until the next plan."""

    process: Process
    path: list[CpuGroup]  # from below the root to the container
    peak: Line  # the cores that the process would keep busy at once
    speed: Line = ZERO  # how many of those cores the process gets while it has quota left

    def time_to_finish(self) -> float:
        work = self.process.container.script.work
        if work is None:
            return math.inf
        left = work - self.process.work_done
        return self.process.cpu.time_to_cover(left) if left > 0 else 0.0

    def trouble(self, lasts: float, period: float) -> CpuTrouble:
        """Return the process's throttling and stalls halfway through a plan that `lasts` so many seconds."""
        process, group, midway = self.process, self.path[-1], lasts / 2
        granted, steady, speed = (line.after(midway) for line in (process.cpu, process.steady_cpu, self.speed))
        burst, arriving, limit = process.container.script.burst, process.burst_cores, group.limit
        if burst and arriving and not process.backlog and granted - steady > arriving - _NOISE:
            threads, quota = process.container.script.threads or 1, limit and max(limit - steady, arriving)
            trouble = bursts_under_quota(burst, threads, max(speed - steady, arriving), quota, period)
            return replace(trouble, periods=1 / period) if limit and steady > _NOISE else trouble
        periods = 1 / period if limit and granted > _NOISE else 0.0
        if granted > group.demand.after(midway) - _NOISE:
            trouble = CpuTrouble(periods)
        elif limit and granted > limit - _NOISE and speed > limit + _NOISE:
            trouble = CpuTrouble(periods, periods, 1 - limit / speed, 1 - granted / self.peak.after(midway))
        else:
            trouble = CpuTrouble(periods, stalled=1 - granted / group.demand.after(midway))
        if not (burst and arriving):
            return trouble
        served = max(0.0, granted - steady)  # with a backlog, each burst waits for all the earlier bursts
        took = Line(burst.interval + process.backlog / arriving, 1 - served / arriving)
        return replace(trouble, bursts=served / burst.work, burst_times=(took,))


def plan_cpu(
    pods: dict[PodWorker, list[Process]],
    cores: float | None,
    config: KubeletConfig,
    shared: SharedCpu,
    horizon: Horizon,
) -> list[CpuPlan]:
    """Fill in each process's CPU. `plan_memory` must have set each process's pace."""
    burstable = sum(worker.spec.requests.get("cpu", 0) for worker in pods if worker.spec.qos == BURSTABLE)
    tiers = {BURSTABLE: CpuGroup(cpu_weight(burstable)), BEST_EFFORT: CpuGroup(cpu_weight(0))}
    root, plans = CpuGroup(1, cores, children=list(tiers.values())), []
    for worker, processes in pods.items():
        pod = CpuGroup(cpu_weight(worker.spec.requests.get("cpu", 0)), cpu_limit(worker.spec.limits, config))
        tier = tiers.get(worker.spec.qos)
        (tier or root).children.append(pod)
        for process in processes:
            spec, (demand, peak) = process.container.spec, _demand(process, shared, horizon)
            group = CpuGroup(cpu_weight(spec.requests.get("cpu", 0)), cpu_limit(spec.limits, config), demand)
            pod.children.append(group)
            plans.append(CpuPlan(process, [tier, pod, group] if tier else [pod, group], peak))
    root.divide(horizon)
    for plan in plans:
        _apply_grant(plan, root, horizon)
    return plans


def _demand(process: Process, shared: SharedCpu, horizon: Horizon) -> tuple[Line, Line]:
    """Return the cores that the process wants on average, and while all its threads are awake."""
    script, spec, pace = process.container.script, process.container.spec, process.pace
    if script.cpu or script.shared_cpu or script.burst:
        steady = script.cpu.line(process.age, horizon, pace) if script.cpu else ZERO
        if script.shared_cpu:
            steady += shared.part(process.container, script.shared_cpu, process.worker.clock.now(), horizon)
    else:
        request = spec.usual.get("cpu", 0) / 1000
        steady = Line(request if script.work is None else script.threads or request or 1.0)
    if script.threads:
        steady = horizon.least(steady, Line(script.threads))
    process.steady_cpu = steady = steady * pace
    if not script.burst:
        return steady, Line(script.threads * pace) if script.threads else steady
    most = (script.threads or 1) * pace
    return steady + Line(most if process.backlog else min(process.burst_cores, most)), steady + Line(most)


def _apply_grant(plan: CpuPlan, root: CpuGroup, horizon: Horizon) -> None:
    process, group = plan.process, plan.path[-1]
    process.cpu = group.granted
    horizon.within(plan.time_to_finish())
    if process.burst_cores or horizon.less(group.granted, group.demand):
        plan.speed = root.reach(plan.path, plan.peak, horizon)
        for line in (group.demand, group.granted, plan.speed):
            if abs(line.slope) > _NOISE:
                horizon.within(max(_LEAST_STEP_SECONDS, _DRIFT * line.value / abs(line.slope)))
    if process.backlog:
        catching_up = process.cpu - process.steady_cpu - Line(process.burst_cores)
        horizon.within(catching_up.time_to_cover(process.backlog))
