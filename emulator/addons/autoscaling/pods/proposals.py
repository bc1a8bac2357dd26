"""How many replicas one of an HPA's metrics asks for. Amounts are in thousandths, as upstream's are."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape, container_resources, is_sidecar
from apiserver.model.emulation.scrapes import RESOLUTION, SCRAPE_AGE
from apiserver.model.objects import EMPTY, Obj, condition_of, parse_timestamp
from apiserver.model.values.curve import ZERO, Line
from apiserver.model.values.quantity import format_quantity, parse_quantity
from apiserver.model.values.selectors import Selector, label_selector
from emulator.addons.autoscaling.pods.workloads import Scale

TOLERANCE = 0.1
CPU_INITIALIZATION_SECONDS, INITIAL_READINESS_SECONDS = 300, 30

_unix = lru_cache(maxsize=8192)(parse_timestamp)


class MetricError(Exception):
    """A metric cannot be read. The message is upstream's."""


class MetricSpec(NamedTuple):
    """One entry of an HPA's `metrics`, parsed."""

    type: str
    key: str  # the key that holds its source, in a spec or a status
    source: Obj
    name: str
    measure: str  # averageUtilization, averageValue or value
    target: int

    @property
    def selector(self) -> Selector:
        return label_selector(self.source.get("metric", EMPTY).get("selector") or {})

    @property
    def description(self) -> str:
        if self.type.endswith("Resource"):
            what = f"{self.name} {'container ' * (self.type != 'Resource')}resource"
            return what + " utilization (percentage of request)" * (self.measure == "averageUtilization")
        return f"{self.source.get('describedObject', EMPTY).get('kind') or self.type.lower()} metric {self.name}"


def parse_metric(raw: Obj) -> MetricSpec:
    key = raw["type"][0].lower() + raw["type"][1:]
    source = raw[key]
    target, other = source["target"], "averageUtilization" if key.endswith("esource") else "value"
    measure = "averageValue" if key == "pods" or other not in target or target["type"] == "AverageValue" else other
    measure = measure if measure in target else other
    amount = target[measure] if measure == "averageUtilization" else math.ceil(parse_quantity(target[measure]) * 1000)
    return MetricSpec(raw["type"], key, source, source.get("metric", source)["name"], measure, amount)


@dataclass(slots=True)
class Gauge:
    """One metric over a target's pods as they stand, for any time until a pod changes."""

    spec: MetricSpec
    scale: Scale
    total: Line = ZERO  # the sum over the ready pods, as a line from time 0
    # Each pair is a count of pods and their weight. The weight is their requests for a utilization, else the count.
    ready: tuple[int, int] = (0, 0)
    unready: tuple[int, int] = (0, 0)
    missing: tuple[int, int] = (0, 0)
    lasts: float = math.inf  # seconds until a pod counts differently

    def at(self, time: float) -> tuple[int, int]:
        """Return the proposed replicas, and the metric's value in the terms of its target."""
        spec, current, (count, weight) = self.spec, self.scale.wanted, self.ready
        total = max(0, round(self.total.after(time)))
        if spec.type in ("Object", "External"):
            if spec.measure == "value":
                return current if _tolerated(total / spec.target) else math.ceil(total / spec.target * count), total
            present = self.scale.present
            if present and _tolerated(total / (spec.target * present)):
                return present, math.ceil(total / present)
            return math.ceil(total / spec.target), math.ceil(total / max(1, present))
        percent = spec.measure == "averageUtilization"
        unit = 100 if percent else 1
        shown = total * unit // weight
        ratio = shown / spec.target
        if not (self.missing[0] or (self.unready[0] and ratio > 1)):
            return current if _tolerated(ratio) else math.ceil(ratio * count), shown
        if ratio < 1:
            total += self.missing[1] * (max(100, spec.target) if percent else spec.target) // unit
        for more, heavier in (self.missing, self.unready) if ratio > 1 else (self.missing,) * (ratio < 1):
            count, weight = count + more, weight + heavier
        again = total * unit // weight / spec.target
        proposal = math.ceil(again * count)
        against = (ratio - 1) * (again - 1) < 0 or (again - 1) * (proposal - current) < 0
        return current if _tolerated(again) or against else proposal, shown

    def status(self, time: float) -> Obj:
        spec, shown = self.spec, self.at(time)[1]
        current: Obj = {spec.measure: _quantity(shown)}
        if spec.measure == "averageUtilization":
            mean = max(0, round(self.total.after(time))) // self.ready[0]
            current = {spec.measure: shown, "averageValue": _quantity(mean)}
        return {
            "type": spec.type,
            spec.key: {k: v for k, v in spec.source.items() if k != "target"} | {"current": current},
        }


