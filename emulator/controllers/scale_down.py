"""Which pods a controller gives up first."""

import math
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from apiserver.model.objects import Obj, parse_timestamp
from apiserver.model.pod import Pod
from emulator.controllers.pod_owner import ready_since

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"

_PHASES = {"Pending": 0, "Unknown": 1, "Running": 2}


def least_valuable_first(pods: Iterable[Pod], related: Iterable[Pod], unix_time: float) -> list[Pod]:
    """Upstream's order. Of two pods, the one on the node with more `related` pods goes first."""
    crowding = Counter(pod.node for pod in related)

    def age_bucket(since: float) -> int:
        return int(math.log2(max(1.0, (unix_time - since) * 1e9)))

    def rank(pod: Pod) -> tuple[object, ...]:
        ready = ready_since(pod)
        return (
            bool(pod.node),
            _PHASES.get(pod.phase, 0),
            ready is not None,
            _deletion_cost(pod),
            -crowding[pod.node],
            age_bucket(ready) if ready is not None else 0,
            -max((each.get("restartCount", 0) for each in container_statuses(pod)), default=0),
            age_bucket(parse_timestamp(pod.raw["metadata"]["creationTimestamp"])),
            pod.uid,
        )

    return sorted(pods, key=rank)


def container_statuses(pod: Pod) -> list[Obj]:
    status = pod.raw["status"]
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def _deletion_cost(pod: Pod) -> int:
    with suppress(ValueError):
        return int(pod.annotations.get(DELETION_COST, 0))
    return 0
