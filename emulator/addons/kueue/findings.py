"""What Kueue's quotas did to the jobs of a run, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from apiserver.model.values.quantity import counts_bytes
from emulator.measure.evidence import NOTICEABLE_SECONDS, Evidence, some
from emulator.measure.figure import Headline
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.styles import number, seconds
from emulator.measure.wording import counted, listed, paragraph, quoted, short, waiting_for, who_waited

_MOST_QUEUES = 6
_LOST = "wait for a queue that does not exist"


def of_queues(evidence: Evidence) -> Iterator[Finding]:
    """Yield one finding for all queues, which accounts for the waiting for quota.

    Where every job passed through a queue, it also accounts for the waiting for room of pods that were admitted.
    """
    every = evidence.result.get("queues", {})
    queues = sorted(((name, q) for name, q in every.items() if q["workloads"]), key=lambda each: -_waited(each[1]))
    if not (queues or evidence.notes(_LOST)):
        return
    for_quota, for_room = evidence.waited("quota"), evidence.waited("noRoom")
    if sum(queue["workloads"] for _, queue in queues) < evidence.jobs or for_room < 1:
        for_room = 0.0
    lines = [_queue(name, queue) for name, queue in queues[:_MOST_QUEUES]]
    lines += [f"And {len(queues) - _MOST_QUEUES:,} more queues."] * (len(queues) > _MOST_QUEUES)
    held = f"Jobs waited {for_quota:,.0f} pod-seconds for quota." if for_quota >= 1 else "No job waited long for quota."
    no_room = f"Admitted pods waited {for_room:,.0f} pod-seconds for room: the nodes had less free than the quota."
    cause = "noRoom" if for_room > for_quota else "quota"
    text = paragraph(
        held,
        no_room if for_room else "",
        *evidence.notes(_LOST),
        *lines[:1],
        who_waited(evidence, cause),
        details=[*lines[1:], *_first_held(evidence)],
    )
    harm = for_quota + for_room
    pods = waiting_for(evidence, cause) if harm >= 1 else PodSelection(jobs=_admitted_jobs(evidence))
    yield Finding(text, pods, harm, explains={"quota": for_quota, "noRoom": for_room})


def _waited(queue: Mapping[str, Any]) -> float:
    return float((queue["wait"]["mean"] or 0.0) * queue["workloads"])


def _queue(name: str, queue: Mapping[str, Any]) -> str:
    said = f"Kueue's ClusterQueue {name} admitted {queue['admitted']:,} of {counted(queue['workloads'], 'workload')}"
    if (queue["wait"]["max"] or 0.0) >= NOTICEABLE_SECONDS:
        said += f", the longest wait being {Headline.of(queue['wait'], 'max')}"
    full = [
        f"{resource} ({_amount(resource, nominal)})"
        for resource, nominal in queue["nominal"].items()
        if nominal and queue["use"][resource]["max"] >= nominal
    ]
    borrowed = [f"{_amount(what, each['max'])} {what}" for what, each in queue["borrowed"].items() if each["max"]]
    deeds = [
        f"used its whole quota of {listed(full)}" * bool(full),
        f"borrowed up to {listed(borrowed)}" * bool(borrowed),
        f"had {counted(queue['evicted'], 'eviction')}" * bool(queue["evicted"]),
    ]
    return f"{said}." + (f" It {listed(list(filter(None, deeds)))}." if any(deeds) else "")


def _amount(resource: str, amount: float) -> str:
    return f"{number(amount / 2**30)}Gi" if counts_bytes(resource) else number(amount)


def _first_held(evidence: Evidence) -> Iterator[str]:
    """Quote Kueue on the first job that it evicted, and on the first other one that it held back."""
    told = set()
    for reason, verb in (("Evicted", "evicted"), ("Pending", "held back")):
        if first := next((n for n in evidence.notices(reason) if n.kind != "Pod" and n.name not in told), None):
            told.add(first.name)
            yield f"Kueue {verb} {short(first.name)} at {seconds(first.time)}: {quoted(first.message)}"


def _admitted_jobs(evidence: Evidence) -> tuple[str, ...]:
    return some(each.name for each in evidence.notices("QuotaReserved"))
