"""What would become of the pods if some nodes were gone."""

from typing import NamedTuple

from emulator.addons.autoscaling.karpenter.cluster import Cluster
from emulator.addons.autoscaling.karpenter.disruption.candidates import Candidate
from emulator.addons.autoscaling.karpenter.scheduling.scheduler import Results, Scheduler


class Command(NamedTuple):
    """Nodes to remove. The results have the nodes to launch in their place."""

    reason: str
    candidates: list[Candidate]
    results: Results = Results([], {})


class Simulator:
    """Simulates on the cluster as it is now. The waiting pods, and those of deleting nodes, also need their places."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._view = cluster, cluster.view()
        self._others = self._view.runs_of([*cluster.pending_pods(cluster.cloud.waiting()), *cluster.displaced_pods()])

    def without(self, candidates: list[Candidate], consolidates: bool) -> Results | str:
        """Return the results, or why a pod that runs now would have no place."""
        names = dict.fromkeys(each.node.name for each in candidates)
        moving = [pod for name in names for pod in self._cluster.movable_pods(name)]
        results = Scheduler(self._view, [*self._view.runs_of(moving), *self._others], names, consolidates).solve()
        for run, why in results.failures:
            if run[0].node:
                return f"Not all pods would schedule, {run[0].key} => {why}"
        for existing, pods in results.joined.items():
            if not existing.is_initialized and (early := [pod for pod in pods if pod.node in names]):
                why = f"would schedule against uninitialized nodeclaim/{existing.node.name}"
                return f"Not all pods would schedule, {early[0].key} => {why}"
        for pool in (plan.template.pool for plan in results.planned):
            if any(self._view.usage[pool.name].get(name, 0) > limit for name, limit in pool.limits.items()):
                return f"Resource usage exceeds the limits of NodePool {pool.name}"
        return results
