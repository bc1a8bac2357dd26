"""One job, from its submission to its end, and what that adds to its workload's tally."""

from array import array
from collections import Counter
from dataclasses import dataclass, field

from emulator.measure.meter import PodLife

SLOWDOWN_BOUND_SECONDS = 10.0


@dataclass(slots=True)
class WorkloadTally:
    counts: Counter[str] = field(default_factory=Counter)
    wait: "array[float]" = field(default_factory=lambda: array("d"))
    to_start: "array[float]" = field(default_factory=lambda: array("d"))
    to_finish: "array[float]" = field(default_factory=lambda: array("d"))
    slowdown: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass(slots=True)
class JobLife:
    tally: WorkloadTally | None  # None: left out of the figures
    submitted: float
    objects: int = 0  # Jobs, Kubernetes' or Volcano's
    completions: int = 0  # that they ask for
    verdicts: dict[str, bool] | None = None  # by UID, whether each that has ended has succeeded
    may_restart: bool = False  # by a Volcano policy, which runs again even the pods that have succeeded
    is_service: bool = False  # a workload's Deployment, which finishes by being deleted
    seen: int = 0  # pods, as are the next five
    succeeded: int = 0
    unfinished: int = 0
    active: int = 0  # running now, and not suspended
    placed: int = 0  # these two leave out pods that have failed
    running: int = 0
    ran: float = 0.0  # seconds with an active pod, since it started or last lost them all
    active_since: float = 0.0
    attempted: bool = False
    abandoned: bool = False
    scheduled: bool = False
    started: float | None = None
    last_end: float = 0.0
    has_ended: bool = False

    def pod_bound(self, life: PodLife) -> None:
        self.placed += 1
        if self.placed >= life.pod.job_size:
            self._set_scheduled(True)

    def pod_started(self, life: PodLife, now: float) -> None:
        self.step_active(1, now)
        if not self.running:
            self.ran = 0.0
        self.running += 1
        if self.started is None and self.running >= life.pod.job_size:
            self.started = now
            if self.tally:
                self.tally.to_start.append(now - self.submitted)

    def pod_ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        self.unfinished, self.last_end = self.unfinished - 1, now
        if pod.phase == "Succeeded" and not pod.terminating:
            self.succeeded += 1
        else:
            self.placed -= life.bound is not None
            self.running -= life.started is not None
            if self.started is None and self.placed < pod.job_size:
                self._set_scheduled(False)
        if self.succeeded >= (self.completions or pod.job_size) and not self.may_restart:
            self.end(succeeded=True)
        elif self.verdicts:
            self._end_by(self.verdicts)

    def object_ended(self, uid: str, succeeded: bool) -> None:
        self.verdicts = (self.verdicts or {}) | {uid: succeeded}
        self._end_by(self.verdicts)

    def step_active(self, step: int, now: float) -> None:
        if self.active and self.started is not None:
            self.ran += now - self.active_since
        self.active, self.active_since = self.active + step, now

    def end(self, succeeded: bool | None) -> None:
        """None: it was deleted first. Only the first call counts."""
        if self.tally and not self.has_ended:
            took = self.last_end - self.submitted
            if succeeded and self.seen:
                self.tally.to_finish.append(took)
            elif succeeded is False:
                self.tally.counts["failed"] += 1
            if self.started is not None:
                self.tally.slowdown.append(max(1.0, took / max(self.ran, SLOWDOWN_BOUND_SECONDS)))
        self.has_ended = True

    def _end_by(self, verdicts: dict[str, bool]) -> None:
        if len(verdicts) >= self.objects and not self.unfinished:
            self.end(succeeded=all(verdicts.values()))

    def _set_scheduled(self, scheduled: bool) -> None:
        if self.tally:
            self.tally.counts["scheduled"] += scheduled - self.scheduled
        self.scheduled = scheduled
