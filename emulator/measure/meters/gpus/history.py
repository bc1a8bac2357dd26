"""devices.csv and gpus.csv: how much of each GPU was allocated over time, and what all the GPUs were doing."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.node import POOL_LABEL
from apiserver.model.objects import Obj
from emulator.measure.meters.gpus.supply import Supply
from emulator.measure.output.series import Grid, as_csv, virtual_length
from emulator.spec.plan import Plan

MAX_COLUMNS = 200  # with more GPUs than this a column is a node, and with more nodes several share one

_MAX_STEPS = 160
_MODEL_LABELS = ("nvidia.com/gpu.product", "alibabacloud.com/gpu-card-model", POOL_LABEL)
_MOST_KINDS = 40


class _Layout(NamedTuple):
    """The GPUs that exist at one time. Each array and list has an entry for each GPU."""

    present: NDArray[np.bool_]  # selects the GPUs from an array of the Supply
    capacity: NDArray[np.int64]
    names: list[tuple[str, str]]  # of the node and the device


class _State(NamedTuple):
    layout: _Layout
    allocated: NDArray[np.float16]  # the share of each GPU
    totals: Obj


class History:
    """Samples the GPUs on a grid of time."""

    def __init__(self, plan: Plan, supply: Supply, totals: Callable[[], Obj]) -> None:
        self._supply, self._totals = supply, totals
        self.grid = Grid(self._state, _MAX_STEPS, first_step=1 / 32, lasts=virtual_length(plan))
        self._layout: tuple[object, _Layout] | None = None
        self._kinds: dict[str, str] = {}  # by node: its model or pool, and its number of GPUs

    def files(self, end: float) -> dict[str, bytes]:
        states = self.grid.rows(end)
        layouts = {id(state.layout): state.layout for _, state in states}
        titles, column_of = self._columns(list({name: None for each in layouts.values() for name in each.names}))
        columns = {key: np.array([column_of[name] for name in each.names], np.intp) for key, each in layouts.items()}
        rows = []
        for time, (layout, allocated, _) in states:
            sums, sizes = (
                np.bincount(columns[id(layout)], weights, len(titles)).tolist()
                for weights in (allocated * layout.capacity, layout.capacity)
            )
            shares = (round(total / size, 3) if size else None for total, size in zip(sums, sizes, strict=True))
            rows.append((time, dict(zip(titles, shares, strict=True))))
        return {"devices.csv": as_csv(rows), "gpus.csv": as_csv([(time, state.totals) for time, state in states])}

    def _columns(self, names: list[tuple[str, str]]) -> tuple[list[str], dict[tuple[str, str], int]]:
        """Return the columns' titles, and each GPU's column. Only nodes of one kind share a column."""
        by_node: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name in names:
            by_node[name[0]].append(name)
        if len(names) <= MAX_COLUMNS:
            in_order = [name for own in by_node.values() for name in own]
            return list(map("/".join, in_order)), {name: index for index, name in enumerate(in_order)}
        by_kind: dict[str, list[str]] = defaultdict(list)
        are_few = len({self._kinds[node] for node in by_node}) <= _MOST_KINDS
        for node in by_node:
            by_kind[self._kinds[node] if are_few else "nodes"].append(node)
        width = 1 if len(by_node) <= MAX_COLUMNS else -(-len(by_node) // (MAX_COLUMNS - len(by_kind)))
        titles, column_of = list[str](), dict[tuple[str, str], int]()
        for kind, nodes in sorted(by_kind.items()):
            for group in (nodes[first : first + width] for first in range(0, len(nodes), width)):
                column_of |= {name: len(titles) for node in group for name in by_node[node]}
                titles.append(f"{kind}: {group[0]}" + f" and {len(group) - 1} more" * (len(group) > 1))
        return titles, column_of

    def _state(self) -> _State:
        if not self._layout or self._layout[0] != self._supply.layout:
            self._layout = self._supply.layout, self._read_layout()
        layout = self._layout[1]
        free = self._supply.free(slice(None)).T[layout.present]
        return _State(layout, (1 - free / layout.capacity).astype(np.float16), self._totals())

    def _read_layout(self) -> _Layout:
        supply, capacity = self._supply, self._supply.capacity().T
        present, nodes = capacity > 0, supply.cell.rows
        for row in np.flatnonzero(present.any(axis=1)).tolist():
            if (info := nodes[row]).name not in self._kinds:
                model = next(filter(None, map(info.labels.get, _MODEL_LABELS)), "GPU")
                self._kinds[info.name] = f"{capacity[row].sum() // 1000} \N{MULTIPLICATION SIGN} {model}"
        names = [(nodes[row].name, supply.name_of(row, device)) for row, device in np.argwhere(present).tolist()]
        return _Layout(present, capacity[present], names)
