"""The general finding on each cause of waiting: how long pods waited for it, what lay behind it, and what helps."""

from collections.abc import Iterator, Mapping

from emulator.measure.evidence import NOTICEABLE_SECONDS, Evidence
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.headlines import CAUSE_NAMES, largest_cause
from emulator.measure.styles import percent, seconds
from emulator.measure.wording import commonest_refusal, listed, paragraph, waiting_for, who_waited
from emulator.report.findings.bottleneck import held_up_by, mean_wait, remedy_for, traits_of
from emulator.report.findings.conflicts import clashes, losers, lost_conflicts
from emulator.report.findings.workloads import jobs_of, of_workload, where_pods_ran

SATURATED = 0.85  # of a scheduler's time

_MINOR_SHARE = 0.02  # of all waiting; a smaller cause gets no finding
_ALL_BUT = 0.01  # a cause gets no general finding once other findings explain all but this share of it


def of_waiting(evidence: Evidence, explained: Mapping[str, float]) -> Iterator[Finding]:
    """Yield a finding for each cause, whose harm is the waiting that no other finding has `explained`."""
    result, causes = evidence.result, held_up_by(evidence)
    if "conflicts" not in causes and clashes(result):
        yield Finding(paragraph(*lost_conflicts(evidence)), losers(evidence))
    if not causes and (largest := largest_cause(result)):
        ran, details = where_pods_ran(evidence)
        text = paragraph(mean_wait(result, largest), "Nothing held them up.", ran, details=details)
        yield Finding(text, PodSelection())
    for cause in causes:
        waited = evidence.waited(cause)
        harm = max(0.0, waited - explained.get(cause, 0.0))
        is_worth_telling = harm > _ALL_BUT * waited and (result["bottleneck"][cause] or 0.0) >= _MINOR_SHARE
        if is_worth_telling or (cause == "conflicts" and clashes(result)):
            pods = losers(evidence) if cause == "conflicts" else waiting_for(evidence, cause)
            yield Finding(_text(evidence, cause), pods, harm)


def _text(evidence: Evidence, cause: str) -> str:
    result = evidence.result
    if cause == largest_cause(result):
        opening = mean_wait(result, cause)
    else:
        opening = f"Of the pods' waiting, {percent(result['bottleneck'][cause])} was for {CAUSE_NAMES[cause]}."
    context: list[str] = []
    remedy, refusal = remedy_for(result, cause), ""
    if cause == "conflicts":
        context = lost_conflicts(evidence)
        if result["pods"]["rejected"] and not result["conflicts"]["rate"]:
            remedy = "leave the pods to a scheduler instead of naming their node, or make room on that node"
    elif cause == "schedulerQueue":
        context, remedy = _behind_schedulers(evidence, remedy)
    elif cause in ("noRoom", "quota"):
        context = list(_behind_room(evidence)) if cause == "noRoom" else []
        refusal = commonest_refusal(evidence)
        if cause == "noRoom" and traits_of(result).sliced:
            remedy = f"use a model whose schedulers share the nodes, or {remedy}"
    return paragraph(opening, *context, f"To shorten that, {remedy}.", who_waited(evidence, cause), details=[refusal])


def _behind_schedulers(evidence: Evidence, remedy: str) -> tuple[list[str], str]:
    """Say which scheduler pods waited for most, and why. A scheduler that never tried needs another remedy."""
    result = evidence.result
    schedulers, waits = result["schedulers"], result.get("podSeconds", {}).get("forScheduler", {})
    name = max(waits, key=waits.__getitem__, default=None) or next(iter(schedulers), "")
    if not (own := schedulers.get(name)):
        unknown = f"Most of that was for {name}, which is no scheduler of this run."
        return ([unknown], "run that scheduler, or change the pods' schedulerName") if waits else ([], remedy)
    busy = {each: figures["busyness"] or 0.0 for each, figures in schedulers.items()}
    if own["busyness"] == 0 and not (own["transactions"] or own["fruitless"]) and result["pods"]["pending"]:
        idle = f"The scheduler {name} placed nothing, and never found itself short of room."
        return [idle], "check that it is running, and that no other scheduler holds its Lease"
    if traits_of(result).one_turn and (busiest := max(busy, key=busy.__getitem__)) != name:
        turn = f"which shares one turn with {busiest}, and {busiest} held the turn {percent(busy[busiest])} of the time"
        return [f"The longest queue was that of the scheduler {name}, {turn}."], remedy
    if busy[name] >= SATURATED:
        return [f"The scheduler {name} was busy {percent(busy[name])} of the time, so jobs queued for it."], remedy
    longest = f"The longest queue was that of the scheduler {name}, which was busy {percent(busy[name])} of the time."
    return [longest] * (len(waits) > 1 and own["busyness"] is not None), remedy


def _behind_room(evidence: Evidence) -> Iterator[str]:
    result = evidence.result
    if over := over_requested(evidence):
        yield f"Meanwhile, {over}."
    requested = {name: share for name, share in result["utilization"].items() if share}
    if requested and traits_of(result).sliced:
        fullest = max(requested, key=requested.__getitem__)
        whole = f"{percent(requested[fullest])} of the cluster's {fullest} was requested"
        yield f"Each replica may use only its own slice of the nodes, and {whole}."
    elif len(shares := {n: s for n, s in result.get("fairness", {}).get("dominantShares", {}).items() if s}) > 1:
        held = listed([f"{name} {percent(share)}" for name, share in shares.items()])
        yield f"The schedulers' dominant shares of the cluster were {held}."


def over_requested(evidence: Evidence) -> str:
    """Return a clause on the resources that were mostly requested and little used, or ""."""
    usage = evidence.result["usage"]
    parts = [
        f"requested {percent(requested)} of the {resource} and used {percent(used)}"
        for resource, requested in evidence.result["utilization"].items()
        if requested and requested > 0.5 and (used := usage.get(resource)) is not None and used < requested / 2
    ]
    return f"pods {', and '.join(parts)}" if parts else ""


def of_unseen_waits(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding if jobs that never started have waited much longer than all pods have, as suspended ones do."""
    workloads, total = evidence.result["workloads"], sum(map(evidence.waited, CAUSE_NAMES))
    for name, workload in workloads.items():
        times, never = workload["toStart"], workload["neverStarted"]
        started = (times.get("uncensoredMean") or 0.0) * (workload["jobs"] - never)
        waited = (times["mean"] or 0.0) * workload["jobs"] - started
        if never and "uncensoredMean" in times and waited > 2 * total + NOTICEABLE_SECONDS * never:
            jobs = jobs_of(name, "job" if never == 1 else "jobs")
            said = f"{never:,} {jobs} never started, after {seconds(waited / never)} on average."
            why = "Little of that was a pod's wait, as when a job is suspended, is refused, fails or backs off."
            yield Finding(paragraph(said, why), of_workload(name, never_started=True), waited - total)
