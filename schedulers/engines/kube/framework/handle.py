"""What a plugin is lent for its lifetime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

from apiserver.client.context import Context
from apiserver.model.core.pod import Pod
from schedulers.cell import Cell
from schedulers.engines.kube.framework.extender import Extender
from schedulers.engines.kube.state.catalog import Catalog
from schedulers.engines.kube.state.gangs import Gangs
from schedulers.engines.kube.state.index import Index


class WaitingPod(Protocol):
    """A pod that holds its room at Permit."""

    @property
    def pod(self) -> Pod: ...

    def allow(self, plugin: str) -> None:
        """The pods that are released at one instant are bound together or not at all."""

    def reject(self, plugin: str, message: str) -> None: ...


@dataclass
class Handle:
    cell: Cell
    random: Random
    catalog: Catalog = field(default_factory=Catalog)
    context: Context | None = None  # the clock and the client; None where nothing is bound, as in `explain`
    extenders: Sequence[Extender] = ()
    waiting: dict[str, WaitingPod] = field(default_factory=dict)  # by UID
    gangs: Gangs = field(default_factory=Gangs)
    activate: Callable[[Pod], None] = lambda _: None  # move a queued pod to the active queue

    def __post_init__(self) -> None:
        self.index = self.cell.follower(Index)
