"""What containers really use: the result's `usage`, containers.csv, and the figures behind live readouts."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypedDict

from cachetools import FIFOCache

from apiserver.model.core.pod import Pod, as_allocated, container_statuses
from apiserver.model.core.shape import Shape
from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.samples import Sample
from apiserver.model.use import ContainerExit, ContainerUse, NodeStall, PodReleased, Use
from apiserver.model.values.quantity import GPU, Resources
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, ratio
from emulator.measure.meters.resources.tracks import Stall, Track, area
from emulator.measure.meters.resources.utilization import UtilizationMeter
from emulator.measure.output.spool import spooled_table
from emulator.measure.statistics.areas import Areas
from emulator.measure.styles import percent
from emulator.spec.figures import ByName
from emulator.spec.plan import Plan
from kubelet.config import DEFAULT_CONFIG
from kubelet.kernel.cgroups import usual_use
from kubelet.pods.spec import spec_of

ENDED_PODS_KEPT = 1000  # for their logs

_METERED = ("cpu", "memory", "ephemeral-storage")  # a running pod uses all that it requests of other resources


@dataclass(slots=True)
class _SampledPod:
    """A pod whose kubelet sends samples of its use. The final status and the final sample may come in either order."""

    life: PodLife
    tracks: dict[str, Track] = field(default_factory=lambda: defaultdict(Track))
    released: bool = False

    def clamp(self, time: float) -> float:
        return time if self.life.ended is None else min(time, self.life.ended)


class NodePressure(NamedTuple):
    """A node's pressure (PSI) counters, as of the kubelet's last sample."""

    last: NodeStall = NodeStall("", 0.0, 0.0, 0.0, 0.0)
    cpu: Stall = Stall()
    memory: Stall = Stall()
    memory_full: Stall = Stall()

    def at(self, now: float) -> "NodePressure":
        last, seconds = self.last, max(0.0, now - self.last.time)
        cpu, memory = self.cpu.after(last.cpu, seconds), self.memory.after(last.memory, seconds)
        return NodePressure(last, cpu, memory, self.memory_full.after(last.memory_full, seconds))


class UsageFigures(TypedDict):
    """The result's fields that come from UsageMeter."""

    usage: ByName


