"""What the autoscalers did in a run, what it cost, and what demand went unserved, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from emulator.measure.evidence import Evidence, some
from emulator.measure.figure import Headline
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.styles import number, percent, seconds
from emulator.measure.wording import counted, listed, paragraph, who_waited

_MOST_NAMED = 6


def of_autoscaling(evidence: Evidence) -> Iterator[Finding]:
    if scaling := evidence.result.get("autoscaling"):
        yield from _targets(evidence, scaling)
        yield from _pools(evidence, scaling)
        yield from _kept_nodes(evidence)
        yield from _starved(evidence, scaling)


def _pools(evidence: Evidence, scaling: Mapping[str, Any]) -> Iterator[Finding]:
    """Nodes that were added account for the waiting for room, unless pods are still pending at the end."""
    result, pools = evidence.result, scaling["pools"]
    added, removed = (sum(pool[move] for pool in pools.values()) for move in ("added", "removed"))
    if not (added or removed or result["cost"] is not None):
        return
    moves = listed([f"{counted(n, 'node', 'was|were')} {m}" for m, n in (("added", added), ("removed", removed)) if n])
    dearest = sorted(pools, key=lambda name: (-(pools[name]["cost"] or 0.0), -pools[name]["nodeHours"]))
    costs = listed([_cost(name, pools[name]) for name in dearest if pools[name]["nodeHours"]], _MOST_NAMED)
    spent, waited = costs and f"The node pools came to {costs}.", evidence.waited("noRoom")
    if not added or waited < 1:
        nodes = some(each.name for each in evidence.notices("Added", "Removed") if each.time > 0)
        yield Finding(paragraph(moves and f"{moves}.", spent), PodSelection(nodes=nodes))
        return
    mean, share = Headline.of(result, "meanPodWaitSeconds"), percent(result["bottleneck"]["noRoom"])
    pending = result["pods"]["pending"]
    text = paragraph(
        f"Pods waited {mean} on average to start, {share} of it for room, while {moves}.",
        f"{counted(pending, 'pod', 'is|are')} still pending." if pending else "",
        spent,
        who_waited(evidence, "noRoom"),
    )
    yield Finding(text, PodSelection(causes=("noRoom",)), waited, explains={} if pending else {"noRoom": waited})


def _cost(name: str, pool: Mapping[str, Any]) -> str:
    hours = f"{number(pool['nodeHours'])} node-hours"
    return f"{hours} for {name}" if pool["cost"] is None else f"a cost of {number(pool['cost'])} for {name} ({hours})"


def _targets(evidence: Evidence, scaling: Mapping[str, Any]) -> Iterator[Finding]:
    """While a named metric asks for more than the ready pods serve, at least one pod is missing."""
    targets, unserved = scaling["targets"], scaling["unserved"]["metrics"]
    if not (targets or unserved):
        return
    courses = [
        f"{name} peaked at {counted(each['peak'], 'replica')} and ended with {each['replicas']:,.0f}"
        for name, each in sorted(targets.items(), key=lambda item: -item[1]["peak"])
    ]
    more = [f"{len(courses) - _MOST_NAMED:,} more were scaled"] * (len(courses) > _MOST_NAMED)
    text = paragraph(
        *evidence.notes("chase each other"),
        f"Under autoscaling, {'; '.join([*courses[:_MOST_NAMED], *more])}." if courses else "",
        f"For {seconds(unserved)}, the ready pods served less than a metric asked for." if unserved >= 1 else "",
    )
    yield Finding(text, evidence.pods_of_services(map(_key_of, targets)), unserved)


def _key_of(target: str) -> str:
    """A target is named [NAMESPACE/][KIND/]NAME."""
    *before, name = target.split("/")
    is_in_default = not before or before in (["statefulset"], ["replicaset"])
    return f"{'default' if is_in_default else before[0]}/{name}"


def _kept_nodes(evidence: Evidence) -> Iterator[Finding]:
    """A node that could go, but for one pod, counts as a pod from when its removal was first blocked."""
    removed, end = {each.name for each in evidence.notices("Removed")}, evidence.result["simulatedSeconds"]
    blocked = {each.name: each for each in reversed(evidence.notices("ScaleDownBlocked")) if each.name not in removed}
    kept = [each for _, each in sorted(blocked.items()) if "NoPlaceToMovePods" not in each.message]
    if kept:
        lines = [f"{each.name}: {each.message.removeprefix('node cannot be removed: ')}" for each in kept]
        lines[_MOST_NAMED:] = [f"And {len(lines) - _MOST_NAMED:,} more."] * (len(lines) > _MOST_NAMED)
        said = f"The autoscaler could not remove {counted(len(kept), 'little-used node')}:"
        pods = PodSelection(nodes=some(each.name for each in kept))
        yield Finding(paragraph(said, details=lines), pods, sum(end - each.time for each in kept))


def _starved(evidence: Evidence, scaling: Mapping[str, Any]) -> Iterator[Finding]:
    if (starved := scaling["unserved"]["cpu"]) >= 1:
        said = f"For {seconds(starved)}, some container got less CPU than its load asked for."
        why = "Its limit held it back, or its node was full and shared the CPU out by the pods' requests."
        names = some(f"{namespace}/{pod}" for namespace, pod in evidence.rows("containers", "namespace", "pod"))
        yield Finding(paragraph(said, why), PodSelection(names=names), starved)
