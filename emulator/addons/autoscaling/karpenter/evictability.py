"""Which pods Karpenter moves, what that costs, and what keeps it from evicting one."""

import math
import re
from collections.abc import Iterable

from apiserver.model.core.node import Taint, tolerated
from apiserver.model.core.pod import Pod, is_daemon, is_mirror
from apiserver.model.objects import EMPTY, Obj, key_of, parse_timestamp
from apiserver.model.values.duration import parse_duration
from emulator.addons.autoscaling.nodes.blockers import allowed_by, budgets_of
from emulator.controllers.base.conditions import status_of

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DISRUPTED = Taint("karpenter.sh/disrupted", "", "NoSchedule")

_GO_DURATION = re.compile(r"([0-9]{1,9}(\.[0-9]+)?(ms|s|m|h))+")
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def is_reschedulable(pod: Pod) -> bool:
    """A StatefulSet replaces a pod only once it has gone, so its terminating pod still needs a place."""
    is_stateful = pod.owner is not None and pod.owner["kind"] == "StatefulSet"
    return not (pod.finished or is_daemon(pod)) and (is_stateful or not pod.terminating)


def is_drained(pod: Pod) -> bool:
    """Whether a drain removes the pod. Any other stays until its node has gone."""
    return not (pod.finished or is_mirror(pod) or tolerated(DISRUPTED, pod.shape.tolerations))


def protected_until(pod: Pod) -> float:
    """Return the Unix time until which `do-not-disrupt` protects the pod. A duration counts from the pod's start."""
    value = pod.annotations.get(DO_NOT_DISRUPT)
    if value is None or pod.terminating or pod.finished:
        return -math.inf
    if value == "true":
        return math.inf
    if not (_GO_DURATION.fullmatch(value) and (seconds := parse_duration(value))):
        return -math.inf
    started = pod.raw["status"].get("startTime")
    return parse_timestamp(started) + seconds if started else math.inf


def blocking_budgets(pod: Pod, budgets: Iterable[Obj], for_ever: bool = False) -> list[str]:
    """Return the PodDisruptionBudgets that refuse the pod's eviction now, or whatever their pods do."""
    covering = budgets_of(pod, budgets) if is_drained(pod) and not pod.terminating else []
    if len(covering) == 1:
        spec = covering[0].get("spec") or EMPTY
        if spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow" and status_of(pod.raw, "Ready") == "False":
            return []
        never_allows = spec.get("maxUnavailable") in (0, "0%") or spec.get("minAvailable") == "100%"
        if not (never_allows if for_ever else allowed_by(covering[0]) < 1):
            return []
    return list(map(key_of, covering))


def eviction_cost(pod: Pod) -> float:
    try:
        deletion_cost = int(pod.annotations.get(_DELETION_COST, 0))
    except ValueError:
        deletion_cost = 0
    return max(-10.0, min(10.0, 1 + deletion_cost / 2**27 + pod.shape.priority / 2**25))
