"""heat.csv: how full the nodes were over time, each by its fullest resource."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from apiserver.model.change import Change
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import held
from apiserver.model.kinds import NODES
from apiserver.model.values.quantity import Resources, add_resources
from emulator.measure.dead_nodes import is_off_or_gone
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.measure.output.series import Grid, as_csv, virtual_length
from emulator.spec.plan import Plan

MAX_COLUMNS = 100  # with more nodes than this, neighbouring nodes share a column

_MAX_STEPS = 160
_FULLEST = 100.0  # a node that has shrunk may be any number of times full


class HeatMeter(Meter):
    """Writes heat.csv."""

    only_writes_files = has_charted_files = True
    watches = (NODES,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.grid = Grid(self._shares, _MAX_STEPS, first_step=0.125, lasts=virtual_length(plan))
        self._index: dict[str, int] = {}
        self._allocatable: dict[str, Resources] = {}
        self._held: dict[str, Resources] = {}  # by the UID of a running pod
        self._used: dict[str, Resources] = defaultdict(dict)  # by node
        self._stale: dict[str, None] = {}
        self._last = np.zeros(0, np.float16)

    def changed(self, change: Change) -> None:
        self._index.setdefault(change.key, len(self._index))
        self._allocatable[change.key] = {} if is_off_or_gone(change) else change.parsed(parse_node).allocatable
        self._stale[change.key] = None

    def started(self, life: PodLife, now: float) -> None:
        self._held[life.pod.uid] = amounts = held(life.pod)
        add_resources(self._used[life.pod.node], amounts)
        self._stale[life.pod.node] = None

    def altered(self, life: PodLife, now: float) -> None:
        if life.started is not None:
            self.ended(life, now)
            self.started(life, now)

    def ended(self, life: PodLife, now: float) -> None:
        if life.started is not None:
            add_resources(self._used[life.pod.node], self._held.pop(life.pod.uid), -1)
            self._stale[life.pod.node] = None

    def files(self, end: float) -> dict[str, bytes]:
        names = list(self._index)
        width = max(1, -(-len(names) // MAX_COLUMNS))
        groups = [names[first : first + width] for first in range(0, len(names), width)]
        titles = [group[0] if len(group) == 1 else f"{group[0]} to {group[-1]}" for group in groups]
        rows = [(time, dict(zip(titles, _means(shares, width), strict=False))) for time, shares in self.grid.rows(end)]
        return {"heat.csv": as_csv(rows)}

    def _shares(self) -> NDArray[np.float16]:
        """Return how full each node is, with NaN for a node that is off or does not exist."""
        if self._stale:
            self._last = np.concatenate((self._last, np.zeros(len(self._index) - len(self._last), np.float16)))
            names = self._stale.keys() & self._index.keys()
            self._last[list(map(self._index.__getitem__, names))] = np.minimum(list(map(self._share, names)), _FULLEST)
            self._stale.clear()
        return self._last

    def _share(self, node: str) -> float:
        if not (sizes := self._allocatable[node]):
            return np.nan
        fullest = 0.0
        for name, amount in self._used[node].items():
            if (size := sizes.get(name)) and amount > fullest * size:
                fullest = amount / size
        return fullest


def _means(shares: NDArray[np.float16], width: int) -> list[float | None]:
    firsts, present = np.arange(0, len(shares), width), ~np.isnan(shares)
    sums, counts = (np.add.reduceat(each, firsts, dtype=float) for each in (np.where(present, shares, 0), present))
    return [
        round(total / count, 3) if count else None for total, count in zip(sums.tolist(), counts.tolist(), strict=True)
    ]
