"""A batch job, and each run of its pods."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple, Protocol

from apiserver.client.clocks.clock import Timer
from apiserver.model.core.gpus.values import GpuRequest, Shares
from apiserver.model.core.node import NodeAffinity, Toleration
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from apiserver.model.values.quantity import Resources, add_resources
from schedulers.cell import Mask
from schedulers.columns import Column
from schedulers.view import View

QUEUE = "schedlab/queue"
ACCOUNT = "schedlab/account"
QOS = "schedlab/qos"
NODES = "schedlab/nodes"
TASKS_PER_NODE = "schedlab/tasks-per-node"
EXCLUSIVE = "schedlab/exclusive"
OVERSUBSCRIBE = "schedlab/oversubscribe"
LICENSES = "schedlab/licenses"
NICE = "schedlab/nice"


class NodeResources(Protocol):
    """What a pool may look at when it chooses nodes."""

    view: View

    def of(self, resource: str) -> Column:
        """Return the free amount of the resource on each node."""


class Pool(Protocol):
    """The nodes that a job may use, by its engine's rules."""

    def mask(self, free: NodeResources) -> Mask: ...


@dataclass(frozen=True, slots=True, eq=False)
class Ask:
    """What a pod asks of a node. Pods that ask the same share one Ask, though their specs may differ."""

    requests: Resources
    node_affinity: NodeAffinity
    tolerations: tuple[Toleration, ...]
    gpu: GpuRequest | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """A pool whose nodes each get a set number of a job's CPUs, except the last node, which gets the rest."""

    nodes: Pool
    cpus: float  # inf keeps the job on one node

    def mask(self, free: NodeResources) -> Mask:
        return self.nodes.mask(free)

    def counts(self, ask: Ask, pods: int) -> list[int]:
        """Return how many of the pods go to each node."""
        each = int(max(1, min(pods, self.cpus * 1000 / (ask.requests.get("cpu") or 1000))))
        return [min(each, left) for left in range(pods, 0, -each)]


@lru_cache(maxsize=4096)
def ask_of(shape: Shape) -> Ask:
    return _shared_ask(tuple(shape.requests.items()), shape.node_affinity, shape.tolerations, shape.gpu)


def with_requests(ask: Ask, requests: Resources) -> Ask:
    return _shared_ask(tuple(requests.items()), ask.node_affinity, ask.tolerations, ask.gpu)


@lru_cache(maxsize=4096)
def _shared_ask(
    requests: tuple[tuple[str, int], ...],
    affinity: NodeAffinity,
    tolerations: tuple[Toleration, ...],
    gpu: GpuRequest | None,
) -> Ask:
    return Ask(dict(requests), affinity, tolerations, gpu)


class Part(NamedTuple):
    """The pods of a job that ask the same of a node."""

    ask: Ask
    pods: list[Pod]


def parts_of(pods: dict[str, Pod]) -> list[Part]:
    """Group pods by their Ask. The largest come first, as they are the hardest to place."""
    found: dict[Ask, list[Pod]] = defaultdict(list)
    for pod in pods.values():
        found[ask_of(pod.shape)].append(pod)
    parts = [Part(*item) for item in found.items()]
    return sorted(parts, key=lambda part: [-part.ask.requests.get(name, 0) for name in ("cpu", "memory")])


def total_of(parts: list[Part]) -> Resources:
    total: Resources = {}
    for ask, pods in parts:
        add_resources(total, ask.requests, len(pods))
    return total


@dataclass(slots=True, eq=False)
class Job:
    """A batch job: the pods that are queued, limited and started together."""

    key: str  # namespace/name
    number: int  # in order of arrival
    submitted: float
    sample: Pod  # the job's first pod, whose labels and annotations hold for all
    user: str
    queue: str  # in Slurm, the partition
    limit: float = inf  # the time limit, in seconds
    pool: Pool | None = None
    host_memory: int = 0  # bytes that the job reserves on each of its nodes, however little its pods there request
    terms: Any = None  # the engine's own data: Slurm's Terms, LSF's Requirement or YARN's leaf Queue
    refusal: str = ""  # why the job can never run, whatever the nodes are
    waiting: dict[str, Pod] = field(default_factory=dict)  # by UID
    runs: dict["Run", None] = field(default_factory=dict)
    members: int = 0  # the number of its pods that exist, in any phase
    succeeded: int = 0
    whole: bool = False  # all its pods have been visible at once
    has_run: bool = False
    spent: float = 0.0  # the part of its time limit that was used when one of its pods last succeeded
    order: tuple[float, ...] = ()  # the sort key in the queue: the lowest goes first
    reason: str = ""  # the pending reason that was last written to its pods
    _parts: list[Part] | None = None

    @property
    def parts(self) -> list[Part]:
        """The job's waiting pods, grouped by what they ask."""
        if self._parts is None:
            self._parts = parts_of(self.waiting)
        return self._parts

    @property
    def total(self) -> Resources:
        """The sum of the requests of the job's waiting pods."""
        return total_of(self.parts)

    def set_waiting(self, uid: str, pod: Pod | None) -> None:
        self._parts = None
        if pod is None:
            self.waiting.pop(uid, None)
        else:
            self.waiting[uid] = pod


@dataclass(slots=True, eq=False)
class Run:
    """Pods that were started together. A job has a second run if a pod is replaced, or comes in a later wave."""

    job: Job
    started: float
    pods: dict[str, Pod] = field(default_factory=dict)  # by UID, as last seen
    rows: dict[str, int] = field(default_factory=dict)  # by UID: the row of the pod's node
    gpus: dict[str, Shares] = field(default_factory=dict)  # by UID: the devices chosen, until the pod shows its own
    ask: Ask | None = None  # set if all its pods ask the same
    suspended_at: float | None = None
    suspended_for: float = 0.0  # seconds, in suspensions that have ended
    resumed: float = 0.0
    spent: float = 0.0  # the part of the job's time limit that earlier waves used
    leaving: bool = False  # the run has been told to end
    timer: Timer | None = None

    @property
    def suspended(self) -> bool:
        return self.suspended_at is not None

    @property
    def ends(self) -> float:
        """The time at which the run reaches its limit. A suspended job's clock stands still."""
        return inf if self.suspended else self.started + self.suspended_for + self.job.limit - self.spent

    @property
    def total(self) -> Resources:
        return total_of(parts_of(self.pods))

    def run_time(self, now: float) -> float:
        return (now if self.suspended_at is None else self.suspended_at) - self.started - self.suspended_for
