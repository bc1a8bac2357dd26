"""Omega's way: everyone sees everything, and the API server checks each transaction."""

from apiserver.model.transaction import Transaction
from schedulers.concurrency.optimistic import Optimistic
from schedulers.proposal import Proposal


class SharedState(Optimistic):
    carries_fallbacks = True

    def transaction(self, proposals: list[Proposal]) -> Transaction:
        transaction, settings = super().transaction(proposals), self.replica.scheduler.concurrency
        transaction.check = "coarse" if settings.conflicts == "coarse" else "fine"
        if settings.commit == "all-or-nothing" and transaction.groups:
            transaction.groups = [[placement for group in transaction.groups for placement in group]]
        return transaction
