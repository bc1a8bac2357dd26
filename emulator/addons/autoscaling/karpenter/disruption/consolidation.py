"""The search for underused nodes that can be removed, or replaced by one cheaper node."""

import math
from collections import Counter
from functools import cached_property

from emulator.addons.autoscaling.karpenter.api.kinds import UNDERUTILIZED
from emulator.addons.autoscaling.karpenter.api.requirements import (
    ANY,
    CAPACITY_TYPE,
    INSTANCE_TYPE,
    SPOT,
    one_of,
)
from emulator.addons.autoscaling.karpenter.cluster import Cluster
from emulator.addons.autoscaling.karpenter.disruption.budgets import affordable, allowances
from emulator.addons.autoscaling.karpenter.disruption.candidates import Candidate, disruption_cost
from emulator.addons.autoscaling.karpenter.disruption.simulation import Command, Simulator
from emulator.addons.autoscaling.karpenter.scheduling.instance_types import unmet_min_values
from emulator.addons.autoscaling.karpenter.scheduling.planned_node import PlannedNode

_MOST_AT_ONCE = 100
_LEAST_SPOT_TYPES = 15
_BALANCED_K = 2


class Consolidation:
    """One search, on the cluster as it is now."""

    def __init__(self, cluster: Cluster, candidates: list[Candidate]) -> None:
        self._cluster, self._candidates = cluster, candidates

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self._cluster)

    def of_several(self) -> Command | None:
        """Search by halves for the most of the first candidates that can go together."""
        ordered = list(affordable(self._cluster, self._candidates, UNDERUTILIZED))
        best, low, high = None, 1, min(len(ordered) - 1, _MOST_AT_ONCE)
        while low <= high:
            middle = (low + high) // 2
            if isinstance(command := self._command(ordered[: middle + 1]), Command):
                best, low = command, middle + 1
            else:
                high = middle - 1
        return best

    def of_one(self) -> Command | None:
        """Try the candidates one by one, with the pools taking turns."""
        allowed, seen, turns = allowances(self._cluster, UNDERUTILIZED), Counter[str](), []
        for each in self._candidates:
            seen[each.pool.name] += 1
            turns.append((seen[each.pool.name], each))
        for _, each in sorted(turns, key=lambda turn: turn[0]):
            if allowed[each.pool.name]:
                if isinstance(command := self._command([each]), Command):
                    return command
                self._cluster.event(each.node.raw, "Unconsolidatable", command)
        return None

    def _command(self, candidates: list[Candidate]) -> Command | str:
        """Return the command that removes the candidates, or why there is none."""
        if isinstance(results := self._simulator.without(candidates, consolidates=True), str):
            return results
        if len(results.planned) > 1:
            return f"Can't remove without creating {len(results.planned)} candidates"
        savings = _price(candidates)
        for plan in results.planned:
            if why := self._make_cheaper(plan, candidates):
                return why
            savings -= min(each.offer.price(plan.requirements) for each in plan.options)
        if not self._is_balanced(candidates, savings):
            return "The savings are too small for the disruption, by the Balanced policy"
        return Command(UNDERUTILIZED, candidates, results)

    def _make_cheaper(self, plan: PlannedNode, candidates: list[Candidate]) -> str:
        """Leave the replacement only the types that cost less than the candidates, or return why it has too few."""
        may_be_spot = plan.requirements.get(CAPACITY_TYPE, ANY).has(SPOT)
        is_spot_to_spot = may_be_spot and all(each.node.labels.get(CAPACITY_TYPE) == SPOT for each in candidates)
        if is_spot_to_spot and not self._cluster.options.spot_to_spot:
            return "SpotToSpotConsolidation is disabled, can't replace a spot node with a spot node"
        if why := _keep_below(plan, _price(candidates)):
            return why
        # The price that counted was spot's, so the launch must not fall back on a dearer on-demand node.
        if may_be_spot and (as_spot := [each for each in plan.options if SPOT in each.offer.prices]):
            plan.options, plan.requirements = as_spot, plan.requirements | {CAPACITY_TYPE: one_of(SPOT)}
        if len(candidates) > 1:
            # If the replacement could have a candidate's own type, it is simpler to delete only the other candidates.
            types = {each.offer.name for each in plan.options}
            own = (each.machine.price for each in candidates if each.node.labels.get(INSTANCE_TYPE) in types)
            return _keep_below(plan, min(own, default=math.inf))
        if is_spot_to_spot and len(plan.options) < _LEAST_SPOT_TYPES:
            return (
                f"SpotToSpotConsolidation requires {_LEAST_SPOT_TYPES} cheaper instance type options "
                f"than the current candidate to consolidate, got {len(plan.options)}"
            )
        return ""

    def _is_balanced(self, candidates: list[Candidate], savings: float) -> bool:
        """In each Balanced pool, the share of the price that is saved must be half the share that is disrupted."""
        cluster, whole = self._cluster, _price(candidates)
        for pool in {each.pool.name for each in candidates if each.pool.policy == "Balanced"}:
            own, machines = [each for each in candidates if each.pool.name == pool], cluster.machines_of(pool)
            if not (whole and (price := math.fsum(each.price for each in machines))):
                return False
            cost = math.fsum(disruption_cost(cluster.pods_on(each.name)) for each in machines)
            saved, disrupted = savings * _price(own) / whole / price, math.fsum(each.cost for each in own) / cost
            if saved * _BALANCED_K < disrupted - 1e-12:
                return False
        return True


def _price(candidates: list[Candidate]) -> float:
    return math.fsum(each.machine.price for each in candidates)


def _keep_below(plan: PlannedNode, price: float) -> str:
    plan.options = [each for each in plan.options if each.offer.deals(plan.requirements)[0][0] < price - 1e-9]
    if not plan.options:
        return "Can't replace with a cheaper node"
    unmet = unmet_min_values([each.offer for each in plan.options], plan.min_values)
    return f"Filtering by price: minValues requirement is not met for label(s) {', '.join(unmet)}" if unmet else ""
