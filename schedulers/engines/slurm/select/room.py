"""What Slurm sees as free: now, or after some of the running jobs have gone."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from schedulers.cell import Mask
from schedulers.engines.batch.free_resources import FreeResources
from schedulers.engines.batch.jobs import Job, Run
from schedulers.engines.slurm.partitions import Partition
from schedulers.engines.slurm.select.cpu_map import CpuMap, Cpus, union
from schedulers.engines.slurm.select.demand import Demand
from schedulers.engines.slurm.select.holdings import Ledger
from schedulers.engines.slurm.select.selector import Found, Selector


class Tools(NamedTuple):
    """What all rooms of a session work with."""

    selector: Selector
    ledger: Ledger
    cpus: CpuMap
    runs: Collection[Run]
    suspends: bool  # some jobs preempt others by suspension
    slices: bool  # GANG is on, so the jobs of a partition share CPUs only by turns


class Room:
    """Never changes, but gives other rooms."""

    def __init__(self, free: FreeResources, tools: Tools, gone: frozenset[Run] = frozenset()) -> None:
        self.free, self._tools, self._gone = free, tools, gone
        self._known_views: dict[Partition | None, list[tuple[FreeResources, Cpus | None]]] = {}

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
        return any(self._tools.selector.fits(free, job, demand, nodes) for free, _ in self._views(demand))

    def select(self, job: Job, demand: Demand, nodes: Mask | None = None) -> Found | None:
        for free, avoided in self._views(demand):
            if found := self._tools.selector.select(free, job, demand, nodes):
                return found._replace(avoided=avoided)
        return None

    def _views(self, demand: Demand) -> list[tuple[FreeResources, Cpus | None]]:
        """Return the free resources to try in turn, each with the CPUs that it leaves out."""
        tools, partition = self._tools, demand.partition
        is_layered = demand.shares and partition.depth > 1 and not tools.slices
        if not (is_layered or tools.suspends):
            return [(self.free, None)]
        if (key := partition if is_layered else None) not in self._known_views:
            runs = [run for run in tools.runs if run not in self._gone]
            if is_layered:
                runs = [run for run in runs if tools.ledger.shares_in(run, partition)]
            layers = tools.cpus.layers(runs, partition.depth, repacks=bool(self._gone)) if is_layered else ()
            self._known_views[key] = []
            for avoided in (union(map(tools.cpus.of, runs)), *layers):  # the idle CPUs are tried first
                (free := self.free.copy()).of("cpu")[:] += tools.cpus.beyond(runs, avoided)
                self._known_views[key].append((free, avoided))
        return self._known_views[key]
