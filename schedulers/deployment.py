"""Which processes each concurrency model needs for a set of schedulers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from apiserver.client.context import Component, Context
from apiserver.model.core.node import Node
from apiserver.model.core.shape import DEFAULT_SCHEDULER
from schedulers.concurrency.monolithic import Monolithic, SharedTurn
from schedulers.concurrency.offers.mesos_allocator import MesosAllocator
from schedulers.concurrency.offers.mesos_framework import MesosFramework
from schedulers.concurrency.offers.paper_allocator import PaperAllocator
from schedulers.concurrency.partitioned import Partitioned, Slices
from schedulers.concurrency.shared_state import SharedState
from schedulers.concurrency.two_level import TwoLevel
from schedulers.concurrency.unchecked_binding import UncheckedBinding
from schedulers.election import Candidate
from schedulers.process import MakeModel, SchedulerProcess
from schedulers.settings import Concurrency, Election, Replica, SchedulerSpec
from schedulers.swaps import Swaps

Make = Callable[[Context], Component]
Processes = dict[str, Make]  # by name; each pickles


class Seat(NamedTuple):
    """The work of one active process, and the processes that may do it: the first, then its standbys."""

    replicas: list[Replica]
    processes: list[str]
    election: Election | None

    @property
    def names(self) -> list[str]:
        """What a fault may call it. The monolith answers for every replica that it stands in for."""
        return [
            name
            for scheduler, index, of in ((each.scheduler, each.index, each.of) for each in self.replicas)
            for number in (range(scheduler.replicas) if of == 1 else [index])
            for name in (scheduler.name, f"{scheduler.name}/{number}")
        ]


def replicas_of(scheduler: SchedulerSpec) -> list[Replica]:
    """Under `monolithic` there is one turn to take, so more replicas would add nothing."""
    count = 1 if scheduler.concurrency.model == "monolithic" else scheduler.replicas
    return [Replica(scheduler, index, count) for index in range(count)]


def seats_of(concurrency: Concurrency, schedulers: list[SchedulerSpec]) -> list[Seat]:
    replicas = [replica for scheduler in schedulers for replica in replicas_of(scheduler)]
    if concurrency.model != "monolithic":
        return [_seat(each.name, [each], each.scheduler.standbys, _election_of(each)) for each in replicas]
    election = next(filter(None, (scheduler.election for scheduler in schedulers)), None)
    return [_seat("monolith", replicas, max((each.standbys for each in schedulers), default=0), election)]


def deploy(
    concurrency: Concurrency, schedulers: list[SchedulerSpec], nodes: list[Node], swaps: Swaps | None = None
) -> Processes:
    seats, processes = seats_of(concurrency, schedulers), Processes()
    replicas = [replica for seat in seats for replica in seat.replicas]
    if concurrency.model == "two-level":
        allocator = MesosAllocator if concurrency.offers.allocator == "mesos" else PaperAllocator
        processes["allocator"] = partial(allocator, settings=concurrency.offers, replicas=replicas)
    make_model = _model(concurrency, replicas, nodes)
    first_in_line: dict[tuple[str, str], str] = {}  # by Lease
    for seat in sorted(seats, key=lambda seat: DEFAULT_SCHEDULER not in seat.names):
        if seat.election:
            first_in_line.setdefault((seat.election.namespace, seat.election.lease), seat.processes[0])
    for number, seat in enumerate(seats):
        make: Make = partial(
            _scheduler, replicas=seat.replicas, make_model=make_model, swaps=swaps or {}, seat=number, seats=len(seats)
        )
        for name in seat.processes:
            first = name in first_in_line.values()
            elected = seat.election and partial(Candidate, make=make, process=name, election=seat.election, first=first)
            processes[name] = elected or make
    return processes


def _seat(name: str, replicas: list[Replica], standbys: int, election: Election | None) -> Seat:
    spares = (f"scheduler/{name}/standby-{number}" for number in range(standbys))
    return Seat(replicas, [f"scheduler/{name}", *spares], election)


def _election_of(replica: Replica) -> Election | None:
    """Replicas are all active, so each has a Lease of its own. The first keeps the plain name."""
    election = replica.scheduler.election
    return replace(election, lease=f"{election.lease}.{replica.index}") if election and replica.index else election


def _model(concurrency: Concurrency, replicas: list[Replica], nodes: list[Node]) -> MakeModel | None:
    """None for `monolithic`, whose models share a turn that is made in their process."""
    match concurrency.model:
        case "monolithic":
            return None
        case "partitioned":
            return partial(Partitioned, slices=Slices(replicas, nodes))
        case "two-level" if concurrency.offers.allocator == "mesos":
            return partial(MesosFramework, frameworks=len(replicas))
        case "two-level":
            return TwoLevel
        case "shared-state":
            return partial(SharedState, slices=Slices(replicas, nodes))
    return partial(UncheckedBinding, slices=Slices(replicas, nodes))


def _scheduler(
    context: Context, replicas: list[Replica], make_model: MakeModel | None, swaps: Swaps, seat: int, seats: int
) -> Component:
    make_model = make_model or partial(Monolithic, shared=SharedTurn(context.clock, context.random("monolith")))
    replicas = [replace(replica, seed=context.seed) for replica in replicas]
    place = context.random("watch order").sample(range(seats), seats)[seat]
    return SchedulerProcess(context, replicas, make_model, swaps, place)
