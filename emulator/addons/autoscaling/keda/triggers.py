"""The triggers of a ScaledObject or a ScaledJob, parsed."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apiserver.model.input.fields import Field, suggestion
from apiserver.model.schema.conformance import Path
from apiserver.model.values.cron import Cron, parse_cron
from apiserver.model.values.quantity import parse_quantity
from apiserver.model.values.randomness import stable_hash
from apiserver.model.values.selectors import Selector, parse_selector
from emulator.addons.autoscaling.keda.scalers import (
    EXTERNAL,
    NAMING_KEYS,
    SCALERS,
    SEVERAL_TARGETS,
    STREAM_GROUP,
    Scaler,
)

RESOURCES = ("cpu", "memory")
_TARGET_KEYS = {key for scaler in (*SCALERS.values(), STREAM_GROUP) for key in scaler.targets}


class Trigger(NamedTuple):
    """What one trigger measures, and its target."""

    type: str
    name: str  # by which a formula knows it
    metric: str  # the name of its external metric in the HPA
    target_type: str
    target: float
    activation: float = 0.0
    sources: tuple[str, ...] = ()  # the names under which the scenario's metric is looked up
    is_cached: bool = False
    container: str = ""
    window: tuple[Cron, Cron, int] | None = None  # a cron trigger's start, end and replicas
    pods: Selector | None = None  # the pods that a kubernetes-workload trigger counts
    consumers: str = ""  # a Kafka trigger's limit: "partitions", "even" for a divisor of them, or none

    @property
    def is_external(self) -> bool:
        return self.type not in RESOURCES

    def lag_within(self, lag: float, partitions: int) -> float:
        """Return the lag that a Kafka trigger reports, so that no consumer is left without a partition."""
        if self.consumers == "even":
            counts = (n for n in range(1, partitions + 1) if not partitions % n and n * self.target >= lag)
            return next(counts, partitions) * self.target
        return partitions * self.target if lag // self.target > partitions else lag

    def is_active_at(self, value: float) -> bool:
        return value >= self.activation if self.type == "github-runner" else value > self.activation


def parse_triggers(listed: Field) -> list[Trigger]:
    entries, names = listed.entries() or listed.fail("needs at least one trigger"), set()
    for entry in entries:
        if (name := entry["name"].text("")) and name in names:
            entry["name"].fail("is the name of another trigger too")
        names.add(name)
    return [each for index, entry in enumerate(entries) for each in _measures(entry, index)]


def trigger_warnings(listed: Field) -> Iterator[tuple[Path, str]]:
    """Yield each part of valid triggers that real KEDA would ignore, or would fail to run, with a warning."""
    for index, entry in enumerate(listed.entries()):
        type_, metadata, path = entry["type"].text(), entry["metadata"], ("spec", "triggers", index)
        if type_ in SCALERS and (scaler := _scaler_of(type_, metadata)) is not EXTERNAL:
            own = (*scaler.targets, *scaler.activations)
            for key, _ in metadata.items():
                if (key in _TARGET_KEYS or key.startswith("activation")) and key not in own:
                    yield (
                        (*path, "metadata", key),
                        f"has no effect: the {type_} scaler reads {', '.join(own) or 'none'}",
                    )
        elif type_ not in (known := (*SCALERS, *RESOURCES, "cron")):
            yield (*path, "type"), f"is not one of KEDA 2.20's scalers. {suggestion(type_, known)}"
        is_unstated = {
            "metricType": type_ in RESOURCES and not entry["metricType"].given,
            "metadata.timezone": type_ == "cron" and not metadata["timezone"].given,
            "metadata.mode": type_ == "rabbitmq" and metadata["value"].given and not metadata["mode"].given,
        }
        yield from ((path, f"real KEDA would not run it without {key}") for key in is_unstated if is_unstated[key])


def target_of(field: Field, default: float | None = None) -> float:
    return target if 0.001 <= (target := field.number(default)) <= 1e15 else field.fail("must be from 0.001 to 1e15")


def _measures(entry: Field, index: int) -> Iterator[Trigger]:
    """Yield the trigger. A Solace trigger counts as one for each of its targets that is not 0."""
    metadata, type_ = entry["metadata"], entry["type"].text()
    scaler = _scaler_of(type_, metadata)
    keys = zip(scaler.targets, scaler.activations, strict=True) if type_ in SEVERAL_TARGETS else ()
    if not (given := [(target, activation) for target, activation in keys if metadata[target].number(0.0)]):
        yield _trigger(entry, index, scaler)
    for place, (target, activation) in enumerate(given):
        trigger, measure = _trigger(entry, index, Scaler((target,), None, (activation,))), target.removesuffix("Target")
        own = tuple(f"{source}-{measure}" for source in trigger.sources)
        yield trigger._replace(metric=f"{trigger.metric}-{measure}", sources=own) if place else trigger


def _trigger(entry: Field, index: int, scaler: Scaler) -> Trigger:
    metadata, type_, name = entry["metadata"], entry["type"].text(), entry["name"].text("")
    if (is_cached := entry["useCachedMetrics"].flag()) and type_ in (*RESOURCES, "cron"):
        entry["useCachedMetrics"].fail(f"is not supported for the {type_} scaler")
    if type_ in RESOURCES:
        stated = entry["metricType"] if entry["metricType"].given else metadata["type"]
        target_type, value = stated.choice(("Utilization", "AverageValue"), "Utilization"), metadata["value"]
        target = value.integer(least=1, most=2**31 - 1) if target_type == "Utilization" else value.read(_amount)
        return Trigger(type_, name, type_, target_type, target, container=metadata["containerName"].text(""))
    target_type = entry["metricType"].choice(("AverageValue", "Value"), "AverageValue")
    if type_ == "cron":
        window = _window(metadata)
        return Trigger(type_, name, f"s{index}-cron-{stable_hash(repr(window)):x}", target_type, 1.0, window=window)
    key = next((key for key in scaler.targets if metadata[key].given), next(iter(scaler.targets), ""))
    target = target_of(metadata[key], scaler.default)
    stated_keys = [key for key, _ in metadata.items() if key.startswith("activation")]
    keys = stated_keys if scaler is EXTERNAL else scaler.activations
    activation = next((metadata[key].number() for key in keys if metadata[key].given), scaler.default_activation)
    named = [text for key in NAMING_KEYS if (text := metadata[key].text(""))]
    sources = tuple(filter(None, (*(text.rpartition("/")[2] for text in named), *named, name, type_)))
    return Trigger(
        type_,
        name,
        re.sub(r"[/.:%()]", "-", f"s{index}-{type_}-{sources[0]}"),
        target_type,
        target,
        target if type_ == "github-runner" else activation,
        sources,
        is_cached,
        consumers=_consumers(type_, metadata),
        pods=metadata["podSelector"].read(lambda text: parse_selector(str(text)))
        if type_ == "kubernetes-workload"
        else None,
    )


def _scaler_of(type_: str, metadata: Field) -> Scaler:
    is_group = type_.startswith("redis") and type_.endswith("-streams") and metadata["consumerGroup"].given
    return STREAM_GROUP if is_group else SCALERS.get(type_, EXTERNAL)


def _consumers(type_: str, metadata: Field) -> str:
    def is_set(key: str) -> bool:
        return str(metadata[key].value).lower() == "true"

    if type_ not in ("kafka", "apache-kafka"):
        return ""
    if is_set("ensureEvenDistributionOfPartitions"):
        return "even"
    return "" if is_set("allowIdleConsumers") else "partitions"


def _amount(value: object) -> float:
    if not 0.001 <= (amount := float(parse_quantity(value))) <= 1e15:
        raise ValueError("must be from 0.001 to 1e15")
    return amount


def _window(metadata: Field) -> tuple[Cron, Cron, int]:
    start, end = (metadata[key].read(parse_cron) for key in ("start", "end"))
    if metadata["start"].value == metadata["end"].value:
        metadata["end"].fail("must differ from start")
    try:
        name = metadata["timezone"].text("UTC")
        zone = start.zone if name in ("UTC", "Etc/UTC") else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        metadata["timezone"].fail("is not a known time zone")
    replicas = metadata["desiredReplicas"].integer(least=1, most=2**31 - 1)
    return start._replace(zone=zone), end._replace(zone=zone), replicas