class UsageMeter(Meter):
    """Gives `usage` and containers.csv. A Running pod for which no kubelet sends samples uses its requests."""

    position = 70
    shows = (Figure("usage", style=percent, is_mean_over_time=True),)
    samples = (ContainerUse, ContainerExit, PodReleased, NodeStall)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.unfinished: dict[str, PodLife] = {}  # bound pods, by UID
        self.pressures: dict[str, NodePressure] = {}
        self.ended_cpu: dict[str, float] = defaultdict(float)  # by node: CPU seconds of pods that have ended
        self._utilization, self._as_requested = shared.meter(UtilizationMeter), Areas(plan.warmup)
        self._using: dict[str, Resources] = {}
        self._sampled: dict[str, _SampledPod] = {}
        self._closed: FIFOCache[str, dict[str, Track]] = FIFOCache(ENDED_PODS_KEPT)
        self._reported = dict.fromkeys(_METERED, 0.0)  # the sampled use, summed over time
        self._rows = spooled_table("containers")

    def tracks(self, uid: str) -> dict[str, Track]:
        """Return a pod's tracks by container name. Containers of which nothing is known are left out."""
        if sampled := self._sampled.get(uid):
            return dict(sampled.tracks)
        life = self.unfinished.get(uid)
        if life is None or life.started is None or not behaviour_of(life.pod).plain:
            return self._closed.get(uid, {})
        name, use = _plain_use(as_allocated(life.pod).shape)
        (track := Track()).change(life.started, use)
        return {name: track}

    def bound(self, life: PodLife, now: float) -> None:
        self.unfinished[life.pod.uid] = life

    def started(self, life: PodLife, now: float) -> None:
        uid, requests = life.pod.uid, life.pod.shape.requests
        if life.pod.gpus:
            requests = requests | {GPU: sum(milli for _, milli in life.pod.gpus)}
        amounts = self._using[uid] = _unmetered(requests) if uid in self._sampled else requests
        self._as_requested.step(amounts, 1, now)
        if life.on_dead_node:
            self.node_died_or_returned(life, now)

    def node_died_or_returned(self, life: PodLife, now: float) -> None:
        """Update the use of devices. The kubelet's samples cover only CPU, memory and disk."""
        if life.started is not None:
            self._as_requested.step(_unmetered(self._using[life.pod.uid]), -1 if life.on_dead_node else 1, now)

    def ended(self, life: PodLife, now: float) -> None:
        pod = life.pod
        self.unfinished.pop(pod.uid, None)
        sampled = self._sampled.get(pod.uid)
        if life.started is not None:
            if sampled is None and not behaviour_of(pod).plain:
                sampled = self._open(life)
            if life.on_dead_node:
                self._as_requested.step(_unmetered(self._using[pod.uid]), 1, now)
            self._as_requested.step(self._using.pop(pod.uid), -1, now)
            if sampled is None:
                if self.plan.files:
                    self._rows.add(_plain_row(pod, now - life.started))
                self.ended_cpu[pod.node] += _plain_use(as_allocated(pod).shape)[1].cpu.value * (now - life.started)
        if sampled and sampled.released:
            self._close(sampled, now)

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, ContainerUse | ContainerExit | PodReleased | NodeStall)
        if not isinstance(sample, PodReleased) and self.plan.until is not None and sample.time > self.plan.until:
            return
        if isinstance(sample, NodeStall):
            before = self.pressures.get(sample.node, NodePressure())
            self.pressures[sample.node] = before.at(sample.time)._replace(last=sample)
            return
        life = self.unfinished.get(sample.pod)
        sampled = self._sampled.get(sample.pod) or (self._open(life) if life else None)
        if sampled is None:
            return
        if isinstance(sample, PodReleased):
            sampled.released = True
            if sampled.life.ended is not None:
                self._close(sampled, sampled.life.ended)
        else:
            use = sample.use if isinstance(sample, ContainerUse) else None
            self._change(sampled.tracks[sample.container], sampled.clamp(sample.time), use)

    def figures(self, end: float) -> UsageFigures:
        areas, allocatable = dict(self._reported), self._utilization.allocatable
        for sampled in self._sampled.values():
            for track in sampled.tracks.values():
                self._add_areas(areas, track, sampled.clamp(end))
        return {
            "usage": {
                name: ratio(self._as_requested.area(name, end) + areas.get(name, 0.0), allocatable.area(name, end))
                for name in sorted(allocatable.levels.keys() - {"pods"})
            }
        }

    def files(self, end: float) -> dict[str, bytes]:
        rows = [row for sampled in self._sampled.values() for row in _rows(sampled, sampled.clamp(end))]
        for uid, life in self.unfinished.items():
            if life.started is not None and uid not in self._sampled and behaviour_of(life.pod).plain:
                rows.append(_plain_row(life.pod, max(0.0, end - life.started)))
        return {"containers.csv": self._rows.contents(rows)}

    def _open(self, life: PodLife) -> _SampledPod:
        """Begin to follow a pod's samples. They go back to the pod's start, so the use assumed so far is taken back."""
        uid = life.pod.uid
        if life.started is not None:
            self._as_requested.step(self._using[uid], -1, life.started)
            self._using[uid] = _unmetered(self._using[uid])
            self._as_requested.step(self._using[uid], 1, life.started)
        sampled = self._sampled[uid] = _SampledPod(life)
        return sampled

    def _close(self, sampled: _SampledPod, now: float) -> None:
        pod = sampled.life.pod
        for track in sampled.tracks.values():
            self._change(track, now, None)
            self.ended_cpu[pod.node] += track.all_runs(now).cpu
        for row in _rows(sampled, now):
            self._rows.add(row)
        self._closed[pod.uid] = dict(self._sampled.pop(pod.uid).tracks)

    def _change(self, track: Track, time: float, use: Use | None) -> None:
        self._add_areas(self._reported, track, time)
        track.change(time, use)

    def _add_areas(self, areas: dict[str, float], track: Track, until: float) -> None:
        if (use := track.use) and until > self.plan.warmup:
            unmeasured, seconds = max(0.0, self.plan.warmup - track.since), max(0.0, until - track.since)
            for name, line in zip(_METERED, (use.cpu * 1000, use.working_set, use.disk), strict=True):
                areas[name] += area(line, use.lasts, seconds) - area(line, use.lasts, unmeasured)


def _unmetered(requests: Resources) -> Resources:
    return {name: amount for name, amount in requests.items() if name not in _METERED}


@lru_cache(maxsize=16384)
def _plain_use(shape: Shape) -> tuple[str, Use]:
    (container,) = spec_of(shape).containers
    return container.name, usual_use(container, DEFAULT_CONFIG)


def _plain_row(pod: Pod, seconds: float) -> tuple[Any, ...]:
    name, use = _plain_use(as_allocated(pod).shape)
    usage, periods = round(use.cpu.value * seconds * 1e6), round(use.trouble.periods * seconds)
    return pod.namespace, pod.name, name, 0, usage, periods, 0, 0, int(use.heap.value), None, None


def _rows(sampled: _SampledPod, now: float) -> list[tuple[Any, ...]]:
    pod, rows = sampled.life.pod, []
    statuses = container_statuses(pod)
    for name in (each.name for each in spec_of(pod.shape).containers):
        track = sampled.tracks.get(name) or Track()
        counters, bursts = track.all_runs(now), track.burst_times(now)
        rows.append(
            (
                *(pod.namespace, pod.name, name, statuses.get(name, {}).get("restartCount", 0)),
                *(round(counters.cpu * 1e6), round(counters.periods), round(counters.throttled_periods)),
                *(round(counters.throttled * 1e6), round(counters.memory_peak)),
                *([round(seconds * 1000, 3) for seconds in bursts] if bursts else (None, None)),
            )
        )
    return rows
