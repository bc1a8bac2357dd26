"""Reads Prometheus text from Kubernetes' components, and works out what each process counted between scrapes."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from apiserver.model.input.fields import InputError
from apiserver.model.input.text_files import read_text

_START = "process_start_time_seconds"
CPU, CORES = "process_cpu_seconds_total", "go_sched_gomaxprocs_threads"
_ALWAYS_RISING = (CPU, "go_memstats_mallocs_total")
_COMPONENTS = {  # by the prefix of a metric that only that component has
    "scheduler_": "scheduler",
    "kubelet_": "kubelet",
    "job_controller_": "controllerManager",
    "node_collector_": "controllerManager",
    "apiserver_request_duration_seconds": "apiserver",
}

Series = tuple[str, frozenset[tuple[str, str]]]  # a sample's name and labels


class Histogram(NamedTuple):
    """A Prometheus histogram of times in seconds: their number, their sum and the buckets."""

    number: float
    total: float
    buckets: dict[float, float]  # by upper bound, the number of times up to that bound

    def above(self, bound: float) -> float:
        """Return how many times were certainly longer than `bound`."""
        return self.number - min((count for le, count in self.buckets.items() if le >= bound), default=self.number)


class Counts(NamedTuple):
    """What one process counted: since it started, or in the `seconds` between two scrapes."""

    components: frozenset[str]
    samples: dict[Series, float]
    seconds: float | None = None
    cores: int = 0  # how many cores the process may use; 0 if it does not say

    def sum(self, name: str, **wanted: Collection[str]) -> float:
        return sum(value for _, value in self.matching(name, wanted))

    def matching(self, name: str, wanted: dict[str, Collection[str]]) -> Iterable[tuple[dict[str, str], float]]:
        found = ((dict(labels), value) for (own, labels), value in self.samples.items() if own == name)
        return ((labels, value) for labels, value in found if all(labels.get(k, "") in wanted[k] for k in wanted))


class _Scrape(NamedTuple):
    counts: Counts
    started: float | None
    time: float


def histogram(processes: Iterable[Counts], name: str, **wanted: Collection[str]) -> Histogram:
    """Return the histogram summed over the processes and over the series with the wanted labels.

    Only the bucket bounds that all processes have are kept.
    """
    number = total = 0.0
    per_process: list[dict[float, float]] = []
    for counts in processes:
        number += counts.sum(f"{name}_count", **wanted)
        total += counts.sum(f"{name}_sum", **wanted)
        buckets: dict[float, float] = defaultdict(float)
        for labels, value in counts.matching(f"{name}_bucket", wanted):
            buckets[float(labels["le"])] += value
        per_process += [buckets] if buckets else []
    bounds = sorted(set.intersection(*map(set, per_process))) if per_process else []
    return Histogram(number, total, {le: sum(each[le] for each in per_process) for le in bounds})


def read_scrapes(paths: Sequence[Path], metrics: Sequence[str], interval: float | None = None) -> list[Counts]:
    """Return what each process counted.

    The files may be in any order. Two scrapes are of one process if they show the same start time and no counter fell.
    """
    scrapes = sorted((_read(path, metrics) for path in paths), key=lambda each: sum(each.counts.samples.values()))
    processes: list[list[_Scrape]] = []
    for scrape in scrapes:
        if same := [each for each in processes if _precedes(each[-1], scrape)]:
            min(same, key=len).append(scrape)
        else:
            processes.append([scrape])
    return [_difference(each[0], each[-1], interval) if len(each) > 1 else each[0].counts for each in processes]


def _read(path: Path, metrics: Sequence[str]) -> _Scrape:
    """Read one scrape. Only the wanted lines are parsed, because an API server's has tens of thousands."""
    lines = read_text(path, allow_nul=True).split("\n")  # the node controller has a NUL in each zone's name
    wanted = (*metrics, *_ALWAYS_RISING, _START)
    components = frozenset(name for start, name in _COMPONENTS.items() if any(line.startswith(start) for line in lines))
    samples: dict[Series, float] = defaultdict(float)
    time = path.stat().st_mtime
    for number, line in enumerate(lines, 1):
        if not line.startswith(wanted):
            continue
        try:
            (sample,) = (each for family in text_string_to_metric_families(line) for each in family.samples)
            float(sample.labels["le"] if sample.name.endswith("_bucket") else 0)
        except (ValueError, IndexError, KeyError):
            raise InputError(f"{path}:{number}: is not Prometheus text") from None
        if math.isfinite(sample.value) and not sample.name.endswith("_created"):
            samples[sample.name, frozenset(sample.labels.items())] += sample.value
            time = time if sample.timestamp is None else float(sample.timestamp)
    if not (samples or components):
        raise InputError(f"{path}: has no metric of a Kubernetes component. It should be what /metrics gives")
    starts = [samples.pop(series) for series in list(samples) if series[0] == _START]
    cores = max((samples.pop(series) for series in list(samples) if series[0] == CORES), default=0)
    return _Scrape(Counts(components, dict(samples), cores=max(0, int(cores))), min(starts, default=None), time)


def _precedes(earlier: _Scrape, later: _Scrape) -> bool:
    before, after = earlier.counts, later.counts
    return (
        earlier.started == later.started
        and before.components <= after.components
        and all(after.samples.get(series, 0.0) >= value for series, value in before.samples.items())
    )


def _difference(first: _Scrape, last: _Scrape, interval: float | None) -> Counts:
    before = first.counts.samples
    samples = {series: value - before.get(series, 0.0) for series, value in last.counts.samples.items()}
    seconds = interval or last.time - first.time
    return Counts(last.counts.components, samples, seconds if interval or seconds >= 1 else None, last.counts.cores)
