"""What a concurrency model is."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, ClassVar

from apiserver.client.context import Context
from apiserver.model.core.pod import Pod
from apiserver.model.transaction import Placement, Transaction
from schedulers.feed import CellFeed
from schedulers.proposal import Place, Proposal
from schedulers.settings import Replica
from schedulers.view import View


class Model:
    """As it stands: a private copy of everything, and plain Bindings. Each model changes a part."""

    follows_own_pods: ClassVar[bool] = False  # else `own_pod_changed` is not called

    def __init__(self, context: Context, replica: Replica, feed: CellFeed) -> None:
        self.context, self.replica, self.cell = context, replica, feed.cell
        self._queued_at = 0.0

    async def start(self) -> None:
        """The cell has been filled."""

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """A pod that names this replica's scheduler, whichever replica it falls to."""

    def turn(self, queued_at: float) -> AbstractAsyncContextManager[View]:
        """The model is its own context manager, which is several times cheaper than one from `contextlib`."""
        self._queued_at = queued_at
        return self

    def __aenter__(self) -> Coroutine[Any, Any, View]:
        return self.begin_turn(self._queued_at)

    async def __aexit__(self, error_type: object, error: object, traceback: object) -> None:
        if error is None:
            self.end_turn()

    async def begin_turn(self, queued_at: float) -> View:
        await self.context.clock.settle()
        return self.view()

    def end_turn(self) -> None:
        """What was decided has been sent."""

    def view(self) -> View:
        return View(self.cell, self.context.clock.now())

    def transaction(self, proposals: list[Proposal]) -> Transaction:
        groups = []
        for proposal in proposals:
            for group in proposal.groups:
                groups.append(placements := [Placement(pod.namespace, pod.name, pod.uid, node) for pod, node in group])
                for placement in placements if proposal.victims else ():
                    placement.victims = tuple((pod.key, pod.uid) for pod in proposal.victims.get(placement.uid, ()))
        return Transaction(self.replica.name, groups)

    def retry_withheld(self, view: View, room_freed: Callable[[], None]) -> None:
        """After a turn: lets the engine try again for the room that its view withheld."""
        if view.withheld:
            room_freed()

    def learn(self, lost: list[Place]) -> None:
        """A commit has lost these placements."""
