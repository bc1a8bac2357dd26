"""Under two-level scheduling, a last filter: room that is free but was not offered is not there."""

from collections.abc import Iterator

from schedulers.cell import Mask
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.events import OFFER_ANSWERED, Hints, always
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import Filter
from schedulers.engines.kube.framework.status import Status, unresolvable

NOT_OFFERED = unresolvable("node(s) had room that was not offered")


class OfferedRoom(Filter):
    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        refused = None
        for resource, amount in cycle.shape.requests.items():
            if resource in cycle.view.withheld:
                withheld = nodes.take(cycle.view.withheld[resource])
                short = (withheld > 0) & (nodes.allocatable(resource) - nodes.requested(resource) - withheld < amount)
                refused = short if refused is None else refused | short
        if refused is not None:
            yield NOT_OFFERED, refused

    def hints(self) -> Hints:
        return {OFFER_ANSWERED: always}
