"""A result's largest cause of waiting, and what would lift it, in words."""

from collections.abc import Mapping
from typing import Any

from emulator.measure.headlines import CAUSE_NAMES, largest_cause, percent, seconds

_NOTICEABLE_SECONDS = 0.1  # less is the way of any pod through the control plane

_REMEDIES = {
    "controller": "Raise controlPlane.controllerManager.qps (kube-controller-manager's --kube-api-qps)",
    "quota": "Raise the quota or the limit of the jobs' queue or namespace",
    "schedulerQueue": "Add replicas, or cut the scheduler's think time or period",
    "noRoom": "Add nodes that fit the pods, or request less",
    "bindLimit": "Raise controlPlane.scheduler.qps (kube-scheduler's clientConnection.qps), or add replicas",
    "conflicts": "Use fewer replicas, partitions, or a model that checks its commits",
    "kubelet": "Shorten image pulls, init containers or latency.start, or raise controlPlane.kubelet.qps",
}
_QUEUE_REMEDIES = {  # by model
    "monolithic": "Cut the think time, or use a model whose schedulers do not take turns",
    "two-level": "Shorten concurrency.offers.interval or the think time, or use a model without offers",
}


def bottleneck_of(result: Mapping[str, Any]) -> str:
    """Two sentences. It is empty if no pod has waited."""
    if (cause := largest_cause(result)) is None:
        return ""
    mean, share = result["meanPodWaitSeconds"] or 0.0, percent(result["bottleneck"][cause])
    said = f"Pods waited {seconds(mean)} on average to start, {share} of it for {CAUSE_NAMES[cause]}."
    if mean < _NOTICEABLE_SECONDS:
        return f"{said} Nothing held them up."
    remedy = _QUEUE_REMEDIES.get(result["model"]) if cause == "schedulerQueue" else None
    if result.get("faults"):
        said += " Faults count towards the part that they held up."
    return f"{said} {remedy or _REMEDIES[cause]} to lift that."
