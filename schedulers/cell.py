"""The cell state, as Omega calls it: a scheduler's cache of the nodes and of the pods that are placed on them."""

from array import array
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol, TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from apiserver.model.core.gpus.values import Shares, device_resource
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held
from apiserver.model.core.topology_index import PodTopologyIndex
from apiserver.model.objects import EMPTY, Labels
from apiserver.model.transaction import ClaimWrite
from apiserver.model.values.quantity import GPU
from schedulers.columns import Column, Columns
from schedulers.gpu_columns import GpuColumns
from schedulers.node_info import NodeInfo

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

_MAX_DERIVED_COLUMNS = 2048
JOURNAL_LENGTH = 16384
_POD_RULES = frozenset(("podAffinity", "podAntiAffinity"))


class Follower(Protocol):
    """An index over a cell's pods. It is built on first use, so only the engines that need it pay for it."""

    def __init__(self, cell: "Cell") -> None: ...

    def count(self, pod: Pod, row: int, change: int) -> None:
        """Count a pod that has come to the row (`change` is 1), or has left it (-1)."""


F = TypeVar("F", bound=Follower)
Move = tuple[Pod | None, Pod | None]  # a placed pod before and after a change


class _DerivedColumn:
    """The cached result of `Cell.per_node` for one key, and how many changes to Nodes it reflects."""

    __slots__ = ("changes_seen", "layout", "values")

    def __init__(self, _key: Hashable, dtype: type) -> None:
        self.values: NDArray[Any] = np.zeros(0, dtype)
        self.changes_seen = self.layout = 0


