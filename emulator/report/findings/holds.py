"""Findings on resources that stood idle while pods waited: those that gangs held, and GPUs."""

from collections import Counter
from collections.abc import Iterator

from emulator.measure.evidence import Evidence, some
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.headlines import largest_cause
from emulator.measure.meters.gpus.names import CAUSES
from emulator.measure.styles import number, percent, seconds
from emulator.measure.wording import commonest_refusal, counted, listed, paragraph, who_waited
from emulator.report.findings.bottleneck import held_up_by, mean_wait

# The reasons for which an idle GPU is wasted, each with the cause for which pods then wait.
_WASTE = {"remainder": "noRoom", "cpuOrMemory": "noRoom", "gang": "noRoom", "scheduler": "schedulerQueue"}


def of_deadlocks(evidence: Evidence) -> Iterator[Finding]:
    """A deadlock is blamed for the share of the waiting for room that its length is of the run."""
    deadlocks = evidence.result.get("deadlocks")
    if deadlocks and deadlocks["count"]:
        stuck = evidence.waited("noRoom") * min(1.0, deadlocks["seconds"] / (evidence.result["simulatedSeconds"] or 1))
        jobs = some(job for case in deadlocks["cases"] for job in case["jobs"])
        said = evidence.notes("Deadlock from") or [f"Gangs were in deadlock for {seconds(deadlocks['seconds'])}."]
        harm = max(stuck, deadlocks["seconds"])
        text = paragraph(*said, who_waited(evidence, "noRoom"))
        yield Finding(text, PodSelection(jobs=jobs), harm, explains={"noRoom": stuck}, is_pinned=True)


def of_gangs(evidence: Evidence) -> Iterator[Finding]:
    """A CPU that an incomplete gang holds counts as a pod. Where most jobs are gangs, the waiting is theirs too."""
    result = evidence.result
    if not (gangs := result.get("gangs")) or not (count := gangs["count"]):
        return
    held, cause = gangs["heldSeconds"].get("cpu") or 0.0, largest_cause(result)
    fates, amount = [], f"{held:,.0f} CPU-seconds" if held >= 1 else "next to nothing" if held else "nothing"
    if gangs["broken"]:
        fates.append(f"{gangs['broken']:,} lost a member that a kubelet rejected")
    if gangs["incomplete"]:
        fates.append(f"{gangs['incomplete']:,} {'was' if gangs['incomplete'] == 1 else 'were'} left partly placed")
    fate = f"Of {count:,} gangs, {listed(fates) or 'none was broken or left partly placed'}."
    if count == 1:
        fate = f"The only gang {listed([each[2:] for each in fates]) or 'was neither broken nor left partly placed'}."
    said = [fate, f"Incomplete gangs held {amount}."]
    if cause in ("noRoom", "schedulerQueue") and cause in held_up_by(evidence) and 2 * count >= evidence.jobs:
        waited, refusal = evidence.waited(cause), commonest_refusal(evidence)
        text = paragraph(*said, mean_wait(result, cause), who_waited(evidence, cause), details=[refusal])
        yield Finding(text, PodSelection(causes=(cause,)), held + waited, explains={cause: waited})
    else:
        rejected = PodSelection(conflicted=True) if gangs["broken"] else PodSelection(causes=("noRoom",))
        yield Finding(paragraph(*said), rejected if fates or held >= 1 else PodSelection(), held)


def of_idle_gpus(evidence: Evidence) -> Iterator[Finding]:
    """A wasted GPU counts as a pod, and accounts for the wait of at most one pod."""
    if not (gpus := evidence.result.get("gpus")) or not gpus["idle"]:
        return
    wasted = Counter[str]()
    for reason, cause in _WASTE.items():
        wasted[cause] += gpus["idleBecause"].get(reason, 0.0) * gpus["waitedSeconds"]
    cause = max(wasted, key=wasted.__getitem__)
    if cause not in held_up_by(evidence) or wasted[cause] < 1:
        return
    reasons = sorted(gpus["idleBecause"].items(), key=lambda each: -each[1])
    because = listed([f"{number(idle)} because of {CAUSES.get(why, why)}" for why, idle in reasons if idle >= 0.5])
    text = paragraph(
        f"GPU pods waited for {seconds(gpus['waitedSeconds'])}, while on average {number(gpus['idle'])} of "
        f"{counted(gpus['count'], 'GPU')} stood idle{f': {because}' * bool(because)}.",
        f"At the end, {percent(gpus['allocated'])} of the GPUs were allocated.",
        who_waited(evidence, cause),
    )
    explains = {each: min(idle, evidence.waited(each)) for each, idle in wasted.items()}
    yield Finding(text, PodSelection(causes=(cause,)), wasted.total() + sum(explains.values()), explains=explains)
