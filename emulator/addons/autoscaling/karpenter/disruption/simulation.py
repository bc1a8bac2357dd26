"""What would become of the pods if some nodes were gone."""

from typing import NamedTuple

from emulator.addons.autoscaling.karpenter.cluster import Cluster
from emulator.addons.autoscaling.karpenter.disruption.candidates import Candidate
from emulator.addons.autoscaling.karpenter.scheduling.scheduler import Results, Scheduler


class Command(NamedTuple):
    """Nodes to remove. The results have the nodes to launch in their place."""

    reason: str
    candidates: list[Candidate]
    results: Results = Results([], {}, {})


class Simulator:
    """Simulates on the cluster as it is now. The waiting pods, and those of deleting nodes, also need their places."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._view = cluster, cluster.view()
        self._pending, self._displaced = cluster.pending_pods(), cluster.displaced_pods()

    def without(self, candidates: list[Candidate], consolidates: bool) -> Results | str:
        """Return the results, or why a pod that runs now would have no place."""
        names = dict.fromkeys(each.node.name for each in candidates)
        moving = [pod for name in names for pod in self._cluster.movable_pods(name)]
        results = Scheduler(self._view, [*self._pending, *moving, *self._displaced], names, consolidates).solve()
        for pod in (*moving, *self._displaced):
            if why := results.errors.get(pod.uid):
                return f"Not all pods would schedule, {pod.key} => {why}"
        for existing, pods in results.joined.items():
            if not existing.is_initialized and (early := [pod for pod in pods if pod.node in names]):
                why = f"would schedule against uninitialized nodeclaim/{existing.node.name}"
                return f"Not all pods would schedule, {early[0].key} => {why}"
        return results
