"""A job as Slurm has accepted it."""

from dataclasses import dataclass, field

from schedulers.engines.batch.jobs import Job
from schedulers.engines.batch.limits import Cap
from schedulers.engines.slurm.accounting import Member, Qos
from schedulers.engines.slurm.partitions import Partition
from schedulers.engines.slurm.select.demand import Demand
from schedulers.engines.slurm.tres import Tres


@dataclass(slots=True, eq=False)
class Terms:
    """What a job runs under in one partition. A job that names several partitions is queued once for each."""

    job: Job
    partition: Partition
    qos: Qos
    qoses: list[Qos]  # the job's and the partition's, the one whose limits prevail first
    member: Member
    demand: Demand
    limit: float  # seconds
    nice: int
    licenses: Tres
    eligible: float  # the job may start from then, and ages from then
    caps: list[Cap] = field(default_factory=list)  # limits that the job shares with other running jobs
    own_caps: list[tuple[str, Cap]] = field(default_factory=list)  # limits on the job alone, each with its scope
    submit_caps: list[Cap] = field(default_factory=list)
    choices: list["Terms"] = field(default_factory=list)  # the job's terms in each of its partitions
    hold: str = ""  # the reason that keeps the job pending however empty the cluster is
    is_accepted: bool = False  # the job has been queued, so the limits on submission are behind it
    priority: int = 0
    order: tuple[float, ...] = ()  # the sort key in the queue: the lowest goes first
    billed_per_core: float = 1.0  # usage for each second of each CPU that the job's pods request

    def apply(self) -> None:
        """Make these the terms of the job."""
        job = self.job
        job.terms, job.limit = self, self.limit
        job.queue, job.pool = self.partition.name or job.queue, self.partition.hosts

    def has_flag(self, flag: str) -> bool:
        return flag in self.qos.flags


def terms_of(job: Job) -> Terms:
    terms: Terms = job.terms
    return terms
