"""The common state of a run's replicas, and what it was at each point that some replica has not yet passed."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from apiserver.client.informer import Mirror, unparsed
from apiserver.model.change import Change
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod, parse_pod
from apiserver.model.kinds import NAMESPACES, NODES, PODS
from apiserver.model.objects import Obj
from schedulers.cell import Cell, Move
from schedulers.node_info import NodeInfo
from schedulers.settings import Replica, job_or_gang

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Share = tuple[str, int]  # a `spec.schedulerName`, and the index of the replica that takes the pod

NO_ROW = -1
_STEPS_BETWEEN_TRIMS = 128
_MOST_SCORE_KEYS = 4096


class Step(Struct, gc=False):
    """One change to one object, and the size of the common cell after it."""

    position: int
    old: Any = None
    new: Any = None
    uid: str = ""  # of a pod
    shares: tuple[Share, ...] = ()  # whose pod it is, and whose it was
    row: int = NO_ROW  # the row that the step has changed
    move: Move | None = None  # set if a pod has come to that row or left it
    version: int = 0  # of the last batch of pod changes
    rows: int = 0
    pods: int = 0
    moves: int = 0


class Batch:
    """The steps of one listing, or of the changes that a watch delivers together."""

    __slots__ = ("concerns_all", "next", "resource", "shares", "steps", "touched", "version")

    def __init__(self, resource: str, version: int) -> None:
        self.resource, self.version = resource, version
        self.steps: list[Step] = []
        self.shares: set[Share] = set()
        self.touched: set[int | str] = set()  # the rows and the UIDs of the steps
        self.concerns_all = False  # true if no replica may skip a step
        self.next: Batch | None = None


class _Image(Struct, gc=False):
    """What a key had until the step at `position` changed it."""

    position: int
    value: Any
    earlier: "_Image | None"


class Past(Generic[K, V]):
    """The earlier values of a mapping's keys."""

    def __init__(self) -> None:
        self._latest: dict[K, _Image] = {}
        self._oldest_first: deque[tuple[K, _Image]] = deque()

    def keep(self, key: K, value: V, until: int) -> None:
        image = self._latest[key] = _Image(until, value, self._latest.get(key))
        self._oldest_first.append((key, image))

    def at(self, position: int, key: K, current: V) -> V:
        image = self._latest.get(key)
        while image is not None and image.position > position:
            current, image = image.value, image.earlier
        return current

    def forget_until(self, position: int) -> None:
        images = self._oldest_first
        while images and images[0][1].position <= position:
            key, image = images.popleft()
            image.value = image.earlier = None
            if self._latest[key] is image:
                del self._latest[key]


class Reader(Protocol):
    """A replica's view, as the history needs it."""

    step: Step  # the last that the view shows


class History:
    """Applies each change once, for the replica that hears of it first. The others only move along the steps."""

    def __init__(self, sharded: dict[str, Replica], listings: Iterable[tuple[str, Obj]] = ()) -> None:
        """`sharded` has a replica for each `spec.schedulerName` whose pods are dealt among several."""
        self.cell, self.step = Cell(), Step(0)
        self.earlier_rows: Past[int, NodeInfo] = Past()
        self.earlier_pods: Past[str, Pod | None] = Past()
        self.readers: list[Reader] = []
        self.holders: dict[int | str, list[Any]] = {}  # the readers that have their own copy of a row, or assume a UID
        self.score_key: Callable[[Hashable], object] = lru_cache(_MOST_SCORE_KEYS)(lambda _: object())
        self._sharded, self._batch, self._trimmed_at = sharded, Batch("", 0), 0
        self._mirrors: dict[str, Mirror[Any]] = {
            NAMESPACES: Mirror(unparsed, self._namespace_changed),
            NODES: Mirror(parse_node, self._node_changed),
            PODS: Mirror(parse_pod, self._pod_changed),
        }
        self.listings: list[Batch] = []  # what a replica begins with. None can join after the first change
        for resource, listing in listings:
            self.listings.append(self._open(resource, 0))
            self._mirrors[resource].on_listing(listing)

    def add(self, changes: list[Change]) -> Batch:
        if self.listings:
            self.listings = []
        if self.step.position - self._trimmed_at >= _STEPS_BETWEEN_TRIMS:
            self._trim()
        batch = self._open(changes[0].resource, changes[-1].version)
        self._mirrors[batch.resource].on_changes(changes)
        return batch

    def _open(self, resource: str, version: int) -> Batch:
        self._batch.next = batch = Batch(resource, version)
        batch.concerns_all = resource != PODS
        self._batch = batch
        return batch

    def _trim(self) -> None:
        """Forget the past that every replica has left behind."""
        self._trimmed_at, slowest = self.step.position, min(reader.step.position for reader in self.readers)
        self.earlier_rows.forget_until(slowest)
        self.earlier_pods.forget_until(slowest)

    def _namespace_changed(self, old: Obj | None, new: Obj | None) -> None:
        self._append(Step(self.step.position + 1, old, new))

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node, step = new or old, Step(self.step.position + 1, old, new)
        assert node
        self._keep_row(node.name, step)
        if self.cell.set_node(node.name, new):
            step.row = self.cell.by_name[node.name].row
        self._append(step)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod, cell, batch = new or old, self.cell, self._batch
        assert pod
        step = Step(self.step.position + 1, old, new, pod.uid, (self._share_of(pod),))
        if old and new and (old.labels is not new.labels or old.annotations is not new.annotations):
            step.shares += (self._share_of(old),)
        if pod.node:
            self._keep_row(pod.node, step)
            self.earlier_pods.keep(pod.uid, cell.pods.get(pod.uid), step.position)
            before = cell.layout, cell.has_affinity_pods, cell.topology_index.is_counting
            step.move = cell.observe(pod.uid, new)
            if info := cell.by_name.get(pod.node):
                step.row = info.row
                batch.touched.add(info.row)
            if before != (cell.layout, cell.has_affinity_pods, cell.topology_index.is_counting):
                batch.concerns_all = True
        batch.shares.update(step.shares)
        batch.touched.add(pod.uid)
        self._append(step)

    def _share_of(self, pod: Pod) -> Share:
        replica = self._sharded.get(name := pod.shape.scheduler)
        return name, replica.shard_of(job_or_gang(pod)) if replica else 0

    def _keep_row(self, name: str, step: Step) -> None:
        if info := self.cell.by_name.get(name):
            self.earlier_rows.keep(info.row, info.copy(), step.position)

    def _append(self, step: Step) -> None:
        cell = self.cell
        step.version = self._batch.version if step.uid else self.step.version
        step.rows, step.pods, step.moves = len(cell.rows), len(cell.pods), cell.moves()
        self._batch.steps.append(step)
        self.step = step
