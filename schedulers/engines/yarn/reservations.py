"""Container reservations: a node that is too full for a waiting container takes no other until that one starts."""

from collections.abc import Callable

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.batch.free_resources import FreeResources
from schedulers.engines.batch.jobs import Ask, Job


class Reservations:
    """The nodes that are reserved for each job.

    Reservations last across sessions. Within a session, a reserved node has no pod slots in the free resources.
    """

    def __init__(self, log: Callable[..., None]) -> None:
        self._log = log
        self._nodes: dict[Job, list[str]] = {}  # nodes go by name, as rows are reused
        self._slots: dict[int, int] = {}  # by closed row: the pod slots that it had
        self._exhausted: set[Ask] = set()  # the asks for which this session has no node left to reserve

    def holders(self) -> list[Job]:
        return list(self._nodes)

    def usable_rows(self, job: Job, ask: Ask, free: FreeResources) -> list[int]:
        """Return the rows of the job's nodes. A node that has gone, or cannot hold the container, is released."""
        usable, known = (
            FreeResources.when_empty(free.view).slots(ask, None)[0] * free.eligible(ask, None),
            free.view.cell.by_name,
        )
        self._nodes[job] = [name for name in self._nodes[job] if name in known and usable[known[name].row]]
        return [known[name].row for name in self._nodes[job]]

    def fulfilled(self, job: Job, node: str) -> None:
        self._nodes[job].remove(node)

    def close(self, free: FreeResources) -> None:
        """Take the reserved nodes out of the free resources, until `reopen`."""
        self._exhausted.clear()
        for nodes in self._nodes.values():
            for name in nodes:
                self._close(free, free.view.cell.by_name[name].row)

    def reopen(self, free: FreeResources) -> None:
        while self._slots:
            free.set_pod_slots(*self._slots.popitem())

    def release(self, job: Job, free: FreeResources, keep: int = 0) -> None:
        """Give up the job's reservations, all but the first `keep`."""
        nodes = self._nodes.get(job, [])
        while len(nodes) > keep:
            info = free.view.cell.by_name.get(nodes.pop())
            if info and info.row in self._slots:
                free.set_pod_slots(info.row, self._slots.pop(info.row))
        if not nodes:
            self._nodes.pop(job, None)

    def reserve(self, job: Job, ask: Ask, free: FreeResources, may_hold: Callable[[int], bool]) -> None:
        """Reserve one node for each container, for as long as `may_hold` accepts their number."""
        if ask in self._exhausted:
            return
        for row in _nearest_to_fitting(ask, free).tolist():
            if not may_hold(len(self._nodes.get(job, ())) + 1):
                return
            self._nodes.setdefault(job, []).append(node := free.view.cell.rows[row].name)
            self._log("reserved node %s for job %s", node, job.key)
            self._close(free, row)
        self._exhausted.add(ask)

    def _close(self, free: FreeResources, row: int) -> None:
        self._slots[row] = int(free.of("pods")[row])
        free.set_pod_slots(row, 0)


def _nearest_to_fitting(ask: Ask, free: FreeResources) -> Rows:
    """Return the nodes that are large enough and have something free, the nearest to fitting first.

    YARN never offers a full node, so a full node is never reserved.
    """
    has_room = free.eligible(ask, None) & (free.of("pods") > 0)
    for resource in ("cpu", "memory"):
        has_room &= (free.of(resource) > 0) | (free.view.cell.allocatable(resource) == 0)
    if has_room.any():
        has_room &= FreeResources.when_empty(free.view).slots(ask, None)[0] > 0
    rows = np.flatnonzero(has_room)
    share = np.min([free.of(resource)[rows] / amount for resource, amount in ask.requests.items()], axis=0)
    return rows[np.argsort(-share, kind="stable")]
