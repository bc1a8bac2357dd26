"""The filter that the framework adds last under two-level scheduling."""

from collections.abc import Iterator

import numpy as np

from schedulers.cell import Mask
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.events import OFFER_ANSWERED, Hints, always
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter
from schedulers.engines.kube.framework.status import Status, unresolvable

NOT_OFFERED = unresolvable("node(s) had room that was not offered")


class OfferedRoom(Filter):
    """Refuses nodes on which the pod would need free room that the allocator has not offered."""

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        if (refused := cycle.state.get(self)) is None:  # one search may call the filter several times
            refused = cycle.state[self] = np.zeros(len(cycle.cell.rows), bool)
            for resource, amount in cycle.shape.requests.items():
                if (withheld := cycle.view.withheld.get(resource)) is not None:
                    refused |= withheld > np.maximum(cycle.cell.free(resource) - amount, 0)
            if request := cycle.shape.gpu:
                refused |= cycle.cell.gpus.fits(request) & ~cycle.cell.gpus.fits(request, cycle.view.free_gpus())
        yield NOT_OFFERED, nodes.take(refused)

    def hints(self) -> Hints:
        return {OFFER_ANSWERED: always}
