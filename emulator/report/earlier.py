"""Marks the times in a result of the first release, which left out the jobs that had yet to start or finish."""

from apiserver.model.objects import Obj
from emulator.measure.statistics.censored import STATISTICS

_TO_THE_END = ("toFinish", "boundedSlowdown")
_NOTE = (
    "An earlier release saved this run. Its times marked ≥ leave out the jobs that had yet to start or finish, "
    "and may be far too short. Run its scenario.yaml again for times over all jobs."
)


def with_bounds_marked(result: Obj) -> Obj:
    """A copy in which such times count as lower bounds, so that no report ranks on them."""
    has_unfinished = bool(result["pods"]["pending"] or result["pods"]["running"])
    of_the_rest = _TO_THE_END if has_unfinished else ()
    workloads = {
        name: _marked(workload, ("wait", "toStart", *_TO_THE_END) if workload["neverStarted"] else of_the_rest)
        for name, workload in result["workloads"].items()
    }
    queues = {
        name: _marked(queue, ("wait",) if queue["neverAdmitted"] else ())
        for name, queue in result.get("queues", {}).items()
    }
    if workloads == result["workloads"] and queues == result.get("queues", {}):
        return result
    return {**result, "workloads": workloads, "queues": queues, "notes": [*result["notes"], _NOTE]}


def _marked(figures: Obj, times: tuple[str, ...]) -> Obj:
    """A summary that names its lower bounds itself stays as it is."""
    return figures | {time: {"lowerBounds": list(STATISTICS), **figures[time]} for time in times if figures.get(time)}
