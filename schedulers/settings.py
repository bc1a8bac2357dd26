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

DEFAULT_MODEL = "unchecked-binding"  # the model by which Kubernetes works
ALLOCATORS = ("mesos", "paper")


@dataclass(frozen=True)
class Traits:
    """What the rest of schedlab needs to know about a concurrency model."""

    one_turn: bool = False  # all schedulers share one process and take turns, so each has one replica
    sliced: bool = False  # each replica uses only its own slice of the nodes
    uses_offers: bool = False  # replicas place only in the room that a process named `allocator` offers them
    checks_bindings: bool = False  # the API server refuses a placement that does not fit its node
    allows_external: bool = False  # a scheduler that schedlab does not start, and so cannot limit, may take part
    remedies: tuple[str, ...] = ()  # the scenario keys of the remedies that the model applies


@dataclass(frozen=True)
class Remedies:
    """Ways to cut conflicts, for the models in which replicas can conflict."""

    best_of: int = 1  # a random pick among this many of the best nodes
    fallbacks: int = 0  # further nodes carried in the commit, for the API server to try in turn
    own_slice_first: bool = False
    refresh_interval: float = 0.0  # 0: the view follows the watch
    refresh_parts: int = 1
    conflict_pause: float = 0.0

    @property
    def picks_nodes(self) -> bool:
        """Whether the model, and not the engine alone, chooses among the feasible nodes."""
        return self.best_of > 1 or self.fallbacks > 0 or self.own_slice_first or self.refresh_interval > 0


@dataclass(frozen=True)
class Offers:
    """The settings under `concurrency.offers`."""

    allocator: str = "mesos"
    interval: float = 1.0
    timeout: float = 30.0
    minimum: Resources = field(default_factory=dict)


@dataclass(frozen=True)
class Concurrency:
    """The concurrency model and its settings, of a whole scenario or as one scheduler overrides them."""

    model: str = DEFAULT_MODEL  # the model's name
    reference: str = ""  # where the class of a user's model is, for `extensions.load`
    traits: Traits = field(default_factory=Traits)
    config: Any = None  # what the model's `configure` returned
    conflicts: str = "fine"
    commit: str = "incremental"
    offers: Offers = field(default_factory=Offers)
    remedies: Remedies = field(default_factory=Remedies)

    @property
    def source(self) -> str:
        """The value of `concurrency.model` that finds this model from any folder."""
        return self.reference or self.model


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
    """One entry of a scenario's `schedulers`, after it has been checked."""

    name: str
    engine: str = "kube"
    config: Any = None  # what the engine's `configure` returned
    replicas: int = 1
    think_time: ThinkTime = ROUND_TIMINGS.think_time
    limit: RateLimit | None = None  # on each replica's requests
    round_trip: float = 0.0  # the mean latency of a request
    sharded: bool = True
    node_selector: Labels = field(default_factory=dict)
    concurrency: Concurrency = field(default_factory=Concurrency)
    standbys: int = 0  # for each replica
    election: Election | None = None
    scheduler_names: tuple[str, ...] = ()  # the values of spec.schedulerName that the scheduler answers to


@dataclass(frozen=True)
class Replica:
    """One of a scheduler's active replicas: number `index` of `of`."""

    scheduler: SchedulerSpec
    index: int = 0
    of: int = 1
    seed: int = 0  # the run's seed, which decides which jobs this replica gets

    @cached_property
    def name(self) -> str:
        return self.scheduler.name if self.of == 1 else f"{self.scheduler.name}/{self.index}"

    def takes(self, pod: Pod) -> bool:
        """Return whether this replica schedules a pod that names its scheduler. A whole gang goes to one replica."""
        return self.of == 1 or self.owns(job_or_gang(pod))

    def owns(self, job: str) -> bool:
        """Return whether this replica schedules the job or gang with this key."""
        return self.of == 1 or not self.scheduler.sharded or self.shard_of(job) == self.index

    def shard_of(self, job: str) -> int:
        """Return the index of the replica that gets the job, if the scheduler is sharded."""
        return _shard(self.seed, job) % self.of


def job_or_gang(pod: Pod) -> str:
    """Return the key of the pod's gang, which may span jobs, or else the key of its job."""
    return gang.group if (gang := gang_of(pod)) else pod.job


@lru_cache(maxsize=8192)
def _shard(seed: int, job: str) -> int:
    return stable_hash(f"{seed}/shard/{job}")
