"""How long pods ran, if they ended by themselves."""

from apiserver.model.objects import EMPTY, Obj, condition_of, parse_timestamp
from emulator.spec.recording import Ran

_TIMESTAMP_SECONDS = 1


def has_ended(pod: Obj) -> bool:
    return (pod.get("status") or EMPTY).get("phase") in ("Succeeded", "Failed")


def has_started(pod: Obj) -> bool:
    """Return whether one of the pod's regular containers runs or has run."""
    statuses = (pod.get("status") or EMPTY).get("containerStatuses") or ()
    return any(not (each.get("state") or EMPTY).keys().isdisjoint(("running", "terminated")) for each in statuses)


def run_of(pod: Obj, now: float, seen_starting: float | None) -> Ran | None:
    """Return the run of a pod that has just ended, or None if it was stopped or never ran.

    Timestamps are in whole seconds. The time between the two watch events is finer, and is taken if it agrees.
    """
    metadata, status = pod["metadata"], pod["status"]
    ends = _ends(status.get("containerStatuses")) or _ends(status.get("initContainerStatuses"))
    if not ends or status.get("reason") or (condition_of(pod, "DisruptionTarget") or EMPTY).get("status") == "True":
        return None
    finished = max(parse_timestamp(each["finishedAt"]) for each in ends)
    deadline = metadata.get("deletionTimestamp")
    if deadline and finished >= parse_timestamp(deadline) - metadata.get("deletionGracePeriodSeconds", 0):
        return None
    seconds = max(0.0, finished - min(parse_timestamp(each["startedAt"]) for each in ends))
    if seen_starting is not None and abs(now - seen_starting - seconds) < _TIMESTAMP_SECONDS:
        seconds = round(now - seen_starting, 3)
    exit_code = next((each["exitCode"] for each in ends if each.get("exitCode")), 0)
    return Ran(t=now, pod=metadata["uid"], seconds=seconds, exit_code=exit_code)


def _ends(statuses: list[Obj] | None) -> list[Obj]:
    states = ((each.get("state") or EMPTY).get("terminated") or EMPTY for each in statuses or ())
    return [each for each in states if each.get("startedAt") and each.get("finishedAt")]
