"""A node on which preemption would make room, and how such nodes and their victims are ranked."""

from math import inf
from typing import NamedTuple

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, parse_timestamp
from schedulers.node_info import NodeInfo

_PRIORITY_OFFSET = 2**31  # makes every priority positive, so that one more victim never lowers the sum


class Candidate(NamedTuple):
    """A node, with the pods that must be evicted for the preemptor to fit there."""

    node: NodeInfo
    victims: list[Pod]  # the most important first
    violations: int  # the number of victims whose eviction would break a PodDisruptionBudget

    def cost(self) -> tuple[float, ...]:
        """Return the sort key of upstream's pickOneNodeForPreemption. The lowest cost wins."""
        priorities = [victim.shape.priority for victim in self.victims]
        total = sum(priority + _PRIORITY_OFFSET for priority in priorities)
        return self.violations, priorities[0], total, len(priorities), -_start_time(self.victims[0])


def importance(pod: Pod) -> tuple[int, float]:
    """Return a sort key that puts the most important pod first: the highest priority, then the earliest start."""
    return -pod.shape.priority, _start_time(pod)


def _start_time(pod: Pod) -> float:
    """Return when the pod started. A pod that has not started counts as later than all that have."""
    start = (pod.raw.get("status") or EMPTY).get("startTime")
    return parse_timestamp(start) if start else inf
