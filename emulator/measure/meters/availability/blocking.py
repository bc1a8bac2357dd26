"""The time in which disruption budgets refused evictions."""

from dataclasses import dataclass


@dataclass(slots=True)
class _Spells:
    """The time in which at least one pod was blocked."""

    pods: int = 0
    since: float = 0.0
    past: float = 0.0

    def add(self, pods: int, now: float) -> None:
        self.past, self.since = self.seconds(now), max(now, self.since)
        self.pods += pods

    def seconds(self, now: float) -> float:
        return self.past + (max(0.0, now - self.since) if self.pods else 0.0)


class Blocking:
    """For how long the pods of one workload or one drain were blocked, in all and by each budget."""

    __slots__ = ("_all", "_by_budget")

    def __init__(self) -> None:
        self._all, self._by_budget = _Spells(), dict[str, _Spells]()

    def add(self, budget: str, pods: int, now: float) -> None:
        """Note that a budget has begun to block a pod or, with -1, has ceased to."""
        self._all.add(pods, now)
        self._by_budget.setdefault(budget, _Spells()).add(pods, now)

    @property
    def current(self) -> list[str]:
        """The budgets that block a pod now."""
        return [budget for budget, spells in self._by_budget.items() if spells.pods]

    def seconds(self, end: float) -> float:
        return round(self._all.seconds(end), 6)

    def by_budget(self, end: float) -> dict[str, float]:
        """Return each budget's seconds, the longest first."""
        found = ((budget, round(spells.seconds(end), 6)) for budget, spells in self._by_budget.items())
        return dict(sorted(found, key=lambda item: (-item[1], item[0])))
