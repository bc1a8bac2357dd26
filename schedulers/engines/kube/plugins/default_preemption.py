"""Makes room for a pod by choosing pods of lower priority to delete."""

from functools import lru_cache

from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import Field
from apiserver.model.kinds import DISRUPTION_BUDGETS
from apiserver.model.objects import condition_of
from schedulers.engines.kube.api import Cycle, Diagnosis, Handle, Nomination, PostFilter
from schedulers.engines.kube.framework.candidate import Candidate
from schedulers.engines.kube.framework.diagnosis import summary
from schedulers.engines.kube.framework.status import Status
from schedulers.engines.kube.plugins.victims import NO_VICTIMS, parse_budget, victims_on

PREEMPTION_REASON = "PreemptionByScheduler"

NOT_HELPFUL = "Preemption is not helpful for scheduling"


class DefaultPreemption(PostFilter):
    """Nominates the node on which evicting pods of lower priority does the least harm."""

    arguments = ("minCandidateNodesPercentage", "minCandidateNodesAbsolute")
    watches = (DISRUPTION_BUDGETS,)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._percentage = args["minCandidateNodesPercentage"].integer(10, most=100)
        self._absolute = args["minCandidateNodesAbsolute"].integer(100, least=0 if self._percentage else 1)

    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination:
        if cause := self._why_not_eligible(cycle, diagnosis):
            return Nomination(None, f"preemption: not eligible due to {cause}.")
        resolvable = diagnosis.resolvable_count
        if not (resolvable and self.handle.index.has_pods_below(cycle.shape.priority)):
            return _no_victims(diagnosis.node_count, resolvable)
        reasons = {NOT_HELPFUL: diagnosis.node_count - resolvable}
        candidates = self._candidates(cycle, diagnosis.resolvable.tolist(), reasons)
        if not candidates:
            return Nomination("", f"preemption: {summary(diagnosis.node_count, reasons)}")
        for extender in self.handle.extenders:
            candidates = await extender.preempt(cycle, candidates)
        if not candidates:
            return Nomination(None, "preemption: no candidate node for preemption")
        best = min(candidates, key=Candidate.cost)
        return Nomination(best.node.name, victims=best.victims)

    def _why_not_eligible(self, cycle: Cycle, diagnosis: Diagnosis) -> str:
        if cycle.shape.spec.get("preemptionPolicy") == "Never":
            return "preemptionPolicy=Never"
        node = cycle.cell.by_name.get(self.handle.index.nominations.node_of.get(cycle.pod.uid, ""))
        if node and node.row in diagnosis.resolvable:
            lower = (other for other in node.pods.values() if other.shape.priority < cycle.shape.priority)
            if any(map(self._is_being_preempted, lower)):
                return "a terminating pod on the nominated node"
        return ""

    def _is_being_preempted(self, pod: Pod) -> bool:
        condition = condition_of(pod.raw, "DisruptionTarget") if pod.terminating else None
        return pod.uid in self.handle.index.preempted or bool(
            condition and condition.get("reason") == PREEMPTION_REASON
        )

    def _candidates(self, cycle: Cycle, rows: list[int], reasons: dict[str, int]) -> list[Candidate]:
        """Return enough candidates, starting at a random row. Count in `reasons` why the other tried nodes failed."""
        enough = min(len(rows), max(self._absolute, len(rows) * self._percentage // 100))
        budgets = list(map(parse_budget, self.handle.catalog.all(DISRUPTION_BUDGETS)))
        offset = self.handle.random.randrange(len(rows))
        non_violating: list[Candidate] = []
        violating: list[Candidate] = []
        for row in rows[offset:] + rows[:offset]:
            node = cycle.cell.rows[row]
            outcome = victims_on(cycle, node, budgets, self.handle.index.nominations.ahead_of(cycle.pod, node.name))
            if isinstance(outcome, Status):
                for reason in outcome.reasons:
                    reasons[reason] = reasons.get(reason, 0) + 1
                continue
            (violating if outcome.violations else non_violating).append(outcome)
            if non_violating and len(non_violating) + len(violating) >= enough:
                break
        return non_violating + violating[:enough]


@lru_cache(maxsize=1024)
def _no_victims(node_count: int, resolvable: int) -> Nomination:
    reasons = {NOT_HELPFUL: node_count - resolvable, NO_VICTIMS.message: resolvable}
    return Nomination("", f"preemption: {summary(node_count, reasons)}")
