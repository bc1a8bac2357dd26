"""What a concurrency model is."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from apiserver.client.context import Context
from apiserver.model.transaction import Placement, Transaction
from schedulers.feed import CellFeed
from schedulers.proposal import Place, Proposal
from schedulers.settings import Replica
from schedulers.view import View


class Model:
    """As it stands: a private copy of everything, and plain Bindings. Each model changes a part."""

    def __init__(self, context: Context, replica: Replica, feed: CellFeed) -> None:
        self.context, self.replica, self.cell = context, replica, feed.cell

    async def start(self) -> None:
        """The cell has been filled."""

    @asynccontextmanager
    async def turn(self, queued_at: float) -> AsyncIterator[View]:
        await self.context.clock.settle()
        yield self.view()

    def view(self) -> View:
        return View(self.cell, self.context.clock.now())

    def transaction(self, proposals: list[Proposal]) -> Transaction:
        groups = [
            [Placement(pod.namespace, pod.name, pod.uid, node) for pod, node in group]
            for proposal in proposals
            for group in proposal.groups
        ]
        if victims := {uid: pods for proposal in proposals for uid, pods in proposal.victims.items()}:
            for placement in (placement for group in groups for placement in group):
                placement.victims = tuple((pod.key, pod.uid) for pod in victims.get(placement.uid, ()))
        return Transaction(self.replica.name, groups)

    def learn(self, lost: list[Place]) -> None:
        """A commit has lost these placements."""
