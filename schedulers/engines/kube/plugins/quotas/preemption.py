"""Preemption for a pod that has a quota. It frees room on a node and in the quota."""

from abc import abstractmethod
from collections.abc import Sequence

from apiserver.model.core.pod import Pod
from apiserver.model.kinds import DISRUPTION_BUDGETS
from schedulers.engines.kube.api import (
    Cycle,
    Diagnosis,
    NodeInfo,
    Nomination,
    PostFilter,
    Status,
    unresolvable,
    unschedulable,
)
from schedulers.engines.kube.framework.candidate import Candidate, importance
from schedulers.engines.kube.framework.diagnosis import summary
from schedulers.engines.kube.framework.runtime.dry_run import dry_run_on
from schedulers.engines.kube.plugins.default_preemption import NOT_HELPFUL
from schedulers.engines.kube.plugins.victims import NO_VICTIMS, Budget, parse_budget, split_by_budgets

QUOTA_EXCEEDED = unschedulable("global quota max exceeded")

_NO_CANDIDATES = unresolvable("No victims found on node for preemptor pod")


class QuotaPreemption(PostFilter):
    """Upstream's preemption Evaluator as both quota plugins use it. Unlike DefaultPreemption, it tries every node."""

    @abstractmethod
    def potential_victims(self, cycle: Cycle, node: NodeInfo) -> list[Pod]:
        """Return the pods on the node that the pod may preempt."""

    @abstractmethod
    def is_over_quota(self, cycle: Cycle, removed: Sequence[Pod]) -> bool:
        """Return whether the quota would still refuse the pod once these pods have gone."""

    @abstractmethod
    def waits_for(self, cycle: Cycle, terminating: Pod) -> bool:
        """Return whether a terminating pod on the nominated node keeps the pod from preempting again."""

    def is_hopeless(self, cycle: Cycle, removed: Sequence[Pod]) -> bool:
        """Return True to rule a node out, given all its potential victims."""
        return False

    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination:
        if cause := self._why_not_eligible(cycle, diagnosis):
            return Nomination(None, f"preemption: not eligible due to {cause}.")
        budgets = self.handle.catalog.all_parsed(DISRUPTION_BUDGETS, parse_budget)
        reasons = {NOT_HELPFUL: diagnosis.node_count - diagnosis.resolvable_count}
        candidates: list[Candidate] = []
        for row in diagnosis.resolvable.tolist():
            outcome = self._victims_on(cycle, cycle.cell.rows[row], budgets)
            if isinstance(outcome, Candidate):
                candidates.append(outcome)
                continue
            for reason in outcome.reasons:
                reasons[reason] = reasons.get(reason, 0) + 1
        if not candidates:
            return Nomination("", f"preemption: {summary(diagnosis.node_count, reasons)}")
        for extender in self.handle.extenders:
            candidates = await extender.preempt(cycle, candidates)
        best = min(candidates, key=Candidate.cost, default=None)
        return Nomination(best.node.name, victims=best.victims) if best else Nomination(None)

    def _why_not_eligible(self, cycle: Cycle, diagnosis: Diagnosis) -> str:
        if cycle.shape.spec.get("preemptionPolicy") == "Never":
            return "preemptionPolicy=Never"
        index = self.handle.index
        node = cycle.cell.by_name.get(index.nominations.node_of.get(cycle.pod.uid, ""))
        if node and node.row in diagnosis.resolvable:
            leaving = (pod for pod in node.pods.values() if pod.terminating or pod.uid in index.preempted)
            if any(self.waits_for(cycle, pod) for pod in leaving):
                return "a terminating pod on the nominated node"
        return ""

    def _victims_on(self, cycle: Cycle, node: NodeInfo, budgets: list[Budget]) -> Candidate | Status:
        """Remove every potential victim, and put back each one that leaves enough room and enough quota."""
        if not (removed := self.potential_victims(cycle, node)):
            return _NO_CANDIDATES
        with dry_run_on(cycle, node, self.handle.index.nominations.ahead_of(cycle.pod, node.name)) as dry_run:
            for pod in removed:
                dry_run.remove(pod)
            if verdict := dry_run.verdict():
                return verdict[1]
            if self.is_hopeless(cycle, removed):
                return QUOTA_EXCEEDED
            protected, others = split_by_budgets(sorted(removed, key=importance), budgets)
            violations = 0
            for turn, pod in enumerate(protected + others):
                dry_run.add(pod)
                fewer = [each for each in removed if each is not pod]
                if dry_run.verdict():
                    dry_run.remove(pod)
                    violations += turn < len(protected)
                    if self.is_over_quota(cycle, removed):  # upstream removes the pod twice, which fails the node
                        return QUOTA_EXCEEDED
                elif self.is_over_quota(cycle, fewer):
                    dry_run.remove(pod)
                else:
                    removed = fewer
        return Candidate(node, sorted(removed, key=importance), violations) if removed else NO_VICTIMS
