"""The cell's nodes as Slurm's node table has them: in the order of their names, with what slurm.conf says of each."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np

from apiserver.model.core.node import Node
from schedulers.cell import Cell, Mask, Rows
from schedulers.columns import Column
from schedulers.engines.slurm.nodes import NodeLine
from schedulers.engines.slurm.settings import SlurmSettings


class NodeTable:
    """Holds for one layout of the cell. Columns have an entry for each row of the cell."""

    def __init__(self, cell: Cell, config: SlurmSettings) -> None:
        self.layout, self._cell, self._config = cell.layout, cell, config

    @cached_property
    def order(self) -> Rows:
        """The rows in the natural order of their names, in which n-2 comes before n-10."""
        present = (info for info in self._cell.rows if info.node)
        return np.array([info.row for info in sorted(present, key=lambda info: _natural(info.name))], np.intp)

    @cached_property
    def weights(self) -> Column:
        return self._column("weight", lambda line: line.weight)

    @cached_property
    def usable(self) -> Mask | None:
        """The nodes that slurm.conf does not take out of service, or None for all."""
        down = [line.hosts for line in self._config.nodes if not line.usable]
        if not down:
            return None
        return self._cell.per_node(("up", id(self._config)), lambda node: all(h and not h.has(node) for h in down))

    @cached_property
    def core(self) -> Column:
        """The thousandths of a CPU in a core that has several threads, and otherwise 1."""
        return self._column("core", lambda line: _thousandths(line.cpus_per_core))

    @cached_property
    def grain(self) -> Column:
        """The thousandths of a CPU to whose multiple an allocation is rounded up: a core or a socket."""
        if not self._config.select.whole_sockets:
            return self.core
        return self._column("socket", lambda line: _thousandths(line.cpus_per_core * line.cores_per_socket))

    def gpu_type(self, row: int) -> str:
        node = self._cell.rows[row].node
        return self._line_of(node).gpu_type if node else ""

    def _column(self, name: str, value: Callable[[NodeLine], int]) -> Column:
        column: Column = self._cell.per_node((name, id(self._config)), lambda node: value(self._line_of(node)), int)
        return column if name == "weight" else np.maximum(column, 1)

    def _line_of(self, node: Node) -> NodeLine:
        return next((line for line in self._config.nodes if line.hosts is None or line.hosts.has(node)), _PLAIN)


_PLAIN = NodeLine(None)


def _thousandths(cpus: int) -> int:
    return cpus * 1000 if cpus > 1 else 1


def _natural(name: str) -> list[str | int]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", name))]