class Cell:
    """A row for each node. The arrays in `columns` are derived from the rows, and are updated when they are read."""

    def __init__(self) -> None:
        self._rows: list[NodeInfo] = []
        self._by_name: dict[str, NodeInfo] = {}
        self._pods: dict[str, Pod] = {}
        self.rows: Sequence[NodeInfo] = self._rows
        self.by_name: Mapping[str, NodeInfo] = self._by_name
        self.pods: Mapping[str, Pod] = self._pods  # by UID: every pod that holds room on a node, assumed pods included
        self.assumed: set[str] = set()  # the UIDs of placed pods whose binding the watch has not yet shown
        self.claims_to_write: dict[str, tuple[ClaimWrite, ...]] = {}  # by UID: what a pod's commit must carry
        self.topology_index = PodTopologyIndex(self._start_topology)
        self._version = 0
        self.node_count = 0
        self.has_gpu_pods = False  # whether a pod that asks for GPUs has ever been assumed
        self.has_affinity_pods = False  # whether a pod with affinity or anti-affinity to pods has ever been placed
        self.layout = 0  # grows whenever a row is added or its Node changes
        self._indexes: dict[type, Any] = {}
        self.followers: list[Follower] = []
        self._journal = array("q")  # the row of each recent arrival or departure of a pod
        self._journal_start = 0  # how many earlier entries have been dropped
        self.columns = Columns(self.rows)
        self._node_changes: list[int] = []  # the row of each change to a Node, in order
        self._derived = lru_cache(_MAX_DERIVED_COLUMNS)(_DerivedColumn)

    @property
    def version(self) -> int:
        """The resourceVersion of the last pod change seen."""
        return self._version

    def has_seen(self, version: int) -> None:
        self._version = version

    def copy(self) -> "Cell":
        """Return an independent cell with the same rows, on which placements can be tried."""
        clone = Cell()
        for name, labels in self.topology_index.namespaces.items():
            clone.topology_index.label_namespace(name, labels)
        for info in self.rows:
            clone.set_node(info.name, info.node)
        for pod in self.pods.values():
            clone._add(pod)
        clone.assumed, clone._version = set(self.assumed), self.version
        return clone

    def follower(self, kind: type[F]) -> F:
        """Return the cell's one follower of this class, which is made on the first call."""
        if kind not in self._indexes:
            self.follow(self.index(kind))
        made: F = self._indexes[kind]
        return made

    def index(self, kind: type[F]) -> F:
        """Return the cell's one instance of a follower that calls `follow` for itself, once it needs to."""
        if kind not in self._indexes:
            self._indexes[kind] = kind(self)
        made: F = self._indexes[kind]
        return made

    def follow(self, follower: Follower) -> None:
        """Tell the follower of the pods that are placed now, and of every later change."""
        self.followers.append(follower)
        for pod in self.pods.values():
            follower.count(pod, self.by_name[pod.node].row, 1)

    def score_key(self, meaning: Hashable) -> object | None:
        """Return the key under which replicas share such a score in `NodeInfo.scores`, if they share rows."""
        return None

    def moves(self) -> int:
        """Return a number that grows whenever a pod comes to a node or leaves it."""
        return self._journal_start + len(self._journal)

    def rows_changed_since(self, moves: int) -> "array[int] | None":
        """Return the rows whose pods have changed since `moves()` gave this number, or None if that is too long ago."""
        return self._journal[moves - self._journal_start :] if moves >= self._journal_start else None

    @property
    def gpus(self) -> GpuColumns:
        return self.follower(GpuColumns)

    def set_node(self, name: str, node: Node | None) -> bool:
        """Set or remove a Node, and return whether anything that placement depends on has changed."""
        info = self._row_of(name)
        old, info.node = info.node, node
        if old and node and replace(old, raw=node.raw) == node:
            return False
        info.allocatable, info.scores = node.allocatable if node else EMPTY, None
        self._node_changed(info.row, old, node)
        return True

    def observe(self, uid: str, pod: Pod | None) -> Move | None:
        """Apply a pod from the watch. If its placement has changed, return the placed pod before and after."""
        if pod is None or pod.finished:
            after = None
        elif pod.node:
            after = pod
        else:
            return None  # an assumed pod stays assumed until the watch shows its binding
        before = self._pods.get(uid)
        if before is not None:
            if self.assumed:
                self.assumed.discard(uid)
            if after is not None and is_placed_alike(before, after):
                self._pods[uid] = self._by_name[after.node].pods[uid] = after
                return None
            self._remove(before)
        elif after is None:
            return None
        if after is not None:
            self._add(after)
        return before, after

    def assume(self, pod: Pod, node: str, gpus: Shares | None = None) -> None:
        """Count the pod on the node before its binding is confirmed, unless the watch shows it bound already.

        Without `gpus`, the pod takes the fullest devices that fit it.
        """
        if pod.uid not in self.pods or self.forget(pod.uid):
            self.assumed.add(pod.uid)
            placed = replace(pod, node=node)
            if pod.shape.gpu:
                self.has_gpu_pods = True
                placed.gpus = (self.by_name.get(node) or self._row_of(node)).shares_for(pod) if gpus is None else gpus
            self._add(placed)

    def forget(self, uid: str) -> bool:
        """Undo `assume`, and return whether the pod was assumed."""
        if uid not in self.assumed:
            return False
        self.assumed.remove(uid)
        self._remove(self.pods[uid])
        return True

    def resources(self) -> list[str]:
        return self.columns.resources()

    def room(self) -> dict[str, Column]:
        """Return new arrays of what is free of each resource, and of each GPU under its `device_resource`."""
        room = {resource: self.free(resource).copy() for resource in self.resources()}
        if GPU in room:
            room |= {device_resource(device): column.copy() for device, column in enumerate(self.gpus.free().T)}
        return room

    def allocatable(self, resource: str) -> Column:
        return self.columns.of(resource).allocatable

    def requested(self, resource: str) -> Column:
        return self.columns.of(resource).requested

    def free(self, resource: str) -> Column:
        return self.columns.of(resource).free

    def non_zero_requested(self, resource: str) -> Column:
        """Return the requested CPU or memory, with scoring's defaults for containers that request none."""
        return self.columns.of(resource).non_zero_requested

    def per_node(
        self, key: Hashable, compute: Callable[[Node], int], dtype: type = bool, among: Mask | None = None
    ) -> NDArray[Any]:
        """Return `compute` of each row's Node, or 0 without one. Cached by `key`, and redone for changed Nodes.

        A caller that knows the result to be 0 outside some rows may give those as `among`, to save the other calls.
        """
        derived = self._derived(key, dtype)
        values, seen = derived.values, derived.changes_seen
        if derived.layout == self.layout:
            return values
        rows = self._rows_for_nodes()
        values = np.concatenate([values, np.zeros(len(rows) - len(values), dtype)])
        for row in set(self._node_changes[seen:]) if seen or among is None else among.nonzero()[0].tolist():
            node = rows[row].node
            values[row] = compute(node) if node else 0
        derived.values, derived.changes_seen, derived.layout = values, len(self._node_changes), self.layout
        return values

    def _rows_for_nodes(self) -> Sequence[NodeInfo]:
        return self.rows

    def _start_topology(self) -> Iterator[tuple[Pod, Labels]]:
        return ((pod, self.by_name[pod.node].labels) for pod in self.pods.values())

    def _row_of(self, name: str) -> NodeInfo:
        info = self._by_name.get(name)
        if info is None:
            info = self._by_name[name] = NodeInfo(len(self._rows), name)
            self._rows.append(info)
            self._resized(info.row)
        return info

    def _node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        self.node_count += (new is not None) - (old is not None)
        self._node_changes.append(row)
        self._resized(row)
        if self.topology_index.is_counting:
            for pod in (info := self.rows[row]).pods.values():
                self.topology_index.remove(pod.uid)
                self.topology_index.add(pod, info.labels)

    def _resized(self, row: int) -> None:
        self.layout += 1
        self.columns.resized.add(row)
        self.columns.stale.add(row)

    def _add(self, pod: Pod) -> None:
        info = self._by_name.get(pod.node) or self._row_of(pod.node)
        self._pods[pod.uid] = pod
        info.add(pod)
        self._count(pod, info, 1)

    def _remove(self, pod: Pod) -> None:
        info = self._by_name[pod.node]
        del self._pods[pod.uid]
        info.remove(pod)
        self._count(pod, info, -1)

    def _count(self, pod: Pod, info: NodeInfo, change: int) -> None:
        """Tell all that is derived from the rows that a pod has come to this one, or left it."""
        if change < 0:
            if self.topology_index.is_counting:
                self.topology_index.remove(pod.uid)
        else:
            if self.topology_index.is_counting or pod.shape.anti_affinity:
                self.topology_index.add(pod, info.labels)
            if "affinity" in pod.shape.spec and not _POD_RULES.isdisjoint(pod.shape.spec["affinity"] or ()):
                self.has_affinity_pods = True
        self.columns.stale.add(row := info.row)
        self._journal.append(row)
        if len(self._journal) > JOURNAL_LENGTH:
            self._trim_journal()
        for follower in self.followers:
            follower.count(pod, row, change)

    def _trim_journal(self) -> None:
        dropped = len(self._journal) - JOURNAL_LENGTH // 2
        del self._journal[:dropped]
        self._journal_start += dropped


def is_placed_alike(before: Pod, after: Pod) -> bool:
    """Return whether a change to a placed pod leaves all that placement depends on as it was."""
    return (
        before.node == after.node
        and before.shape is after.shape
        and before.terminating == after.terminating
        and before.gpus == after.gpus
        and before.labels == after.labels
        and (before.annotations == after.annotations or held(before) == held(after))
    )
