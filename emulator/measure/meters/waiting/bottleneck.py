"""Splits pods' time to start by cause. docs/reference/result.md defines each cause."""

from dataclasses import dataclass, field
from typing import TypedDict

from apiserver.model.apis.quota_kinds import blames_quota
from apiserver.model.change import Change
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.objects import condition_of
from apiserver.model.samples import QuotaRefusal, Sample, Throttled, Turn
from apiserver.model.transaction import Verdict
from apiserver.registry.commit.commits import Commit
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, ratio, rounded
from emulator.measure.meters.job_life import CustomJob
from emulator.measure.meters.waiting.causes import (
    BIND_LIMIT,
    CAUSES,
    CONFLICTS,
    KUBELET,
    NO_ROOM,
    QUOTA,
    SCHEDULER_QUEUE,
    WaitingPods,
)
from emulator.measure.meters.waiting.ledger import Ledger
from emulator.measure.meters.waiting.uncreated import UncreatedPods
from emulator.measure.meters.waiting.wanted import WantedPods
from emulator.measure.styles import percent, seconds
from emulator.spec.figures import ByName
from emulator.spec.plan import Plan

# By the reason of the condition PodScheduled. Schedulable is Volcano's, for a pod whose gang lacks room.
_REFUSALS = {"Unschedulable": NO_ROOM, "Schedulable": NO_ROOM, "SchedulingSkipped": QUOTA}


def refusal_of(pod: Pod) -> str | None:
    """Return the cause for which a scheduler has refused the pod, if one has."""
    if (condition := condition_of(pod.raw, "PodScheduled")) is None:
        return None
    return QUOTA if blames_quota(condition.get("message") or "") else _REFUSALS.get(condition.get("reason", ""))


@dataclass(slots=True)
class _Group:
    """Pods that wait for one cause. A scheduler's verdict on one pod holds for the job's other queued pods."""

    waiting: WaitingPods
    job: str = ""
    joined: dict[str, float] = field(default_factory=dict)  # by UID: when each pod joined
    changed: float = 0.0  # when the cause last changed


class BottleneckFigures(TypedDict):
    """The result's fields that come from BottleneckMeter."""

    bottleneck: ByName
    meanPodWaitSeconds: float | None
    lowerBounds: list[str]