def gauge_of(
    spec: MetricSpec,
    scale: Scale,
    pods: Iterable[Pod],
    use: dict[str, dict[str, list[float]]],
    named: Callable[[], Line | None],
    unix_now: float,
) -> Gauge:
    gauge, pods = Gauge(spec, scale), [pod for pod in pods if not pod.terminating and pod.phase != "Failed"]
    if not spec.type.endswith("Resource"):
        if (line := named()) is None:
            wanted = "that name" + " whose labels match the selector" * bool(spec.selector)
            raise MetricError(f"unable to get metric {spec.name}: the scenario's `metrics` has none of {wanted} now")
        ready = sum((condition_of(pod.raw, "Ready") or EMPTY).get("status") == "True" for pod in pods)
        pending = sum(pod.phase == "Pending" for pod in pods)
        if not ready and spec.type == "Pods":
            raise MetricError(f"unable to get metric {spec.name}: no metrics returned from custom metrics API")
        silent = len(pods) - ready - pending
        return Gauge(spec, scale, line * 1000, (ready, ready), (pending, pending), (silent, silent))
    is_cpu, only, value, slope = spec.name == "cpu", spec.source.get("container"), 0.0, 0.0
    column, tallies = 0 if is_cpu else 2, [[0, 0], [0, 0], [0, 0]]
    for pod in pods:
        weight = _request(pod.shape, spec.name, only) if spec.measure == "averageUtilization" else 1
        if isinstance(weight, str):
            raise MetricError(f"failed to get {spec.name} utilization: {weight} of Pod {pod.name}")
        lines = use.get(pod.uid) if spec.name in ("cpu", "memory") else None
        if pod.phase == "Pending":
            group = 1
        elif not lines or (only and only not in lines):
            group = 2
        elif is_cpu and (wait := _cpu_unready_for(pod, unix_now)):
            group, gauge.lasts = 1, min(gauge.lasts, wait)
        else:
            group = 0
            for numbers in [lines[only]] if only else lines.values():
                value, slope = value + numbers[column], slope + numbers[column + 1]
        tallies[group][0] += 1
        tallies[group][1] += weight
    gauge.total = Line(value * 1000, slope * 1000)
    gauge.ready, gauge.unready, gauge.missing = ((count, weight) for count, weight in tallies)
    if not gauge.ready[1]:
        cause = "did not receive metrics for targeted pods (pods might be unready)"
        raise MetricError(f"failed to get {spec.name} utilization: {cause}", gauge.lasts)
    return gauge


def _tolerated(ratio: float) -> bool:
    return 1 - TOLERANCE <= ratio <= 1 + TOLERANCE


def _quantity(thousandths: int) -> str:
    return format_quantity(Fraction(thousandths, 1000))


def _cpu_unready_for(pod: Pod, now: float) -> float:
    """Return the seconds for which the pod's CPU metric is to be ignored, if the pod stays as it is."""
    ready, start = condition_of(pod.raw, "Ready"), pod.raw["status"].get("startTime")
    if not (ready and start):
        return math.inf
    started, changed = _unix(start), _unix(ready.get("lastTransitionTime") or start)
    young = max(0.0, started + CPU_INITIALIZATION_SECONDS - now)
    if ready.get("status") == "False":
        return young or (math.inf if changed < started + INITIAL_READINESS_SECONDS else 0.0)
    return min(young, max(0.0, changed + RESOLUTION + SCRAPE_AGE - now))


@lru_cache(maxsize=4096)
def _request(shape: Shape, resource: str, only: str | None) -> int | str:
    """Return the pod's request for the resource, or the message that names a container without one."""
    spec, unit, total = shape.spec, 1 if resource == "cpu" else 1000, 0
    if not only and resource in (whole := container_resources(spec)):
        return whole[resource] * unit
    for container in (*spec["containers"], *filter(is_sidecar, spec.get("initContainers") or ())):
        if only in (None, container["name"]):
            if (amount := container_resources(container).get(resource)) is None:
                return f"missing request for {resource} in container {container['name']}"
            total += amount * unit
    return total
