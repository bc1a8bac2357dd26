"""Computes job priorities as Slurm's priority/multifactor plugin does."""

from functools import cache
from math import fsum, inf

from schedulers.engines.batch.free_resources import FreeResources
from schedulers.engines.batch.usage import DecayingUsage
from schedulers.engines.slurm import fair_share
from schedulers.engines.slurm.accounting import Member
from schedulers.engines.slurm.partitions import Partition
from schedulers.engines.slurm.sched.limits import requested
from schedulers.engines.slurm.sched.terms import Terms
from schedulers.engines.slurm.settings import Multifactor, SlurmSettings
from schedulers.engines.slurm.tres import BILLING, CPU, NODE, Tres, billing, tres_of, unit

_HIGHEST = 2**32 - 1


class Priorities:
    """Keeps each association's usage and fair-share factor, and computes priorities from the weighted factors."""

    def __init__(self, settings: SlurmSettings, factors: Multifactor, root: Member) -> None:
        self._factors, self._root, self._cluster = factors, root, settings.whole_cluster
        self._licenses = settings.licenses
        self._usage = DecayingUsage(factors.half_life)
        self._shares: dict[Member, float] = {}
        self._shared_at = -1.0  # the start of the PriorityCalcPeriod for which `_shares` was computed
        self._totals: dict[Partition, tuple[int, Tres]] = {}  # each with the cell's layout when it was computed
        highest = {
            "PART": max((each.job_factor for each in settings.partitions.values()), default=1),
            "QOS": max((each.priority for each in settings.qoses.values()), default=1),
            "ASSOC": max(member.rules.priority for member in root.walk()),
        }
        self._scales = {name: (most or 1) if self._normalizes(name) else 1 for name, most in highest.items()}

    def period_start(self, now: float) -> float:
        return now // self._factors.period * self._factors.period

    def charge(self, member: Member, rate: float, now: float) -> None:
        """Change the rate at which the member's usage grows."""
        if self._factors.weights["Fairshare"]:
            self._share_out(now)  # the period's factors must be known before usage moves on
            for each in member.upwards():
                self._usage.add_cores(each, rate, now)

    def admit(self, member: Member, now: float) -> bool:
        """Give a fair-share factor to a user who is new, and return whether that has changed the others' factors."""
        if not self._factors.weights["Fairshare"] or member in self._share_out(now):
            return False
        self._compute_shares(now)
        return True

    def of(self, terms: Terms, free: FreeResources, now: float) -> int:
        """Return the job's priority: the sum of each factor times its weight, less the job's nice value."""
        factors, weights = self._factors, self._factors.weights
        asked = requested(terms, "MAX_TRES" in factors.flags) if weights["JobSize"] or factors.tres_weights else {}
        since = terms.job.submitted if "ACCRUE_ALWAYS" in factors.flags else terms.eligible
        age = max(0.0, self.period_start(now) - since)
        values = {
            "Age": min(1.0, age / factors.max_age) if factors.max_age else 1.0,
            "Assoc": terms.member.rules.priority / self._scales["ASSOC"],
            "Fairshare": weights["Fairshare"] and self._share_out(now).get(terms.member, 0.0),
            "JobSize": weights["JobSize"] and self._size(terms, asked, self._total(self._cluster, free)),
            "Partition": terms.partition.job_factor / self._scales["PART"],
            "QOS": terms.qos.priority / self._scales["QOS"],
        }
        weighted = [weights[name] * value for name, value in values.items()]
        for name, weight in factors.tres_weights.items():
            scale = self._total(terms.partition, free).get(name) if self._normalizes("TRES") else unit(name)
            weighted.append(weight * asked.get(name, 0) / (scale or inf))
        priority = min(max(1, int(fsum(weighted) - terms.nice)), _HIGHEST)
        return max(priority, terms.priority) if "INCR_ONLY" in factors.flags else priority

    def _size(self, terms: Terms, asked: Tres, cluster: Tres) -> float:
        nodes, cpus = asked[NODE] / max(1, cluster[NODE]), asked.get(CPU, 0) / max(1, cluster.get(CPU, 0))
        is_relative = "SMALL_RELATIVE_TO_TIME" in self._factors.flags
        size = min(1.0, max(nodes, cpus) / max(1.0, terms.limit / 60) if is_relative else (nodes + cpus) / 2)
        return 1 - size if self._factors.favors_small else size

    def _total(self, partition: Partition, free: FreeResources) -> Tres:
        cell = free.view.cell
        if self._totals.get(partition, (None,))[0] != cell.layout:
            nodes = partition.hosts.mask(free) if partition.hosts else cell.per_node("present", lambda _: True)
            tres = tres_of({name: int(cell.allocatable(name)[nodes].sum()) for name in cell.resources()})
            tres |= self._licenses | {NODE: int(nodes.sum())}
            tres[BILLING] = int(billing(tres, partition.billing_weights, "MAX_TRES" in self._factors.flags))
            self._totals[partition] = cell.layout, tres
        return self._totals[partition][1]

    def _normalizes(self, factor: str) -> bool:
        return self._factors.flags.isdisjoint(("NO_NORMAL_ALL", f"NO_NORMAL_{factor}"))

    def _share_out(self, now: float) -> dict[Member, float]:
        if (start := self.period_start(now)) != self._shared_at:
            self._shared_at = start
            self._compute_shares(start)
        return self._shares

    def _compute_shares(self, time: float) -> None:
        usage = cache(lambda member: self._usage.of(member, time))
        if "NO_FAIR_TREE" in self._factors.flags:
            self._shares = fair_share.classic(self._root, usage, self._factors.dampening)
        else:
            self._shares = fair_share.fair_tree(self._root, usage)
