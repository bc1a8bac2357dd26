"""Findings on faults and drains."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from emulator.measure.evidence import Evidence, some
from emulator.measure.figure import Headline
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.headlines import CAUSE_NAMES
from emulator.measure.meters.fault_harm import OUTAGES
from emulator.measure.styles import percent, seconds
from emulator.measure.wording import counted, listed, paragraph
from emulator.report.findings.workloads import with_the_rest
from emulator.spec.figures import DrainOutcome, Fault, FaultHarm

_MACHINES = {"node": "The node", "zone": "The zone", "gpu": "The GPU", "kubelet": "The kubelet"}
_ELECTED = ("scheduler", "controllers", "allocator")
_MOST_ALIKE = 4  # more faults of one kind share a finding
_SAME_MOMENT = 1.0  # seconds from a fault until its nodes are seen to be down


def of_faults(evidence: Evidence) -> Iterator[Finding]:
    result = evidence.result
    faults = result.get("faults", [])
    harms = result.get("podSeconds", {}).get("faults") or [_estimate(evidence, fault) for fault in faults]
    alike: dict[tuple[str, str, bool], list[Finding]] = defaultdict(list)
    for fault, harm in zip(faults, harms, strict=True):
        if not fault["refused"]:
            alike[fault["verb"], _kind(fault), _never_came_back(fault)].append(_finding(evidence, fault, harm))
    for (verb, kind, is_lost), found in alike.items():
        if len(found) <= _MOST_ALIKE:
            yield from found
        else:
            said = f"{verb} struck {len(found):,} times at the {kind}{'s' * (kind in _MACHINES)}"
            lost = [f["target"].partition("/")[2] for f in faults if _never_came_back(f) and _kind(f) == kind]
            yield _together(said + f", and {listed(lost, 20)} never came back" * is_lost, found)
    if (count := result["pods"].get("onDeadNodes")) and not any(is_lost for *_, is_lost in alike):
        text = f"{counted(count, 'pod', 'is|are')} on a node that is off at the end."
        yield Finding(text, PodSelection(reasons=("NodeLost",)), is_pinned=True)


def _kind(fault: Fault) -> str:
    return fault["target"].partition("/")[0]


def _never_came_back(fault: Fault) -> bool:
    return _kind(fault) in _MACHINES and fault["verb"] in OUTAGES and fault["end"] is None and not fault["refused"]


def _estimate(evidence: Evidence, fault: Fault) -> FaultHarm:
    """An earlier release saved no harm, so one pod is taken to have suffered until the recovery."""
    took = fault["timeToRecover"]
    return {"waiting": 0.0, "down": evidence.result["simulatedSeconds"] - fault["start"] if took is None else took}


def _finding(evidence: Evidence, fault: Fault, harm: FaultHarm) -> Finding:
    kind, _, name = fault["target"].partition("/")
    took, is_lost = fault["timeToRecover"], _never_came_back(fault)
    if fault["start"] < evidence.result["simulatedSeconds"] and not any(fault["conflicts"].values()):
        outcome = "which was in the warm-up, no recovery was measured"
    elif took is None:
        outcome = "the cluster had not recovered by the end"
    else:
        outcome = f"{'a standby took over, and ' * _was_taken_over(fault)}recovery took {seconds(took)}"
    costs = {"in waiting": harm["waiting"], "in pods that were down or cut off": harm["down"]}
    cost = listed([f"{amount:,.0f} pod-seconds {how}" for how, amount in costs.items() if amount >= 1])
    text = paragraph(
        f"After {fault['verb']} {fault['target']} at {seconds(fault['start'])}, {outcome}.",
        f"{_MACHINES[kind]} {name} never came back." if is_lost else "",
        f"That cost {cost}." if cost and "podSeconds" in evidence.result else "",
        _conflicts_during(fault),
        details=_new_leaders(evidence, fault),
    )
    shares = evidence.result.get("bottleneck", {})
    explains = {cause: harm["waiting"] * (shares.get(cause) or 0.0) for cause in CAUSE_NAMES}
    return Finding(text, _pods(evidence, fault), sum(costs.values()), explains=explains, is_pinned=is_lost)


def _was_taken_over(fault: Fault) -> bool:
    """Only a change of leader lets a process's work recover while its fault is still in force."""
    recovered, end = fault["recovered"], fault["end"]
    return _kind(fault) in _ELECTED and recovered is not None and (end is None or recovered < end)


