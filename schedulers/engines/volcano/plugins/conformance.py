"""The conformance plugin."""

from schedulers.engines.volcano.api import Plugin, Task

_CRITICAL = ("system-cluster-critical", "system-node-critical")


class Conformance(Plugin):
    """Protects pods in kube-system, and pods of the two critical priority classes, from eviction."""

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return [
            victim
            for victim in candidates
            if victim.pod.namespace != "kube-system" and victim.pod.shape.spec.get("priorityClassName") not in _CRITICAL
        ]

    reclaimable = preemptable
