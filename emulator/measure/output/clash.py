"""clash.json: the run's first conflict over a node's room, step by step, for the report to draw."""

from collections import defaultdict, deque

from msgspec import json

from apiserver.model.core.fit import is_misfit_reason
from apiserver.model.objects import Obj
from apiserver.model.transaction import Placement, Verdict
from apiserver.registry.commit.commits import Commit
from emulator.measure.meter import Meter, PodLife, Shared, rounded
from emulator.measure.output.spool import packed
from emulator.spec.plan import Plan

_REMEMBERED_PER_NODE = 4

_Step = tuple[Commit, Placement]


class ClashMeter(Meter):
    """Writes clash.json."""

    only_writes_files = has_charted_files = True

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._clash: Obj | None = None
        self._has_no_rival = plan.clock == "virtual" and sum(map(len, plan.replicas.values())) == 1
        self._recent: dict[str, deque[_Step]] = defaultdict(lambda: deque(maxlen=_REMEMBERED_PER_NODE))

    def committed(self, commit: Commit) -> None:
        if self._clash or self._has_no_rival:
            return
        placements = (placement for group in commit.transaction.groups for placement in group)
        for placement, verdict in zip(placements, commit.verdicts, strict=True):
            if verdict is Verdict.BOUND:
                self._recent[placement.node].append((commit, placement))
            elif verdict in (Verdict.NO_FIT, Verdict.NODE_CHANGED):
                self._keep("atCommit", [*self._recent[placement.node], (commit, placement)], commit.time, verdict)

    def ended(self, life: PodLife, now: float) -> None:
        if not self._clash and life.started is None and is_misfit_reason(life.pod.reason):
            steps = list(self._recent[life.pod.node])
            while steps and (steps[-1][1].namespace, steps[-1][1].name) != (life.pod.namespace, life.pod.name):
                steps.pop()
            self._keep("atKubelet", steps, now, life.pod.reason)

    def files(self, end: float) -> dict[str, bytes]:
        return {"clash.json": packed(json.encode(self._clash))}

    def _keep(self, kind: str, steps: list[_Step], refused: float, reason: str) -> None:
        """Keep the conflict between the last step, which lost, and the latest earlier step of another scheduler."""
        if self._clash or not steps or refused < self.plan.warmup:
            return
        loser = steps[-1]
        rivals = [step for step in steps if step[0].transaction.replica != loser[0].transaction.replica]
        if rivals:
            self._clash = {
                "kind": kind,
                "node": loser[1].node,
                "refused": rounded(refused),
                "reason": str(reason),
                "winner": _described(*rivals[-1]),
                "loser": _described(*loser),
            }
            self._recent.clear()


def _described(commit: Commit, placement: Placement) -> Obj:
    return {
        "scheduler": commit.transaction.replica,
        "pod": placement.name,
        "view": rounded(commit.transaction.view_time),
        "commit": rounded(commit.time),
    }
