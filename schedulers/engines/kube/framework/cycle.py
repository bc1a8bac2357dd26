"""One attempt to place one pod."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

from apiserver.model.core.pod import Pod
from apiserver.model.requests import Request
from schedulers.cell import Mask, NodeInfo
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.status import Status
from schedulers.view import View


class NodeFilter(Protocol):
    """What the rest of a cycle needs of a Filter plugin whose PreFilter has run."""

    name: str

    def filter(self, cycle: "Cycle", node: NodeInfo) -> Status | None: ...

    def filter_nodes(self, cycle: "Cycle", nodes: Nodes) -> Iterable[tuple[Status, Mask]]: ...

    def count_pod(self, cycle: "Cycle", other: Pod, node: NodeInfo, change: int) -> None: ...


class Cycle:
    __slots__ = ("cell", "filters", "node_names", "pod", "shape", "state", "view", "writes")

    def __init__(self, pod: Pod, view: View) -> None:
        self.pod, self.shape, self.view, self.cell = pod, pod.shape, view, view.cell
        self.state: dict[Any, Any] = {}  # plugins' notes from one extension point to the next
        self.node_names: dict[str, Collection[str]] = {}  # by PreFilter plugin: the only nodes worth a look
        self.filters: Sequence[NodeFilter] = ()  # those that PreFilter has left on, in order
        self.writes: list[Request] = []  # sent once the attempt's think time is over
