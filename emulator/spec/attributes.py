"""The groups of figures as a type checker sees them through attributes, as in `result.pods.started`.

A TypedDict has no attributes, so each class here repeats the keys of its namesake in `figures`. No class here is
ever built, and a test holds the two modules to the same keys.
"""

from typing import Any, Generic, TypeVar

from emulator.spec import figures

Item = TypeVar("Item")
Attribute = TypeVar("Attribute")


class Named(dict[str, Item], Generic[Item, Attribute]):
    """A group whose keys are names from the scenario, such as those of the workloads."""

    def __getattr__(self, name: str) -> Attribute:
        raise AttributeError(name)


ByName = Named[float | None, float | None]


class LagPart(dict[str, Any]):
    """How late one kind of thing was, in seconds."""

    mean: float
    max: float


class Lag(dict[str, Any]):
    """How far a live run fell behind. `mean` and `max` are the highest of the four parts."""

    mean: float
    max: float
    timers: LagPart
    requests: LagPart
    replies: LagPart
    watches: LagPart


class PodCounts(dict[str, Any]):
    """The number of pods that reached each stage, and that ended for each cause."""

    created: int
    bound: int
    started: int
    succeeded: int
    failed: int
    pending: int
    running: int
    deleted: int
    rejected: int
    evicted: int
    preempted: int
    oomKilled: int
    onDeadNodes: int


class DumpedPods(dict[str, Any]):
    """What became of the pods that were running at time 0. The other counts add up to `atStart`."""

    atStart: int
    running: int
    succeeded: int
    failed: int
    deleted: int
    onDeadNodes: int


class Conflicts(dict[str, Any]):
    """The placements that were sent, and those that were lost to each kind of conflict."""

    attempts: int
    atCommit: int
    atKubelet: int
    unnoticed: int
    rate: float | None


class SchedulerWork(dict[str, Any]):
    """How busy a scheduler or a replica was, and how its transactions fared."""

    busyness: float | None
    fruitless: float | None
    transactions: int
    conflicted: int
    conflictFraction: float | None


class Scheduler(SchedulerWork):
    """A scheduler, over all its replicas."""

    replicasAsked: int
    replicas: list[figures.Replica]


class Summary(dict[str, Any]):
    """Statistics of one time, or of the slowdown, over a set of jobs."""

    mean: float | None
    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None
    lowerBounds: list[str]
    censored: int
    uncensoredMean: float | None


class Workload(dict[str, Any]):
    """What became of a workload's jobs."""

    jobs: int
    scheduled: int
    abandoned: int
    failed: int
    neverStarted: int
    wait: Summary
    toStart: Summary
    toFinish: Summary
    boundedSlowdown: Summary


class TraceRows(dict[str, Any]):
    """What became of the rows of a workload's trace."""

    rows: int
    jobs: int
    outsideWindow: int
    steps: int
    leftOut: int
    causes: dict[str, int]


class PlacementQuality(dict[str, Any]):
    """How good the placements were."""

    score: float | None
    scoreLoss: float | None
    packing: float | None
    fellBack: int


class Fairness(dict[str, Any]):
    """Each scheduler's dominant share, and Jain's index of the shares."""

    dominantShares: ByName
    index: float | None


class LostWork(dict[str, Any]):
    """The pods of one workload that were preempted, and how long they had run."""

    pods: int
    seconds: float
    cpuSeconds: float


class FaultHarm(dict[str, Any]):
    """The pod-seconds that one fault cost."""

    waiting: float
    down: float


class PodSeconds(dict[str, Any]):
    """The pod-seconds that were lost, by what they were lost to."""

    waiting: float
    forScheduler: Named[float, float]
    evicted: float
    oomKilled: float
    inBreach: float
    faults: list[figures.FaultHarm]


class Deadlocks(dict[str, Any]):
    """The times in which gangs blocked each other."""

    count: int
    seconds: float | None
    cases: list[figures.DeadlockCase]


class Gpus(dict[str, Any]):
    """How much of the GPUs was allocated at the end, and how many were idle while GPU pods waited."""

    count: int
    allocated: float | None
    unallocated: float | None
    waitedSeconds: float
    idle: float
    idleSeconds: float
    idleBecause: Named[float, float]


class Gangs(dict[str, Any]):
    """The gangs, and the resource-seconds that they held while incomplete."""

    count: int
    incomplete: int
    broken: int
    heldSeconds: ByName
    reservedSeconds: ByName


class Availability(dict[str, Any]):
    """The workloads that lost replicas, lost them all, or never had them all, and each workload by its name."""

    withOutage: int
    down: int
    neverComplete: int
    workloads: dict[str, figures.Replicas]


class Invariants(dict[str, Any]):
    """The invariants that did not hold."""

    violations: list[str]
