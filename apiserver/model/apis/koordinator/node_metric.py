"""Koordinator's NodeMetric: what a node and its pods use, as koordlet reports it."""

from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, convert, field

from apiserver.model.apis.gangs import Quantities
from apiserver.model.apis.koordinator.priority import PROD
from apiserver.model.objects import Obj
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.quantity import Resources, parse_resources

AGGREGATIONS = ("avg", "p50", "p90", "p95", "p99")

_Seconds = Annotated[int, Meta(ge=1, le=86400)]


class _AggregatePolicy(Struct):
    durations: list[str] = field(default_factory=lambda: ["5m0s", "10m0s", "30m0s"])


class CollectPolicy(Struct, rename="camel"):
    """How koordlet reports, with the defaults of Koordinator's colocation strategy."""

    aggregate_duration_seconds: _Seconds = 300
    report_interval_seconds: _Seconds = 60
    node_aggregate_policy: _AggregatePolicy = field(default_factory=_AggregatePolicy)


class _Spec(Struct, rename="camel"):
    metric_collect_policy: CollectPolicy = field(default_factory=CollectPolicy)


class _Usage(Struct):
    resources: Quantities = {}


class _Aggregated(Struct):
    usage: dict[str, _Usage] = {}
    duration: str = "0s"


class _OfNode(Struct, rename="camel"):
    node_usage: _Usage = field(default_factory=_Usage)
    system_usage: _Usage = field(default_factory=_Usage)
    aggregated_node_usages: list[_Aggregated] = []


class _OfPod(Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    priority: str = ""
    pod_usage: _Usage = field(default_factory=_Usage)


class _Status(Struct, rename="camel"):
    update_time: datetime | None = None
    node_metric: _OfNode | None = None
    pods_metric: list[_OfPod] = []


class NodeMetric(NamedTuple):
    """A NodeMetric, parsed."""

    policy: CollectPolicy
    windows: dict[str, float]  # the seconds of each duration over which the node's use is aggregated
    updated: float | None  # Unix time
    usage: Resources | None  # None until koordlet has reported
    system_usage: Resources
    aggregated: dict[str, dict[float, Resources]]  # by type, then seconds
    pods: dict[str, Resources]  # by namespace/name
    prod_pods: frozenset[str]


def parse_node_metric(raw: Obj) -> NodeMetric:
    policy = convert(raw.get("spec") or {}, _Spec).metric_collect_policy
    status = convert(raw.get("status") or {}, _Status)
    node = status.node_metric or _OfNode()
    aggregated: dict[str, dict[float, Resources]] = {}
    for window in node.aggregated_node_usages:
        for type_, usage in window.usage.items():
            if usage.resources:
                aggregated.setdefault(type_, {})[parse_duration(window.duration)] = parse_resources(usage.resources)
    pods = {f"{each.namespace}/{each.name}": each for each in status.pods_metric if each.pod_usage.resources}
    return NodeMetric(
        policy,
        {text: parse_duration(text) for text in policy.node_aggregate_policy.durations},
        status.update_time.timestamp() if status.update_time else None,
        parse_resources(node.node_usage.resources) if status.node_metric else None,
        parse_resources(node.system_usage.resources),
        aggregated,
        {key: parse_resources(each.pod_usage.resources) for key, each in pods.items()},
        frozenset(key for key, each in pods.items() if each.priority == PROD),
    )
