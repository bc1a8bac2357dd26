"""A result's largest cause of waiting, and its remedy, in words."""

from collections.abc import Mapping
from typing import Any

from emulator.measure.figure import Headline
from emulator.measure.headlines import CAUSE_NAMES, largest_cause
from emulator.measure.styles import percent
from schedulers.concurrency import MODELS, model_class

_NOTICEABLE_SECONDS = 0.1  # any pod may take this long to pass through the control plane

_REMEDIES = {
    "controller": "raise controlPlane.controllerManager.qps (kube-controller-manager's --kube-api-qps)",
    "quota": "raise the quota or the limit of the jobs' queue or namespace",
    "schedulerQueue": "add replicas, or cut the scheduler's think time or period",
    "noRoom": "add nodes that fit the pods, or request less",
    "bindLimit": "raise controlPlane.scheduler.qps (kube-scheduler's clientConnection.qps), or add replicas",
    "conflicts": "run fewer replicas, partition the nodes, or use a model that checks its commits",
    "kubelet": "cut image pulls, init containers or latency.start, or raise controlPlane.kubelet.qps",
}


def bottleneck_of(result: Mapping[str, Any]) -> str:
    """Return what pods waited for most and how to shorten the wait, or an empty string if no pod waited."""
    if (cause := largest_cause(result)) is None:
        return ""
    mean, share = result["meanPodWaitSeconds"] or 0.0, percent(result["bottleneck"][cause])
    waited = Headline.of(result, "meanPodWaitSeconds")
    said = f"Pods waited {waited} on average to start, {share} of it for {CAUSE_NAMES[cause]}."
    if mean < _NOTICEABLE_SECONDS:
        return f"{said} Nothing held them up."
    # A result has only its model's name, so a user's model gets the general advice, and its file is not imported.
    advice = model_class(result["model"]).advice if result["model"] in MODELS else {}
    remedy = advice.get(cause, _REMEDIES[cause])
    if result.get("faults"):
        said += " Faults count towards the part that they held up."
    return f"{said} To shorten that, {remedy}."
