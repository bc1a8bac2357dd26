"""The base class of the filters that read only the Node object."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from schedulers.engines.kube.api import SKIP, Cycle, Filter, Hints, Mask, NodeInfo, Nodes, Reads, Shape, Status, events


class NodeRule(Filter):
    """A filter that is defined by one test of a Node, `refuses`, and one status, `refusal`."""

    reads = Reads.NODE
    refusal: ClassVar[Status]

    @abstractmethod
    def refuses(self, shape: Shape, node: Node) -> bool:
        """Return whether the node is ruled out. The answer may depend only on the Node and on `cache_key`."""

    def may_refuse(self, cycle: Cycle) -> Mask | None:
        """Return the only rows of the cell that can be ruled out for any pod, or None if all can."""
        return None

    def pre_filter(self, cycle: Cycle) -> Status | None:
        return None if self._refused(cycle).any() else SKIP

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        return self.refusal if node.node and self.refuses(cycle.shape, node.node) else None

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        yield self.refusal, nodes.take(self._refused(cycle))

    def hints(self) -> Hints:
        return {events.NODE_ADDED: self._lets_in, events.NODE_CHANGED: self._lets_in}

    def _refused(self, cycle: Cycle) -> Mask:
        shape, among = cycle.shape, self.may_refuse(cycle)
        key = type(self), self.cache_key(shape)
        return cycle.cell.per_node(key, lambda node: self.refuses(shape, node), bool, among)

    def _lets_in(self, pod: Pod, old: Node | None, new: Node) -> bool:
        return (old is None or self.refuses(pod.shape, old)) and not self.refuses(pod.shape, new)
