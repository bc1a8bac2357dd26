"""What held a run back, read from the figures of one that missed its objective."""

from typing import NamedTuple

from emulator.experiments.objective import Objective
from emulator.measure.result import Result
from emulator.scenario.scenario import Scenario

BUSY = 0.7  # of the time; from here on, a queue grows steeply
FULL = 0.9  # of the scarcest resource
MANY_CONFLICTS = 0.1  # of placements
NO_ROOM = 0.05  # of thinking time, spent on attempts that found none


class Limit(NamedTuple):
    """What holds a rate back, and the figures that show it."""

    name: str
    busyness: float  # of the busiest replica, or of the one turn under monolithic
    conflict_rate: float
    utilization: float  # of the scarcest resource, while jobs were waiting


class _Queue(NamedTuple):
    utilization: float  # of the scarcest resource, with each moment counted by the length of its queue
    without_pods: float  # the share of the waiting jobs that had no pending pod


def limit_of(result: Result, trial: Scenario, objective: Objective) -> Limit:
    model, conflicts, queue = result["model"], result["conflicts"], _queue_of(result, trial)
    replicas = [replica for scheduler in result["schedulers"].values() for replica in scheduler["replicas"]]
    thinking = [replica["busyness"] or 0.0 for replica in replicas] or [0.0]
    in_vain = sum(replica["fruitless"] or 0.0 for replica in replicas)
    no_room = in_vain > 0 and in_vain >= NO_ROOM * (in_vain + sum(thinking))
    busyness, rate = min(1.0, sum(thinking) if model == "monolithic" else max(thinking)), conflicts["rate"] or 0.0
    # One lost placement holds up its whole job for a backoff, so a few are enough to miss a percentile.
    jobs = sum(workload["jobs"] for workload in result["workloads"].values())
    lost_per_job = (conflicts["atCommit"] + conflicts["atKubelet"]) / max(1, jobs)
    if queue.utilization >= FULL and (no_room or busyness < BUSY):
        name = "full cluster"
    elif rate >= MANY_CONFLICTS or (busyness < BUSY and lost_per_job > objective.tolerance / 2):
        name = "conflicts"
    elif queue.without_pods > 0.5:
        name = "quota"
    elif busyness >= BUSY:
        name = "busy scheduler"
    elif trial.latency.start.mean >= objective.seconds / 2 and not no_room:
        name = "start latency"
    elif model == "two-level" and (len(replicas) > 1 or not no_room):
        name = "offers"
    else:
        name = "stranded capacity" if no_room else "busy scheduler"
    return Limit(name, round(busyness, 3), round(rate, 3), round(queue.utilization, 3))


def _queue_of(result: Result, trial: Scenario) -> _Queue:
    """Nodes are full too when they hold as many pods as they may."""
    slots = sum(node.allocatable.get("pods", 0) for node in trial.nodes)
    weighted = waiting = without_pods = 0.0
    for row in result.table("series"):
        if float(row["time"]) <= (trial.duration or 0.0):
            shares = [float(value) for name, value in row.items() if name.startswith("utilization.") and value]
            shares.append(min(1.0, int(row["running"]) / slots) if slots else 0.0)
            waiting += (jobs := int(row["waitingJobs"]))
            weighted += jobs * max(shares)
            without_pods += max(0, jobs - int(row["pending"]))
    return _Queue(weighted / waiting, without_pods / waiting) if waiting else _Queue(0.0, 0.0)
