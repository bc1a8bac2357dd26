"""Static partitioning: each replica has a fixed slice of the nodes to itself."""

from apiserver.model.values.listing import first_few
from schedulers.cell import Mask
from schedulers.concurrency.slices import Slices
from schedulers.model import (
    CellFeed,
    Concurrency,
    ConcurrencyModel,
    Context,
    Node,
    Replica,
    ReplicaPolicy,
    Setup,
    Traits,
    View,
    Warn,
)

_REPLICAS_NAMED = 4


class Partitioned(ConcurrencyModel):
    """Replicas never conflict, but a job cannot use the room in another replica's slice."""

    traits = Traits(sliced=True)

    def __init__(self, concurrency: Concurrency, replicas: list[Replica], nodes: list[Node]) -> None:
        super().__init__(concurrency, replicas, nodes)
        self._slices = Slices(replicas, nodes)

    @classmethod
    def check(cls, setup: Setup, warn: Warn) -> None:
        """Warn of each scheduler that has a replica with no nodes."""
        if not setup.nodes or setup.nodes_may_grow:
            return
        owners = set(map(Slices(setup.replicas, setup.nodes).owner, setup.nodes))
        for scheduler, entry in setup.schedulers.items():
            own = (replica.name for replica in setup.replicas if replica.scheduler.name == scheduler)
            if empty := [name for name in own if name not in owners]:
                named, model = first_few(empty, _REPLICAS_NAMED), setup.concurrency.model
                warn(entry, f"under {model}, the slice of {named} has no nodes, so its jobs cannot start")

    def policy(self, context: Context, replica: Replica, feed: CellFeed) -> ReplicaPolicy:
        return _SlicePolicy(context, replica, feed, self._slices)


class _SlicePolicy(ReplicaPolicy):
    """Shows the engine only the nodes of its replica's slice."""

    def __init__(self, context: Context, replica: Replica, feed: CellFeed, slices: Slices) -> None:
        super().__init__(context, replica, feed)
        self._slices = slices.shuffled(context.seed)
        self._slice: Mask | None = None
        self._layout = -1  # of the cell, when `_slice` was computed

    def view(self) -> View:
        if self._layout != self.cell.layout:
            self._layout, self._slice = self.cell.layout, self._slices.nodes_of(self.replica.name, self.cell)
        return View(self.cell, self.context.clock.now(), self._slice)
