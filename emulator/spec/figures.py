"""The types of the groups of figures in a result. docs/reference/result.md defines each figure."""

from typing import TypedDict

ByName = dict[str, float | None]  # by resource, scheduler or cause


class LagPart(TypedDict):
    """How late one kind of thing was, in seconds."""

    mean: float
    max: float


class Lag(TypedDict):
    """How far a live run fell behind. `mean` and `max` are the highest of the four parts."""

    mean: float
    max: float
    timers: LagPart
    requests: LagPart
    replies: LagPart
    watches: LagPart


class PodCounts(TypedDict):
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


class DumpedPods(TypedDict):
    """What became of the pods that were running at time 0. The other counts add up to `atStart`."""

    atStart: int
    running: int
    succeeded: int
    failed: int
    deleted: int
    onDeadNodes: int


class Conflicts(TypedDict):
    """The placements that were sent, and those that were lost to each kind of conflict."""

    attempts: int
    atCommit: int
    atKubelet: int
    unnoticed: int
    rate: float | None


class SchedulerWork(TypedDict):
    """How busy a scheduler or a replica was, and how its transactions fared."""

    busyness: float | None
    fruitless: float | None
    transactions: int
    conflicted: int
    conflictFraction: float | None


class Replica(SchedulerWork):
    """One replica of a scheduler."""

    name: str


class Scheduler(SchedulerWork):
    """A scheduler, over all its replicas."""

    replicasAsked: int
    replicas: list[Replica]


class Summary(TypedDict):
    """Statistics of one time, or of the slowdown, over a set of jobs."""

    mean: float | None
    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None
    lowerBounds: list[str]
    censored: int
    uncensoredMean: float | None


class Workload(TypedDict):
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


class TraceRows(TypedDict):
    """What became of the rows of a workload's trace. The other counts add up to `rows`, and `causes` to `leftOut`."""

    rows: int
    jobs: int
    outsideWindow: int
    steps: int
    leftOut: int
    causes: dict[str, int]


class PlacementQuality(TypedDict):
    """How good the placements were."""

    score: float | None
    scoreLoss: float | None
    packing: float | None
    fellBack: int


class Fairness(TypedDict):
    """Each scheduler's dominant share, and Jain's index of the shares."""

    dominantShares: ByName
    index: float | None


class DeadlockCase(TypedDict):
    """The jobs of one deadlock, and how long it lasted."""

    jobs: list[str]
    since: float | None
    until: float | None


class LostWork(TypedDict):
    """The pods of one workload that were preempted, and how long they had run."""

    pods: int
    seconds: float
    cpuSeconds: float


class FaultHarm(TypedDict):
    """The pod-seconds that one fault cost."""

    waiting: float
    down: float


class PodSeconds(TypedDict):
    """The pod-seconds that were lost, by what they were lost to."""

    waiting: float
    forScheduler: dict[str, float]
    evicted: float
    oomKilled: float
    inBreach: float
    faults: list[FaultHarm]


class Deadlocks(TypedDict):
    """The times in which gangs blocked each other."""

    count: int
    seconds: float | None
    cases: list[DeadlockCase]


class Gpus(TypedDict):
    """How much of the GPUs was allocated at the end, and how many were idle while GPU pods waited."""

    count: int
    allocated: float | None
    unallocated: float | None
    waitedSeconds: float
    idle: float
    idleSeconds: float
    idleBecause: dict[str, float]


class Gangs(TypedDict):
    """The gangs, and the resource-seconds that they held while incomplete."""

    count: int
    incomplete: int
    broken: int
    heldSeconds: ByName
    reservedSeconds: ByName


class ConflictWindow(TypedDict):
    """The conflicts before, during or after a fault."""

    attempts: int
    conflicts: int
    rate: float | None


class Fault(TypedDict):
    """One fault, and the recovery from it."""

    name: str
    verb: str
    target: str
    start: float
    end: float | None
    recovered: float | None
    timeToRecover: float | None
    refused: str | None
    conflicts: dict[str, ConflictWindow | None]


class Replicas(TypedDict):
    """How many of a workload's replicas were ready, and for how long its budgets blocked drains."""

    wanted: int
    ready: int
    fewestReady: int
    mostMissing: int
    outages: int
    secondsBelowWanted: float
    secondsDown: float
    neverComplete: bool
    blockedSeconds: float
    blockedBy: dict[str, float]
    lowerBounds: list[str]


class Availability(TypedDict):
    """The workloads that lost replicas, lost them all, or never had them all, and each workload by its name."""

    withOutage: int
    down: int
    neverComplete: int
    workloads: dict[str, Replicas]


class DrainOutcome(TypedDict):
    """One `drain` or `replace` step of the timeline."""

    name: str
    verb: str
    target: str
    outcome: str
    start: float
    end: float | None
    seconds: float
    nodes: int
    drained: int
    evicted: int
    lost: int
    failure: str | None
    blockedSeconds: float
    blockedBy: dict[str, float]
    lowerBounds: list[str]


class Invariants(TypedDict):
    """The invariants that did not hold."""

    violations: list[str]


class JudgedLine(TypedDict):
    """An `expect` line, with what it found."""

    line: str
    held: bool
    found: str
