"""What Slurm sees as free: now, or after some of the running jobs have gone."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from schedulers.cell import Mask
from schedulers.engines.batch.free_resources import FreeResources
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.slurm.select.demand import Demand
from schedulers.engines.slurm.select.holdings import Ledger
from schedulers.engines.slurm.select.layers import Cpus, Layers
from schedulers.engines.slurm.select.selector import Found, Selector


class Tools(NamedTuple):
    """What all rooms of a session work with. `layers` is None under GANG, where jobs share CPUs only by turns."""

    selector: Selector
    ledger: Ledger
    layers: Layers | None
    runs: Collection[Run]


class Room:
    """Never changes, but gives other rooms."""

    def __init__(self, free: FreeResources, tools: Tools, gone: frozenset[Run] = frozenset()) -> None:
        self.free, self._tools, self._gone = free, tools, gone

    def without(self, ended: Iterable[Run] = (), suspended: Iterable[Run] = ()) -> "Room":
        """Return the room after these runs have ended, or have lent their CPUs."""
        free, ledger, gone = self.free.copy(), self._tools.ledger, set(self._gone)
        for run in ended:
            free.give(ledger.whole(run))
            if run in gone:  # it has lent its CPUs already
                free.take(ledger.holding(run).cpus)
            gone.add(run)
        for run in suspended:
            if run not in gone:
                free.give(ledger.holding(run).cpus)
                gone.add(run)
        return Room(free, self._tools, frozenset(gone))

    def fits(self, job: Job, demand: Demand, nodes: Mask | None = None) -> bool:
        if demand.partition.depth == 1:
            return self._tools.selector.fits(self.free, job, demand, nodes)
        return any(self._tools.selector.fits(free, job, demand, nodes) for free, _ in self._views(demand))

    def select(self, job: Job, demand: Demand, nodes: Mask | None = None) -> Found | None:
        for free, avoided in self._views(demand):
            if found := self._tools.selector.select(free, job, demand, nodes):
                return found._replace(avoided=avoided)
        return None

    def _views(self, demand: Demand) -> Iterator[tuple[FreeResources, Cpus | None]]:
        """Yield the free resources to try. A job that may share tries the idle CPUs, and then each layer's."""
        _, ledger, layers, runs = self._tools
        partition = demand.partition
        if not (layers and demand.shares and partition.depth > 1):
            yield self.free, None
            return
        sharing = [run for run in runs if run not in self._gone and ledger.shares_in(run, partition)]
        unshared = self.free.copy()
        for run in sharing:
            for row, amounts in ledger.holding(run).by_node.items():
                unshared.of("cpu")[row] += amounts["cpu"]
        for avoided in layers.avoidable(sharing, partition.depth, repacks=bool(self._gone)):
            free = unshared.copy()
            free.of("cpu")[:] -= layers.as_column(avoided)
            yield free, avoided
