"""What held a run back, read from the figures of one that missed its objective."""

from typing import NamedTuple

from emulator.measure.result import Result

BUSY = 0.7  # of the time; from here on, a queue grows steeply
FULL = 0.9  # of the scarcest resource
MANY_CONFLICTS = 0.1  # of placements
NO_ROOM = 0.05  # of thinking time, spent on attempts that found none


class Limit(NamedTuple):
    name: str
    busyness: float  # of the busiest replica, or of the one turn under monolithic
    conflict_rate: float
    utilization: float  # of the scarcest resource, while pods were waiting


def limit_of(result: Result, tolerance: float, arrivals_end: float, warmup: float) -> Limit:
    """`tolerance` is the share of jobs that the objective lets be late."""
    model, conflicts = result["model"], result["conflicts"]
    replicas = [replica for scheduler in result["schedulers"].values() for replica in scheduler["replicas"]]
    thinking = [replica["busyness"] or 0.0 for replica in replicas] or [0.0]
    in_vain = sum(replica["fruitless"] or 0.0 for replica in replicas)
    no_room = in_vain >= NO_ROOM * (in_vain + sum(thinking))
    # The run goes on after the last arrival, and a scheduler that has caught up is idle then.
    stretch = (result["simulatedSeconds"] - warmup) / (arrivals_end - warmup) if arrivals_end > warmup else 1.0
    busyness = min(1.0, stretch * (sum(thinking) if model == "monolithic" else max(thinking)))
    rate, utilization = conflicts["rate"] or 0.0, _utilization_under_queue(result)
    # One lost placement holds up its whole job for a backoff, so a few are enough to miss a percentile.
    jobs = sum(workload["jobs"] for workload in result["workloads"].values())
    lost_per_job = (conflicts["atCommit"] + conflicts["atKubelet"]) / max(1, jobs)
    if utilization >= FULL and (no_room or busyness < BUSY):
        name = "full cluster"
    elif rate >= MANY_CONFLICTS or (busyness < BUSY and lost_per_job > tolerance / 2):
        name = "conflicts"
    elif busyness >= BUSY:
        name = "busy scheduler"
    elif model == "two-level" and (len(replicas) > 1 or not no_room):
        name = "offers"
    else:
        name = "stranded capacity" if no_room else "busy scheduler"
    return Limit(name, round(busyness, 3), round(rate, 3), round(utilization, 3))


def _utilization_under_queue(result: Result) -> float:
    """Each moment counts by the length of its queue."""
    weighted = waiting = 0.0
    for row in result.table("series"):
        shares = [float(value) for name, value in row.items() if name.startswith("utilization.") and value]
        waiting += (pending := float(row["pending"] or 0))
        weighted += pending * max(shares, default=0.0)
    return weighted / waiting if waiting else 0.0
