"""Which processes each concurrency model needs for a set of schedulers."""

from collections.abc import Callable
from functools import partial

from apiserver.client.context import Component, Context
from apiserver.model.node import Node
from schedulers.concurrency.allocator import Allocator
from schedulers.concurrency.monolithic import Monolithic, SharedTurn
from schedulers.concurrency.partitioned import Partitioned, Slices
from schedulers.concurrency.shared_state import SharedState
from schedulers.concurrency.two_level import TwoLevel
from schedulers.concurrency.unchecked_binding import UncheckedBinding
from schedulers.process import MakeModel, SchedulerProcess
from schedulers.settings import Concurrency, Replica, SchedulerSpec

Processes = dict[str, Callable[[Context], Component]]  # by name; each pickles


def replicas_of(scheduler: SchedulerSpec) -> list[Replica]:
    """Under `monolithic` there is one turn to take, so more replicas would add nothing."""
    count = 1 if scheduler.concurrency.model == "monolithic" else scheduler.replicas
    return [Replica(scheduler, index, count) for index in range(count)]


def deploy(concurrency: Concurrency, schedulers: list[SchedulerSpec], nodes: list[Node]) -> Processes:
    replicas = [replica for scheduler in schedulers for replica in replicas_of(scheduler)]
    match concurrency.model:
        case "monolithic":
            return {"scheduler/monolith": partial(_monolith, replicas=replicas)}
        case "partitioned":
            return _one_each(replicas, partial(Partitioned, slices=Slices(replicas, nodes)))
        case "two-level":
            return {"allocator": partial(Allocator, settings=concurrency.offers)} | _one_each(replicas, TwoLevel)
        case "shared-state":
            return _one_each(replicas, SharedState)
    return _one_each(replicas, UncheckedBinding)


def _monolith(context: Context, replicas: list[Replica]) -> Component:
    return SchedulerProcess(context, replicas, partial(Monolithic, shared=SharedTurn(context.clock)))


def _one_each(replicas: list[Replica], make_model: MakeModel) -> Processes:
    return {
        f"scheduler/{replica.name}": partial(SchedulerProcess, replicas=[replica], make_model=make_model)
        for replica in replicas
    }
