"""How a scheduler and its concurrency model are set up."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from apiserver.model.apis.gangs import gang_of
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.emulation.timings import ROUND_TIMINGS, ThinkTime
from apiserver.model.objects import Labels
from apiserver.model.values.quantity import Resources
from apiserver.model.values.randomness import stable_hash
from schedulers.concurrency.remedies import Remedies


@dataclass(frozen=True)
class Offers:
    allocator: str = "mesos"
    interval: float = 1.0
    timeout: float = 30.0
    minimum: Resources = field(default_factory=dict)


@dataclass(frozen=True)
class Concurrency:
    model: str = "unchecked-binding"
    conflicts: str = "fine"
    commit: str = "incremental"
    offers: Offers = field(default_factory=Offers)
    remedies: Remedies = field(default_factory=Remedies)


@dataclass(frozen=True)
class Election:
    """Upstream's `leaderElection`, with its defaults."""

    lease: str = "kube-scheduler"
    namespace: str = "kube-system"
    lease_duration: float = 15.0
    renew_deadline: float = 10.0
    retry_period: float = 2.0


@dataclass(frozen=True)
class SchedulerSpec:
    name: str
    engine: str = "kube"
    config: Any = None  # what the engine's `configure` returned
    replicas: int = 1
    think_time: ThinkTime = ROUND_TIMINGS.think_time
    limit: RateLimit | None = None  # on each replica's requests
    round_trip: float = 0.0  # of a request, on average
    sharded: bool = True
    node_selector: Labels = field(default_factory=dict)
    concurrency: Concurrency = field(default_factory=Concurrency)
    standbys: int = 0  # for each replica
    election: Election | None = None


@dataclass(frozen=True)
class Replica:
    scheduler: SchedulerSpec
    index: int = 0
    of: int = 1
    seed: int = 0  # the run's, which decides the jobs that fall to this replica

    @cached_property
    def name(self) -> str:
        return self.scheduler.name if self.of == 1 else f"{self.scheduler.name}/{self.index}"

    def takes(self, pod: Pod) -> bool:
        """Of the pods that carry the scheduler's name. A gang may span jobs, and must not span replicas."""
        return self.of == 1 or self.owns(job_or_gang(pod))

    def owns(self, job: str) -> bool:
        return self.of == 1 or not self.scheduler.sharded or self.shard_of(job) == self.index

    def shard_of(self, job: str) -> int:
        """The index of the replica that the job falls to, if the scheduler is sharded."""
        return _shard(self.seed, job) % self.of


def job_or_gang(pod: Pod) -> str:
    """The key of the pods that are scheduled together with this one."""
    return gang.group if (gang := gang_of(pod)) else pod.job


@lru_cache(maxsize=8192)
def _shard(seed: int, job: str) -> int:
    return stable_hash(f"{seed}/shard/{job}")
