"""A row of the cell: one node and the pods that are placed on it."""

from apiserver.model.core.fit import NodeLoad
from apiserver.model.core.gpu_allocation import choose
from apiserver.model.core.gpus.values import Shares
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Labels
from apiserver.model.values.quantity import Resources


class NodeInfo:
    """One node and its pods: a row of the cell. `node` is None if pods are bound to a name that no Node has."""

    __slots__ = ("allocatable", "load", "name", "node", "non_zero_cpu", "non_zero_memory", "pods", "row", "scores")

    def __init__(self, row: int, name: str) -> None:
        self.row, self.name = row, name
        self.node: Node | None = None
        self.allocatable: Resources = EMPTY
        self.pods: dict[str, Pod] = {}
        self.load = NodeLoad()
        self.non_zero_cpu = self.non_zero_memory = 0
        self.scores: dict[object, int] | None = None  # by `Cell.score_key`, until the row next changes

    @property
    def labels(self) -> Labels:
        return self.node.labels if self.node else EMPTY

    def free_gpus(self) -> tuple[int, ...]:
        """Return the free thousandths of each of the node's GPUs."""
        return self.load.free_gpus(self.node.gpus) if self.node and self.node.gpus else ()

    def shares_for(self, pod: Pod) -> Shares:
        """Return shares of the fullest devices that fit the pod, if any do."""
        gpus = self.node.gpus if self.node else None
        return choose(pod.shape.gpu, gpus, self.free_gpus()) if pod.shape.gpu and gpus else ()

    def add(self, pod: Pod) -> None:
        self.pods[pod.uid], self.scores = pod, None
        self.load.add(pod)
        self.non_zero_cpu += pod.shape.non_zero_cpu
        self.non_zero_memory += pod.shape.non_zero_memory

    def remove(self, pod: Pod) -> None:
        del self.pods[pod.uid]
        self.scores = None
        self.load.remove(pod)
        self.non_zero_cpu -= pod.shape.non_zero_cpu
        self.non_zero_memory -= pod.shape.non_zero_memory

    def copy(self) -> "NodeInfo":
        clone = NodeInfo.__new__(NodeInfo)
        clone.row, clone.name, clone.node, clone.allocatable = self.row, self.name, self.node, self.allocatable
        clone.pods, clone.load, clone.scores = self.pods.copy(), self.load.copy(), None
        clone.non_zero_cpu, clone.non_zero_memory = self.non_zero_cpu, self.non_zero_memory
        return clone
