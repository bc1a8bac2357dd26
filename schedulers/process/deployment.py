"""The processes that run a scenario's schedulers under its concurrency model."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from apiserver.client.context import Component, Context
from apiserver.model.core.node import Node
from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.emulation.distributions import Distribution
from apiserver.model.run_errors import attributed
from schedulers.concurrency import model_class
from schedulers.engines import ENGINES, engine_class
from schedulers.extensions import FAILURES
from schedulers.model import ConcurrencyModel, Make, Processes
from schedulers.process.election import Candidate
from schedulers.process.scheduler import SchedulerProcess
from schedulers.process.swaps import Swaps
from schedulers.settings import Concurrency, Election, Replica, SchedulerSpec
from schedulers.shared.feed import Sharing

_FEWEST_TO_SHARE = 8  # in a full cluster, fewer replicas are quicker with a cell each


class LeaderGroup(NamedTuple):
    """The replicas that one active process runs, and the processes that may run them: the first, then its standbys."""

    replicas: list[Replica]
    processes: list[str]
    election: Election | None

    @property
    def names(self) -> list[str]:
        """The names by which a fault may target the process. A shared process has those of all replicas asked for."""
        return [
            name
            for scheduler, index, of in ((each.scheduler, each.index, each.of) for each in self.replicas)
            for number in (range(scheduler.replicas) if of == 1 else [index])
            for name in (scheduler.name, f"{scheduler.name}/{number}")
        ]


def replicas_of(scheduler: SchedulerSpec) -> list[Replica]:
    """Return the replicas that run. Where all schedulers share one turn, a second replica would add nothing."""
    count = 1 if scheduler.concurrency.traits.one_turn else scheduler.replicas
    return [Replica(scheduler, index, count) for index in range(count)]


def leader_groups_of(concurrency: Concurrency, schedulers: list[SchedulerSpec]) -> list[LeaderGroup]:
    """Return a group for each replica, or one for all where the schedulers share a turn."""
    replicas = [replica for scheduler in schedulers for replica in replicas_of(scheduler)]
    if not concurrency.traits.one_turn:
        return [_leader_group(each.name, [each], each.scheduler.standbys, _election_of(each)) for each in replicas]
    election = next(filter(None, (scheduler.election for scheduler in schedulers)), None)
    return [_leader_group("monolith", replicas, max((each.standbys for each in schedulers), default=0), election)]


def deploy(
    concurrency: Concurrency,
    schedulers: list[SchedulerSpec],
    nodes: list[Node],
    swaps: Swaps | None = None,
    shared_watch: Distribution | None = None,
) -> Processes:
    """Return the schedulers' processes and the model's own. Each of the functions pickles.

    `shared_watch` is the watches' latency, in a run where all processes live in one interpreter and no watch breaks.
    Replicas then share one history.
    """
    groups = leader_groups_of(concurrency, schedulers)
    try:
        model = model_class(concurrency.source)(
            concurrency, [each for group in groups for each in group.replicas], nodes
        )
        processes: Processes = {name: partial(_model_process, model=model, name=name) for name in model.processes()}
    except FAILURES as error:
        raise attributed(error) from None
    first_in_line: dict[tuple[str, str], str] = {}  # by Lease: the process that takes it at the start
    for group in sorted(groups, key=lambda group: DEFAULT_SCHEDULER not in group.names):
        if group.election:
            first_in_line.setdefault((group.election.namespace, group.election.lease), group.processes[0])
    sharers = [each.processes[0] for each in groups if shared_watch and _can_share_history(each, swaps or {})]
    hear_at_once = bool(shared_watch and shared_watch.is_constant) and len(sharers) == len(groups)
    sharing = dict.fromkeys(sharers, Sharing(hear_at_once)) if len(sharers) >= _FEWEST_TO_SHARE else {}
    for number, group in enumerate(groups):
        make: Make = partial(
            _scheduler,
            model=model,
            replicas=group.replicas,
            swaps=swaps or {},
            number=number,
            of=len(groups),
            sharing=sharing.get(group.processes[0]),
        )
        for name in group.processes:
            first = name in first_in_line.values()
            elected = group.election and partial(
                Candidate, make=make, process=name, election=group.election, first=first
            )
            processes[name] = elected or make
    return processes


def _can_share_history(group: LeaderGroup, swaps: Swaps) -> bool:
    """Return whether the process starts with the run, holds back no change, and runs only built-in code."""
    scheduler = group.replicas[0].scheduler
    concurrency, remedies = scheduler.concurrency, scheduler.concurrency.remedies
    if group.election or len(group.processes) > 1 or scheduler.name in swaps:
        return False
    if concurrency.traits.uses_offers or remedies.refresh_interval or remedies.conflict_pause:
        return False
    is_built_in = scheduler.engine in ENGINES and not concurrency.reference
    return is_built_in and engine_class(scheduler.engine).shares_history(scheduler.config)


def _leader_group(name: str, replicas: list[Replica], standbys: int, election: Election | None) -> LeaderGroup:
    standby_names = (f"scheduler/{name}/standby-{number}" for number in range(standbys))
    return LeaderGroup(replicas, [f"scheduler/{name}", *standby_names], election)


def _election_of(replica: Replica) -> Election | None:
    """Return the replica's election. All replicas are active, so each has its own Lease, numbered after the first."""
    election = replica.scheduler.election
    return replace(election, lease=f"{election.lease}.{replica.index}") if election and replica.index else election


def _model_process(context: Context, model: ConcurrencyModel, name: str) -> Component:
    """Ask the model again inside the process, as a component from a user's file would not unpickle there."""
    return model.processes()[name](context)


def _scheduler(
    context: Context,
    model: ConcurrencyModel,
    replicas: list[Replica],
    swaps: Swaps,
    number: int,
    of: int,
    sharing: Sharing | None,
) -> Component:
    replicas = [replace(replica, seed=context.seed) for replica in replicas]
    place = context.random("watch order").sample(range(of), of)[number]
    return SchedulerProcess(context, replicas, model, swaps, place, sharing)
