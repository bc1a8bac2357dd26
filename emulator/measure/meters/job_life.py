"""One job, from its submission to its end, and what the job adds to its workload's tally."""

from array import array
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from apiserver.model.core.pod import Pod
from apiserver.model.emulation.behaviour import AnnotationError, behaviour_of_template
from apiserver.model.objects import Obj
from emulator.measure.meter import PodLife, was_removed_on_purpose

SLOWDOWN_BOUND_SECONDS = 10.0


def bounded_slowdown(took: float, ran: float) -> float:
    return max(1.0, took / max(ran, SLOWDOWN_BOUND_SECONDS))


def _floats() -> "array[float]":
    return array("d")


class CustomJob(NamedTuple):
    """What the figures need to know of an object that stands for a job, and is of an add-on's kind."""

    template: Obj  # of its first pod
    pods: int
    succeeded: bool | None = None  # None until the job has ended
    is_queued: bool = False  # a queue does not let the job have pods yet
    may_restart: bool = False  # its controller may run the job again, even the pods that have succeeded
    is_suspended: bool = False  # it counts as queued if it has the label of an add-on's queue
    starts_with: int = 0  # how many pods must run for the job to have started; 0 leaves that to `schedlab/job-size`
    pods_may_outlive: bool = False  # the job ends with `succeeded`, even if some of its pods run on
    due: int = 0  # the pods that should exist now, finished ones included, or have an object that makes them
    not_yet: Callable[[Collection[Pod]], int] | None = None  # given the job's pods: how many of `due` wait for them
    awaits_group: bool = False  # its controller makes no pods while the Volcano PodGroup that it owns is pending


@dataclass(slots=True)
class JobTimes:
    """The waits, times to start and finish, and slowdowns of a set of jobs."""

    wait: "array[float]" = field(default_factory=_floats)
    to_start: "array[float]" = field(default_factory=_floats)
    to_finish: "array[float]" = field(default_factory=_floats)
    slowdown: "array[float]" = field(default_factory=_floats)


@dataclass(slots=True, eq=False)
class WorkloadTally:
    """What a workload's jobs have added so far."""

    counts: Counter[str] = field(default_factory=Counter)
    ended: JobTimes = field(default_factory=JobTimes)
    cut_short: JobTimes = field(default_factory=JobTimes)  # censored by a failure or a deletion
    lost: list[tuple[float, float]] = field(default_factory=list)  # (submission, longest run) if failed unstarted
    refused_since: "array[float]" = field(default_factory=_floats)  # submissions that the API server did not take


