"""The cluster as Prometheus metrics, read from the recorder at each scrape."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from apiserver.model.core.pod import Pod
from apiserver.model.objects import condition_of
from apiserver.registry.registry import Registry
from emulator.measure.meters.conflicts import KINDS as CONFLICT_KINDS
from emulator.measure.meters.conflicts import ConflictMeter
from emulator.measure.meters.pod_timings import Buckets, PodTimings
from emulator.measure.meters.pods import PodMeter
from emulator.measure.recorder import Recorder

_QUEUES = ("active", "unschedulable", "gated")
_PODS_SO_FAR = ("created", "bound", "started", "succeeded", "failed", "deleted", "rejected", "evicted", "preempted")

Values = Mapping[Any, float]  # by the labels' values


def recorded_metrics(recorder: Recorder) -> Iterator[Metric]:
    yield from _placements(recorder)
    yield from _pods(recorder.meter(PodMeter), recorder.meter(PodTimings))


def stored_metrics(registry: Registry) -> Iterator[Metric]:
    stored = [
        (kind, len(registry.cache.objects(kind.resource))) for kind in registry.kinds.values() if not kind.view_of
    ]
    by_group = {(kind.group, kind.plural): count for kind, count in stored}
    yield _gauge("apiserver_resource_objects", "Stored objects.", ["group", "resource"], by_group)
    by_resource = {(kind.resource,): count for kind, count in stored}
    yield _gauge("apiserver_storage_objects", "Stored objects, by the older name.", ["resource"], by_resource)
    yield GaugeMetricFamily("schedlab_clock_seconds", "Emulated time.", registry.clock.now())


def _placements(recorder: Recorder) -> Iterator[Metric]:
    """Yield the counts by scheduler. A replica that the scenario does not name counts as a scheduler of its own."""
    scheduler_of = {replica: name for name, replicas in recorder.plan.replicas.items() for replica in replicas}
    counts: Counter[tuple[str, str]] = Counter()
    for (kind, replica), count in recorder.meter(ConflictMeter).by_replica.items():
        counts[kind, scheduler_of.get(replica, replica)] += count
    names = sorted({*recorder.plan.replicas, *(name for _, name in counts)})
    conflicts = {(kind, name): counts[kind, name] for name in names for kind in CONFLICT_KINDS}
    yield _counter("schedlab_conflicts", "Placements lost to a conflict.", ["kind", "scheduler"], conflicts)
    attempts = {(name,): counts["attempts", name] for name in names}
    yield _counter("schedlab_placement_attempts", "Placements sent.", ["scheduler"], attempts)
    results = {(name, "error"): counts["atCommit", name] for name in names} | {
        (name, "scheduled"): counts["attempts", name] - counts["atCommit", name] for name in names
    }
    yield _counter("scheduler_schedule_attempts", "Placements sent, by result.", ["profile", "result"], results)


def _pods(meter: PodMeter, timings: PodTimings) -> Iterator[Metric]:
    pods = [life.pod for life in meter.unfinished.values()]
    queues = Counter(_queue_of(pod) for pod in pods if not pod.node)
    pending = {(queue,): queues[queue] for queue in _QUEUES}
    yield _gauge("scheduler_pending_pods", "Pods without a node.", ["queue"], pending)
    yield _histogram("scheduler_pod_scheduling_sli_duration_seconds", "Created to bound.", timings.to_bound)
    yield _histogram("kubelet_pod_start_sli_duration_seconds", "Created to running.", timings.to_running)
    running = sum(pod.phase == "Running" for pod in pods)
    yield GaugeMetricFamily("kubelet_running_pods", "Running pods, on all nodes.", running)
    rejections = {(reason,): count for reason, count in timings.rejections.items()}
    yield _counter("kubelet_admission_rejections", "Pods that a kubelet refused.", ["reason"], rejections)
    so_far = {(event,): meter.counts[event] for event in _PODS_SO_FAR}
    yield _counter("schedlab_pods", "The result's pod counts.", ["event"], so_far)


def _queue_of(pod: Pod) -> str:
    """Return the pod's scheduling queue, going by the pod's fields. A pod in backoff looks unschedulable."""
    if pod.raw["spec"].get("schedulingGates"):
        return "gated"
    reason = (condition_of(pod.raw, "PodScheduled") or {}).get("reason")
    return "unschedulable" if reason in ("Unschedulable", "Schedulable", "SchedulingSkipped") else "active"


def _counter(name: str, what: str, labels: Sequence[str], values: Values) -> Metric:
    return _filled(CounterMetricFamily(name, what, labels=labels), values)


def _gauge(name: str, what: str, labels: Sequence[str], values: Values) -> Metric:
    return _filled(GaugeMetricFamily(name, what, labels=labels), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Values) -> Metric:
    for labels, value in sorted(values.items()):
        family.add_metric(labels, value)
    return family


def _histogram(name: str, what: str, buckets: Buckets) -> Metric:
    return HistogramMetricFamily(name, f"{what} In emulated seconds.", buckets.cumulative(), buckets.sum)
