"""A Job's status, with upstream's conditions."""

from apiserver.model.objects import Obj, format_timestamp
from emulator.controllers.workloads.job.rules import format_indexes
from emulator.controllers.workloads.job.tally import Tally


def status_of(tally: Tally, now: float) -> Obj:
    """Return the Job's status as a merge patch, in which None removes a field."""
    verdict, indexes = tally.verdict, tally.indexes
    stopping = sum(name in tally.active for name in tally.terminating) if tally.terminating else 0
    status = {
        "startTime": None if tally.started is None else format_timestamp(int(tally.started)),
        "active": len(tally.active) - stopping or None,
        "ready": len(tally.ready),
        "terminating": len(tally.terminating),
        "succeeded": tally.completed() or None,
        "failed": tally.failed or None,
    }
    if indexes:
        status["completedIndexes"] = format_indexes(indexes.succeeded) or None
        status["failedIndexes"] = format_indexes(indexes.failed) or None
    conditions = tally.status.get("conditions") or []
    if not (verdict or conditions or tally.job["spec"].get("suspend")):
        return status
    stamp = format_timestamp(int(now))
    if verdict:
        types = ("SuccessCriteriaMet", "Complete") if verdict.succeeded else ("FailureTarget", "Failed")
        for type_ in types if tally.finished is not None else types[:1]:
            conditions = _with(conditions, type_, "True", verdict.reason, verdict.message, stamp)
        if verdict.succeeded and tally.finished is not None:
            status["completionTime"] = stamp
    elif tally.job["spec"].get("suspend"):
        conditions = _with(conditions, "Suspended", "True", "JobSuspended", "Job suspended", stamp)
    elif any(each["type"] == "Suspended" for each in conditions):
        conditions = _with(conditions, "Suspended", "False", "JobResumed", "Job resumed", stamp)
    return status | {"conditions": conditions} if conditions else status


def _with(conditions: list[Obj], type_: str, status: str, reason: str, message: str, now: str) -> list[Obj]:
    if any(each["type"] == type_ and each["status"] == status for each in conditions):
        return conditions
    times = {"lastProbeTime": now, "lastTransitionTime": now}
    changed = {"type": type_, "status": status, "reason": reason, "message": message, **times}
    return [*(each for each in conditions if each["type"] != type_), changed]
