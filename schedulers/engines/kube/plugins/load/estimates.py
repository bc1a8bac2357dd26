"""Estimates a node's use: what koordlet has reported, and what pods that it has barely seen will add."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from math import inf
from typing import NamedTuple

from msgspec import MsgspecError, json

from apiserver.model.apis.koordinator.node_metric import NodeMetric
from apiserver.model.apis.koordinator.priority import BATCH, MID, PROD, priority_class
from apiserver.model.apis.koordinator.reservation import PREFIX
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape, container_resources, effective_requests
from apiserver.model.input.fields import Field
from apiserver.model.objects import condition_of, parse_timestamp
from apiserver.model.values.quantity import Resources, add_resources

_FACTORS = {"cpu": 85, "memory": 70}  # percent
_IF_UNSTATED = {"cpu": 250, "memory": 200 * 2**20}
_RESOURCE_PREFIXES = {BATCH: "kubernetes.io/batch-", MID: "kubernetes.io/mid-"}


class Basis(NamedTuple):
    """Which of a node's figures an estimate starts from. By default it is the node's mean use."""

    prod: bool = False
    aggregation: str = ""
    seconds: float = 0.0  # of the aggregation; 0 means the longest


def percentages(field: Field) -> dict[str, int]:
    return {name: each.integer(most=100) for name, each in field.items()}


class Estimator:
    """Upstream's default estimator, and the sums of its podAssignCache."""

    def __init__(self, args: Field) -> None:
        args["estimator"].choice(("defaultEstimator",), "defaultEstimator")
        self._factors = _FACTORS | {
            name: each.integer(least=1) for name, each in args["estimatedScalingFactors"].items()
        }
        self._after_scheduled = args["estimatedSecondsAfterPodScheduled"].integer(0)
        self._after_initialized = args["estimatedSecondsAfterInitialized"].integer(0)
        self._is_customizable = args["allowCustomizeEstimation"].flag()
        self._prod_includes_system = args["prodUsageIncludeSys"].flag()

    def of_pod(self, pod: Pod) -> Resources:
        factors = self._factors
        if self._is_customizable and (text := pod.annotations.get(PREFIX + "load-estimated-scaling-factors")):
            with suppress(MsgspecError):
                factors = factors | json.decode(text, type=dict[str, int])
        return _estimate(pod.shape, priority_class(pod), tuple(factors.items()))

    def of_node(self, metric: NodeMetric, pods: Iterable[Pod], basis: Basis) -> Resources:
        if basis.prod:
            reported: Resources | None = metric.system_usage if self._prod_includes_system else {}
            pods = (pod for pod in pods if priority_class(pod) == PROD)
        elif basis.aggregation:
            windows = metric.aggregated.get(basis.aggregation, {})
            reported = (
                windows.get(basis.seconds) if basis.seconds else windows[max(windows)] if windows else metric.usage
            )
        else:
            reported = metric.usage
        total = dict(reported or {})
        for pod in pods:
            is_reported = reported is not None and (not basis.prod or pod.key in metric.prod_pods)
            usage = metric.pods.get(pod.key, {}) if is_reported else {}
            if basis.prod:
                add_resources(total, usage)
            if not usage or self._is_new(pod, metric):
                add_resources(total, {key: max(0, each - usage.get(key, 0)) for key, each in self.of_pod(pod).items()})
        return total

    def _is_new(self, pod: Pod, metric: NodeMetric) -> bool:
        """Return whether the pod had run too briefly for the report to show what it will use."""
        updated, scheduled = metric.updated or 0.0, _since(pod, "PodScheduled")
        if scheduled == inf and pod.raw["spec"].get("nodeName"):  # it was created on its node
            scheduled = parse_timestamp(pod.raw["metadata"]["creationTimestamp"])
        if scheduled > updated - metric.policy.report_interval_seconds:
            return True
        seconds = self._seconds(pod, "initialized", self._after_initialized)
        if seconds and (initialized := _since(pod, "Initialized")) < inf:
            return initialized + seconds > updated
        return scheduled + self._seconds(pod, "pod-scheduled", self._after_scheduled) > updated

    def _seconds(self, pod: Pod, event: str, default: int) -> int:
        text = pod.annotations.get(f"{PREFIX}load-estimated-seconds-after-{event}", "")
        return int(text) if self._is_customizable and text.isdecimal() and len(text) < 19 else default


def _since(pod: Pod, type_: str) -> float:
    condition = condition_of(pod.raw, type_)
    since = condition.get("lastTransitionTime") if condition and condition.get("status") == "True" else None
    return parse_timestamp(since) if since else inf


@lru_cache(maxsize=4096)
def _estimate(shape: Shape, class_: str, factors: tuple[tuple[str, int], ...]) -> Resources:
    """Scale the larger of request and limit. A batch or mid pod asks for CPU and memory under other names."""
    limits = effective_requests(shape.spec, lambda container: container_resources(container, "limits"))
    found = {}
    for name, factor in factors:
        asked = _RESOURCE_PREFIXES.get(class_, "") + name if name in _IF_UNSTATED else name
        limit = limits.get(asked, 0)
        if amount := max(limit, shape.requests.get(asked, 0)):
            found[name] = min((amount * factor + 50) // 100, limit or 2**63)
        elif class_ != MID:
            found[name] = _IF_UNSTATED.get(name, 0)
    return found
