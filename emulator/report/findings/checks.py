"""Findings on the run itself: checks that failed, and remarks that a reader of the figures should see."""

from collections.abc import Iterator
from math import inf

from emulator.measure.evidence import Evidence
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.headlines import has_lagged, replicas_run, runs_fewer_replicas
from emulator.measure.styles import percent
from emulator.measure.wording import counted, paragraph
from emulator.report.findings.waiting import SATURATED, over_requested
from emulator.report.findings.workloads import with_the_rest


def of_checks(evidence: Evidence) -> Iterator[Finding]:
    """A gap in the record or a broken invariant puts every figure in doubt, so it is worse than any harm."""
    result = evidence.result
    if result["incomplete"]:
        yield Finding("Part of the run was not recorded, so the figures are incomplete.", harm=inf)
    for kind, harm in (("invariant", inf), ("expect", 0.0)):
        failed = [text for text in result.broken if text.startswith(kind)]
        if len(failed) == 1:
            yield Finding(f"A check failed, {failed[0]}.", harm=harm, is_pinned=True)
        elif failed:
            text = paragraph(f"{counted(len(failed), 'check')} failed:", details=with_the_rest(failed))
            yield Finding(text, harm=harm, is_pinned=True)


def of_remarks(evidence: Evidence, said: str) -> Iterator[Finding]:
    """Yield the remarks that the findings so far, whose text is `said`, have not made."""
    result = evidence.result
    if runs_fewer_replicas(result):
        yield Finding(f"Only {replicas_run(result)} replicas ran, as there is one turn to take.", is_pinned=True)
    for note in result["notes"]:
        is_told = note in said or (note.startswith("Incomplete gangs held") and "Incomplete gangs held" in said)
        if not is_told:
            yield Finding(note, is_pinned=has_lagged(result) or "earlier release" in note)
    for name, scheduler in result["schedulers"].items():
        busy = f"scheduler {name} was busy {percent(scheduler['busyness'])} of the time"
        if (scheduler["busyness"] or 0) >= SATURATED and busy not in said:
            yield Finding(f"The {busy}, so jobs queued for it.", PodSelection(schedulers=(name,)))
    if (over := over_requested(evidence)) and over not in said:
        yield Finding(f"On average, {over}.", PodSelection())
