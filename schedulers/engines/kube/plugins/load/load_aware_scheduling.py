"""Koordinator's LoadAwareScheduling plugin."""

from functools import lru_cache
from typing import NamedTuple

from msgspec import MsgspecError, json

from apiserver.model.apis.koordinator.node_metric import AGGREGATIONS, NodeMetric, parse_node_metric
from apiserver.model.apis.koordinator.priority import PROD, priority_class
from apiserver.model.apis.koordinator.reservation import PREFIX
from apiserver.model.apis.quota_kinds import KOORDLET_METRICS
from apiserver.model.input.fields import Field, InputError
from apiserver.model.values.quantity import Resources
from schedulers.engines.kube.api import (
    MAX_NODE_SCORE,
    Cycle,
    Filter,
    Handle,
    Hints,
    NodeInfo,
    Score,
    Status,
    events,
    unschedulable,
)
from schedulers.engines.kube.plugins.load.estimates import Basis, Estimator, percentages

_EXPIRED = unschedulable("node(s) nodeMetric expired")
_AGGREGATED_KEYS = (
    *("usageThresholds", "usageAggregationType", "usageAggregatedDuration"),
    *("scoreAggregationType", "scoreAggregatedDuration"),
)


class _Thresholds(NamedTuple):
    """The highest use, in percent of allocatable, at which a node takes a pod. 0 is no limit."""

    usage: dict[str, int]
    prod: dict[str, int]
    aggregated: tuple[dict[str, int], Basis] | None = None

    def overridden_by(self, section: Field, aggregated: Field) -> "_Thresholds":
        limits, basis = percentages(aggregated["usageThresholds"]), _basis(aggregated, "usage")
        return _Thresholds(
            percentages(section["usageThresholds"]) or self.usage,
            percentages(section["prodUsageThresholds"]) or self.prod,
            (limits, basis) if limits and basis.aggregation else self.aggregated,
        )


