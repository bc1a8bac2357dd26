"""Which CPUs each job has, where jobs may have the same ones: in an oversubscribed partition, or by suspension."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from schedulers.cell import Cell
from schedulers.columns import Column
from schedulers.engines.batch.jobs import Run
from schedulers.engines.slurm.select.holdings import ByNode, Ledger

Cpus = dict[int, int]  # by the node's row: a bit for each CPU


class CpuMap:
    """Remembers which CPUs each run has got."""

    def __init__(self, cell: Cell, ledger: Ledger) -> None:
        self._cell, self._ledger = cell, ledger
        self._cpus: dict[Run, Cpus] = {}
        self._added: list[Run] = []  # since a run last ended, which is when Slurm packs the layers anew

    def of(self, run: Run) -> Cpus:
        if run not in self._cpus:  # another scheduler has started it
            self.assign(run, self.pick(self._ledger.holding(run).by_node, union(self._cpus.values())))
        return {row: self._cpus[run].get(row, 0) for row in run.rows.values()}

    def pick(self, wanted: ByNode, avoided: Cpus) -> Cpus:
        """Return the lowest CPUs of each node, and those that should be avoided last."""
        picked: Cpus = {}
        for row, amounts in wanted.items():
            cpus, taken = range(-(-self._cell.allocatable("cpu").item(row) // 1000)), avoided.get(row, 0)
            chosen = sorted(cpus, key=lambda cpu: taken >> cpu & 1)[: -(-amounts["cpu"] // 1000)]
            picked[row] = sum(1 << cpu for cpu in chosen)
        return picked

    def assign(self, run: Run, cpus: Cpus) -> None:
        self._cpus[run] = cpus
        self._added.append(run)

    def forget_ended(self) -> None:
        if not all(run.pods for run in self._cpus):
            self._cpus, self._added = {run: cpus for run, cpus in self._cpus.items() if run.pods}, []

    def layers(self, runs: Collection[Run], depth: int, repacks: bool) -> Iterator[Cpus]:
        """Pack the runs into layers in which none share a CPU, and yield the fullest first. Slurm calls them rows."""
        held = {run: self.of(run) for run in runs}
        added = [held.pop(run) for run in self._added if run in held and not repacks]
        layers: list[Cpus] = [{} for _ in range(min(depth, len(runs) + 1))]
        for cpus in (*sorted(held.values(), key=_packing_order), *added):
            layer = next((each for each in layers if not overlap(each, cpus)), layers[-1])
            layer.update(union((layer, cpus)))
            layers.sort(key=lambda each: -_count(each))
        yield from layers

    def beyond(self, runs: Iterable[Run], avoided: Cpus) -> Column:
        """Return by how much the runs' CPUs, each counted for itself, exceed the avoided ones."""
        column = np.zeros(len(self._cell.rows), np.int64)
        for run in runs:
            for row, amounts in self._ledger.holding(run).by_node.items():
                column[row] += amounts["cpu"]
        for row, bits in avoided.items():
            column[row] -= 1000 * bits.bit_count()
        return np.maximum(column, 0)


def union(sets: Iterable[Cpus]) -> Cpus:
    found: Cpus = {}
    for cpus in sets:
        found |= {row: bits | found.get(row, 0) for row, bits in cpus.items()}
    return found


def overlap(first: Cpus, second: Cpus) -> bool:
    return any(bits & first.get(row, 0) for row, bits in second.items())


def _count(cpus: Cpus) -> int:
    return sum(bits.bit_count() for bits in cpus.values())


def _packing_order(cpus: Cpus) -> tuple[int, int, int]:
    """Jobs are packed by their first CPU, and then the smallest first."""
    row = min(cpus)
    return row, cpus[row] & -cpus[row], _count(cpus)
