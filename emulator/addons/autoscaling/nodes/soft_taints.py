"""The Cluster Autoscaler's soft taint, which steers new pods away from the nodes that it means to remove."""

from collections.abc import Collection

from emulator.addons.autoscaling.nodes.cloud import Cloud
from emulator.spec.node_group import DELETION_CANDIDATE

MAX_BULK_SOFT_TAINT_COUNT = 10  # the most soft taints that one loop adds or removes


class SoftTaints:
    """Keeps the soft taint on the nodes that are candidates for removal."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._tainted: dict[str, None] = {}

    def observe(self, name: str) -> None:
        """Note whether a node has the taint. Call this for nodes of the autoscaler's groups, and for deleted nodes."""
        node = self._cloud.caches.nodes.get(name)
        if node and any(taint.key == DELETION_CANDIDATE for taint in node.taints):
            self._tainted[name] = None
        else:
            self._tainted.pop(name, None)

    def update(self, candidates: Collection[str]) -> bool:
        """Remove and add taints, removals first. Return True if changes are left for the next scan."""
        cloud, clock = self._cloud, self._cloud.context.clock
        changes = [(name, False) for name in self._tainted if name not in candidates and name not in cloud.deleting]
        changes += [(name, True) for name in candidates if name not in self._tainted]
        taint = {"key": DELETION_CANDIDATE, "value": str(int(clock.unix_time())), "effect": "PreferNoSchedule"}
        for name, present in changes[:MAX_BULK_SOFT_TAINT_COUNT]:
            clock.spawn(cloud.set_taint(name, taint, present))
        return len(changes) > MAX_BULK_SOFT_TAINT_COUNT
