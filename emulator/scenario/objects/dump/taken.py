"""Works out when a dump was taken, which becomes the date of the run's time 0."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from apiserver.model.kinds import DAEMON_SETS, PODS, REPLICA_SETS, REPLICATION_CONTROLLERS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Obj, condition_of, controller_of, parse_timestamp
from apiserver.model.requests import Request
from emulator.spec.plan import LAST_CALENDAR

# These fields tell of the past. Others, such as deletionTimestamp, may be in the dump's future.
_PAST = frozenset(
    (
        *("creationTimestamp", "lastTransitionTime", "lastHeartbeatTime", "lastUpdateTime", "lastProbeTime"),
        *("startTime", "completionTime", "startedAt", "finishedAt", "lastScheduleTime", "lastSuccessfulTime"),
        *("lastScaleTime", "renewTime", "timeAdded", "lastTimestamp", "timestamp"),
    )
)
_AVAILABLE = {
    **dict.fromkeys((REPLICA_SETS, REPLICATION_CONTROLLERS, STATEFUL_SETS), "availableReplicas"),
    DAEMON_SETS: "numberAvailable",
}


def time_of(dumped: Sequence[Request], metrics_times: Sequence[str]) -> float | None:
    """Return the earliest Unix time at which the objects can have been as they are, or None if they have no times."""
    stamps = set(metrics_times)
    for request in dumped:
        body = request.body
        _collect({"creationTimestamp": body["metadata"].get("creationTimestamp")}, stamps)
        _collect([body.get("status"), body.get("spec") if body["kind"] in ("Lease", "Node") else None], stamps)
        _collect({"lastTimestamp": body.get("lastTimestamp")}, stamps)
    times = (*map(unix_time, stamps), *_ends_of_min_ready(dumped))
    return max((time // 1 for time in times if 0 < time < LAST_CALENDAR), default=None)


def unix_time(stamp: str | None) -> float:
    """Return a timestamp as Unix time, or 0 if it is absent or invalid."""
    with suppress(ValueError, OverflowError):
        return parse_timestamp(stamp if stamp and stamp[-6:].strip("0123456789:.") else "")
    return 0.0


def _collect(value: Any, stamps: set[str]) -> None:
    if type(value) is list:
        for each in value:
            _collect(each, stamps)
    elif type(value) is dict:
        for key, each in value.items():
            if type(each) is not str:
                _collect(each, stamps)
            elif key in _PAST:
                stamps.add(each)


def _ends_of_min_ready(dumped: Sequence[Request]) -> Iterator[float]:
    """Yield the times by which the pods that their owners count as available had been ready for `minReadySeconds`."""
    owners: dict[str, tuple[int, int]] = {}
    for request in (each for each in dumped if each.resource in _AVAILABLE):
        seconds = request.body.get("spec", EMPTY).get("minReadySeconds")
        if seconds and (available := request.body.get("status", EMPTY).get(_AVAILABLE[request.resource], 0)) > 0:
            owners[request.body["metadata"]["uid"]] = seconds, available
    ready_since: dict[str, list[float]] = defaultdict(list)
    for pod in (each.body for each in dumped if owners and each.resource == PODS):
        owner, ready = controller_of(pod) or EMPTY, _ready_condition(pod)
        if owner.get("uid") in owners and ready.get("status") == "True":
            ready_since[owner["uid"]].append(unix_time(ready.get("lastTransitionTime")))
    for uid, times in ready_since.items():
        seconds, available = owners[uid]
        if since := sorted(times)[:available][-1]:
            yield since + seconds


def _ready_condition(pod: Obj) -> Obj:
    return condition_of(pod, "Ready") or EMPTY
