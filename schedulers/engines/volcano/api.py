"""All that a plugin of the volcano engine needs to import. docs/volcano.md describes it."""

from abc import ABC
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import Resources
from schedulers.engines.volcano.jobs import Job, Queue, State, Task

__all__ = ["Job", "NodePlugin", "Plugin", "Queue", "Snapshot", "State", "Task"]

POINT = 100  # a node's score is kept in hundredths of a point, as some of Volcano's scores are fractions


class Snapshot(NamedTuple):
    """The cluster as a session opens."""

    total: Resources  # allocatable
    used: Resources  # by every scheduler's pods
    queues: Sequence[Queue]
    jobs: Sequence[Job]  # those that wait for something


class NodePlugin(NamedTuple):
    """A Filter or a Score of the kube engine."""

    name: str
    source: str  # as module:Class
    args: Field
    filters: bool = False
    weight: int = 0  # of its score, in hundredths


class Plugin(ABC):
    """Only the methods that a plugin overrides are called."""

    name: str  # the class's, unless it says otherwise
    arguments: ClassVar[tuple[str, ...]] = ()  # the keys that it reads. One that ends in a dot stands for all below it

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, args: Field) -> None:
        """It is also made once while the configuration is read, so that bad arguments show early."""
        self.args = args

    def node_plugins(self) -> Iterable[NodePlugin]:
        return ()

    def open(self, snapshot: Snapshot) -> None:  # noqa: B027
        """A session begins."""

    def queue_order(self, queue: Queue) -> float | tuple[float, ...]:
        """The lowest goes first, here and in the next two. Ties go to the next plugin."""
        return 0

    def job_order(self, job: Job) -> float:
        return 0

    def task_order(self, task: Task) -> float:
        return 0

    def job_invalid(self, job: Job) -> str | None:
        """Why no action should look at it."""
        return None

    def refuse_enqueue(self, job: Job) -> str | None:
        """Why it must stay Pending. It is asked only about jobs with `minResources`."""
        return None

    def job_enqueued(self, job: Job) -> None: ...  # noqa: B027

    def job_ready(self, job: Job) -> bool:
        """Whether what it has been allocated may be bound."""
        return True

    def job_pipelined(self, job: Job) -> bool:
        """Whether it will be ready once room has been released."""
        return True

    def job_starving(self, job: Job) -> bool:
        """Whether to evict for it."""
        return False

    def overused(self, queue: Queue) -> bool:
        return False

    def allocatable(self, task: Task) -> bool:
        """Whether its queue can afford it."""
        return True

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Those of one node's tasks, all of its own queue, that it may evict."""
        return candidates

    def reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """Those of one node's tasks, all of other queues, that it may evict."""
        return candidates
