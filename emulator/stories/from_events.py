"""Makes up for tables that a source lacks, from its objects and Events: an earlier release's result, or any cluster."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from apiserver.model.core.pod import WORKLOAD, container_statuses, parse_pod
from apiserver.model.input.fields import InputError
from apiserver.model.objects import EMPTY, Obj, condition_of, format_timestamp, key_of, parse_timestamp
from emulator.measure.meters.story.notices import ROUTINE_REASONS, gates_of, preemptor_in, read_event, why_ended
from emulator.measure.output.spool import packed
from emulator.saving.csv_text import csv_rows
from emulator.spec.result import TABLES, Result
from emulator.stories.rows import PodRow, place_of, read_rows

Notice = tuple[float, str, str, str, str, str, str]  # a row of notices.csv

ORIGIN = "origin"  # the field with the date of time 0, in a result that is made from a cluster's objects

_WORKLOAD_NAME = re.compile(r"([^/]*/)[a-z]+-(.+)-[0-9a-f]{5}")  # Kueue names a Workload after its owner
_KUEUE_HOLDS = re.compile(
    r"WaitingFor\w+|ExceedsMaxQuota|NoMatchingFlavor|TopologyPlacementFailed|Misconfigured|Suspended|AdmissionGated"
)


def with_notices(result: Result) -> Result:
    """Return a saved result with a notices.csv that is made from its events.jsonl."""
    try:
        events = list(result.events()) if "events.jsonl" in result.files else []
        objects = result.objects() if "objects.json" in result.files else []
        pods = {pod.key: pod for pod in read_rows(result, PodRow, ("name", "name"), lambda *_: True)}
        # A timestamp is cut to the second, so each of these is at most the date of time 0.
        origins = [
            time_of(each["metadata"].get("creationTimestamp"), 0.0) - pods[key].created
            for each in objects
            if each["kind"] == "Pod" and (key := key_of(each)) in pods and pods[key].created
        ] or [min((time_of(each["metadata"].get("creationTimestamp"), 0.0) for each in objects or events), default=0.0)]
        notices = list(_from_events(events, objects, max(origins)))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        place = place_of(result, "events.jsonl")
        raise InputError(f"{place}: it or objects.json is not as schedlab saved it: {error}") from None
    notices = [_within_life(each, pods.get(each[2])) for each in notices]
    return Result(result, result.files | {"notices.csv": packed(csv_rows([TABLES["notices"], *notices]))})


def as_result(objects: list[Obj], more: Iterable[Notice], now: float) -> Result:
    """Return the tables that a cluster's objects and Events can fill. `more` has notices with Unix times."""
    origin = min((time_of(each["metadata"].get("creationTimestamp"), now) for each in objects), default=now) // 1
    pods, events = ([each for each in objects if each["kind"] == kind] for kind in ("Pod", "Event"))
    notices = list(_from_events(events, objects, origin))
    told = {(name, reason) for _, _, name, reason, *_ in notices}
    for each in (*more, *(notice for obj in objects for notice in _from_state(obj))):
        if each[2:4] not in told:
            notices.append((max(0.0, each[0] - origin), *each[1:]))
    rows = {"pods": [_pod_row(pod, origin) for pod in pods], "notices": notices}
    header = {"pods": TABLES["pods"][: TABLES["pods"].index("wanted")], "notices": TABLES["notices"]}
    files = {f"{name}.csv": packed(csv_rows([header[name], *rows[name]])) for name in rows}
    return Result({"simulatedSeconds": max(0.0, now - origin), ORIGIN: format_timestamp(int(origin))}, files)


def time_of(stamp: Any, otherwise: float) -> float:
    with suppress(ValueError, TypeError, AttributeError):
        return parse_timestamp(stamp)
    return otherwise


def _within_life(notice: Notice, pod: PodRow | None) -> Notice:
    """Move a notice that its rounded time puts just before its pod's creation."""
    return (pod.created, *notice[1:]) if pod and notice[1] == "Pod" and 0 < pod.created - notice[0] < 2 else notice


