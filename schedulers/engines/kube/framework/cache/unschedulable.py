"""Keeps the diagnosis of a pod that fits nowhere up to date. In a full cluster few nodes change between attempts."""

from collections.abc import Iterable

import numpy as np

from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis, Refusal, summary
from schedulers.engines.kube.framework.runtime.dry_run import first_refusal
from schedulers.engines.kube.framework.status import Code, Status

_MOST_AMENDMENTS = 200

_Verdicts = dict[int, tuple[str, Status]]  # the name of the refusing plugin and its status, by row


def updated_diagnosis(diagnosis: Diagnosis, cycle: Cycle, rows: Iterable[int]) -> Diagnosis | None:
    """Return the diagnosis with the changed `rows` filtered again.

    Return None if a node may fit now, or if all nodes must be filtered again to tell why none does.
    """
    if diagnosis.is_pending:
        return None
    verdicts: _Verdicts = {}
    former: list[Status] = []
    for row in rows:
        now = first_refusal(cycle, cycle.cell.rows[row])
        if (
            now is None
            or (before := diagnosis.refusal_of(row)) is None
            or now[0].name != before[0]
            or now[1].code is Code.PENDING
        ):
            return None
        if now[1] != before[1]:
            verdicts[row] = before[0], now[1]
            former.append(before[1])
    if not verdicts:
        return diagnosis
    amended = _Amended(diagnosis, verdicts, former)
    return amended if len(amended.verdicts) <= _MOST_AMENDMENTS else None


class _Amended(Diagnosis):
    """A diagnosis in which some nodes are refused by the same plugins as before, but for other reasons."""

    def __init__(self, earlier: Diagnosis, verdicts: _Verdicts, former: list[Status]) -> None:
        self.original: Diagnosis = earlier.original if isinstance(earlier, _Amended) else earlier
        self.verdicts: _Verdicts = earlier.verdicts | verdicts if isinstance(earlier, _Amended) else verdicts
        counts, resolvable = dict(earlier.counts), earlier.resolvable_count
        for (_, status), old in zip(verdicts.values(), former, strict=True):
            resolvable += (status.code is Code.UNSCHEDULABLE) - (old.code is Code.UNSCHEDULABLE)
            for reason in old.reasons:
                counts[reason] -= 1
            for reason in status.reasons:
                counts[reason] = counts.get(reason, 0) + 1
        self.node_count, self.plugins, self.counts = earlier.node_count, earlier.plugins, counts
        self.at_pre_filter = self.is_pending = False
        self.message = summary(self.node_count, counts)
        self._resolvable, self._resolvable_count = None, resolvable

    def with_more(self, refusals: Iterable[Refusal]) -> Diagnosis:
        return Diagnosis(self.node_count, [*self.refusals, *refusals])

    @property
    def refusals(self) -> list[Refusal]:
        amended = list(self.verdicts)
        kept = [each._replace(rows=each.rows[~np.isin(each.rows, amended)]) for each in self.original.refusals]
        own = [Refusal(plugin, status, np.array([row])) for row, (plugin, status) in self.verdicts.items()]
        return [each for each in kept if len(each.rows)] + own

    def refusal_of(self, row: int) -> tuple[str, Status] | None:
        return self.verdicts.get(row) or self.original.refusal_of(row)
