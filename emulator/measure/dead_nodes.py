"""Finds the pods on a node that is off or gone. The API server still shows such pods in their last state."""

from collections import defaultdict
from contextlib import suppress

from apiserver.model.change import Change
from apiserver.model.emulation.node_fault import NODE_DOWN, fault_of
from emulator.measure.meter import PodLife


class DeadNodes:
    """Keeps `PodLife.on_dead_node` current."""

    def __init__(self, lives: dict[str, PodLife]) -> None:
        self.had_death = False  # until then, `pod_bound` and `pod_ended` need not be called
        self._lives = lives
        self._dead: set[str] = set()
        self._pods: dict[str, dict[str, PodLife]] = defaultdict(dict)  # unfinished pods, by node and UID

    def pod_bound(self, life: PodLife) -> None:
        self._pods[life.pod.node][life.pod.uid] = life
        life.on_dead_node = life.pod.node in self._dead

    def pod_ended(self, life: PodLife) -> None:
        self._pods[life.pod.node].pop(life.pod.uid, None)

    def node_changed(self, change: Change) -> list[PodLife]:
        """Return the pods whose node has just died or come back."""
        is_dead = is_off_or_gone(change)
        if is_dead == (change.key in self._dead):
            return []
        if not self.had_death:
            self.had_death = True
            placed = [life for life in self._lives.values() if life.bound is not None and life.ended is None]
            for life in sorted(placed, key=lambda life: life.bound or 0.0):
                self.pod_bound(life)
        self._dead ^= {change.key}
        lives = list(self._pods[change.key].values())
        for life in lives:
            life.on_dead_node = is_dead
        return lives


def is_off_or_gone(node: Change) -> bool:
    with suppress(ValueError):  # the kubelet ignores a fault that it cannot read
        return node.type == "DELETED" or fault_of(node.object).outage == NODE_DOWN
    return False
