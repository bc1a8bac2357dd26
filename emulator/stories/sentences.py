"""Puts single rows into words, for the stories of pods, jobs and nodes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from emulator.measure.meters.story.attempts import NOT_IN_OFFER
from emulator.measure.meters.story.notices import LAUNCHED, ROOM_TAKEN
from emulator.measure.meters.waiting.causes import CAUSES
from emulator.measure.styles import seconds
from emulator.stories.rows import AttemptRow, ConflictRow, NoticeRow, PodRow, WaitRow
from emulator.stories.story import Step, StepKind, links

WAITED_FOR = {
    "controller": "the controller",
    "quota": "quota",
    "schedulerQueue": "the scheduler",
    "noRoom": "room",
    "bindLimit": "the scheduler's rate limit",
    "conflicts": "another try after a conflict",
    "kubelet": "the kubelet",
}
LOST = {  # by the verdict of a commit
    "NoFit": "it no longer fitted",
    "NodeChanged": "the node had changed",
    "AlreadyBound": "it was bound already",
    "OfferExpired": "the offer had expired",
    "Voided": "another placement of its group had failed",
    "PodGone": "it was being deleted, or was gated",
    "Refused": "a webhook refused the binding",
}
ASKS_FOR_A_NODE = ("TriggeredScaleUp", "Nominated")
CREATION_FAILURES = (
    *("FailedCreate", "FailedCreatePod", "ReplicaSetCreateError", "JobCreationFailed"),
    *("FailedToCreateRayCluster", "FailedToCreateRayJobSubmitter"),
)
HOLDS = (*CREATION_FAILURES, "Pending", "PodGroupPending", "SchedulingGated")

_PREEMPTS = ("Preempted", "PreemptionByScheduler", "Preempting", ROOM_TAKEN)
_NODE_STATES = {
    LAUNCHED: "was launched by an autoscaler",
    "Added": "joined the cluster",
    "Removed": "was deleted",
    "Down": "went down",
    "Silent": "stopped reporting",
    "Up": "came back",
    "Ready": "became ready",
    "NotReady": "was marked not ready",
    "Cordoned": "was cordoned",
    "Uncordoned": "was uncordoned",
}
_VARYING = re.compile(r'"[^"]*"|\d+')  # a pod's name, or a count


def sentence(text: str) -> str:
    return text if (text := text.strip()).endswith((".", "!", "?")) else f"{text}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def causes_of(waits: Iterable[WaitRow]) -> dict[str, float]:
    totals = dict.fromkeys(CAUSES, 0.0)
    for wait in waits:
        if wait.cause in totals:
            totals[wait.cause] += wait.seconds
    return {cause: round(total, 6) for cause, total in totals.items() if total}


def shares(causes: Mapping[str, float]) -> str:
    """Return the causes with at least 1% of a wait, largest first, as the end of a sentence."""
    total, largest = sum(causes.values()), sorted(causes, key=lambda cause: -causes[cause])
    parts = [f"{seconds(causes[each])} for {WAITED_FOR[each]}" for each in largest if causes[each] >= total / 100]
    return f": {', '.join(parts)}" if parts else ""


def refusal(attempt: AttemptRow, whom: str) -> Step:
    """Tell attempts that placed nothing. `whom` is what was tried, as in `it`."""
    tried = f"{attempt.scheduler} tried {whom}" + (f" {attempt.count:,} times" if attempt.count > 1 else "")
    is_held = attempt.outcome == "SchedulingSkipped"
    if attempt.message:
        why = f"{'held it back' if is_held else 'failed' if attempt.outcome == 'SchedulerError' else 'refused it'}: "
        why += attempt.message
    else:
        why = "found no room in its offer" if attempt.outcome == NOT_IN_OFFER else "found no room"
    end = attempt.end if attempt.end > attempt.start else None
    return Step(attempt.start, "held" if is_held else "refused", sentence(f"{tried}, and {why}"), end=end)


def to_whom(conflict: ConflictRow) -> str:
    """Return sentences on who won a conflict, each with a leading space, as far as that is known."""
    text = ""
    if conflict.winner == "nodeName" and conflict.rival:
        text = f" It lost to {conflict.rival}, which was created on that node."
    elif conflict.winner and conflict.winner != "allocator":
        placed = f", which had placed {conflict.rival}{f' on {conflict.device}' if conflict.device else ' there'}"
        text = f" It lost to {conflict.winner}{placed if conflict.rival else ''}."
    if conflict.view_age:
        text += f" The view of {conflict.scheduler} was {seconds(conflict.view_age)} old."
    return text


def conflict_step(conflict: ConflictRow, whom: str, why: str = "") -> Step:
    """Tell a conflict. `why` is the commit's verdict in words, or the kubelet's message."""
    node, why = conflict.node or "its node", f": {why}" if why else ""
    if conflict.kind == "unnoticed":
        rival = f"{conflict.rival or 'a pod'}, which {conflict.winner} had placed"
        clash = f"on {conflict.device} with" if conflict.device else "against a rule that should have kept it from"
        text = f"Nobody noticed that {whom} started on {node} {clash} {rival}."
    elif conflict.kind == "atKubelet":
        text = sentence(f"The kubelet of {node} rejected {whom}{why}") + to_whom(conflict)
    else:
        text = f"{conflict.scheduler or 'A scheduler'} placed {whom} on {node}, and the commit was refused{why}."
        text += to_whom(conflict)
    return Step(conflict.time, "conflict", text, links(conflict.rival, node=conflict.node))


def notice_steps(notices: Iterable[NoticeRow], whom: str = "it") -> Iterator[Step]:
    """Tell notices, and those that repeat an earlier one but for names and counts as one step."""
    told: dict[tuple[str, str], tuple[str, Step, str, int]] = {}
    for notice in notices:
        gist, earlier = _VARYING.sub("", notice.message), told.get(about := (notice.name, notice.reason))
        if earlier and earlier[0] == gist and (notice.reason in HOLDS or notice.reason.startswith("Failed")):
            _, step, text, count = earlier
            step.text, step.end = f"{text} That was reported {count + 1:,} times.", notice.time
            told[about] = gist, step, text, count + 1
        else:
            if notice.reason == "QuotaReserved":
                told.clear()
            yield (step := _notice_step(notice, whom))
            told[about] = gist, step, step.text, 1


def _notice_step(notice: NoticeRow, whom: str) -> Step:
    reason, name, message = notice.reason, notice.name, f": {notice.message}" if notice.message else ""
    kind: StepKind = "held" if reason in HOLDS else "notice"
    if notice.kind == "Node":
        is_state = reason in _NODE_STATES and (not message or reason == LAUNCHED)
        said = _NODE_STATES[reason] if is_state else f"reported {reason}{message}"
        kind = "fault" if reason in ("Down", "Silent", "NotReady") else kind
        return Step(notice.time, kind, sentence(f"Node {name} {said}"), links(node=name))
    if notice.kind != "Pod":
        about = f"{notice.kind} {name.partition('/')[2]}"
        text = f"Kueue held back {about}{message}" if reason == "Pending" else f"{about} reported {reason}{message}"
        if reason == "Created":
            text = f"{about} was created"
        return Step(notice.time, kind, sentence(text))
    by = notice.by or "A scheduler"
    if reason == ROOM_TAKEN:
        text = f"Nothing names the pod that preempted {whom}. The next pod on its node was {notice.other}"
    elif reason in _PREEMPTS:
        text = f"{by} preempted {whom} for {notice.other}" if notice.other else f"A preemption ended {whom}{message}"
    elif reason in ASKS_FOR_A_NODE:
        did = "chose a node" if reason == "Nominated" else "asked for a new node"
        kind, text = "launched", f"{notice.by or 'An autoscaler'} {did} for {whom}{message}"
    elif notice.is_of_a_refused_pod:
        text = f"The API server refused {whom}{message}"
    elif reason == "SchedulingGated":
        text = f"A scheduling gate held {whom} back{message}"
    elif reason == "FailedScheduling":
        kind, text = "refused", f"{by} tried {whom}, and refused it{message}"
    else:
        text = f"{reason} was reported of {whom}{f' by {notice.by}' if notice.by else ''}{message}"
    return Step(notice.time, "preempted" if reason in _PREEMPTS else kind, sentence(text), links(notice.other))


def fault_steps(faults: Iterable[Mapping[str, Any]], start: float, end: float) -> Iterator[Step]:
    """Tell the faults on the control plane that were in force at some time between `start` and `end`."""
    for fault in faults:
        if fault.get("refused") or fault["target"].startswith(("node/", "kubelet/", "zone/", "gpu/")):
            continue
        over = fault.get("end") if fault.get("recovered") is None else fault["recovered"]
        if fault["start"] < end and (over is None or over > start):
            took = fault.get("timeToRecover")
            then = "" if took is None else f" The cluster recovered {seconds(took)} later."
            yield Step(fault["start"], "fault", f"A fault struck: {fault['verb']} {fault['target']}.{then}", end=over)


def fate(pod: PodRow) -> str:
    """Return how a pod ended, or where it stands, as the rest of a sentence."""
    reason = f" ({pod.reason})" if pod.reason and pod.reason != "Deleted" else ""
    if pod.phase == "Unknown":
        return "is on a node that is down"
    if pod.phase in ("Succeeded", "Failed"):
        return f"{pod.phase.lower()}{reason}"
    if pod.finished is not None:
        return f"was deleted{reason}"
    if pod.deleted is not None:
        return "is being deleted"
    return "is running" if pod.started is not None else "has not started"
