"""Keeps the unused room of each available Reservation in the cell, as a pod that exists nowhere else."""

from collections.abc import Iterable

from msgspec.structs import replace

from apiserver.model.apis.koordinator.reservation import (
    AVAILABLE,
    HIGHEST_PRIORITY,
    PENDING,
    RESERVE_POD,
    Reservation,
    allocated_from,
    parse_reservation,
)
from apiserver.model.apis.quota_kinds import RESERVATIONS
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import shape_of
from apiserver.model.values.quantity import Resources, add_resources, format_resources
from schedulers.cell import Cell
from schedulers.engines.kube.state.catalog import Catalog
from schedulers.engines.kube.state.index import Index
from schedulers.node_info import NodeInfo

_KEPT_FIELDS = ("schedulerName", "affinity")  # of the template: other pods' filters read the anti-affinity


class Holds:
    """Follows a cell. There is one for all the profiles that use the cell."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.by_node: dict[str, list[Reservation]] = {}
        self.chosen: dict[str, str] = {}  # by a Reservation's UID: its node, until the watch shows the status
        self.taken_by: dict[str, str] = {}  # by a pod's UID: its Reservation's UID, until the watch shows that
        self._version: object = None
        self._stale: set[str] = set()  # the names of nodes whose pods have changed

    def count(self, pod: Pod, row: int, change: int) -> None:
        if pod.node in self.by_node and RESERVE_POD not in pod.annotations:
            self._stale.add(pod.node)

    def refresh(self, catalog: Catalog) -> None:
        """Bring the cell in line with the Reservations, and with the pods that have come to them or left."""
        if self._version != (version := (catalog.versions[RESERVATIONS], tuple(self.chosen))):
            self._version = version
            self._follow(catalog.all_parsed(RESERVATIONS, parse_reservation))
        if self._stale:
            self.taken_by = {uid: each for uid, each in self.taken_by.items() if uid in self._cell.pods}
        while self._stale:
            for reservation in self.by_node.get(self._stale.pop(), ()):
                self._hold(reservation)

    def lift(self, reservation: Reservation) -> None:
        """Give the Reservation's room back to its node, until the next `refresh`."""
        self._cell.observe(reservation.uid, None)
        self._stale.add(reservation.node)

    def release_all(self) -> None:
        self._follow(())
        self._version = None

    def owners(self, reservation: Reservation, node: NodeInfo) -> list[Pod]:
        """Return the pods that have their room from the Reservation. The node may be a dry run's copy."""
        pods = node.pods.values()
        return [pod for pod in pods if self.taken_by.get(pod.uid, allocated_from(pod)) == reservation.uid]

    def remaining(self, reservation: Reservation, node: NodeInfo) -> Resources:
        left = dict(reservation.allocatable)
        for pod in self.owners(reservation, node):
            add_resources(left, pod.shape.requests, -1)
        return {name: max(0, left[name]) for name in reservation.allocatable}

    def _follow(self, reservations: Iterable[Reservation]) -> None:
        before = {each.uid for on_node in self.by_node.values() for each in on_node}
        self.by_node = {}
        for each in reservations:
            if each.phase == PENDING and each.uid in self.chosen:
                each = each._replace(node=self.chosen[each.uid])
            elif each.phase != AVAILABLE:
                continue
            if each.node:
                self.by_node.setdefault(each.node, []).append(each)
                before.discard(each.uid)
        self._stale.update(self.by_node)
        for uid in sorted(before):
            if moved := self._cell.observe(uid, None):
                self._cell.follower(Index).announce(*moved)

    def _hold(self, reservation: Reservation) -> None:
        node = self._cell.by_name.get(reservation.node) or NodeInfo(0, reservation.node)
        template = reservation.pod.shape.spec
        left = format_resources(
            {name: each for name, each in self.remaining(reservation, node).items() if name != "pods"}
        )
        ports = [port for each in template["containers"] for port in each.get("ports") or ()]
        container = {"name": "reserved", "resources": {"requests": left, "limits": left}, "ports": ports}
        spec = {key: template[key] for key in _KEPT_FIELDS if key in template}
        shape = shape_of(spec | {"priority": HIGHEST_PRIORITY, "containers": [container]})
        if (held := self._cell.pods.get(reservation.uid)) and held.shape is shape and held.node == node.name:
            return
        self._cell.observe(reservation.uid, None)
        pod = replace(reservation.pod, node=node.name, shape=shape)
        pod.gpus = node.shares_for(pod)
        self._cell.observe(reservation.uid, pod)
