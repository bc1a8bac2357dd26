"""Marks the times in a result of the first release, which left out the jobs that had yet to start or finish."""

from typing import Any

from apiserver.model.objects import Obj
from emulator.measure.statistics.censored import STATISTICS

_TO_THE_END = ("toFinish", "boundedSlowdown")
_NOTE = (
    "An earlier release saved this run. Its times marked ≥ leave out the jobs that had yet to start or finish, "
    "and may be far too short. Run its scenario.yaml again for times over all jobs."
)


def with_bounds_marked(result: Obj) -> Obj:
    """Return a copy of the result in which such times count as lower bounds, so that no report ranks on them."""
    has_unfinished = bool(result["pods"]["pending"] or result["pods"]["running"])
    marked = {
        field: {name: _marked(entry, has_unfinished) for name, entry in group.items()}
        for field, group in result.items()
        if isinstance(group, dict)
    }
    if all(group == result[field] for field, group in marked.items()):
        return result
    return {**result, **marked, "notes": [*result["notes"], _NOTE]}


def _marked(entry: Any, has_unfinished: bool) -> Any:
    """Mark the summaries of a workload or a queue. A count such as `neverStarted` says that jobs were left out.

    A summary that already names its lower bounds stays as it is.
    """
    if not isinstance(entry, dict):
        return entry
    left_out_jobs = any(count for name, count in entry.items() if name.startswith("never"))
    return entry | {
        name: {"lowerBounds": list(STATISTICS), **summary}
        for name, summary in entry.items()
        if isinstance(summary, dict) and "p50" in summary
        if left_out_jobs or (has_unfinished and name in _TO_THE_END)
    }
