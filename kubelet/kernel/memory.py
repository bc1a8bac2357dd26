"""Enforces memory limits: page cache is dropped first, then the heap is swapped, and then a container is killed."""

import math
from typing import NamedTuple

from apiserver.model.values.curve import ZERO, Horizon, Line, total
from kubelet.config import Hardware, KubeletConfig
from kubelet.kernel.cgroups import PAGE_BYTES, MemorySettings, memory_settings, oom_score_adj, pod_path
from kubelet.kernel.process import Process
from kubelet.kernel.shares import share
from kubelet.kernel.volumes import left_behind, plan_files
from kubelet.pods.worker import PodWorker

# Above memory.high the kernel makes a task sleep for each batch of pages that is charged.
CHARGE_BATCH_BYTES = 64 * PAGE_BYTES
PENALTY_SECONDS = 64.0  # times the square of the overage, as a share of memory.high
MAX_PENALTY_SECONDS = 2.0
LEAST_CHARGES_PER_SECOND = 10.0  # an assumption: even a heap of constant size is freed and allocated again

_OVERAGE_STEP = 0.0025  # the penalty is not linear, so it is recomputed when the overage has moved this much


class OomKill(NamedTuple):
    """The OOM killer's choice of a victim, with the figures for the kernel's log line."""

    victim: Process
    cgroup: str  # the cgroup that is out of memory, or "" for the whole node
    resident: int
    score_adj: int
    shmem: int = 0  # the victim's files in a tmpfs, as far as they fit

    def kernel_line(self, pid: int) -> str:
        worker, name = self.victim.worker, self.victim.container.spec.name
        kilobytes, swapped = self.resident // 1024, round(self.victim.swap.value) // 1024
        scope = f"MEMCG,oom_memcg={self.cgroup}" if self.cgroup else "NONE,global_oom"
        return (
            f"oom-kill:constraint=CONSTRAINT_{scope},task_memcg={_path(self.victim)},task={name},pid={pid},uid=0\n"
            f"{'Memory cgroup out' if self.cgroup else 'Out'} of memory: Killed process {pid} ({name}) "
            f"total-vm:{kilobytes + swapped}kB, anon-rss:{kilobytes}kB, file-rss:0kB, shmem-rss:0kB, UID:0 "
            f"oom_score_adj:{self.score_adj} (pod {worker.pod.key})"
        )


def plan_memory(
    pods: dict[PodWorker, list[Process]], size: float, config: KubeletConfig, hardware: Hardware, horizon: Horizon
) -> OomKill | None:
    """Fill in each process's pace, memory and files, or return the kill that must come first.

    `size` is the memory that all the pods may take together.
    """
    all_left = 0.0
    for worker, processes in pods.items():
        cgroups = [(each, memory_settings(each.container.spec, worker.spec, config, hardware)) for each in processes]
        for process, settings in cgroups:
            _set_demand(process, settings, horizon)
        plan_files(worker, processes, horizon)
        for process, settings in cgroups:
            if settings.high:
                _reclaim([process], settings.high, horizon)
            if settings.max and not _reclaim([process], settings.max, horizon):
                return _kill([process], settings.max, _path(process), hardware)
        limit, left = worker.spec.limits.get("memory"), left_behind(worker, "memory")
        all_left += left
        shared = len(processes) > 1 or (processes and left)
        if limit and shared and not worker.resize_conditions and not _reclaim(processes, limit - left, horizon):
            return _kill(processes, limit, pod_path(worker.pod.uid, worker.spec.qos), hardware)
    all_processes = [process for processes in pods.values() for process in processes]
    if "memory" in hardware.capacity and all_processes and not _reclaim(all_processes, size - all_left, horizon):
        return _kill(all_processes, size, "/kubepods" if size < hardware.capacity["memory"] else "", hardware)
    return None


def _set_demand(process: Process, settings: MemorySettings, horizon: Horizon) -> None:
    script, suspended = process.container.script, process.worker.suspended_at is not None
    process.pace, process.memory_stalled = 0.0 if suspended else 1.0, 0.0
    if settings.high and script.memory and not suspended:
        _slow_down(process, settings.high, settings.swap_max, horizon)
    process.heap = process.demand(script.memory, "memory", horizon)
    process.cache = process.demand(script.page_cache, "page-cache", horizon)
    process.swap, process.swap_max = ZERO, settings.swap_max


def _slow_down(process: Process, high: int, swap_max: int, horizon: Horizon) -> None:
    heap = process.demand(process.container.script.memory, "memory", Horizon())
    overage = (heap - Line(high + swap_max)) * (1 / high)
    if not horizon.less(ZERO, overage):
        return
    midway = max(0.0, overage.value + (overage.slope and _OVERAGE_STEP / (2 if overage.slope > 0 else -2)))
    penalty = min(PENALTY_SECONDS * midway**2, MAX_PENALTY_SECONDS)
    process.pace = 1 / (1 + penalty * max(heap.slope / CHARGE_BATCH_BYTES, LEAST_CHARGES_PER_SECOND))
    process.memory_stalled = 1 - process.pace
    if overage.slope < 0 or (overage.slope and penalty < MAX_PENALTY_SECONDS):
        horizon.within(_OVERAGE_STEP / abs(overage.slope * process.pace))


def _reclaim(processes: list[Process], size: float, horizon: Horizon) -> bool:
    """Reclaim memory, from the largest first, until the processes fit in `size`. Return False if they cannot fit."""
    free, equally = Line(size) - total(each.heap + each.tmpfs for each in processes), [1] * len(processes)
    if not horizon.less(free, ZERO):
        for process, kept in zip(processes, share(free, [p.cache for p in processes], equally, horizon), strict=True):
            process.cache = kept
        return True
    excess = free * -1
    rooms = [horizon.least(Line(process.swap_max) - process.swap, process.heap) for process in processes]
    for process, moved in zip(processes, share(excess, rooms, equally, horizon), strict=True):
        process.heap, process.swap, process.cache = process.heap - moved, process.swap + moved, ZERO
    return not horizon.less(total(rooms), excess)


def _kill(processes: list[Process], size: float, cgroup: str, hardware: Hardware) -> OomKill:
    pages = (size + (0 if cgroup else hardware.capacity["swap"])) // PAGE_BYTES

    def adjustment(process: Process) -> int:
        return oom_score_adj(process.container.spec, process.worker.spec, hardware)

    def badness(process: Process) -> float:
        return (process.heap.value + process.swap.value) // PAGE_BYTES + adjustment(process) * (pages // 1000)

    victim = max(processes, key=badness)
    resident = math.ceil(round(victim.heap.value) / PAGE_BYTES) * PAGE_BYTES
    resident = min(resident, round(size))
    return OomKill(victim, cgroup, resident, adjustment(victim), round(min(victim.tmpfs.value, size - resident)))


def _path(process: Process) -> str:
    return f"{pod_path(process.worker.pod.uid, process.worker.spec.qos)}/{process.container.spec.name}"
