"""Findings on placements that clashed."""

from collections.abc import Iterator

from apiserver.model.core.fit import is_misfit_reason
from emulator.measure.evidence import Evidence, some
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.styles import percent
from emulator.measure.wording import counted, listed, paragraph, short
from emulator.spec.result import Result

_CLASHES = {
    "atCommit": "at commit, where the scheduler tried again",
    "atKubelet": "at the kubelet, where the pod failed",
}


def clashes(result: Result) -> int:
    """Return how many placements were refused, at commit or by a kubelet."""
    conflicts = result["conflicts"]
    return conflicts["atCommit"] + max(conflicts["atKubelet"], result["pods"]["rejected"])


def losers(evidence: Evidence) -> PodSelection:
    """Select the pods that lost a conflict, or else those that kubelets rejected with no scheduler to blame."""
    if evidence.result["conflicts"]["rate"]:
        return PodSelection(conflicted=True)
    reasons = some(reason for reason, _ in evidence.rows("pods", "reason", "phase") if is_misfit_reason(reason))
    return PodSelection(reasons=reasons) if reasons else PodSelection(causes=("conflicts",))


def lost_conflicts(evidence: Evidence) -> list[str]:
    conflicts, said = evidence.result.conflicts, []
    if lost := {where: conflicts[kind] for kind, where in _CLASHES.items() if conflicts[kind]}:
        share = percent(sum(lost.values()) / max(1, conflicts["attempts"]))
        parts = "; ".join(f"{count:,} {where}" for where, count in lost.items())
        said.append(f"Of {counted(conflicts['attempts'], 'placement')}, {share} clashed: {parts}.")
    if (others := evidence.result["pods"]["rejected"] - conflicts["atKubelet"]) > 0:
        said.append(f"Kubelets rejected {counted(others, 'pod')} that no clash of schedulers explains.")
        said += evidence.notes("are replaced")
    return said


def of_breaches(evidence: Evidence) -> Iterator[Finding]:
    result = evidence.result
    if count := result["conflicts"]["unnoticed"]:
        rows = evidence.rows("conflicts", "kind", "pod", "node")
        places = {pod: node for kind, pod, node in rows if kind == "unnoticed"}
        ran = "ran against an anti-affinity or spread rule, or on a device that was taken"
        where = listed([f"{short(pod)} on {node}" for pod, node in places.items()], 3)
        text = paragraph(
            f"{counted(count, 'placement')} clashed unnoticed: {counted(count, 'pod')} {ran}.",
            where and f"That was {where}.",
        )
        pods = PodSelection(names=some(places), conflicted=True)
        yield Finding(text, pods, result.get("podSeconds", {}).get("inBreach", 0.0))


def of_calm(evidence: Evidence) -> Iterator[Finding]:
    conflicts = evidence.result["conflicts"]
    if conflicts["attempts"] and not conflicts["rate"]:
        count = conflicts["attempts"]
        text = "The only placement did not clash." if count == 1 else f"None of {count:,} placements clashed."
        yield Finding(text, PodSelection())
    elif not conflicts["attempts"]:
        yield Finding("No scheduler has placed a pod.")
