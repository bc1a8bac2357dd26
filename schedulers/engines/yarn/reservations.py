"""Container reservations: a node that is too full for a waiting container takes no other until that one starts."""

from collections.abc import Callable

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.batch.jobs import Ask, Job
from schedulers.engines.batch.room import Room


class Reservations:
    """They last across sessions. Within one, a reserved node has no pod slots in the session's room."""

    def __init__(self) -> None:
        self._nodes: dict[Job, list[str]] = {}  # by name, as rows are reused
        self._slots: dict[int, int] = {}  # by closed row: the pod slots that it had
        self._exhausted: set[Ask] = set()  # no node is left to reserve for these, in this session

    def holders(self) -> list[Job]:
        return list(self._nodes)

    def usable_rows(self, job: Job, ask: Ask, room: Room) -> list[int]:
        """Those of the job's nodes. It loses any that has gone, or that can no longer hold its container."""
        usable, known = Room.at_best(room.view).slots(ask, None)[0] * room.eligible(ask, None), room.view.cell.by_name
        self._nodes[job] = [name for name in self._nodes[job] if name in known and usable[known[name].row]]
        return [known[name].row for name in self._nodes[job]]

    def fulfilled(self, job: Job, node: str) -> None:
        self._nodes[job].remove(node)

    def close(self, room: Room) -> None:
        self._exhausted.clear()
        for nodes in self._nodes.values():
            for name in nodes:
                self._close(room, room.view.cell.by_name[name].row)

    def reopen(self, room: Room) -> None:
        while self._slots:
            room.set_pod_slots(*self._slots.popitem())

    def release(self, job: Job, room: Room, keep: int = 0) -> None:
        nodes = self._nodes.get(job, [])
        while len(nodes) > keep:
            info = room.view.cell.by_name.get(nodes.pop())
            if info and info.row in self._slots:
                room.set_pod_slots(info.row, self._slots.pop(info.row))
        if not nodes:
            self._nodes.pop(job, None)

    def reserve(self, job: Job, ask: Ask, room: Room, may_hold: Callable[[int], bool]) -> None:
        """One node for each container, for as long as `may_hold` says yes to their number."""
        if ask in self._exhausted:
            return
        for row in _nearest_to_fitting(ask, room).tolist():
            if not may_hold(len(self._nodes.get(job, ())) + 1):
                return
            self._nodes.setdefault(job, []).append(room.view.cell.rows[row].name)
            self._close(room, row)
        self._exhausted.add(ask)

    def _close(self, room: Room, row: int) -> None:
        self._slots[row] = int(room.free("pods")[row])
        room.set_pod_slots(row, 0)


def _nearest_to_fitting(ask: Ask, room: Room) -> Rows:
    """Nodes that are large enough, and have some room left. A full node is never offered, so it is never reserved."""
    has_room = room.eligible(ask, None) & (room.free("pods") > 0)
    for resource in ("cpu", "memory"):
        has_room &= (room.free(resource) > 0) | (room.view.cell.allocatable(resource) == 0)
    if has_room.any():
        has_room &= Room.at_best(room.view).slots(ask, None)[0] > 0
    rows = np.flatnonzero(has_room)
    share = np.min([room.free(resource)[rows] / amount for resource, amount in ask.requests.items()], axis=0)
    return rows[np.argsort(-share, kind="stable")]
