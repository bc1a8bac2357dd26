"""All that a plugin of the volcano engine imports. docs/reference/engines/volcano.md describes these names."""

from abc import ABC
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import Resources
from schedulers.engines.kube.state.catalog import Catalog
from schedulers.engines.volcano.jobs import Job, Queue, State, Task

__all__ = ["Job", "NodePlugin", "Plugin", "Queue", "Snapshot", "State", "Task"]

POINT = 100  # a node's score is kept in hundredths of a point, as some of Volcano's scores are fractions


class Snapshot(NamedTuple):
    """The state of the cluster when a session opens."""

    total: Resources  # the sum of all nodes' allocatable resources
    used: Resources  # the sum of the requests of every scheduler's placed pods
    queues: Sequence[Queue]
    jobs: Sequence[Job]  # the jobs that are waiting or have just changed
    now: float = 0.0  # Unix time
    wake_at: Callable[[float], object] = lambda _: None  # asks for a session at a Unix time, even if nothing changes
    catalog: Catalog | None = None  # holds the objects that plugins name in `watches`


class NodePlugin(NamedTuple):
    """A Filter or a Score of the kube engine."""

    name: str
    source: str  # as module:Class
    args: Field
    filters: bool = False
    weight: int = 0  # the weight of its score, in hundredths


class Plugin(ABC):
    """The base class of Volcano's plugins. Only the methods that a plugin overrides are called."""

    name: str  # defaults to the name of the class
    # The keys that the plugin reads. A key that ends in a dot stands for all keys with that prefix.
    arguments: ClassVar[tuple[str, ...]] = ()
    watches: ClassVar[tuple[str, ...]] = ()  # resources whose objects it reads, and whose changes bring a session
    hierarchy = False  # the switch `enableHierarchy`

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, args: Field) -> None:
        """A plugin is also built once while the configuration is read, so that bad arguments fail early."""
        self.args = args

    def node_plugins(self) -> Iterable[NodePlugin]:
        """Return the kube engine's filters and scores that this plugin adds."""
        return ()

    def open(self, snapshot: Snapshot) -> None:  # noqa: B027
        """Prepare for a session that is about to begin."""

    def queue_order(self, queue: Queue) -> float | tuple[Any, ...]:
        """Return the queue's sort key. The lowest goes first, and the next plugin breaks ties."""
        return 0

    def victim_queue_order(self, task: Task, queue: Queue) -> float:
        """Return a key by which the highest queue is the first to lose tasks to this one. Queue order breaks ties."""
        return 0

    def job_order(self, job: Job) -> float:
        """Return the job's sort key. The lowest goes first, and the next plugin breaks ties."""
        return 0

    def task_order(self, task: Task) -> float:
        """Return the task's sort key. The lowest goes first, and the next plugin breaks ties."""
        return 0

    def job_invalid(self, job: Job) -> str | None:
        """Return why the actions must skip the job, or None if the job is valid."""
        return None

    def refuse_enqueue(self, job: Job) -> str | None:
        """Return why the job must stay Pending, or None. This is called only for jobs with `minResources`."""
        return None

    def job_overdue(self, job: Job) -> bool:
        """Return whether the job counts as enqueueable and pipelined, without asking the plugins of later tiers."""
        return False

    def job_enqueued(self, job: Job) -> None:  # noqa: B027
        """Take note that the job has moved to Inqueue."""

    def job_ready(self, job: Job) -> bool:
        """Return whether the job's allocated tasks may be bound."""
        return True

    def job_pipelined(self, job: Job) -> bool:
        """Return whether the job will be ready once the room that is being released is free."""
        return True

    def job_starving(self, job: Job) -> bool:
        """Return whether other tasks should be evicted for the job."""
        return False

    def overused(self, queue: Queue) -> bool:
        """Return whether the queue has all that it deserves, so that its jobs are skipped."""
        return False

    def allocatable(self, task: Task) -> bool:
        """Return whether the task's queue has enough quota left for the task."""
        return True

    def preemptive(self, task: Task) -> bool:
        """Return whether the task's queue may reclaim for the task."""
        return True

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Return the candidates that the task may evict. All are on one node, and in the task's own queue."""
        return candidates

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Return the candidates that the task may evict. All are on one node, and in other queues."""
        return candidates