@dataclass(slots=True, eq=False)
class JobLife:
    """The state of a job, for as long as its objects or some of its pods exist."""

    tally: WorkloadTally | None  # None if the job is left out of the figures
    submitted: float
    workload: str = ""
    scheduler: str = ""
    awaits_attempt: bool = True  # False after the first attempt, or if the scheduler reports no attempts
    template: Obj | None = None  # the template of the job's pods, if they are known to be alike
    tasks: int = 1  # the number of pods that are made from the template
    objects: int = 0  # the number of Jobs, or of an add-on's jobs, that make up the job
    completions: int = 0  # the completions that those Jobs ask for
    verdicts: dict[str, bool] | None = None  # by UID, whether each Job that has ended has succeeded
    may_restart: bool = False  # its controller may run the job again, even the pods that have succeeded
    starts_with: int = 0  # this field and the next are a CustomJob's
    pods_may_outlive: bool = False
    is_service: bool = False  # a workload's Deployment, which finishes by being deleted
    seen: int = 0  # this field and the next seven count pods
    succeeded: int = 0
    unfinished: int = 0
    unstarted: int = 0
    active: int = 0  # running now, and not suspended
    placed: int = 0  # `placed` and `running` leave out pods that have failed
    running: int = 0
    most_running: int = 0
    ran: float = 0.0  # seconds with an active pod, since the job started or last lost all its pods
    active_since: float = 0.0
    first_attempt: float | None = None
    abandoned: bool = False
    scheduled: bool = False
    started: float | None = None
    withdrawn: float | None = None  # when the job's last waiting pod was removed on purpose, as by a scale-down
    last_end: float = 0.0
    has_ended: bool = False
    finished: float | None = None
    has_succeeded: bool | None = None  # None also if the job was deleted before it ended
    is_written: bool = False  # jobs.csv has its row, and a deleted owner's last sync may yet bring it back
    predates_run: bool = False  # a pod of it had started before time 0, so only its later pods are in the figures

    @property
    def waits(self) -> bool:
        """Whether the job has yet to start, and still may."""
        return self.started is None and self.withdrawn is None and not (self.has_ended or self.abandoned)

    def leave_out(self) -> None:
        """Take a job that began before the run out of its tally."""
        self._set_scheduled(False)
        if self.tally:
            self.tally.counts["jobs"] -= 1
        self.tally, self.predates_run = None, True

    def pod_created(self) -> None:
        self.seen += 1
        self.unfinished += 1
        self.unstarted += 1
        self.withdrawn = None

    def pod_bound(self, life: PodLife) -> None:
        self.placed += 1
        self.awaits_attempt = False
        if self.placed >= (self.starts_with or life.pod.job_size):
            self._set_scheduled(True)

    def pod_started(self, life: PodLife, now: float) -> None:
        self.step_active(1, now)
        if not self.running:
            self.ran = 0.0
        self.running += 1
        if self.running > self.most_running:
            self.most_running = self.running
        self.unstarted -= 1
        if self.started is None and self.running >= (self.starts_with or life.pod.job_size):
            self._start(now)

    def resize(self, starts_with: int, now: float) -> None:
        self.starts_with = starts_with
        if self.running >= starts_with:
            self._set_scheduled(True)
            self._start(now)

    def pod_ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        self.unfinished, self.last_end = self.unfinished - 1, now
        self.unstarted -= life.started is None
        if pod.phase == "Succeeded" and not pod.terminating:
            self.succeeded += 1
        else:
            self.placed -= life.bound is not None
            self.running -= life.started is not None
            if self.started is None and self.placed < (self.starts_with or pod.job_size):
                self._set_scheduled(False)
            if not (self.objects or self.unstarted) and was_removed_on_purpose(pod):
                self.withdrawn = now
        if self.succeeded >= (self.completions or pod.job_size) and not self.may_restart:
            self.end(now, succeeded=True)
        elif self.verdicts:
            self._end_by(self.verdicts, now)

    def object_ended(self, uid: str, succeeded: bool, now: float) -> None:
        self.verdicts = (self.verdicts or {}) | {uid: succeeded}
        if self.pods_may_outlive and self.unfinished:
            self.step_active(0, now)
            self.last_end = now
            self.end(now, succeeded)
        self._end_by(self.verdicts, now)

    def step_active(self, step: int, now: float) -> None:
        if self.active and self.started is not None:
            self.ran += now - self.active_since
        self.active, self.active_since = self.active + step, now

    def end(self, now: float, succeeded: bool | None) -> None:
        """Add the job to its tally, at most once. `succeeded` is None if the job was deleted before it ended."""
        if self.has_ended:
            return
        if succeeded and self.seen and self.started is None:  # the job was done before all its pods ran
            self._start(self.last_end)
        self.finished, self.has_succeeded = now if self.started is None else self.last_end, succeeded
        if tally := self.tally:
            tally.counts["failed"] += succeeded is False
            if self.started is not None:
                took = self.last_end - self.submitted
                (tally.ended if succeeded else tally.cut_short).to_finish.append(took)
                tally.ended.slowdown.append(bounded_slowdown(took, self.ran))
            elif succeeded is None:
                self.add_times_so_far(tally.cut_short, now, run_may_stretch=False)
            elif not succeeded:
                tally.lost.append((self.submitted, self._longest_run(now)))
                if self.awaits_attempt:
                    tally.cut_short.wait.append(now - self.submitted)
        self.has_ended = True

    def add_times_so_far(self, times: JobTimes, now: float, run_may_stretch: bool) -> None:
        """Add a lower bound for each of the job's times that has not ended."""
        age = max(0.0, now - self.submitted)
        if self.started is None and self.withdrawn is not None:
            age = self.withdrawn - self.submitted
        if self.awaits_attempt:
            times.wait.append(age)
        if self.started is None:
            times.to_start.append(age)
        times.to_finish.append(age)
        # A longer run makes the slowdown smaller, so the bound must allow for the longest run that is possible.
        longest = inf if age <= SLOWDOWN_BOUND_SECONDS or run_may_stretch else self._longest_run(now)
        times.slowdown.append(bounded_slowdown(age, longest))

    def _longest_run(self, now: float) -> float:
        """Return the time that the job's tasks take one after another, or infinity if that is not known."""
        ran = self.ran + (now - self.active_since if self.active and self.started is not None else 0.0)
        with suppress(AnnotationError):
            behaviour = self.template and behaviour_of_template(self.template)
            if behaviour and behaviour.plain and behaviour.duration is not None:
                return longest if ran <= (longest := behaviour.duration * self.tasks) else inf
        return inf

    def _start(self, now: float) -> None:
        self.started = now
        if self.tally and not self.has_ended:
            self.tally.ended.to_start.append(now - self.submitted)

    def _end_by(self, verdicts: dict[str, bool], now: float) -> None:
        if len(verdicts) >= self.objects and not self.unfinished:
            self.end(now, succeeded=all(verdicts.values()))

    def _set_scheduled(self, scheduled: bool) -> None:
        if self.tally:
            self.tally.counts["scheduled"] += scheduled - self.scheduled
        self.scheduled = scheduled
