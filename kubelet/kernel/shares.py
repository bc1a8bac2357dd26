"""Sharing by weight, which is what the kernel's fair scheduler achieves over more than a few time slices."""

from dataclasses import dataclass, field
from math import fsum

from apiserver.model.values.curve import ZERO, Horizon, Line, total


def share(supply: Line, demands: list[Line], weights: list[int], horizon: Horizon) -> list[Line]:
    """Split `supply` by weighted max-min fairness: demands below their fair part are met, and the rest is split."""
    granted = list(demands)
    if not horizon.less(supply, total(demands)):
        return granted
    unsatisfied = list(range(len(demands)))
    while unsatisfied:
        per_weight = supply * (1 / fsum(weights[index] for index in unsatisfied))
        remaining = []
        for index in unsatisfied:
            if horizon.less(part := per_weight * weights[index], demands[index]):
                granted[index] = part
                remaining.append(index)
            else:
                granted[index] = demands[index]
                supply -= demands[index]
        if len(remaining) == len(unsatisfied):
            break
        unsatisfied = remaining
    return granted


@dataclass(slots=True, eq=False)
class CpuGroup:
    """A cgroup, in cores. Only a group without children has a demand of its own."""

    weight: int
    limit: float | None = None
    demand: Line = ZERO
    children: list["CpuGroup"] = field(default_factory=list)
    wanted: Line = ZERO  # the group's demand, capped at its limit
    granted: Line = ZERO

    def divide(self, horizon: Horizon) -> None:
        """Fill in `granted` throughout the tree. Call this on the root, whose limit is the node's cores."""
        self._grant(self._want(horizon), horizon)

    def reach(self, path: list["CpuGroup"], demand: Line, horizon: Horizon) -> Line:
        """Return what the last group of `path` would get if it asked for `demand` and no group on it had a quota."""
        if self.limit is None or not horizon.less(Line(self.limit), self.wanted + demand):
            return demand
        asks = [demand]  # what each group on the path asks for, from the top
        for group, child in zip(path[-2::-1], path[:0:-1], strict=True):
            asks.insert(0, asks[0] + total(each.wanted for each in group.children if each is not child))
        supply = Line(self.limit)
        for group, child, ask in zip((self, *path), path, asks, strict=False):
            demands = [ask if each is child else each.wanted for each in group.children]
            supply = share(supply, demands, group._weights(), horizon)[group.children.index(child)]
        return supply

    def _want(self, horizon: Horizon) -> Line:
        demand = total([child._want(horizon) for child in self.children]) if self.children else self.demand
        self.wanted = demand if self.limit is None else horizon.least(demand, Line(self.limit))
        return self.wanted

    def _grant(self, supply: Line, horizon: Horizon) -> None:
        self.granted, children = supply, self.children
        if len(children) == 1:
            children[0]._grant(supply, horizon)
        elif children:
            parts = share(supply, [child.wanted for child in children], self._weights(), horizon)
            for child, part in zip(children, parts, strict=True):
                child._grant(part, horizon)

    def _weights(self) -> list[int]:
        return [child.weight for child in self.children]
