"""The jobs of an oversubscribed partition, in layers within which no two share a CPU. Slurm calls these rows."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from schedulers.cell import Cell
from schedulers.columns import Column
from schedulers.engines.batch.jobs import Run
from schedulers.engines.slurm.select.holdings import Ledger

Cpus = dict[int, int]  # by the node's row: a bit for each CPU


class Layers:
    """Remembers which CPUs each run has got."""

    def __init__(self, cell: Cell, ledger: Ledger) -> None:
        self._cell, self._ledger = cell, ledger
        self._cpus: dict[Run, Cpus] = {}
        self._added: list[Run] = []  # since a run last ended, which is when Slurm packs the layers anew

    def avoidable(self, runs: Collection[Run], depth: int, repacks: bool) -> Iterator[Cpus]:
        """Yield the sets of CPUs that a new job tries to avoid: all that are in use, and then each layer's."""
        if not all(run.pods for run in self._cpus):
            self._cpus, self._added = {run: cpus for run, cpus in self._cpus.items() if run.pods}, []
        for run in runs:
            if run not in self._cpus:  # another scheduler has started it
                self.assign(run, _union(self._cpus.get(each, {}) for each in runs))
        held = {run: {row: self._cpus[run].get(row, 0) for row in run.rows.values()} for run in runs}
        yield _union(held.values())
        added = [held.pop(run) for run in self._added if run in held and not repacks]
        layers: list[Cpus] = [{} for _ in range(min(depth, len(runs) + 1))]
        for cpus in (*sorted(held.values(), key=_packing_order), *added):
            apart = (each for each in layers if not any(bits & each.get(row, 0) for row, bits in cpus.items()))
            (layer := next(apart, layers[-1])).update(_union((layer, cpus)))
            layers.sort(key=lambda each: -_count(each))
        yield from layers

    def assign(self, run: Run, avoided: Cpus) -> None:
        """Give the run the lowest CPUs of each node, and those that it should avoid last."""
        self._cpus[run] = {}
        self._added.append(run)
        for row, amounts in self._ledger.holding(run).by_node.items():
            cpus, taken = range(-(-self._cell.allocatable("cpu").item(row) // 1000)), avoided.get(row, 0)
            chosen = sorted(cpus, key=lambda cpu: taken >> cpu & 1)[: -(-amounts["cpu"] // 1000)]
            self._cpus[run][row] = sum(1 << cpu for cpu in chosen)

    def as_column(self, cpus: Cpus) -> Column:
        column = np.zeros(len(self._cell.rows), np.int64)
        column[list(cpus)] = [1000 * bits.bit_count() for bits in cpus.values()]
        return column


def _union(sets: Iterable[Cpus]) -> Cpus:
    union: Cpus = {}
    for cpus in sets:
        union |= {row: bits | union.get(row, 0) for row, bits in cpus.items()}
    return union


def _count(cpus: Cpus) -> int:
    return sum(bits.bit_count() for bits in cpus.values())


def _packing_order(cpus: Cpus) -> tuple[int, int, int]:
    """Jobs are packed by their first CPU, and then the largest first."""
    row = min(cpus)
    return row, cpus[row] & -cpus[row], -_count(cpus)
