"""Derives from a cluster's metrics the scenario keys that describe it. docs/guides/upstream.md gives the reasons."""

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from apiserver.model.objects import Obj, merge_patch
from apiserver.model.values.duration import format_duration
from emulator.experiments.forecasts.lognormal_fit import likeliest_sigma
from emulator.experiments.forecasts.scrapes import CORES, CPU, Counts, Histogram, histogram, read_scrapes
from emulator.runtime.upstream.limits import DEFAULT_LIMITS


class _Source(NamedTuple):
    """A metric, the program that exports it, and the label values that count."""

    metric: str
    program: str
    labels: dict[str, Collection[str]] = {}


_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")
_POD_WRITES: dict[str, Collection[str]] = {
    "resource": ("pods",),
    "subresource": ("", "status", "binding"),
    "verb": ("POST", "PUT", "PATCH", "APPLY"),
}
_TIMES = {
    "thinkTime.task": _Source("scheduler_scheduling_algorithm_duration_seconds", "kube-scheduler"),
    "latency.request": _Source("apiserver_request_duration_seconds", "kube-apiserver", _POD_WRITES),
    "latency.watch": _Source("etcd_request_duration_seconds", "kube-apiserver", {"operation": ("get",)}),
    "latency.start": _Source("kubelet_pod_start_duration_seconds", "kubelet"),
}
_REQUESTS = "apiserver_request_total"
_LIMITER = "rest_client_rate_limiter_duration_seconds"
# For each component, a count of requests that all went through the same token bucket.
_SPENDING = {
    "scheduler": _Source("scheduler_schedule_attempts_total", "kube-scheduler", {"result": ("scheduled",)}),
    "controllerManager": _Source("job_controller_job_pods_creation_total", "kube-controller-manager"),
    "kubelet": _Source("kubelet_started_pods_total", "kubelet"),
}
_WAIT_SECONDS = 0.005  # the limiter's first bucket: a request that took longer has waited for a token
_FEWEST_WAITS = 10
_LEAST_BUSY = 1 / 3  # of the cores. Below this, most of the CPU goes to other things than writes
_LEAST_RISE = 2  # times as many writes in a busy spell as in a quiet one
_CAPACITY = "controlPlane.capacity"
_MARGIN = 1.15  # the factor by which the default must miss the metrics' bounds to be replaced


class _Load(NamedTuple):
    """How hard a control plane worked."""

    cores: int
    cpu: float  # cores in use
    writes: float  # a second


class Finding(NamedTuple):
    """One scenario key, with the value that the metrics give for it."""

    key: str  # as in latency.request
    value: Any
    basis: str  # the metric, and what it showed


class Calibration(NamedTuple):
    """The keys that the metrics gave, and a line of explanation for each key that they did not give."""

    findings: list[Finding]
    missed: list[str]

    def keys(self) -> Obj:
        document: Obj = {}
        for key, value, _ in self.findings:
            section, name = key.split(".")
            document = merge_patch(document, {section: {name: value}})
        return document


