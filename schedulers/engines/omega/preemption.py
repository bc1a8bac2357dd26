"""Preemption: a task that fits nowhere takes the room of lower-priority tasks, whichever scheduler placed them."""

from collections import Counter
from random import Random

from apiserver.model.core.fit import NodeLoad, misfit
from apiserver.model.core.pod import Pod
from schedulers.cell import Cell, Rows
from schedulers.node_info import NodeInfo
from schedulers.view import View, is_eligible


class Priorities:
    """Counts the placed pods of each priority, so that a full cell of equals is not searched for victims."""

    def __init__(self, cell: Cell) -> None:
        self._counts: Counter[int] = Counter()

    def count(self, pod: Pod, row: int, change: int) -> None:
        self._counts[pod.shape.priority] += change

    def any_below(self, priority: int) -> bool:
        return any(count and each < priority for each, count in self._counts.items())


def find_victims(
    pod: Pod, view: View, earlier_victims: dict[str, Pod], random: Random, among: Rows
) -> tuple[int, list[Pod]] | None:
    """Return a random row of `among` where the task would fit, and the pods that must leave it.

    `earlier_victims` are the victims of the attempt's earlier tasks, which the view still shows.
    """
    rows = among.tolist()
    random.shuffle(rows)
    for row in rows:
        if victims := _victims_on(view.cell.rows[row], pod, view, earlier_victims):
            return row, victims
    return None


def _victims_on(info: NodeInfo, pod: Pod, view: View, earlier_victims: dict[str, Pod]) -> list[Pod]:
    """Return the pods that must leave: lowest priority first, then newest. Pods that still fit are spared."""
    node, cell = info.node, view.cell
    lower = [
        other
        for other in info.pods.values()
        if other.shape.priority < pod.shape.priority and other.uid not in cell.assumed
    ]
    if not (lower and node and is_eligible(pod.shape, node)) or cell.topology_index.conflicting_pod(pod, node.labels):
        return []
    load = NodeLoad()
    may_leave = {other.uid for other in lower} | earlier_victims.keys()
    for uid, other in info.pods.items():
        if uid not in may_leave:
            load.add(other)
    if misfit(pod, node, load) or not pod.shape.requests.keys() <= node.allocatable.keys():
        return []
    victims = []
    for other in sorted(
        (each for each in lower if each.uid not in earlier_victims), key=lambda each: -each.shape.priority
    ):
        load.add(other)
        if misfit(pod, node, load):
            load.remove(other)
            victims.append(other)
    return [*(other for other in lower if other.uid in earlier_victims), *reversed(victims)]
