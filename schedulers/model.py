"""What a concurrency model is. A model's author imports from this module alone.

A `ConcurrencyModel` describes the whole run. It gives each scheduler replica a `ReplicaPolicy`, which says when the
replica may decide, what it sees, and how it commits.
"""

from collections.abc import Callable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, ClassVar

from apiserver.client.context import Component, Context
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.timings import Latency
from apiserver.model.input.fields import Field
from apiserver.model.transaction import Placement, Transaction
from schedulers.cell import Rows
from schedulers.columns import Column
from schedulers.engine import is_waiting
from schedulers.extensions import load
from schedulers.feed import CellFeed
from schedulers.proposal import Place, Proposal
from schedulers.settings import Concurrency, Replica, Traits
from schedulers.view import View

__all__ = [
    "CellFeed",
    "Column",
    "Concurrency",
    "ConcurrencyModel",
    "Context",
    "Field",
    "Make",
    "Node",
    "Place",
    "Pod",
    "Processes",
    "Proposal",
    "Replica",
    "ReplicaPolicy",
    "Rows",
    "Setup",
    "Traits",
    "Transaction",
    "View",
    "Warn",
    "is_waiting",
]

Make = Callable[[Context], Component]  # builds the component that one process runs
Processes = dict[str, Make]  # by the process's name
Warn = Callable[[Field, str], None]


@dataclass(frozen=True)
class Setup:
    """What `ConcurrencyModel.check` may look at, before the run."""

    document: Field  # the whole scenario as written, whose fields know their file and line
    schedulers: dict[str, Field]  # the entries of its `schedulers` section, by name
    concurrency: Concurrency
    replicas: list[Replica]
    nodes: list[Node]  # at the start
    nodes_may_grow: bool  # whether the Cluster Autoscaler may add to a pool
    latency: Latency


class ReplicaPolicy:
    """One replica's part of a model. By default the replica decides at once and sees every node."""

    follows_own_pods: ClassVar[bool] = False  # whether `own_pod_changed` is called

    def __init__(self, context: Context, replica: Replica, feed: CellFeed) -> None:
        self.context, self.replica, self.cell = context.named(f"scheduler/{replica.name}"), replica, feed.cell
        self.config: Any = replica.scheduler.concurrency.config
        self._queued_at = 0.0

    async def start(self) -> None:
        """Called once the cell holds the cluster's nodes and pods, before the first turn."""

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Called for each change to a pod that names this replica's scheduler, whichever replica takes the pod."""

    def turn(self, queued_at: float) -> AbstractAsyncContextManager[View]:
        """Return the policy as its own context manager, which is several times cheaper than one from `contextlib`."""
        self._queued_at = queued_at
        return self

    def __aenter__(self) -> Coroutine[Any, Any, View]:
        return self.begin_turn(self._queued_at)

    async def __aexit__(self, error_type: object, error: object, traceback: object) -> None:
        if error is None:
            self.end_turn()

    async def begin_turn(self, queued_at: float) -> View:
        """Wait until the replica may decide, and return its view. Its oldest work was queued at `queued_at`."""
        await self.context.clock.settle()
        return self.view()

    def end_turn(self) -> None:
        """Called once the turn's commit has been sent."""

    def view(self) -> View:
        """Return what the engine sees in this turn."""
        return View(self.cell, self.context.clock.now())

    def transaction(self, proposals: list[Proposal]) -> Transaction:
        """Return the commit for the turn's proposals."""
        groups = []
        for proposal in proposals:
            for group in proposal.groups:
                groups.append(placements := [Placement(pod.namespace, pod.name, pod.uid, node) for pod, node in group])
                for placement in placements if self.cell.has_gpu_pods else ():
                    if placed := self.cell.pods.get(placement.uid):
                        placement.gpus = tuple(device for device, _ in placed.gpus)
                for placement in placements if self.cell.claims_to_write else ():
                    placement.claims = self.cell.claims_to_write.get(placement.uid, ())
                for placement in placements if proposal.victims else ():
                    placement.victims = tuple((pod.key, pod.uid) for pod in proposal.victims.get(placement.uid, ()))
        transaction, settings = Transaction(self.replica.name, groups), self.replica.scheduler.concurrency
        if settings.traits.checks_bindings:
            transaction.check = "coarse" if settings.conflicts == "coarse" else "fine"
            if settings.commit == "all-or-nothing" and groups:
                transaction.groups = [[placement for group in groups for placement in group]]
        return transaction

    def retry_withheld(self, view: View, room_freed: Callable[[], None]) -> None:
        """Called after a turn. Calling `room_freed`, now or later, makes the engine retry the pods that did not fit."""
        if view.withheld:
            room_freed()

    def learn(self, lost: list[Place]) -> None:
        """Called with the placements that a commit has lost, if there are any."""


class ConcurrencyModel:
    """How the schedulers of a run share the cluster.

    One instance is made for each run and is copied into each process, so its attributes must pickle.
    """

    name: ClassVar[str] = ""  # of a user's model, in results; the default is the name of its class
    traits: ClassVar[Traits] = Traits()
    advice: ClassVar[Mapping[str, str]] = {}  # of a built-in model: how to shorten waits, by their cause in a result

    def __init__(self, concurrency: Concurrency, replicas: list[Replica], nodes: list[Node]) -> None:
        self.concurrency, self.replicas = concurrency, replicas

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the class by its reference, as another process cannot import a user's file by a module's name."""
        return _blank_model, (self.concurrency.reference or type(self),), vars(self)

    @classmethod
    def configure(cls, config: Field, warn: Warn) -> Any:
        """Check `concurrency.config`, and return it as plain data, which becomes each policy's `config`."""
        if config.given:
            warn(config, "has no effect but under the custom models that read it")
        return None

    @classmethod
    def check(cls, setup: Setup, warn: Warn) -> None:
        """Warn of a scenario that suits the model badly, or refuse it with a field's `fail`."""

    def processes(self) -> Processes:
        """Return the processes that the model needs besides the schedulers."""
        return {}

    def policy(self, context: Context, replica: Replica, feed: CellFeed) -> ReplicaPolicy:
        """Return a new policy for one replica. Called in the replica's process, each time that the process starts."""
        return ReplicaPolicy(context, replica, feed)

    def policies(self, context: Context, replicas: list[Replica], feed: CellFeed) -> list[ReplicaPolicy]:
        """Return a policy for each replica of one process. Only under `one_turn` does a process have several."""
        return [self.policy(context, replica, feed) for replica in replicas]


def _blank_model(source: str | type[ConcurrencyModel]) -> ConcurrencyModel:
    model_class: type[ConcurrencyModel] = load(source) if isinstance(source, str) else source
    return object.__new__(model_class)