class LoadAwareScheduling(Filter, Score):
    """Refuses nodes whose estimated use would pass a threshold, and prefers those that use least."""

    arguments = (
        *("filterExpiredNodeMetrics", "nodeMetricExpirationSeconds", "enableScheduleWhenNodeMetricsExpired"),
        *("resourceWeights", "dominantResourceWeight", "usageThresholds", "prodUsageThresholds", "prodUsageIncludeSys"),
        *("scoreAccordingProdUsage", "estimator", "estimatedScalingFactors", "estimatedSecondsAfterPodScheduled"),
        *("estimatedSecondsAfterInitialized", "allowCustomizeEstimation", "aggregated", "supportedResources"),
    )
    watches = (KOORDLET_METRICS,)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        aggregated = args["aggregated"].only(*_AGGREGATED_KEYS)
        self._estimator = Estimator(args)
        self._thresholds = _Thresholds({"cpu": 65, "memory": 95}, {}).overridden_by(args, aggregated)
        self._thresholds_of = lru_cache(256)(self._annotated_thresholds)
        self._filters_expired = args["filterExpiredNodeMetrics"].flag(True)
        self._allows_expired = args["enableScheduleWhenNodeMetricsExpired"].flag()
        self._expiry = args["nodeMetricExpirationSeconds"].integer(180, least=1)
        self._dominant_weight = args["dominantResourceWeight"].integer(0, most=100)
        weights = percentages(args["resourceWeights"]) or ({} if self._dominant_weight else {"cpu": 1, "memory": 1})
        self._weights = {"cpu": 0, "memory": 0} | weights
        self._scores_prod, self._score_basis = args["scoreAccordingProdUsage"].flag(), _basis(aggregated, "score")
        self._estimates: dict[int, tuple[NodeMetric, dict[Basis, Resources]]] = {}  # by row
        self._seen = handle.cell.moves()

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        owner, annotations = cycle.pod.owner, node.node.annotations if node.node else {}
        if (owner and owner["kind"] == "DaemonSet") or not (metric := self._metric(node)):
            return None
        thresholds = self._thresholds_of(annotations.get(PREFIX + "usage-thresholds", "{}"))
        if any(thresholds.prod.values()) and priority_class(cycle.pod) == PROD:
            limits, basis = thresholds.prod, Basis(prod=True)
        else:
            limits, basis = thresholds.aggregated or (thresholds.usage, Basis())
        if not any(limits.values()):
            return None
        if self._filters_expired and self._has_expired(cycle, metric):
            return None if self._allows_expired else _EXPIRED
        if metric.usage is None:
            return None
        used = self._used_with_pod(cycle, node, metric, basis)
        for name, limit in sorted(limits.items()):
            if limit and (total := node.allocatable.get(name)) and int(used.get(name, 0) / total * 100 + 0.5) > limit:
                return unschedulable(f"node(s) {name} {'aggregated ' * bool(basis.aggregation)}usage exceed threshold")
        return None

    def score(self, cycle: Cycle, node: NodeInfo) -> int:
        metric = self._metric(node)
        if not metric or metric.usage is None or self._has_expired(cycle, metric):
            return 0
        basis = Basis(prod=True) if self._scores_prod and priority_class(cycle.pod) == PROD else self._score_basis
        used = self._used_with_pod(cycle, node, metric, basis)
        scores = {name: _least_used(used.get(name, 0), node.allocatable.get(name, 0)) for name in self._weights}
        total = sum(scores[name] * each for name, each in self._weights.items())
        weights = sum(self._weights.values()) + self._dominant_weight
        return (total + min(scores.values()) * self._dominant_weight) // max(1, weights)

    def hints(self) -> Hints:
        return {events.POD_DELETED: events.always, KOORDLET_METRICS: events.always}

    def _metric(self, node: NodeInfo) -> NodeMetric | None:
        return self.handle.catalog.parsed(KOORDLET_METRICS, node.name, parse_node_metric)

    def _has_expired(self, cycle: Cycle, metric: NodeMetric) -> bool:
        """Without a clock, as in `explain`, the present is the time of the latest report."""
        if context := self.handle.context:
            now = context.clock.unix_time()
        elif (now := cycle.state.get((self, "now"), 0.0)) == 0.0:
            metrics = self.handle.catalog.all_parsed(KOORDLET_METRICS, parse_node_metric)
            now = cycle.state[self, "now"] = max(each.updated or 0.0 for each in metrics)
        return metric.updated is None or now - metric.updated >= self._expiry

    def _used_with_pod(self, cycle: Cycle, node: NodeInfo, metric: NodeMetric, basis: Basis) -> Resources:
        """As upstream, count the pods that really are on the node, so that preemption cannot lower the estimate."""
        cell = self.handle.cell
        if self._seen != cell.moves():
            changed, self._seen = cell.rows_changed_since(self._seen), cell.moves()
            for row in list(self._estimates) if changed is None else changed:
                self._estimates.pop(row, None)
        if node.row not in self._estimates or self._estimates[node.row][0] is not metric:
            self._estimates[node.row] = metric, {}
        known = self._estimates[node.row][1]
        if basis not in known:
            known[basis] = self._estimator.of_node(metric, cycle.cell.rows[node.row].pods.values(), basis)
        incoming = cycle.state.get(self) or cycle.state.setdefault(self, self._estimator.of_pod(cycle.pod))
        return known[basis] | {name: known[basis].get(name, 0) + each for name, each in incoming.items()}

    def _annotated_thresholds(self, annotation: str) -> _Thresholds:
        """Return the thresholds of a node with this annotation. As upstream, ignore one that cannot be read."""
        try:
            section = Field.of(json.decode(annotation), "")
            return self._thresholds.overridden_by(section, section["aggregatedUsage"])
        except (MsgspecError, InputError):
            return self._thresholds


def _basis(section: Field, prefix: str) -> Basis:
    type_ = section[f"{prefix}AggregationType"]
    aggregation = type_.choice(AGGREGATIONS) if type_.value else ""
    return Basis(aggregation=aggregation, seconds=section[f"{prefix}AggregatedDuration"].duration(0.0))


def _least_used(used: int, capacity: int) -> int:
    return max(0, capacity - used) * MAX_NODE_SCORE // capacity if capacity else 0
