"""Counts a RayCluster's pods as they change, so that its status costs the same at any size."""

from dataclasses import dataclass, field

from apiserver.model.core.pod import Pod
from emulator.addons.kuberay import api
from emulator.controllers.base.conditions import holds


def is_head(pod: Pod) -> bool:
    return pod.labels.get(api.NODE_TYPE) == "head"


@dataclass
class Census:
    """A cluster's heads by name, and the numbers of its workers."""

    heads: dict[str, Pod] = field(default_factory=dict)
    workers: int = 0
    running: int = 0
    ready: int = 0

    @property
    def pods(self) -> int:
        return len(self.heads) + self.workers

    @property
    def ready_heads(self) -> int:
        return sum(holds(pod.raw, "Ready") for pod in self.heads.values())

    def count(self, pod: Pod, sign: int) -> None:
        """Add the pod if `sign` is 1, and take it away if it is -1."""
        if not is_head(pod):
            self.workers += sign
            self.running += sign * (pod.phase == "Running")
            self.ready += sign * holds(pod.raw, "Ready")
        elif sign > 0:
            self.heads[pod.name] = pod
        else:
            self.heads.pop(pod.name, None)
