"""Learns the typical pods from the pods that a scheduler has seen."""

from collections import Counter, OrderedDict
from typing import NamedTuple

from apiserver.model.core.gpus.values import GpuRequest
from apiserver.model.core.node import NodeAffinity
from apiserver.model.core.pod import Pod, is_daemon
from schedulers.cell import Cell

TYPICAL_PERCENT = 95
REMEMBERED = 10_000  # pods
_MOST_TYPICAL = 200  # shapes. A workload whose requests are all different would otherwise have thousands
_MOST_UNLEARNT = 2_500  # pods


class GpuShape(NamedTuple):
    """The part of a pod's spec by which typical pods differ."""

    cpu: int
    gpu: GpuRequest | None
    affinity: NodeAffinity  # stands for the models that the pod accepts


class SeenPods:
    """A follower of the cell, which counts the latest pods that were queued here or placed by any scheduler."""

    def __init__(self, cell: Cell) -> None:
        self._shapes: OrderedDict[str, GpuShape] = OrderedDict()  # by UID
        self._typical: list[tuple[GpuShape, int]] = []
        self._unlearnt = self._due = 0

    def count(self, pod: Pod, row: int, change: int) -> None:
        if change > 0:
            self.see(pod)

    def see(self, pod: Pod) -> None:
        if pod.uid not in self._shapes and not is_daemon(pod):
            shape = pod.shape
            self._shapes[pod.uid] = GpuShape(shape.requests.get("cpu", 0), shape.gpu, shape.node_affinity)
            self._unlearnt += 1
            if len(self._shapes) > REMEMBERED:
                self._shapes.popitem(last=False)

    def typical(self) -> list[tuple[GpuShape, int]]:
        """Return the most frequent shapes with their counts. The list is the same object until they are counted again.

        A new count changes every node's score, so it waits until the pods have grown by half.
        """
        if self._unlearnt > self._due:
            self._typical, covered = [], 0
            for shape, count in Counter(self._shapes.values()).most_common(_MOST_TYPICAL):
                if 100 * covered >= TYPICAL_PERCENT * len(self._shapes):
                    break
                self._typical.append((shape, count))
                covered += count
            self._unlearnt, self._due = 0, min(len(self._shapes) // 2, _MOST_UNLEARNT)
        return self._typical