class BottleneckMeter(Meter):
    """Gives `bottleneck` and waits.csv. From when a pod is wanted until it starts, it waits for exactly one cause.

    A sample may arrive before an earlier change has been stored, so no pod's time is allowed to run backwards.
    """

    position = 20
    shows = (Figure("bottleneck", style=percent), Figure("meanPodWaitSeconds", style=seconds), Figure("lowerBounds"))
    watches = UncreatedPods.watches
    samples = (Turn, Throttled, QuotaRefusal)
    dormant = ("pod_changed",)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._causes = {cause: WaitingPods(cause, plan.warmup) for cause in CAUSES}
        self._queues: dict[str, WaitingPods] = {}  # by scheduler
        self.ledger = Ledger(plan.warmup) if plan.files else None
        self._wanted = WantedPods(self.ledger) if self.ledger else None
        self._lives = shared.lives
        self.uncreated = UncreatedPods(self._causes, self._wanted, self._follow_pod_changes)
        self._gated, self._lost, self._bound = (_Group(self._causes[cause]) for cause in (QUOTA, CONFLICTS, KUBELET))
        self._jobs: dict[str, _Group] = {}  # by job: the pods that wait for the scheduler
        self._groups: dict[str, _Group] = {}  # by the pod's UID
        self._pods = 0  # the number of pods that have stopped waiting after the warm-up

    def count_as_queued(self, label: str) -> None:
        """Count the pods of a suspended Job with this label as waiting for quota. Other suspended Jobs want no pods."""
        self.uncreated.queue_labels.add(label)

    def changed(self, change: Change, custom: CustomJob | None = None) -> None:
        self.uncreated.changed(change, custom)

    def created(self, life: PodLife, now: float) -> None:
        waits = not (life.is_prefill or life.predates_run)
        if self.ledger and self._wanted:
            earlier, replaces = self._wanted.pod_created(life.pod, now)
            if waits:
                self.ledger.open(life.pod, earlier, replaces, now)
            else:
                self.ledger.never_created(life.pod.job, 1, earlier)
        self.uncreated.pod_created(life.pod, now)
        if waits:
            self._join(life.pod.uid, self._gated if life.pod.shape.gated else self._job_of(life), now)

    def still_unbound(self, life: PodLife, now: float) -> None:
        pod = life.pod
        if pod.uid not in self._groups or pod.shape.gated:
            return
        cause = refusal_of(pod)
        if (cause or self._groups[pod.uid] is self._gated) and not self._groups[pod.uid].job:
            self._move(pod.uid, self._job_of(life), now)
        if cause:
            self._set_cause(self._groups[pod.uid], cause, now)

    def committed(self, commit: Commit) -> None:
        if commit.verdicts.count(Verdict.BOUND) < len(commit.verdicts):
            placements = (placement for group in commit.transaction.groups for placement in group)
            for placement, verdict in zip(placements, commit.verdicts, strict=True):
                if verdict is not Verdict.BOUND and self._groups.get(placement.uid, self._bound) is not self._bound:
                    self._move(placement.uid, self._lost, commit.time)

    def bound(self, life: PodLife, now: float) -> None:
        if life.pod.uid in self._groups:
            self._join(life.pod.uid, self._bound, self._leave(life.pod.uid, now))

    def started(self, life: PodLife, now: float) -> None:
        if life.pod.uid in self._groups:
            now = self._leave(life.pod.uid, now)
            if self.ledger:
                self.ledger.settle(life.pod.uid, now)
            self._pods += now >= self.plan.warmup

    def terminating(self, life: PodLife, now: float) -> None:
        if life.started is None:
            self.started(life, now)
        self.uncreated.pod_left(life.pod, now)

    ended = terminating

    def pod_changed(self, change: Change) -> None:
        self.uncreated.pod_changed(change.parsed(parse_pod), change.type != "DELETED", change.time)

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Turn):
            for job in sample.without_room:
                if (group := self._jobs.get(job)) and group.waiting is not self._causes[QUOTA]:
                    self._set_cause(group, NO_ROOM, sample.start)
        elif isinstance(sample, Throttled):
            for name in sample.schedulers:
                self._queue_of(name).throttle(sample.time, sample.until)
        elif isinstance(sample, QuotaRefusal):
            self.uncreated.refused_by_quota(sample.uid, sample.time)

    def waiting(self) -> int:
        """Return how many pods wait now, created or not."""
        return sum(each.count for each in (*self._causes.values(), *self._queues.values()))

    def queued_for(self, scheduler: str) -> int:
        return queue.count if (queue := self._queues.get(scheduler)) else 0

    def seconds(self, end: float) -> tuple[dict[str, float], dict[str, float]]:
        """Return the pod-seconds of waiting by cause, and those of `schedulerQueue` by scheduler."""
        totals, by_scheduler = {cause: waiting.seconds(end)[0] for cause, waiting in self._causes.items()}, {}
        for name, queue in self._queues.items():
            in_all, throttled = queue.seconds(end)
            by_scheduler[name] = in_all - throttled
            totals[SCHEDULER_QUEUE] += in_all - throttled
            totals[BIND_LIMIT] += throttled
        return totals, by_scheduler

    def figures(self, end: float) -> BottleneckFigures:
        totals, waiting = self.seconds(end)[0], self.waiting()
        total = sum(totals.values())
        shares = {cause: ratio(max(0.0, seconds), total) for cause, seconds in totals.items()}
        if total > 0:  # so that the rounded shares add up to 1
            largest = max(totals, key=totals.__getitem__)
            shares[largest] = rounded(1 - sum(share or 0.0 for cause, share in shares.items() if cause != largest))
        return {
            "bottleneck": shares,
            "meanPodWaitSeconds": ratio(total, self._pods + waiting),
            "lowerBounds": ["meanPodWaitSeconds"] if waiting else [],
        }

    def files(self, end: float) -> dict[str, bytes]:
        assert self.ledger and self._wanted
        return {"waits.csv": self.ledger.contents(end, self._wanted.still_wanted(end))}

    def _follow_pod_changes(self) -> None:
        if self.dormant:
            self.wake()
            for life in self._lives.values():
                self.uncreated.pod_changed(life.pod, True, life.created)

    def _queue_of(self, scheduler: str) -> WaitingPods:
        if scheduler not in self._queues:
            self._queues[scheduler] = WaitingPods(SCHEDULER_QUEUE, self.plan.warmup)
        return self._queues[scheduler]

    def _job_of(self, life: PodLife) -> _Group:
        pod = life.pod
        if (group := self._jobs.get(pod.job)) is None:
            group = self._jobs[pod.job] = _Group(self._queue_of(pod.shape.scheduler), pod.job)
        return group

    def _set_cause(self, group: _Group, cause: str, now: float) -> None:
        if group.waiting is not (waiting := self._causes[cause]):
            group.changed = now = max(now, group.changed, *group.joined.values())
            group.waiting.step(-len(group.joined), now)
            waiting.step(len(group.joined), now)
            group.waiting = waiting
            if self.ledger:
                for uid in group.joined:
                    self.ledger.move(uid, waiting, now)

    def _join(self, uid: str, group: _Group, now: float) -> None:
        self._groups[uid], group.joined[uid] = group, now
        group.waiting.step(1, now)
        if self.ledger:
            self.ledger.move(uid, group.waiting, now)

    def _leave(self, uid: str, now: float) -> float:
        """Take a pod out of its group, and return the time at which it left."""
        group = self._groups.pop(uid)
        if (joined := group.joined.pop(uid)) > now or group.changed > now:
            now = max(joined, group.changed)
        group.waiting.step(-1, now)
        if group.job and not group.joined:
            del self._jobs[group.job]
        return now

    def _move(self, uid: str, group: _Group, now: float) -> None:
        self._join(uid, group, self._leave(uid, now))
