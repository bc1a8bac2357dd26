"""Findings on work that was lost or slowed: preemptions, evictions, OOM kills and CPU throttling."""

from collections import Counter
from collections.abc import Iterator

from emulator.measure.evidence import Evidence, some
from emulator.measure.finding import MOST_NAMES, Finding, PodSelection
from emulator.measure.styles import percent, seconds
from emulator.measure.wording import counted, paragraph, quoted, short, tallied
from emulator.report.findings.workloads import with_the_rest

_PREEMPTIONS = ("Preempted", "PreemptionByScheduler", "Preempting")
_EVICTIONS = ("Evicted", "EvictionByEvictionAPI", "DeletionByTaintManager", "DeletionByPodGC", "TerminationByKubelet")


def of_preemptions(evidence: Evidence) -> Iterator[Finding]:
    lost = {name: each for name, each in evidence.result.get("lostWork", {}).items() if each["pods"]}
    count = max(sum(each["pods"] for each in lost.values()), evidence.result["pods"]["preempted"])
    if count:
        work = sum(each["seconds"] for each in lost.values())
        whose = tallied(Counter({name: each["pods"] for name, each in lost.items()}), "of", "workload", 3)
        said = f"{counted(count, 'pod', 'was|were')} preempted{f' ({whose})' * bool(whose)}"
        victims = some(each.name for each in evidence.notices(*_PREEMPTIONS) if each.kind == "Pod")
        is_known = len(victims) >= min(count, MOST_NAMES)  # a queue that suspends a job names no victims
        pods = PodSelection(names=victims) if is_known else PodSelection(workloads=tuple(lost), reasons=("Deleted",))
        yield Finding(said + (f", which threw away {work:,.0f} pod-seconds of work." if work else "."), pods, work)


def of_evictions(evidence: Evidence) -> Iterator[Finding]:
    result = evidence.result
    if count := result["pods"]["evicted"]:
        work = result.get("podSeconds", {}).get("evicted", 0.0)
        notices = [each for each in evidence.notices(*_EVICTIONS) if each.kind == "Pod"]
        said = counted(count, "pod", "was|were") + " evicted"
        said += f", which threw away {work:,.0f} pod-seconds of work." if work >= 1 else "."
        first = [f"The first was {short(n.name)}, at {seconds(n.time)}: {quoted(n.message)}" for n in notices[:1]]
        yield Finding(paragraph(said, *first), PodSelection(names=some(each.name for each in notices)), work)


def of_oom_kills(evidence: Evidence) -> Iterator[Finding]:
    result = evidence.result
    if count := result["pods"]["oomKilled"]:
        work = result.get("podSeconds", {}).get("oomKilled", 0.0)
        said = f"{counted(count, 'pod')} ran out of memory and had a container killed"
        said += f", which threw away {work:,.0f} pod-seconds of work." if work >= 1 else "."
        # The kernel's message ends with the pod's key.
        kills = (each.message.rpartition("(pod ")[2].removesuffix(")") for each in evidence.notices("OOMKilling"))
        names = some(key for key in kills if " " not in key)
        pods = PodSelection(names=names) if names else PodSelection(reasons=("OOMKilled",))
        yield Finding(paragraph(said, details=evidence.notes("(OOMKilled)")), pods, work)


def of_throttling(evidence: Evidence) -> Iterator[Finding]:
    columns = ("throttled_usec", "namespace", "pod", "nr_throttled", "nr_periods", "burst_ms")
    found = [
        (int(throttled) / 1e6, f"{namespace}/{pod}", int(hit) / max(1, int(periods)), burst)
        for throttled, namespace, pod, hit, periods, burst in evidence.rows("containers", *columns)
        if throttled not in ("0", "")
    ]
    if found := sorted(found, reverse=True):
        lines = [
            f"{short(pod)} was throttled for {seconds(throttled)}, in {percent(share)} of its CFS periods"
            + (f", and its bursts took {float(burst):g} ms on average." if burst else ".")
            for throttled, pod, share, burst in found
        ]
        said, harm = f"CPU limits throttled {counted(len(found), 'container')}:", sum(each[0] for each in found)
        text = paragraph(said, lines[0]) if len(lines) == 1 else paragraph(said, details=with_the_rest(lines))
        yield Finding(text, PodSelection(names=some(each[1] for each in found)), harm)
