"""Keeps a cell current from the watches."""

from collections.abc import Callable, Sized

from apiserver.client.context import Context
from apiserver.client.informer import Informer, start_all, unparsed
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.kinds import NAMESPACES, NODES, PODS
from apiserver.model.objects import Obj
from schedulers.cell import Cell

OnPod = Callable[[Pod | None, Pod | None], None]


class CellFeed:
    """Applies the watches of namespaces, nodes and pods to a cell, and then calls the listeners."""

    def __init__(self, context: Context, cell: Cell | None = None) -> None:
        self._context, self.cell = context, cell or Cell()
        self.on_pod_of: dict[str, OnPod] = {}  # by spec.schedulerName
        self.on_placed_pod: list[OnPod] = []
        self.on_node: list[Callable[[Node | None, Node | None], None]] = []
        self.after_pods: list[Callable[[], None]] = []  # called after each batch of pod events
        # Given a pod and whether it was deleted, this says whether to keep the change from the cell for now.
        self.holds_back: Callable[[Pod, bool], bool] | None = None
        self.waiting_for_room: tuple[Sized, ...] = ()  # see `Engine.waiting_for_room`
        self._pods = Informer(context, PODS, parse_pod, self._pod_changed, after_batch=self._pods_read)

    async def start(self) -> None:
        namespaces = Informer(self._context, NAMESPACES, unparsed, self._namespace_changed)
        await start_all(namespaces, Informer(self._context, NODES, parse_node, self._node_changed), self._pods)

    def show(self, uid: str, pod: Pod | None) -> None:
        """Apply a change that `holds_back` had kept from the cell."""
        if moved := self.cell.observe(uid, pod):
            for listener in self.on_placed_pod:
                listener(*moved)

    def _namespace_changed(self, old: Obj | None, new: Obj | None) -> None:
        if new:
            self.cell.topology_index.label_namespace(new["metadata"]["name"], new["metadata"]["labels"])

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        assert node
        if self.cell.set_node(node.name, new):
            for listener in self.on_node:
                listener(old, new)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        is_held_back = self.holds_back and self.holds_back(pod, new is None)
        if not is_held_back and (moved := self.cell.observe(pod.uid, new)):
            for listener in self.on_placed_pod:
                listener(*moved)
        # An assumed pod has been placed, so a watch event from before its binding must not queue it again.
        if (owner := self.on_pod_of.get(pod.shape.scheduler)) and pod.uid not in self.cell.assumed:
            owner(old, new)

    def _pods_read(self) -> None:
        self.cell.has_seen(self._pods.version)
        for listener in self.after_pods:
            listener()
