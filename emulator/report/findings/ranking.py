"""Gathers a run's findings, and ranks them by the pod-seconds that each cost."""

import re
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from emulator.measure.declarations import findings_of
from emulator.measure.evidence import Evidence
from emulator.measure.finding import Finding
from emulator.measure.meter import Meters
from emulator.report.findings import checks, conflicts, faults, holds, losses, waiting, workloads
from emulator.report.findings.bottleneck import LEAST_HARM
from emulator.report.findings.comparison import compared
from emulator.spec.result import Result

# Findings that did no harm keep the order in which they are gathered: events before routine.
_BEFORE_ADD_ONS = (
    *(faults.of_faults, faults.of_drains, holds.of_deadlocks, holds.of_gangs, holds.of_idle_gpus),
    *(conflicts.of_breaches, losses.of_preemptions, losses.of_oom_kills, losses.of_throttling),
)
_AFTER_ADD_ONS = (waiting.of_unseen_waits, workloads.of_replicas, losses.of_evictions)


def findings(results: Mapping[str, Result], meters: Meters = ()) -> list[Finding]:
    """Return the findings of one run, or of several side by side, worst first. `meters` are the add-ons'."""
    by_run = {name: [replace(each, run=name) for each in of_run(result, meters)] for name, result in results.items()}
    return worst_first(compared(by_run, results)) if len(results) > 1 else next(iter(by_run.values()), [])


def of_run(result: Result, meters: Meters) -> list[Finding]:
    evidence = Evidence(result)
    found = _events(evidence, meters)
    found += checks.of_checks(evidence)
    found += checks.of_remarks(evidence, "\n".join(each.text for each in found))
    return worst_first([*found, *workloads.of_starts(evidence), *conflicts.of_calm(evidence)])


def opening_line(result: Result, meters: Meters) -> str:
    """Return the first finding as the figures alone tell it, so that saving a run does not change what is printed."""
    found = worst_first(_events(Evidence(Result(result, {})), meters))
    return re.sub(":$", ".", found[0].lead) if found else ""


def worst_first(found: list[Finding]) -> list[Finding]:
    return sorted(found, key=lambda each: -each.harm if each.harm >= LEAST_HARM else 0.0)


def _events(evidence: Evidence, meters: Meters) -> list[Finding]:
    """Return the findings on what happened in the cluster."""
    found = [each for find in _BEFORE_ADD_ONS for each in find(evidence)]
    found += findings_of(evidence, meters)
    found += (each for find in _AFTER_ADD_ONS for each in find(evidence))
    explained = Counter[str]()
    for each in found:
        explained.update(each.explains)
    return [*found, *waiting.of_waiting(evidence, explained)]
