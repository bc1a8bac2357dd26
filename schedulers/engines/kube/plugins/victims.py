"""Finds the pods that must leave one node for another pod to fit there."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.selectors import Selector, label_selector, matches
from schedulers.engines.kube.api import Cycle, NodeInfo, Status, unresolvable
from schedulers.engines.kube.framework.candidate import Candidate, importance
from schedulers.engines.kube.framework.runtime.dry_run import dry_run_on

NO_VICTIMS = unresolvable("No preemption victims found for incoming pod")


class Budget(NamedTuple):
    """The parts of a PodDisruptionBudget that preemption reads."""

    namespace: str
    selector: Selector
    allowed: int
    disrupted: Collection[str]  # names of the pods whose disruption `allowed` already accounts for

    def covers(self, pod: Pod) -> bool:
        return (
            pod.namespace == self.namespace
            and bool(self.selector and pod.labels)
            and matches(self.selector, pod.labels)
            and pod.name not in self.disrupted
        )


def parse_budget(raw: Obj) -> Budget:
    status = raw.get("status") or EMPTY
    selector = label_selector((raw.get("spec") or EMPTY).get("selector"))
    allowed = int(status.get("disruptionsAllowed") or 0)
    return Budget(raw["metadata"]["namespace"], selector, allowed, status.get("disruptedPods") or ())


def victims_on(cycle: Cycle, node: NodeInfo, budgets: list[Budget], nominees: Sequence[Pod]) -> Candidate | Status:
    """Return the victims on the node, or why preemption cannot help there, as upstream's SelectVictimsOnNode.

    All pods of lower priority are removed. Then each is put back if the preemptor still fits, starting with those that
    a PodDisruptionBudget protects.
    """
    lower = [pod for pod in node.pods.values() if pod.shape.priority < cycle.shape.priority]
    if not lower:
        return NO_VICTIMS
    with dry_run_on(cycle, node, nominees) as dry_run:
        for pod in lower:
            dry_run.remove(pod)
        if verdict := dry_run.verdict():
            return verdict[1]
        protected, others = split_by_budgets(sorted(lower, key=importance), budgets)
        victims, violations = [], 0
        for turn, pod in enumerate(protected + others):
            dry_run.add(pod)
            if dry_run.verdict():
                dry_run.remove(pod)
                victims.append(pod)
                violations += turn < len(protected)
    return Candidate(node, sorted(victims, key=importance), violations) if victims else NO_VICTIMS


def split_by_budgets(pods: list[Pod], budgets: list[Budget]) -> tuple[list[Pod], list[Pod]]:
    """Return the pods whose eviction would break a budget, and the other pods."""
    left = [budget.allowed for budget in budgets]
    protected: list[Pod] = []
    others: list[Pod] = []
    for pod in pods:
        covering = [index for index, budget in enumerate(budgets) if budget.covers(pod)]
        for index in covering:
            left[index] -= 1
        (protected if any(left[index] < 0 for index in covering) else others).append(pod)
    return protected, others
