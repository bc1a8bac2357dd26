"""A result's largest cause of waiting, and what would lift it, in words."""

from collections.abc import Mapping
from typing import Any

from emulator.measure.headlines import CAUSE_NAMES, Headline, largest_cause, percent

_NOTICEABLE_SECONDS = 0.1  # less is the way of any pod through the control plane

_REMEDIES = {
    "controller": "raise controlPlane.controllerManager.qps (kube-controller-manager's --kube-api-qps)",
    "quota": "raise the quota or the limit of the jobs' queue or namespace",
    "schedulerQueue": "add replicas, or cut the scheduler's think time or period",
    "noRoom": "add nodes that fit the pods, or request less",
    "bindLimit": "raise controlPlane.scheduler.qps (kube-scheduler's clientConnection.qps), or add replicas",
    "conflicts": "run fewer replicas, partition the nodes, or use a model that checks its commits",
    "kubelet": "cut image pulls, init containers or latency.start, or raise controlPlane.kubelet.qps",
}
_REMEDIES_BY_MODEL = {
    ("schedulerQueue", "monolithic"): "cut the think time, or use a model whose schedulers do not take turns",
    ("schedulerQueue", "two-level"): "cut concurrency.offers.interval or the think time, or use another model",
    ("conflicts", "shared-state"): "run fewer replicas, partition the nodes, or set concurrency.fallbacks or bestOf",
}


def bottleneck_of(result: Mapping[str, Any]) -> str:
    """Two sentences. It is empty if no pod has waited."""
    if (cause := largest_cause(result)) is None:
        return ""
    mean, share = result["meanPodWaitSeconds"] or 0.0, percent(result["bottleneck"][cause])
    waited = Headline.of(result, "meanPodWaitSeconds")
    said = f"Pods waited {waited} on average to start, {share} of it for {CAUSE_NAMES[cause]}."
    if mean < _NOTICEABLE_SECONDS:
        return f"{said} Nothing held them up."
    remedy = _REMEDIES_BY_MODEL.get((cause, result["model"]), _REMEDIES[cause])
    if result.get("faults"):
        said += " Faults count towards the part that they held up."
    return f"{said} To shorten that, {remedy}."
