"""One run of a container, as the kernel sees it."""

import math
from dataclasses import dataclass

from apiserver.model.use import ACTIVE_CACHE_SHARE, CpuTrouble, Use
from apiserver.model.values.curve import ZERO, Curve, Horizon, Line
from kubelet.pods.container import NO_FILES, Container, Files
from kubelet.pods.worker import PodWorker

_LEAST_BACKLOG = 1e-6  # CPU seconds


@dataclass(slots=True, eq=False)
class Process:
    """A running container's resource use. Each Line gives an amount over time, from the latest plan on."""

    worker: PodWorker
    container: Container
    run: int  # the container's restart count
    age: float  # the position on the use curves: the program's own time, which passes at `pace`
    work_done: float = 0.0
    backlog: float = 0.0  # CPU seconds of burst work that has arrived and is not yet done
    found: Files = NO_FILES  # what earlier runs left in the emptyDir, until this run has written as much
    # From the latest plan on:
    pace: float = 1.0
    memory_stalled: float = 0.0
    heap: Line = ZERO  # the resident part of the heap
    swap: Line = ZERO
    swap_max: int = 0
    cache: Line = ZERO
    tmpfs: Line = ZERO  # files in memory, which can be neither dropped nor swapped
    disk: Line = ZERO
    inodes: Line = ZERO
    steady_cpu: Line = ZERO  # the CPU demand apart from bursts
    cpu: Line = ZERO

    @property
    def burst_cores(self) -> float:
        """The rate at which bursts bring work."""
        burst = self.container.script.burst
        return burst.cores if burst and self.pace else 0.0

    @property
    def working_set(self) -> Line:
        return self.heap + self.tmpfs + self.cache * ACTIVE_CACHE_SHARE

    def demand(self, curve: Curve | None, resource: str, horizon: Horizon) -> Line:
        if curve is None:
            return Line(float(self.container.spec.usual.get(resource, 0)))
        return curve.line(self.age, horizon, self.pace)

    def advance(self, seconds: float) -> None:
        self.age += self.pace * seconds
        self.work_done += self.cpu.area(seconds)
        if arriving := self.burst_cores:
            backlog = self.backlog + arriving * seconds - max(0.0, (self.cpu - self.steady_cpu).area(seconds))
            self.backlog = backlog if backlog > _LEAST_BACKLOG else 0.0
        if self.container.spec.empty_dir:
            size = (self.disk + self.tmpfs).after(seconds) if self.container.script.disk else 0.0
            self.container.files = Files(size, self.inodes.after(seconds))

    def use(self, trouble: CpuTrouble, lasts: float) -> Use:
        lines = self.cpu, self.heap + self.tmpfs, self.cache, self.swap, self.disk, self.inodes
        # Autoscalers wake up when a use that may change has run out.
        may_change = self.worker.behaviour.declares_use or any(line.slope for line in lines)
        return Use(*lines, trouble, self.memory_stalled, lasts if may_change else math.inf)
