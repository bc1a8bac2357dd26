"""Findings on each workload: how soon its jobs started, where its pods ran, and whether it had its replicas."""

from collections.abc import Iterator
from typing import Any

from emulator.measure.evidence import Evidence
from emulator.measure.figure import Headline
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.meters.jobs import NO_WORKLOAD
from emulator.measure.styles import seconds
from emulator.measure.wording import counted, paragraph, tallied
from emulator.spec.figures import Replicas, Workload

_MOST_DETAILS = 8


def of_workload(name: str, never_started: bool = False) -> PodSelection:
    """Select a workload's pods. Those from manifests or the API have no workload in pods.csv."""
    return PodSelection(workloads=("", name) if name == NO_WORKLOAD else (name,), never_started=never_started)


def jobs_of(workload: str, noun: str = "jobs") -> str:
    return f"{noun} from manifests or the API" if workload == NO_WORKLOAD else f"{workload} {noun}"


def started(workload: Workload) -> int:
    return workload["jobs"] - workload["neverStarted"]


def of_starts(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each workload, the slowest first. The findings on waiting have counted their harm."""
    workloads = evidence.result["workloads"]
    for name in sorted(workloads, key=lambda name: -(workloads[name]["toStart"]["mean"] or 0.0)):
        yield Finding(_starts(name, workloads[name]), of_workload(name) if workloads[name]["jobs"] else None)


def _starts(name: str, workload: Workload) -> str:
    count, began = workload["jobs"], started(workload)
    median, p99, longest = (Headline.of(workload["toStart"], statistic) for statistic in ("p50", "p99", "max"))
    if not count:
        return f"No {jobs_of(name, 'job')} was submitted."
    if count == 1:
        return f"The only {jobs_of(name, 'job')} {f'started after {longest}' if began else 'did not start'}."
    if began == count:
        return f"Of {count:,} {jobs_of(name)}, {began:,} started: half within {median}, 99% within {p99}."
    times = f"the median time to start is {median}, and the 99th percentile {p99}"
    return f"Of {count:,} {jobs_of(name)}, {f'{began:,} started: {times}' if began else 'none started'}."


def where_pods_ran(evidence: Evidence) -> tuple[str, list[str]]:
    """Return a sentence on how the pods were spread over the nodes, and a line for each of several workloads."""
    groups = sorted(evidence.pods.nodes.items(), key=lambda each: -each[1].total())
    if not groups:
        return "", []
    spreads = {name: tallied(nodes, "on", "node", 4) for name, nodes in groups}
    used = {node for _, nodes in groups for node in nodes}
    said = f"{counted(sum(nodes.total() for _, nodes in groups), 'pod')} ran on {counted(len(used), 'node')}"
    if len(groups) == 1:
        return f"{said}: {spreads[groups[0][0]]}.", []
    return f"{said}:", with_the_rest([f"{name}: {spread}." for name, spread in spreads.items()])


def with_the_rest(details: list[str]) -> list[str]:
    """Cut a list of details short, and say how many are left out."""
    more = len(details) - _MOST_DETAILS
    return [*details[:_MOST_DETAILS], f"And {more:,} more."] if more > 1 else details


def of_replicas(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding on the services that are short of replicas at the end, and one on those that lost some."""
    services: dict[str, Replicas] = evidence.result.get("availability", {}).get("workloads", {})
    short = {name: each for name, each in services.items() if each["neverComplete"] or _is_still_short(each)}
    if short:
        lines = [
            f"{name} has only {each['ready']:,} of {counted(each['wanted'], 'replica')} ready at the end"
            + (", and never had them all." if each["neverComplete"] else ".")
            for name, each in sorted(short.items(), key=lambda item: item[1]["ready"] - item[1]["wanted"])
        ]
        text = _one_or_all(lines, f"{len(lines):,} workloads are short of replicas at the end:")
        yield Finding(text, _pods_of(evidence, short), is_pinned=True)
    if lost := {name: each for name, each in services.items() if each["outages"]}:
        in_order = sorted(lost.items(), key=lambda item: (-item[1]["secondsDown"], -item[1]["secondsBelowWanted"]))
        text = _one_or_all([_outages(*item) for item in in_order], f"{len(lost):,} workloads lost ready replicas:")
        # At least one pod was missing for that time. Time that pods spent waiting has been counted elsewhere.
        below = sum(each["secondsBelowWanted"] for each in lost.values())
        waiting = evidence.result.get("podSeconds", {}).get("waiting", 0.0)
        yield Finding(text, _pods_of(evidence, lost), max(0.0, below - waiting))


def _is_still_short(service: Replicas) -> bool:
    return "secondsBelowWanted" in service["lowerBounds"]


def _outages(name: str, service: Replicas) -> str:
    below = f"was below its wanted count for {Headline.of(service, 'secondsBelowWanted')}"
    down = f", and had none ready for {seconds(service['secondsDown'])}" if service["secondsDown"] else ""
    return f"{name} lost replicas {counted(service['outages'], 'time')}. It {below}{down}."


def _one_or_all(lines: list[str], heading: str) -> str:
    return lines[0] if len(lines) == 1 else paragraph(heading, details=with_the_rest(lines))


def _pods_of(evidence: Evidence, services: dict[str, Any]) -> PodSelection:
    """`services` are named KIND/NAME or KIND/NAMESPACE/NAME."""
    keys = (name.partition("/")[2] for name in services)
    return evidence.pods_of_services(key if "/" in key else f"default/{key}" for key in keys)
