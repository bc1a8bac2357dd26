"""The recorder observes the registry, follows each pod's life, and calls the meters' hooks."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, cast

from msgspec import Struct

from apiserver.model import fast_paths
from apiserver.model.change import Change
from apiserver.model.core.pod import PREFILL, parse_pod
from apiserver.model.kinds import LEASES, NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from apiserver.registry.read.watch_cache import WatchCache
from emulator.measure.built_in import BUILT_IN
from emulator.measure.dead_nodes import DeadNodes
from emulator.measure.declarations import declarations_to_store, fields_of, restore_means
from emulator.measure.meter import M, Meter, Meters, PodLife, Shared, ratio, rounded
from emulator.measure.meters import conflicts
from emulator.measure.meters.faults import FaultMeter
from emulator.measure.meters.jobs import JobMeter
from emulator.measure.meters.pods import PodMeter
from emulator.measure.meters.resources.utilization import UtilizationMeter
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.measure.output.heat import HeatMeter
from emulator.measure.output.saved_objects import objects_file
from emulator.measure.output.series import MAX_STEPS, Grid, as_csv
from emulator.spec.plan import Plan
from emulator.spec.result import FORMAT_VERSION, Result

_BATCH_SIZE = 8000  # changes and samples
_HOOKS = (
    *("created", "bound", "started", "ended", "committed"),
    *("altered", "terminating", "node_died_or_returned", "still_unbound"),
)


class Progress(Struct):
    """How far a run has come: what a progress bar shows, and what decides whether the run is over."""

    now: float
    last_change: float
    started: int
    pending: int
    conflicts: int
    hopeless_loop: str | None  # describes a loop that keeps the run from ending
    had_outage: bool = False  # a fault has struck the API server or etcd
    cooled_down: bool = False  # the cooldown has begun, and no measured job waits
    queues: dict[str, float] = {}  # the length of each queue of `metrics`


class _State(Struct, gc=False):
    """The run at one point of series.csv."""

    pods: dict[str, int]
    waiting_jobs: int
    held_by_quota: int
    allocatable: Mapping[str, float]
    requested: Mapping[str, float]
    conflicts: dict[str, int]

    def row(self) -> Obj:
        resources = sorted(self.allocatable.keys() - {"pods"})
        return {
            **self.pods,
            "waitingJobs": self.waiting_jobs,
            "heldByQuota": self.held_by_quota,
            **{f"utilization.{name}": ratio(self.requested.get(name, 0), self.allocatable[name]) for name in resources},
            **{kind: self.conflicts.get(kind, 0) for kind in conflicts.KINDS},
        }


class Recorder:
    """Passes a run's changes and samples to the built-in meters and to `meters`, and collects the result.

    With `batched`, the meters get their input in batches. Their code then stays in the CPU's cache and runs twice as
    fast. Every method that reads the meters delivers the open batch first.
    """

    def __init__(self, plan: Plan, cache: WatchCache, meters: Meters = (), batched: bool = False) -> None:
        self.plan, self._cache = plan, cache
        self._shared = shared = Shared(plan, cache)
        listed = [shared.meter(kind) for kind in (*BUILT_IN, *meters) if plan.files or not kind.only_writes_files]
        # `shared.built` also has the meters that other meters have asked for.
        self._meters = list(dict.fromkeys([*listed, *shared.built.values()]))
        self._kinds = [type(meter) for meter in self._meters]
        self._fields = fields_of(self._kinds)
        self._lives, self._dead_nodes = shared.lives, DeadNodes(shared.lives)
        self._pods, self._jobs, self._faults = shared.meter(PodMeter), shared.meter(JobMeter), shared.meter(FaultMeter)
        self._conflicts, self._utilization = shared.meter(conflicts.ConflictMeter), shared.meter(UtilizationMeter)
        self._uncreated = shared.meter(BottleneckMeter).uncreated
        self._last_change, self._incomplete = 0.0, False
        self._at_duration: Obj | None = None  # the figures as they were when the cooldown began
        self._series = Grid(self._state, MAX_STEPS, first_step=0.001, lasts=plan.cooldown_from or plan.until)
        self._grids = (self._series, shared.meter(HeatMeter).grid) if plan.files else ()
        self._batch: list[tuple[list[Commit], list[Change]] | Sample] = []
        self._batch_size, self._batch_limit = 0, _BATCH_SIZE if batched and fast_paths.are_on() else 0
        self._listener: Callable[[], None] | None = None
        self._loop_finders = [meter.endless_loop for meter in self._meters if _overrides(meter, "endless_loop")]
        self._by_hook: dict[str, list[Callable[..., Any]]] = {name: [] for name in _HOOKS}
        self._created, self._bound, self._started, self._ended, self._committed, *rest = self._by_hook.values()
        self._altered, self._terminating, self._node_died_or_returned, self._still_unbound = rest
        self._watching: dict[str, list[Callable[[Change], None]]] = defaultdict(list)
        self._sampling: dict[type, list[Callable[[Sample], None]]] = defaultdict(list)
        self._by_hook["pod_changed"] = []
        for meter in self._meters:
            self._follow(meter)
        shared.follow, shared.wake = self._follow, self._wake
        # The hook `pod_changed` follows those of the stages, at the end of the list of the pods' watchers.
        self._watching[PODS] += [self._pod_changed, *self._by_hook["pod_changed"]]
        self._by_hook["pod_changed"] = self._watching[PODS]
        self._watching[NODES].append(self._node_changed)

    def _follow(self, meter: Meter) -> None:
        for name, hooks in self._by_hook.items():
            if _overrides(meter, name) and name not in meter.dormant:
                hooks.append(getattr(meter, name))
        for resource in meter.watches:
            self._watching[resource].append(meter.changed)
        for type_ in meter.samples:
            self._sampling[type_].append(meter.sampled)

    def _wake(self, meter: Meter) -> None:
        for name in meter.dormant:
            self._by_hook[name].append(getattr(meter, name))

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        self._batch.append((commits, changes))
        self._batch_size += len(changes)
        if self._batch_size >= self._batch_limit:
            self._deliver()

    def record(self, sample: Sample) -> None:
        self._batch.append(sample)
        self._batch_size += 1
        if self._batch_size >= self._batch_limit:
            self._deliver()

    def catch_up(self, missed: list[Change]) -> None:
        """Take in changes that happened while the recorder was not listening."""
        self._deliver()
        self._incomplete |= any(change.resource == PODS for change in missed)
        self.observe([], sorted(missed, key=_likely_order))

    def call_after_each(self, listener: Callable[[], None]) -> None:
        """Stop batching, and call `listener` after every later write and sample."""
        self._deliver()
        self._listener, self._batch_limit = listener, 0

    def meter(self, kind: type[M]) -> M:
        """Return one of the run's meters, up to date. Ask again for each read."""
        self._deliver()
        return cast(M, self._shared.built[kind])

    def _deliver(self) -> None:
        batch, self._batch, self._batch_size = self._batch, [], 0
        for entry in batch:
            if isinstance(entry, tuple):
                self._deliver_write(*entry)
            else:
                self._deliver_sample(entry)
        if self._listener and batch:
            self._listener()

    def _deliver_sample(self, sample: Sample) -> None:
        if self.plan.cooldown_from is not None:
            self._note_time(getattr(sample, "time", 0.0))
        for hook in self._sampling[type(sample)]:
            hook(sample)

    def _deliver_write(self, commits: list[Commit], changes: list[Change]) -> None:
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
            for hook in self._committed:
                hook(commit)
        watching = self._watching
        for change in changes:
            for hook in watching[change.resource]:
                hook(change)

    def progress(self, now: float) -> Progress:
        self._deliver()
        pods, clashes = self._pods.counts, sum(self._conflicts.counts[kind] for kind in conflicts.KINDS)
        loop = next(filter(None, (find() for find in self._loop_finders)), None)
        had_outage, cooled_down = self._faults.had_outage, self.has_cooled_down(now)
        return Progress(
            now, self._last_change, pods["started"], pods["pending"], clashes, loop, had_outage, cooled_down
        )

    def has_cooled_down(self, now: float) -> bool:
        self._deliver()
        has_begun = self.plan.cooldown_from is not None and now >= self.plan.cooldown_from
        return has_begun and not self._jobs.has_measured_job_waiting

    def queue_lengths(self, now: float) -> dict[str, float]:
        self._deliver()
        return {name: length for meter in self._meters for name, length in meter.queue_lengths(now).items()}

    def figures(self, end: float) -> Obj:
        self._deliver()
        self._note_time(end)
        figures = self._figures(end)
        if self._at_duration:
            restore_means(figures, self._at_duration, (figure for kind in self._kinds for figure in kind.shows))
        return figures | declarations_to_store(figures, self._kinds)

    def _note_time(self, now: float) -> None:
        """Keep the figures as of the end of `duration`. Call this before the meters get anything from time `now`."""
        if self._at_duration is None and (end := self.plan.measured_until(now)) < now:
            self._at_duration = self._figures(end)

    def _figures(self, end: float) -> Obj:
        plan = self.plan
        figures: Obj = {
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
        }
        for meter in self._meters:
            figures.update(meter.figures(end))
        return {name: figures.pop(name) for name in self._fields if name in figures} | figures

    def result(self, end: float) -> Result:
        self._deliver()
        if not self.plan.files:
            return Result(self.figures(end), {})
        files = {
            "objects.json": objects_file(self._cache.everything()),
            "series.csv": self._series_file(end),
        }
        for meter in self._meters:
            files.update(meter.files(end))
        return Result(self.figures(end), files)

    def dashboard_result(self, end: float) -> Result:
        """Return the figures, and only those files that the dashboard draws."""
        self._deliver()
        files = {"series.csv": self._series_file(end)}
        for meter in (each for each in self._meters if each.has_charted_files):
            files.update(meter.charted_files(end))
        return Result(self.figures(end), files)

    def _pod_changed(self, change: Change) -> None:
        pod, now = change.value if change.parser is parse_pod else change.parsed(parse_pod), change.time
        if change.type == "MODIFIED":
            life = self._lives[change.key]
        elif change.type == "DELETED":
            life = self._lives.pop(change.key)
        else:
            predates = not now and pod.phase != "Pending"
            measured = not predates and self._jobs.is_measured(pod, now)
            life = self._lives[change.key] = PodLife(pod, measured, now)
            life.predates_run, life.is_prefill = predates, not measured and PREFILL in pod.labels
            for hook in self._created:
                hook(life, now)
        if life.ended is not None:
            return
        before, life.pod = life.pod, pod
        if life.bound is None:
            if pod.node:
                life.bound = now
                if self._dead_nodes.had_death:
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
            if life.deleted is None and (pod.terminating or not pod.finished):
                life.deleted = now
            if self._dead_nodes.had_death:
                self._dead_nodes.pod_ended(life)
            for hook in self._ended:
                hook(life, now)
        elif pod.terminating and not before.terminating:
            life.deleted = now
            for hook in self._terminating:
                hook(life, now)

    def _node_changed(self, change: Change) -> None:
        for life in self._dead_nodes.node_changed(change):
            for hook in self._node_died_or_returned:
                hook(life, change.time)

    def _state(self) -> _State:
        """Note what a row of series.csv needs. Most rows are dropped as the grid coarsens, so they are built later."""
        utilization, held = self._utilization, self._uncreated.held_by_quota
        levels = utilization.allocatable.levels.copy(), utilization.requested.levels.copy()
        return _State(self._pods.levels(), len(self._jobs.waiting), held, *levels, dict(self._conflicts.counts))

    def _series_file(self, end: float) -> bytes:
        return as_csv([(time, state.row()) for time, state in self._series.rows(end)])


def _overrides(meter: Meter, name: str) -> bool:
    return getattr(type(meter), name) is not getattr(Meter, name)


def _likely_order(change: Change) -> tuple[int, int]:
    """Return a sort key for missed changes: other objects first, then pods that ended, then the other pods."""
    if change.resource != PODS:
        return (0, 0)
    ended = change.type == "DELETED" or change.parsed(parse_pod).finished
    return (1 if ended else 2, int(change.object["metadata"]["resourceVersion"]))
