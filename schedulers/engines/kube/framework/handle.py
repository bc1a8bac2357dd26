"""What the scheduler gives each plugin for the plugin's lifetime."""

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
    """A pod that waits at Permit, and keeps its room on a node meanwhile."""

    @property
    def pod(self) -> Pod: ...

    def allow(self, plugin: str) -> None:
        """End this plugin's wait. Pods that are released at the same instant are bound together or not at all."""

    def reject(self, plugin: str, message: str) -> None:
        """Fail the pod's attempt, and release its room."""


@dataclass
class Handle:
    """A plugin's access to the cluster's state and to the scheduler, as upstream's `framework.Handle`."""

    cell: Cell
    random: Random
    catalog: Catalog = field(default_factory=Catalog)
    context: Context | None = None  # has the clock and the client; None where no pod is bound, as in `explain`
    extenders: Sequence[Extender] = ()
    waiting: dict[str, WaitingPod] = field(default_factory=dict)  # the pods that wait at Permit, by UID
    gangs: Gangs = field(default_factory=Gangs)
    activate: Callable[[Pod], None] = lambda _: None  # moves a queued pod to the active queue
    activates_pods: bool = False  # False where there is no queue, so that `activate` does nothing
    fails_attempts: bool = False  # if False, a claim that cannot be judged only rules the node out
    commits_claims: bool = True  # the commit allocates a pod's ResourceClaims, and PreBind need not
    on_queued: list[Callable[[Pod], None]] = field(default_factory=list)  # called with each pod that joins the queue
    on_cell_change: list[Callable[[], None]] = field(default_factory=list)  # after a node or a placed pod has changed
    # Filters and scores at once, outside the queue. Returns a node, or "" and why none fits, or None if no profile
    # serves the pod's scheduler name.
    choose_node: Callable[[Pod], tuple[str, str] | None] = lambda _: None

    def __post_init__(self) -> None:
        self.index = self.cell.index(Index)
