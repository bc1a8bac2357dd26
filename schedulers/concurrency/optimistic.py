"""What the optimistic models share: the remedies that cut their conflicts."""

import numpy as np

from apiserver.client.context import Context
from apiserver.model.core.fit import is_misfit_reason
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.transaction import Transaction
from schedulers.concurrency.picker import RemedyPicker
from schedulers.concurrency.refresh import Refresh
from schedulers.concurrency.slices import Slices
from schedulers.feed import CellFeed
from schedulers.model import ConcurrencyModel, ReplicaPolicy
from schedulers.proposal import Place, Proposal
from schedulers.settings import Concurrency, Replica
from schedulers.view import View


class Optimistic(ConcurrencyModel):
    """The base of the models in which every replica sees every node, and decides without waiting for the others."""

    def __init__(self, concurrency: Concurrency, replicas: list[Replica], nodes: list[Node]) -> None:
        super().__init__(concurrency, replicas, nodes)
        self._slices = Slices(replicas, nodes)

    def policy(self, context: Context, replica: Replica, feed: CellFeed) -> ReplicaPolicy:
        return _RemedyPolicy(context, replica, feed, self._slices)


class _RemedyPolicy(ReplicaPolicy):
    """Applies the remedies for conflicts that the replica's scheduler has turned on."""

    def __init__(self, context: Context, replica: Replica, feed: CellFeed, slices: Slices) -> None:
        super().__init__(context, replica, feed)
        self._feed, self._remedies = feed, replica.scheduler.concurrency.remedies
        self._slices = slices.shuffled(context.seed)
        self._random = np.random.default_rng(context.random(f"steering/{replica.name}").getrandbits(64))
        self._picks_nodes = self._remedies.picks_nodes
        self._refresh: Refresh | None = None
        self._picker: RemedyPicker | None = None  # of the current turn
        self._seen: dict[int, int] = {}  # `Refresh.seen` at the start of the current turn
        self._paused_until = 0.0

    async def start(self) -> None:
        if self._remedies.refresh_interval:
            position, replicas = self._slices.position(self.replica.name)
            parts = self._remedies.refresh_parts
            offset = position * max(1, parts // replicas)
            self._refresh = Refresh(self.context.clock, self._feed, self._remedies, offset, self.context.seed)
        if self._refresh or self._remedies.conflict_pause:
            self._feed.holds_back = self._pod_changed

    async def begin_turn(self, queued_at: float) -> View:
        clock = self.context.clock
        await clock.settle()
        while until := self._paused_until:  # a commit still on its way may add to the pause
            self._paused_until = 0.0
            await clock.sleep_until(max(until, clock.now()))
            await clock.settle()
        return self.view()

    def view(self) -> View:
        view, remedies = super().view(), self._remedies
        if self._picks_nodes:
            preferred = [self._slices.nodes_of(self.replica.name, self.cell)] if remedies.own_slice_first else []
            if self._refresh:
                self._seen = self._refresh.seen()
                preferred += [] if (freshest := self._refresh.freshest()) is None else [freshest]
            fallbacks = remedies.fallbacks if "fallbacks" in self.replica.scheduler.concurrency.traits.remedies else 0
            view.picker = self._picker = RemedyPicker(self.cell, self._random, remedies.best_of, fallbacks, preferred)
        return view

    def transaction(self, proposals: list[Proposal]) -> Transaction:
        transaction = super().transaction(proposals)
        if self._picker is None:
            return transaction
        stale = {}
        for placement in (placement for group in transaction.groups for placement in group):
            if (choice := self._picker.choices.get(placement.uid)) and choice.node == placement.node:
                placement.score_loss, placement.fallbacks = choice.score_loss, choice.fallbacks
            for node in placement.nodes() if self._seen else ():
                assert self._refresh
                if (part := self._refresh.part_of(node)) in self._seen:
                    stale[node] = self._seen[part]
        transaction.stale = stale
        return transaction

    def learn(self, lost: list[Place]) -> None:
        self._pause()

    def _pause(self) -> None:
        if self._remedies.conflict_pause:
            self._paused_until = self.context.clock.now() + self._remedies.conflict_pause

    def _pod_changed(self, pod: Pod, gone: bool) -> bool:
        """Return whether to hold the change back. Also pause on a kubelet's rejection, seen only on the watch."""
        if pod.phase == "Failed" and not gone and is_misfit_reason(pod.reason) and self._is_own(pod):
            self._pause()
        return self._refresh is not None and self._refresh.holds_back(pod, gone)

    def _is_own(self, pod: Pod) -> bool:
        return pod.shape.scheduler in self._feed.on_pod_of and self.replica.takes(pod) and pod.uid in self.cell.pods
