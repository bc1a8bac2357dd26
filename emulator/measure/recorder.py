"""The recorder sits beside the registry, follows each pod's life, and tells the meters."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.pod import parse_pod
from apiserver.model.kinds import LEASES, NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from emulator.addons.autoscaling.meters.meter import AutoscalingMeter
from emulator.addons.kueue.meter import QueueMeter
from emulator.measure.checks.deadlocks import DeadlockMeter
from emulator.measure.checks.expiries import ExpiryMeter
from emulator.measure.checks.invariants import InvariantChecker
from emulator.measure.checks.loops import LoopMeter
from emulator.measure.checks.restarts import RestartMeter
from emulator.measure.cooldown import with_means_of
from emulator.measure.dead_nodes import DeadNodes
from emulator.measure.meter import Meter, PodLife, ratio, rounded
from emulator.measure.meters import conflicts
from emulator.measure.meters.digest import DigestMeter
from emulator.measure.meters.faults import FaultMeter
from emulator.measure.meters.gangs import GangMeter
from emulator.measure.meters.jobs import JobMeter
from emulator.measure.meters.lag import LagMeter
from emulator.measure.meters.placement import PlacementMeter
from emulator.measure.meters.pods import PodMeter
from emulator.measure.meters.resources.fairness import FairnessMeter
from emulator.measure.meters.resources.usage import UsageMeter
from emulator.measure.meters.resources.utilization import UtilizationMeter
from emulator.measure.meters.schedulers import SchedulerMeter
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.measure.output.clash import ClashMeter
from emulator.measure.output.events import EventLog
from emulator.measure.output.heat import HeatMeter
from emulator.measure.output.saved_objects import objects_file
from emulator.measure.output.series import MAX_STEPS, Grid, as_csv
from emulator.spec.plan import Plan
from emulator.spec.result import FIELDS, FORMAT_VERSION, Result


class Progress(Struct):
    now: float
    last_change: float
    started: int
    pending: int
    conflicts: int
    hopeless_loop: str | None
    had_outage: bool = False  # of the API server or etcd
    cooled_down: bool = False  # the cooldown has begun, and no measured job waits
    queues: dict[str, float] = {}  # the length of each queue of `metrics`


class Recorder:
    def __init__(self, plan: Plan, cache: WatchCache, more_meters: Sequence[Meter] = ()) -> None:
        self.plan, self._cache = plan, cache
        self._lives: dict[str, PodLife] = {}  # by key, until deleted
        self._last_change, self._incomplete = 0.0, False
        schedulers = SchedulerMeter(plan)
        self._jobs, self._checker, self._dead_nodes = JobMeter(plan), InvariantChecker(plan), DeadNodes()
        self.pods = PodMeter(plan, self._jobs.has_served_its_time)
        self._at_duration: Obj | None = None  # the figures as they were when the cooldown began
        self.conflicts = conflicts.ConflictMeter(plan, self._lives, schedulers)
        self._utilization, self._loops = UtilizationMeter(plan), LoopMeter(plan, self._lives)
        self.usage = UsageMeter(plan, self._utilization)
        self._restarts, self._expiries = RestartMeter(plan, self.pods.unfinished), ExpiryMeter(plan)
        self._series = Grid(self._state, MAX_STEPS, first_step=_first_step(plan.cooldown_from or plan.until))
        self._heat, self._clash = HeatMeter(plan), ClashMeter(plan)
        self._grids = (self._series, self._heat.grid) if plan.files else ()
        self._faults = FaultMeter(plan, self.pods, self.conflicts)
        self.autoscaling = AutoscalingMeter(plan, self._lives)
        self._meters: list[Meter] = [
            self.pods,
            self._jobs,
            BottleneckMeter(plan),
            self.conflicts,
            self._utilization,
            self._checker,
            self._loops,
            self._restarts,
            self._expiries,
            schedulers,
            PlacementMeter(plan, schedulers),
            FairnessMeter(plan, self._lives, self._utilization.allocatable),
            DeadlockMeter(plan, self._lives),
            GangMeter(plan, self._lives),
            self.usage,
            QueueMeter(plan),
            DigestMeter(plan),
            LagMeter(plan),
            *((EventLog(plan), self._clash, self._heat) if plan.files else ()),
            self._faults,
            self.autoscaling,
            *more_meters,
        ]
        self._created, self._bound, self._started, self._ended, self._committed = map(
            self._hooks, ("created", "bound", "started", "ended", "committed")
        )
        self._altered, self._terminating, self._node_died_or_returned, self._still_unbound = map(
            self._hooks, ("altered", "terminating", "node_died_or_returned", "still_unbound")
        )
        self._watching: dict[str, list[Callable[[Change], None]]] = defaultdict(list)
        self._sampling: dict[type, list[Callable[[Sample], None]]] = defaultdict(list)
        for meter in self._meters:
            for resource in meter.watches:
                self._watching[resource].append(meter.changed)
            for type_ in meter.samples:
                self._sampling[type_].append(meter.sampled)
        self._watching[PODS].append(self._pod_changed)
        self._watching[NODES].append(self._node_changed)
        if self.autoscaling.follows_pods:
            self._watching[PODS].append(self.autoscaling.pod_changed)

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        if changes:
            now = changes[-1].time
            if self.plan.cooldown_from is not None:
                self._note_time(now)
            if changes[-1].resource != LEASES or any(change.resource != LEASES for change in changes):
                self._last_change = now  # a leader's renewals are not progress
            for grid in self._grids:
                if now > grid.next_due:
                    grid.advance(now)
            if now >= self._faults.next_due:
                self._faults.advance(now)
        elif commits:
            self._faults.advance(commits[-1].time)
        for commit in commits:
            for judge in self._committed:
                judge(commit)
        watching = self._watching
        for change in changes:
            for hook in watching[change.resource]:
                hook(change)

    def catch_up(self, missed: list[Change]) -> None:
        self._incomplete |= any(change.resource == PODS for change in missed)
        self.observe([], sorted(missed, key=_likely_order))

    def record(self, sample: Sample) -> None:
        if self.plan.cooldown_from is not None:
            self._note_time(getattr(sample, "time", 0.0))
        for hook in self._sampling[type(sample)]:
            hook(sample)

    def progress(self, now: float) -> Progress:
        pods, clashes = self.pods.counts, sum(self.conflicts.counts[kind] for kind in conflicts.KINDS)
        loop = self._loops.hopeless() or self._restarts.hopeless() or self._expiries.hopeless()
        had_outage, cooled_down = self._faults.had_outage, self.has_cooled_down(now)
        return Progress(
            now, self._last_change, pods["started"], pods["pending"], clashes, loop, had_outage, cooled_down
        )

    def has_cooled_down(self, now: float) -> bool:
        has_begun = self.plan.cooldown_from is not None and now >= self.plan.cooldown_from
        return has_begun and not self._jobs.has_measured_job_waiting

    def figures(self, end: float) -> Obj:
        self._note_time(end)
        figures = self._figures(end)
        return with_means_of(self._at_duration, figures) if self._at_duration else figures

    def _note_time(self, now: float) -> None:
        """Call before the meters hear of anything that happened at `now`."""
        if self._at_duration is None and (end := self.plan.measured_until(now)) < now:
            self._at_duration = self._figures(end)

    def _figures(self, end: float) -> Obj:
        plan, unfinished = self.plan, {life.pod.key for life in self.pods.unfinished.values()}
        figures = {
            "format": FORMAT_VERSION,
            "seed": plan.seed,
            "clock": plan.clock,
            "model": plan.model,
            "simulatedSeconds": rounded(end),
            "cooldownSeconds": rounded(end - plan.measured_until(end)),
            "wallSeconds": None,
            "endedBy": None,
            "incomplete": self._incomplete or self._faults.lost_samples,
            "notes": [note for meter in self._meters for note in meter.notes(end)],
            **self._checker.audit(end, self._cache.objects(PODS), unfinished, self.pods.counts),
        }
        for meter in self._meters:
            figures.update(meter.figures(end))
        return {name: figures.pop(name) for name in FIELDS if name in figures} | figures

    def result(self, end: float) -> Result:
        if not self.plan.files:
            return Result(self.figures(end), {})
        files = {
            "objects.json": objects_file(self._cache.everything()),
            "series.csv": as_csv(self._series.rows(end)),
        }
        for meter in self._meters:
            files.update(meter.files(end))
        return Result(self.figures(end), files)

    def glance(self, end: float) -> Result:
        """The figures, and only those files that the report draws."""
        files = {"series.csv": as_csv(self._series.rows(end))}
        for meter in (self._jobs, self.conflicts, self._heat, self._clash, self.autoscaling):
            files.update(meter.files(end))
        return Result(self.figures(end), files)

    def _hooks(self, name: str) -> list[Callable[..., None]]:
        return [getattr(m, name) for m in self._meters if getattr(type(m), name) is not getattr(Meter, name)]

    def _pod_changed(self, change: Change) -> None:
        pod, now = change.value if change.parser is parse_pod else change.parsed(parse_pod), change.time
        if change.type == "MODIFIED":
            life = self._lives[change.key]
        elif change.type == "DELETED":
            life = self._lives.pop(change.key)
        else:
            life = self._lives[change.key] = PodLife(pod, self._jobs.is_measured(pod, now), now)
            for hook in self._created:
                hook(life, now)
        if life.ended is not None:
            return
        before, life.pod = life.pod, pod
        if life.bound is None:
            if pod.node:
                life.bound = now
                self._dead_nodes.pod_bound(life)
                for hook in self._bound:
                    hook(life, now)
            else:
                for hook in self._still_unbound:
                    hook(life, now)
        elif not pod.finished and (pod.shape is not before.shape or pod.annotations != before.annotations):
            for hook in self._altered:
                hook(life, now)
        if life.started is None and pod.phase == "Running" and pod.node:
            life.started = now
            for hook in self._started:
                hook(life, now)
        if pod.finished or change.type == "DELETED":
            life.ended = now
            self._dead_nodes.pod_ended(life)
            for hook in self._ended:
                hook(life, now)
        elif pod.terminating and not before.terminating:
            for hook in self._terminating:
                hook(life, now)

    def _node_changed(self, change: Change) -> None:
        for life in self._dead_nodes.node_changed(change):
            for hook in self._node_died_or_returned:
                hook(life, change.time)

    def _state(self) -> Obj:
        allocatable, requested = self._utilization.allocatable.levels, self._utilization.requested.levels
        resources = sorted(allocatable.keys() - {"pods"})
        return {
            **self.pods.levels(),
            "waitingJobs": len(self._jobs.waiting),
            **{f"utilization.{name}": ratio(requested.get(name, 0), allocatable[name]) for name in resources},
            **{kind: self.conflicts.counts[kind] for kind in conflicts.KINDS},
        }


def _likely_order(change: Change) -> tuple[int, int]:
    """Of changes that were not seen to happen: other objects before pods, and pods' ends before their starts."""
    if change.resource != PODS:
        return (0, 0)
    ended = change.type == "DELETED" or change.parsed(parse_pod).finished
    return (1 if ended else 2, int(change.object["metadata"]["resourceVersion"]))


def _first_step(until: float | None) -> float:
    """The step that a run of known length would end on: finer rows would only be thrown away."""
    step = 0.001
    while until and until / step >= MAX_STEPS - 1:
        step *= 2
    return step
