"""The order in which a controller deletes pods when it scales down."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj, condition_of, parse_timestamp

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"

_PHASES = {"Pending": 0, "Unknown": 1, "Running": 2}


def least_valuable_first(pods: Iterable[Pod], related: Iterable[Pod], unix_time: float) -> list[Pod]:
    """Sort pods in upstream's order of deletion. Other things equal, nodes with more `related` pods go first."""
    crowding = Counter(pod.node for pod in related)

    @cache  # pods that were made together share their times
    def age_bucket(timestamp: str | None) -> int:
        return int(math.log2(max(1.0, (unix_time - parse_timestamp(timestamp)) * 1e9))) if timestamp else 0

    def rank(pod: Pod) -> tuple[object, ...]:
        condition = condition_of(pod.raw, "Ready") or EMPTY
        ready = condition.get("status") == "True"
        return (
            bool(pod.node),
            _PHASES.get(pod.phase, 0),
            ready,
            _deletion_cost(pod),
            -crowding[pod.node],
            age_bucket(condition.get("lastTransitionTime")) if ready else 0,
            -max((each.get("restartCount", 0) for each in container_statuses(pod)), default=0),
            age_bucket(pod.raw["metadata"]["creationTimestamp"]),
            pod.uid,
        )

    return sorted(pods, key=rank)


def container_statuses(pod: Pod) -> list[Obj]:
    status = pod.raw["status"]
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def _deletion_cost(pod: Pod) -> int:
    try:
        return int(pod.annotations.get(DELETION_COST, 0))
    except ValueError:
        return 0
