"""The Cluster Autoscaler's soft taint, which steers new pods away from the nodes that it means to remove."""

from collections.abc import Collection

from emulator.addons.autoscaling.nodes.cloud import Cloud

DELETION_CANDIDATE = "DeletionCandidateOfClusterAutoscaler"
MAX_BULK_SOFT_TAINT_COUNT = 10  # changes in one loop


class SoftTaints:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._tainted: dict[str, None] = {}

    def observe(self, name: str) -> None:
        """Of a node in one of the autoscaler's groups, or one that has gone."""
        node = self._cloud.caches.nodes.get(name)
        if node and any(taint.key == DELETION_CANDIDATE for taint in node.taints):
            self._tainted[name] = None
        else:
            self._tainted.pop(name, None)

    def update(self, candidates: Collection[str]) -> bool:
        """Needed nodes lose the taint first. True if changes are left for the next loop."""
        cloud, clock = self._cloud, self._cloud.context.clock
        changes = [(name, False) for name in self._tainted if name not in candidates and name not in cloud.going]
        changes += [(name, True) for name in candidates if name not in self._tainted]
        taint = {"key": DELETION_CANDIDATE, "value": str(int(clock.unix_time())), "effect": "PreferNoSchedule"}
        for name, present in changes[:MAX_BULK_SOFT_TAINT_COUNT]:
            clock.spawn(cloud.set_taint(name, taint, present))
        return len(changes) > MAX_BULK_SOFT_TAINT_COUNT