def _from_events(events: list[Obj], objects: list[Obj], origin: float) -> Iterator[Notice]:
    keys = {each["metadata"].get("uid"): key_of(each) for each in objects if each["kind"] == "Pod"}
    keys |= {(each.get("involvedObject") or EMPTY).get("uid"): read_event(each)[1] for each in events}
    for event in events:
        kind, key, reason, message, source = read_event(event)
        if reason in ROUTINE_REASONS or (kind, reason) == ("Pod", "Started"):
            continue
        if kind == "Workload" and (named := _WORKLOAD_NAME.fullmatch(key)):
            kind, key = "the Workload of", named[1] + named[2]
            reason = "Pending" if _KUEUE_HOLDS.fullmatch(reason) else reason
        other = keys.get(found[0], "") if (found := preemptor_in(message)) else ""
        if (count := (event.get("series") or event).get("count") or 1) > 1:
            message += f" ({count:,} times)"
        stamp = event.get("firstTimestamp") or event.get("eventTime") or event["metadata"].get("creationTimestamp")
        yield max(0.0, round(time_of(stamp, origin) - origin, 6)), kind, key, reason, source, other, message


def _from_state(obj: Obj) -> Iterator[Notice]:
    """Yield what an object says of itself, as Events expire."""
    kind, created = obj["kind"], time_of(obj["metadata"].get("creationTimestamp"), 0.0)

    def since(type_: str) -> float:
        return time_of((condition_of(obj, type_) or EMPTY).get("lastTransitionTime"), created)

    if kind == "Node":
        yield created, kind, key_of(obj), "Added", "", "", ""
        if (condition_of(obj, "Ready") or EMPTY).get("status") != "True":
            yield since("Ready"), kind, key_of(obj), "NotReady", "", "", ""
    elif kind == "Pod":
        scheduled, scheduler = condition_of(obj, "PodScheduled") or EMPTY, obj["spec"].get("schedulerName", "")
        if gates := gates_of(obj):
            yield created, kind, key_of(obj), "SchedulingGated", "", "", gates
        elif scheduled.get("status") == "False":
            yield (
                since("PodScheduled"),
                kind,
                key_of(obj),
                "FailedScheduling",
                scheduler,
                "",
                scheduled.get("message", ""),
            )
        reason, message = why_ended(obj)
        if reason:
            yield since("DisruptionTarget"), kind, key_of(obj), reason, "", "", message
    elif kind not in ("Event", "Namespace"):
        if (failure := condition_of(obj, "ReplicaFailure") or EMPTY).get("status") == "True":
            yield since("ReplicaFailure"), kind, key_of(obj), "FailedCreate", "", "", failure.get("message", "")
        yield created, kind, key_of(obj), "Created", "", "", ""


def _pod_row(raw: Obj, origin: float) -> tuple[Any, ...]:
    pod, metadata = parse_pod(raw), raw["metadata"]
    created = time_of(metadata.get("creationTimestamp"), origin)
    bound = (
        time_of((condition_of(raw, "PodScheduled") or EMPTY).get("lastTransitionTime"), created) if pod.node else None
    )
    names = {each.get("name") for each in raw["spec"].get("containers") or ()}
    states = [
        state
        for name, container in container_statuses(pod).items()
        if name in names
        for place in ("lastState", "state")
        for state in (container.get(place) or EMPTY).values()
    ]
    starts = [time_of(state["startedAt"], created) for state in states if state.get("startedAt")]
    started = min(starts) if starts else bound if pod.phase in ("Running", "Succeeded") else None
    ends = (time_of(state.get("finishedAt"), created) for state in states)
    finished = max([*ends, started or bound or created]) if pod.finished else None
    grace = metadata.get("deletionGracePeriodSeconds") or 0
    deleted = time_of(metadata["deletionTimestamp"], created) - grace if pod.terminating else None
    *times, deleted = (
        None if time is None else max(time, created) - origin for time in (created, bound, started, finished, deleted)
    )
    owner = f"{pod.owner['kind']}/{pod.owner['name']}" if pod.owner else ""
    names_and_node = (pod.namespace, pod.name, pod.labels.get(WORKLOAD, ""), pod.job.partition("/")[2])
    return *names_and_node, pod.shape.scheduler, pod.node, *times, pod.phase, pod.reason, pod.uid, owner, deleted
