"""The base of all engines. An engine decides which pod goes to which node, and the loop commits its decisions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from apiserver.client.client import Client
from apiserver.client.context import Context
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import Field
from schedulers.cell import Cell
from schedulers.proposal import Place, Proposal
from schedulers.settings import Replica
from schedulers.view import View


@dataclass(frozen=True)
class ConfigSource:
    """A scheduler's `config` as the scenario gives it, for `Engine.configure`."""

    scheduler: str
    config: Field  # inline, or the path of a file
    folder: Path  # what paths are relative to
    warn: Callable[[Field, str], None]


@dataclass(frozen=True)
class Host:
    """What the scheduling loop gives its engine."""

    context: Context
    replica: Replica
    cell: Cell
    random: Random
    wake: Callable[[], None]  # call when work has become ready
    limited_client: Client | None = None  # if the replica has a limit on its requests

    def limited_context(self) -> Context:
        """Return a context for requests that are in no proposal, but count towards the replica's rate limit."""
        return replace(self.context, client=self.limited_client) if self.limited_client else self.context


class Engine(ABC):
    """The placement policy of one scheduler replica: its queue, and its choice of nodes."""

    waits_for_commit: ClassVar[bool] = False  # if false, the next cycle overlaps this one's commit
    waits_for_reports: ClassVar[bool] = False  # if true, the next cycle waits for a failed attempt's status write
    reads_gangs: ClassVar[bool] = False  # if true, the engine places the pods of a `schedlab/gang` together
    shards_itself: ClassVar[bool] = False  # if true, the engine hears of other replicas' pods too, and skips them

    def __init__(self, host: Host) -> None:
        self.host = host
        self.clock = host.context.clock
        self.config: Any = host.replica.scheduler.config

    @classmethod
    def configure(cls, source: ConfigSource) -> Any:
        """Check the scenario's `config` before anything starts. The result must pickle."""
        if source.config.given:
            source.warn(source.config, "has no effect: this engine reads no configuration")
        return None

    @classmethod
    def names_under(cls, scheduler: str, config: Any) -> list[str]:
        """Return the values of `spec.schedulerName` that a scheduler with this name and config answers to."""
        return [scheduler]

    @classmethod
    def gang_resource(cls, name: str, config: Any) -> str | None:
        """Return the kind that must declare gangs for this `spec.schedulerName`, or None if `schedlab/gang` does."""
        return None

    @classmethod
    def configure_swap(cls, source: ConfigSource, running: Any) -> Any:
        """Check, as `configure` does, a configuration that the timeline will put in place of `running`."""
        source.config.fail("this engine cannot change its configuration while it runs")

    @classmethod
    def shares_history(cls, config: Any) -> bool:
        """Return whether virtual replicas may share their rows. Such an engine keeps no NodeInfo for a later turn."""
        return False

    def scheduler_names(self) -> list[str]:
        return self.names_under(self.host.replica.scheduler.name, self.config)

    def reconfigure(self, config: Any) -> None:
        """Switch to what `configure_swap` returned or, to roll back, to the first configuration."""
        self.config = config

    async def start(self) -> None:  # noqa: B027
        """Start informers for any kinds that the engine reads besides nodes and pods."""

    @abstractmethod
    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Called when a pod of this replica is added, changed or deleted, in any phase."""

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:  # noqa: B027
        """Called when any scheduler's pod comes to a node, changes there or leaves it."""

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        self.room_freed()

    def waiting_for_room(self) -> tuple[Sized, ...]:
        """With a shared history, `placed_pod_changed` and `node_changed` may be skipped while all these are empty."""
        return ()

    def room_freed(self) -> None:  # noqa: B027
        """Called when there may be room that no pod's change shows: after a lost commit, or in another offer."""

    @abstractmethod
    def oldest_work(self) -> float | None:
        """Return when the next unit of work was queued, or None if no work is ready."""

    @abstractmethod
    async def decide(self, view: View) -> Proposal:
        """Take one unit of work off the queue, and propose where its pods go."""

    @abstractmethod
    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        """Called once the proposal's commit has been answered. The lost placements are no longer assumed."""


def is_waiting(pod: Pod | None) -> bool:
    """Return whether the pod is ready to be scheduled."""
    return pod is not None and not (pod.node or pod.finished or pod.terminating or pod.shape.gated)
