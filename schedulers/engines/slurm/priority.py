"""Computes job priorities as Slurm's priority/multifactor plugin does."""

from dataclasses import dataclass
from functools import cache
from math import fsum

from schedulers.cell import Cell
from schedulers.engines.batch.jobs import Job
from schedulers.engines.batch.limits import Cap
from schedulers.engines.batch.usage import DecayingUsage
from schedulers.engines.slurm import fair_share
from schedulers.engines.slurm.accounting import Member, Qos
from schedulers.engines.slurm.settings import Multifactor, Partition, SlurmSettings


@dataclass(frozen=True, slots=True)
class Terms:
    """The partition, QOS, association and limits that a job runs under."""

    partition: Partition
    qos: Qos
    member: Member
    caps: list[Cap]  # limits that the job shares with other jobs
    own_caps: list[Cap]  # limits on the job alone
    nice: int


class Priorities:
    """Keeps each association's usage and fair-share factor, and computes priorities from the weighted factors."""

    def __init__(self, settings: SlurmSettings, factors: Multifactor, root: Member, cell: Cell) -> None:
        self._factors, self._root, self._cell = factors, root, cell
        self._usage = DecayingUsage(factors.half_life)
        self._shares: dict[Member, float] = {}
        self._period = -1.0  # the PriorityCalcPeriod in which `_shares` was computed
        self._best_partition = max((each.job_factor for each in settings.partitions.values()), default=1) or 1
        self._best_qos = max((each.priority for each in settings.qoses.values()), default=1) or 1
        self._best_member = max(member.rules.priority for member in root.walk()) or 1

    def charge(self, member: Member, cores: float, now: float) -> None:
        for each in member.upwards():
            self._usage.add_cores(each, cores, now)

    def is_stale(self, now: float) -> bool:
        return now // self._factors.period != self._period

    def recalculate(self, now: float) -> None:
        self._period, factors = now // self._factors.period, self._factors
        if factors.weights["Fairshare"]:
            usage = cache(lambda member: self._usage.of(member, now))
            if factors.fair_tree:
                self._shares = fair_share.fair_tree(self._root, usage)
            else:
                self._shares = fair_share.classic(self._root, usage, factors.dampening)

    def knows(self, member: Member) -> bool:
        """Return whether the member has a fair-share factor yet, or needs none."""
        return member in self._shares or not self._factors.weights["Fairshare"]

    def of(self, job: Job, terms: Terms, now: float) -> int:
        """Return the job's priority: the sum of each factor, from 0 to 1, times its weight."""
        factors, size = self._factors, self._part(job, "cpu") if self._factors.weights["JobSize"] else 0.0
        values = {
            "Age": min(1.0, (now - job.submitted) / factors.max_age) if factors.max_age else 1.0,
            "Assoc": terms.member.rules.priority / self._best_member,
            "Fairshare": self._shares.get(terms.member, 0.0),
            "JobSize": 1 - size if factors.favors_small else size,
            "Partition": terms.partition.job_factor / self._best_partition,
            "QOS": terms.qos.priority / self._best_qos,
        }
        tres = fsum(weight * self._part(job, resource) for resource, weight in factors.tres_weights.items())
        return int(fsum(factors.weights[name] * value for name, value in values.items()) + tres)

    def _part(self, job: Job, resource: str) -> float:
        """Return the fraction of the cluster's resource that the job requests."""
        return job.total.get(resource, 0) / max(1, int(self._cell.allocatable(resource).sum()))
