"""Names what limited the arrival rate, from the figures of a trial that missed its objective."""

from collections import deque
from typing import NamedTuple

from emulator.experiments.advice.objective import Objective
from emulator.measure.headlines import largest_cause
from emulator.measure.meters.waiting.causes import BIND_LIMIT, CONFLICTS, CONTROLLER, KUBELET, QUOTA
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario

BUSY = 0.7  # share of the time that a replica thinks; above this, its queue grows steeply
FULL = 0.9  # utilization of the scarcest resource
MANY_CONFLICTS = 0.1  # share of placements
NO_ROOM = 0.05  # share of thinking time that is spent on attempts that found no room
RETRY_SECONDS = 1.0  # for about this long, freed room stays idle before a waiting job is tried again

_HELD_BY = {CONTROLLER: "controller's limit", BIND_LIMIT: "bind limit", QUOTA: "quota"}


class Limit(NamedTuple):
    """What holds a rate back, and the figures that show it."""

    name: str
    busyness: float  # of the busiest replica, or of all schedulers together if they share one turn
    conflict_rate: float
    utilization: float  # of the scarcest resource, while jobs were waiting


def limit_of(result: Result, trial: Scenario, objective: Objective) -> Limit:
    traits, conflicts, cause = trial.concurrency.traits, result["conflicts"], largest_cause(result)
    utilization = _utilization_while_waiting(result, trial)
    replicas = [replica for scheduler in result["schedulers"].values() for replica in scheduler["replicas"]]
    thinking = [replica["busyness"] or 0.0 for replica in replicas] or [0.0]
    fruitless = sum(replica["fruitless"] or 0.0 for replica in replicas)
    no_room = fruitless > 0 and fruitless >= NO_ROOM * (fruitless + sum(thinking))
    busyness, rate = min(1.0, sum(thinking) if traits.one_turn else max(thinking)), conflicts["rate"] or 0.0
    # One lost placement holds up its whole job for a backoff, so a few are enough to miss a percentile.
    jobs = sum(workload["jobs"] for workload in result["workloads"].values())
    lost_per_job = (conflicts["atCommit"] + conflicts["atKubelet"]) / max(1, jobs)
    if cause in _HELD_BY:
        name = _HELD_BY[cause]
    elif utilization >= FULL and (no_room or busyness < BUSY):
        name = "full cluster"
    elif cause == CONFLICTS or rate >= MANY_CONFLICTS or (busyness < BUSY and lost_per_job > objective.tolerance / 2):
        name = "conflicts"
    elif busyness >= BUSY:
        name = "busy scheduler"
    elif (cause == KUBELET or trial.latency.start.mean >= objective.seconds / 2) and not no_room:
        name = "start latency"
    elif traits.uses_offers and (len(replicas) > 1 or not no_room):
        name = "offers"
    else:
        name = "stranded capacity" if no_room else "busy scheduler"
    return Limit(name, round(busyness, 3), round(rate, 3), round(utilization, 3))


def _utilization_while_waiting(result: Result, trial: Scenario) -> float:
    """Return the mean utilization of the scarcest resource, pod slots included, weighted by the queue's length."""
    slots = sum(node.allocatable.get("pods", 0) for node in trial.nodes)
    weighted = waiting = 0.0
    recent: deque[tuple[float, float]] = deque()  # times, and the utilization at each
    for row in result.table("series"):
        if (time := float(row["time"])) <= (trial.duration or 0.0):
            shares = [float(value) for name, value in row.items() if name.startswith("utilization.") and value]
            shares.append(min(1.0, int(row["running"]) / slots) if slots else 0.0)
            recent.append((time, max(shares)))
            while recent[0][0] < time - RETRY_SECONDS:
                recent.popleft()
            waiting += (jobs := int(row["waitingJobs"]))
            weighted += jobs * max(share for _, share in recent)
    return weighted / waiting if waiting else 0.0
