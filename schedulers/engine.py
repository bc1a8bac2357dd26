"""What an engine is: it answers what goes where, and does no I/O of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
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
    scheduler: str
    config: Field  # inline, or the path of a file
    folder: Path  # what paths are relative to
    warn: Callable[[Field, str], None]


@dataclass(frozen=True)
class Host:
    """What the loop lends to its engine."""

    context: Context
    replica: Replica
    cell: Cell
    random: Random
    wake: Callable[[], None]  # call when work has become ready
    limited_client: Client | None = None  # if the replica has a limit on its requests

    def limited_context(self) -> Context:
        """For requests that are in no proposal, and that count towards the replica's limit."""
        return replace(self.context, client=self.limited_client) if self.limited_client else self.context


class Engine(ABC):
    waits_for_commit: ClassVar[bool] = False  # else the next cycle overlaps this one's commit
    waits_for_reports: ClassVar[bool] = False  # after a failed attempt it writes to the pod before it goes on
    reads_gangs: ClassVar[bool] = False
    shards_itself: ClassVar[bool] = False  # it is told of the other replicas' pods too, and leaves them alone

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
        """The values of `spec.schedulerName` that it answers to."""
        return [scheduler]

    @classmethod
    def gang_resource(cls, name: str, config: Any) -> str | None:
        """The kind that must declare a gang of pods with this `spec.schedulerName`, if `schedlab/gang` will not do."""
        return None

    @classmethod
    def configure_swap(cls, source: ConfigSource, running: Any) -> Any:
        """As `configure`, for a configuration that a timeline will put in place of `running`."""
        source.config.fail("this engine cannot change its configuration while it runs")

    def scheduler_names(self) -> list[str]:
        return self.names_under(self.host.replica.scheduler.name, self.config)

    def reconfigure(self, config: Any) -> None:
        """Go on under what `configure_swap` returned or, to roll back, under the first configuration."""
        self.config = config

    async def start(self) -> None:  # noqa: B027
        """Start informers for any kinds that it reads beside nodes and pods."""

    @abstractmethod
    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """A pod of this replica's, in any phase."""

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:  # noqa: B027
        """Anybody's pod came to a node, changed there or left it."""

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        self.room_freed()

    def room_freed(self) -> None:  # noqa: B027
        """There may be room that no pod's change shows: a lost commit's, or another offer's."""

    @abstractmethod
    def oldest_work(self) -> float | None:
        """When the work that is next was queued. None if none is ready."""

    @abstractmethod
    async def decide(self, view: View) -> Proposal:
        """Take one unit of work off the queue."""

    @abstractmethod
    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        """The proposal is settled. The lost placements are no longer assumed."""


def is_waiting(pod: Pod | None) -> bool:
    return pod is not None and not (pod.node or pod.finished or pod.terminating or pod.shape.gated)
