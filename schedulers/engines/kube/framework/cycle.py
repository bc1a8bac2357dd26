"""The state of one scheduling cycle."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

from apiserver.model.core.pod import Pod
from apiserver.model.requests import Request
from schedulers.cell import Mask
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.status import Status
from schedulers.node_info import NodeInfo
from schedulers.view import View


class NodeFilter(Protocol):
    """What the rest of a cycle needs of a Filter plugin whose PreFilter has run."""

    name: str

    def filter(self, cycle: "Cycle", node: NodeInfo) -> Status | None: ...

    def filter_nodes(self, cycle: "Cycle", nodes: Nodes) -> Iterable[tuple[Status, Mask]]: ...

    def count_pod(self, cycle: "Cycle", other: Pod, node: NodeInfo, change: int) -> None: ...


class Cycle:
    """One attempt to place one pod. Plugins keep their per-attempt data here, as in upstream's CycleState."""

    __slots__ = ("cell", "filters", "node_names", "pod", "shape", "state", "view", "writes")

    def __init__(self, pod: Pod, view: View) -> None:
        self.pod, self.shape, self.view, self.cell = pod, pod.shape, view, view.cell
        self.state: dict[Any, Any] = {}  # data that plugins pass from one extension point to the next
        self.node_names: dict[str, Collection[str]] = {}  # the only nodes to consider, by PreFilter plugin
        self.filters: Sequence[NodeFilter] = ()  # the filters that PreFilter has left on, in order
        self.writes: list[Request] = []  # requests that are sent when the attempt's think time is over