def _new_leaders(evidence: Evidence, fault: Fault) -> list[str]:
    until = fault["recovered"] or fault["end"] or evidence.result["simulatedSeconds"]
    elections = evidence.notices("LeaderElection") if _kind(fault) in _ELECTED else ()
    changes = [
        f"{leader} became leader at {seconds(each.time)}, {seconds(each.time - fault['start'])} after the fault."
        for each in elections
        if fault["start"] < each.time <= until + _SAME_MOMENT and each.message.endswith(" became leader")
        if (leader := each.message.rpartition("_")[0])
    ]
    return with_the_rest(changes)


def _conflicts_during(fault: Fault) -> str:
    before, during = fault["conflicts"]["before"], fault["conflicts"]["during"]
    if not (before and during and (during["rate"] or 0.0) > (before["rate"] or 0.0)):
        return ""
    earlier = "" if before["rate"] is None else f", against {percent(before['rate'])} before it"
    return f"During the fault, {percent(during['rate'])} of placements clashed{earlier}."


def _pods(evidence: Evidence, fault: Fault) -> PodSelection:
    """Select the pods on the fault's nodes when it struck, or else those that were there until the recovery."""
    (kind, _, name), start = fault["target"].partition("/"), fault["start"]
    if kind == "zone":
        down = evidence.notices("Down", "Silent")
        nodes = some(each.name for each in down if start <= each.time <= start + _SAME_MOMENT)
    else:
        nodes = (name.partition("/")[0],) if kind in _MACHINES else ()
    if nodes:
        return PodSelection(nodes=nodes, start=start, end=fault["end"])
    causes = {"scheduler": ("schedulerQueue", "conflicts"), "allocator": ("schedulerQueue",)}.get(kind, ())
    return PodSelection(causes=causes, start=start, end=fault["recovered"])


def _together(said: str, found: list[Finding]) -> Finding:
    """Return one finding for many faults. It leads to the pods on all their nodes, or else to the worst fault's."""
    found = sorted(found, key=lambda each: -each.harm)
    harm, nodes = sum(each.harm for each in found), some(n for each in found if each.pods for n in each.pods.nodes)
    text = paragraph(
        f"The fault {said}. That cost {harm:,.0f} pod-seconds in all.",
        details=with_the_rest([each.lead for each in found]),
    )
    explains = {cause: sum(each.explains[cause] for each in found) for cause in CAUSE_NAMES}
    pods = PodSelection(nodes=nodes) if nodes else found[0].pods
    return replace(found[0], text=text, pods=pods, harm=harm, explains=explains)


def of_drains(evidence: Evidence) -> Iterator[Finding]:
    """A drain that a budget blocks holds up at least one pod's move."""
    for drain in evidence.result.get("drains", ()):
        cordons, until = evidence.notices("Cordoned"), drain["end"] or evidence.result["simulatedSeconds"]
        nodes = some(each.name for each in cordons if drain["start"] <= each.time <= until)
        pods = PodSelection(nodes=nodes, start=drain["start"], end=drain["end"])
        is_stuck = drain["outcome"] != "finished"
        harm = drain["seconds"] if is_stuck else drain["blockedSeconds"]
        yield Finding(_drain_text(evidence, drain), pods, harm, is_pinned=is_stuck)


def _drain_text(evidence: Evidence, drain: DrainOutcome) -> str:
    step, took = f"{drain['verb']} {drain['target']}", Headline.of(drain, "seconds")
    outcome = {"finished": f"finished in {took}", "failed": f"failed after {took}"}.get(drain["outcome"])
    done = f"It drained {drain['drained']:,} of {counted(drain['nodes'], 'node')}"
    budgets = listed(list(drain["blockedBy"]), 3)
    return paragraph(
        f"The step {step}, at {seconds(drain['start'])}, {outcome or 'had not finished by the end'}.",
        f"{done}, and evicted {counted(drain['evicted'], 'pod')}.",
        budgets and f"The disruption budget {budgets} blocked it for {Headline.of(drain, 'blockedSeconds')}.",
        details=evidence.notes(f"{step} "),
    )
