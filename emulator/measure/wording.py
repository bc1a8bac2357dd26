"""Phrases that findings share."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from apiserver.model.values.listing import first_few
from emulator.measure.evidence import Evidence, some
from emulator.measure.finding import PodSelection
from emulator.measure.headlines import CAUSE_NAMES
from emulator.measure.styles import seconds

_LONGEST_QUOTE = 240


def counted(count: float, noun: str, verb: str = "") -> str:
    """Return a text such as `1 pod was` or `2 pods were`. `verb` has the two forms, as in `was|were`."""
    return f"{count:,.0f} {noun}{'s' * (count != 1)} {verb.split('|')[-1 * (count != 1)]}".strip()


def listed(names: Sequence[str], most: int = 5) -> str:
    if len(names) > most:
        return first_few(names, most)
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def tallied(counts: Counter[str], preposition: str, noun: str, most: int) -> str:
    """Return a text such as `4 on a, 2 on b and 3 on 2 other nodes`."""
    named = counts.most_common(most if len(counts) > most + 1 else None)
    parts = [f"{count:,} {preposition} {name}" for name, count in named]
    if others := len(counts) - len(named):
        parts.append(f"{counts.total() - sum(count for _, count in named):,} {preposition} {others:,} other {noun}s")
    return listed(parts, len(parts))


def short(key: str) -> str:
    return key.removeprefix("default/")


def quoted(message: str) -> str:
    """Quote a component's message on one line."""
    text = " ".join(message.split())
    return f"“{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '…'}”"


def paragraph(*sentences: str | None, details: Sequence[str] = ()) -> str:
    """Return a finding's text. Empty sentences and details are left out."""
    return "\n".join([" ".join(filter(None, sentences)), *filter(None, details)])


def who_waited(evidence: Evidence, cause: str) -> str:
    """Say how many pods waited for a cause, for how long and of which workloads, or return "" without the tables."""
    if not (waiters := evidence.pods.waiters.get(cause)):
        return ""
    count, by_workload = len(waiters.seconds), waiters.by_workload
    least, most = seconds(min(waiters.seconds)), seconds(max(waiters.seconds))
    span = most if least == most else f"{least} to {most}"
    span += f" (median {seconds(median(waiters.seconds))})" * (count > 2 and least != most)
    whose = tallied(by_workload, "of", "workload", 3)
    of = f": {whose}" if len(by_workload) > 1 else f", {'all ' * (count > 1)}of {next(iter(by_workload))}"
    never = f" {waiters.never_started:,} never started." if waiters.never_started else ""
    return f"{count:,} of {counted(evidence.pods.count, 'pod')} waited {span} for {CAUSE_NAMES[cause]}{of}.{never}"


def commonest_refusal(evidence: Evidence) -> str:
    """Quote the schedulers' most frequent refusal, without its part on preemption."""
    for message, _ in evidence.refusals.most_common(1):
        own = message.partition(" preemption: ")[0].removesuffix(" no new claims to deallocate,")
        return f"The commonest reason for leaving a pod pending was {quoted(own)}"
    return ""


def waiting_for(evidence: Evidence, cause: str) -> PodSelection:
    """Select the pods that waited for a cause, or their jobs if no such pod was ever created."""
    jobs = () if cause in evidence.pods.waiters else some(evidence.jobs_without_pods(cause))
    return PodSelection(jobs=jobs) if jobs else PodSelection(causes=(cause,))
