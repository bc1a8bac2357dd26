"""The pdb plugin."""

from apiserver.model.kinds import DISRUPTION_BUDGETS
from schedulers.engines.kube.plugins.victims import parse_budget, split_by_budgets
from schedulers.engines.volcano.api import Plugin, Snapshot, Task


class Pdb(Plugin):
    """Protects the pods whose eviction would break a PodDisruptionBudget. As upstream, it counts one node at a time."""

    watches = (DISRUPTION_BUDGETS,)

    def open(self, snapshot: Snapshot) -> None:
        self._budgets = snapshot.catalog.all_parsed(DISRUPTION_BUDGETS, parse_budget) if snapshot.catalog else []

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Upstream also protects every pod that has no labels."""
        _, allowed = split_by_budgets([victim.pod for victim in candidates if victim.pod.labels], self._budgets)
        uids = {pod.uid for pod in allowed}
        return [victim for victim in candidates if victim.pod.uid in uids]

    reclaimable = preemptable
