"""A Deployment's status and conditions, which `kubectl rollout status` reads."""

from apiserver.model.objects import Obj, condition_of, format_timestamp, parse_timestamp
from emulator.controllers.base.reconciler import count_of
from emulator.controllers.workloads.deployment.rollout import ReplicaSet, RolloutSpec

NO_DEADLINE = 2**31 - 1

_DONE, _PAUSED, _TIMED_OUT = "NewReplicaSetAvailable", "DeploymentPaused", "ProgressDeadlineExceeded"


def status_of(
    deployment: Obj, target: RolloutSpec, new: ReplicaSet | None, old: list[ReplicaSet], unix_time: float
) -> Obj:
    sets, now = [new, *old] if new else old, format_timestamp(int(unix_time))
    available = sum(each.available for each in sets)
    counts = {
        "replicas": sum(each.pods for each in sets),
        "updatedReplicas": new.pods if new else 0,
        "readyReplicas": sum(count_of(each.raw, "readyReplicas") for each in sets),
        "availableReplicas": available,
        "unavailableReplicas": max(0, sum(each.size for each in sets) - available),
    }
    if available >= target.replicas - target.max_unavailable:
        enough = "True", "MinimumReplicasAvailable", "Deployment has minimum availability."
    else:
        enough = "False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
    conditions = [_condition(deployment, "Available", *enough, now)]
    if progressing := _progressing(deployment, target, new, counts, unix_time):
        conditions.append(progressing)
    if failure := next(filter(None, (condition_of(each.raw, "ReplicaFailure") for each in sets)), None):
        cause = failure.get("reason", ""), failure.get("message", "")
        conditions.append(_condition(deployment, "ReplicaFailure", "True", *cause, now))
    generation = deployment["metadata"].get("generation")
    return {"observedGeneration": generation, **{k: v or None for k, v in counts.items()}, "conditions": conditions}


def deadline_of(deployment: Obj) -> float | None:
    """Return the Unix time at which a rollout without progress counts as failed."""
    condition = condition_of(deployment, "Progressing")
    if not condition or condition.get("reason") in (_DONE, _PAUSED, _TIMED_OUT) or "lastUpdateTime" not in condition:
        return None
    return parse_timestamp(condition["lastUpdateTime"]) + _progress_deadline_seconds(deployment)


def is_complete(target: RolloutSpec, status: Obj) -> bool:
    return all((status[name] or 0) == target.replicas for name in ("replicas", "updatedReplicas", "availableReplicas"))


def _progressing(
    deployment: Obj, target: RolloutSpec, new: ReplicaSet | None, counts: Obj, unix_time: float
) -> Obj | None:
    if _progress_deadline_seconds(deployment) == NO_DEADLINE:
        return None
    current, now = condition_of(deployment, "Progressing"), format_timestamp(int(unix_time))
    reason = current.get("reason") if current else None
    subject = f'ReplicaSet "{new.name}"' if new else f'Deployment "{deployment["metadata"]["name"]}"'

    def becomes(status: str, why: str, message: str) -> Obj:
        return _condition(deployment, "Progressing", status, why, message, now)

    if deployment["spec"].get("paused"):
        return current if reason == _TIMED_OUT else becomes("Unknown", _PAUSED, "Deployment is paused")
    if new and is_complete(target, counts):
        return becomes("True", _DONE, f"{subject} has successfully progressed.")
    if reason == _PAUSED:
        return becomes("Unknown", "DeploymentResumed", "Deployment is resumed")
    if new and current and new.name not in current.get("message", "") and reason != "DeploymentResumed":
        return becomes("True", "NewReplicaSetCreated", f'Created new replica set "{new.name}"') | {
            "lastUpdateTime": now
        }
    if current and not new and reason in (_DONE, _TIMED_OUT) and subject not in current.get("message", ""):
        current = reason = None  # the condition describes the previous rollout
    if reason == _DONE and counts["replicas"] == counts["updatedReplicas"]:
        return current  # pods that come and go after a rollout are no new rollout
    if current is None or _has_progressed(deployment, counts):
        return becomes("True", "ReplicaSetUpdated", f"{subject} is progressing.") | {"lastUpdateTime": now}
    if (deadline := deadline_of(deployment)) is not None and unix_time > deadline:
        return becomes("False", _TIMED_OUT, f"{subject} has timed out progressing.")
    return current


def _has_progressed(deployment: Obj, counts: Obj) -> bool:
    outdated = count_of(deployment, "replicas") - count_of(deployment, "updatedReplicas")
    return counts["replicas"] - counts["updatedReplicas"] < outdated or any(
        counts[name] > count_of(deployment, name) for name in ("updatedReplicas", "readyReplicas", "availableReplicas")
    )


def _progress_deadline_seconds(deployment: Obj) -> int:
    return int(deployment["spec"].get("progressDeadlineSeconds", 600))


def _condition(deployment: Obj, type_: str, status: str, reason: str, message: str, now: str) -> Obj:
    current = condition_of(deployment, type_) or {}
    if (current.get("status"), current.get("reason"), current.get("message")) == (status, reason, message):
        return current
    since = current.get("lastTransitionTime", now) if current.get("status") == status else now
    times = {"lastUpdateTime": now, "lastTransitionTime": since}
    return {"type": type_, "status": status, "reason": reason, "message": message, **times}