def calibrate(
    paths: Sequence[Path], interval: float | None = None, busy: Sequence[Path] = (), busy_interval: float | None = None
) -> Calibration:
    """Return the keys that these scrapes give. Those of a `busy` spell give the limits and the capacity.

    Raises InputError.
    """
    metrics = [_LIMITER, _REQUESTS, CORES, *(source.metric for source in (*_TIMES.values(), *_SPENDING.values()))]
    processes, found = read_scrapes(paths, metrics, interval), Calibration([], [])
    loaded = read_scrapes(busy, metrics, busy_interval) if busy else processes
    for key, source in _TIMES.items():
        times = histogram(processes, source.metric, **source.labels)
        if times.number > 0:
            basis = f"{source.metric}: mean {_duration(times.total / times.number)} of {times.number:,.0f}"
            found.findings.append(Finding(key, distribution_of(times), basis))
        else:
            found.missed.append(_missed(key, source, processes))
    for component, source in _SPENDING.items():
        key, own = f"controlPlane.{component}", [each for each in loaded if each.components == {component}]
        if limits := sorted(_limits(component, source, own)):
            qps, basis = limits[(len(limits) - 1) // 2]
            usual_qps, usual_burst = DEFAULT_LIMITS[component]
            burst = max(1, round(qps * usual_burst / usual_qps))
            found.findings.append(
                Finding(key, {"qps": round(qps) if qps >= 10 else float(f"{qps:.2g}"), "burst": burst}, basis)
            )
        else:
            found.missed.append(_missed(key, source._replace(metric=_LIMITER), own))
    if isinstance(capacity := _capacity(loaded, processes if busy else None), Finding):
        found.findings.append(capacity)
    else:
        found.missed.append(capacity)
    return found


def _capacity(busy: list[Counts], quiet: list[Counts] | None) -> Finding | str:
    """Return the control plane's capacity, or the reason why the metrics do not give it.

    With a quiet spell to subtract, the programs' idle work is left out of what a write costs.
    """
    load, base = _load_of(busy), _load_of(quiet) if quiet else _Load(0, 0.0, 0.0)
    if isinstance(load, str):
        return f"in the busy spell, {load}" if quiet else load
    if isinstance(base, str):
        return f"in the quiet spell, {base}"
    if quiet and _programs(quiet) != _programs(busy):
        why = "the two spells have scrapes of different programs"
    elif (share := load.cpu / load.cores) < _LEAST_BUSY:
        why = f"{CPU} shows the control plane's cores {share:.0%} busy, which is too idle to tell what a write costs"
    elif load.writes < _LEAST_RISE * base.writes or load.cpu <= base.cpu:
        why = (
            f"the busy spell, with {load.writes:,.0f} writes a second on {load.cpu:.2f} cores, is too like the other, "
            f"with {base.writes:,.0f} on {base.cpu:.2f}"
        )
    else:
        cpu, writes, more = load.cpu - base.cpu, load.writes - base.writes, " more" if quiet else ""
        basis = f"{CPU}: {cpu:.2f}{more} cores for {writes:,.0f}{more} writes a second"
        return Finding(_CAPACITY, {"cores": load.cores, "cpuPerWrite": _duration(cpu / writes)}, basis)
    return f"{why}, so {_CAPACITY} is left out"


def _programs(processes: list[Counts]) -> set[frozenset[str]]:
    return {each.components for each in processes if "kubelet" not in each.components}


def _load_of(processes: list[Counts]) -> _Load | str:
    """Return the load between two scrapes, or the reason why the metrics do not give it.

    Every program but the kubelets is taken to share the API servers' cores, as on a control-plane node. Reads are not
    counted, as one costs about a fifth of a write.
    """
    servers = [each for each in processes if "apiserver" in each.components]
    cores, writes = sum(each.cores for each in servers), sum(each.sum(_REQUESTS, verb=_WRITES) for each in servers)
    seconds = sum(each.sum(CPU) for each in processes if "kubelet" not in each.components)
    if not (cores and writes > 0 and seconds > 0):
        return _missed(_CAPACITY, _Source(CORES if writes and seconds else _REQUESTS, "kube-apiserver"), processes)
    if not (window := max(each.seconds or 0.0 for each in servers)):
        return f"{CPU} needs two scrapes to show how busy the cores were, so {_CAPACITY} is left out"
    return _Load(cores, seconds / window, writes / window)


def distribution_of(times: Histogram) -> Obj | str:
    """Return a lognormal with the histogram's exact mean, or the mean alone if all times are in one bucket."""
    mean, sigma = times.total / times.number, likeliest_sigma(times)
    if sigma is None:
        return _duration(max(mean, 0.0))
    return {"lognormal": {"median": _duration(mean / math.exp(sigma**2 / 2)), "sigma": sigma}}


def _limits(component: str, spending: _Source, processes: list[Counts]) -> Iterator[tuple[float, str]]:
    """Yield each process's QPS limit, with its basis.

    No metric states the limit, but two metrics bound it. The default stands unless those bounds rule it out.
    """
    usual_qps, usual_burst = DEFAULT_LIMITS[component]
    for counts in processes:
        waits = histogram([counts], _LIMITER)
        if waits.number <= 0:
            continue
        # Of n requests that wait, the k-th waits at most k/qps. That is reached when all come at once.
        waited = waits.above(_WAIT_SECONDS)
        most = waited * (waited + 1) / (2 * waits.total) if waited >= _FEWEST_WAITS else math.inf
        # In t seconds a bucket gives out at most burst + t * qps tokens.
        spent = counts.sum(spending.metric, **spending.labels)
        least = spent / (counts.seconds + usual_burst / usual_qps) if counts.seconds else 0.0
        if most * _MARGIN < usual_qps:
            yield most, f"{_LIMITER}: at most this, as {waited:,.0f} requests waited {_duration(waits.total)} in all"
        elif least > usual_qps * _MARGIN:
            yield least, f"{spending.metric}: at least this, as it rose by {spent:,.0f} in {counts.seconds:.0f} s"
        else:
            yield usual_qps, f"{_LIMITER}: the default fits; {waited:,.0f} of {waits.number:,.0f} requests waited"


def _missed(key: str, source: _Source, processes: list[Counts]) -> str:
    is_there = any(name.startswith(source.metric) for each in processes for name, _ in each.samples)
    what = "has counted nothing that applies" if is_there else "is in none of the files"
    return f"{source.metric} of {source.program} {what}, so {key} is left out"


def _duration(seconds: float) -> str:
    """Format the duration to three significant digits."""
    rounded = float(f"{seconds:.3g}")
    return f"{round(rounded * 1000, 3):g}ms" if rounded < 1 else format_duration(rounded)
