"""How Volcano's queues have shared the cluster out."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

from apiserver.model.apis.volcano_kinds import VOLCANO_QUEUES
from apiserver.model.change import Change
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import parse_amount
from emulator.measure.evidence import Evidence
from emulator.measure.figure import Figure
from emulator.measure.finding import Finding, PodSelection
from emulator.measure.headlines import CAUSE_NAMES, largest_cause
from emulator.measure.meter import Meter, Shared
from emulator.measure.styles import number
from emulator.measure.wording import commonest_refusal, listed, paragraph, waiting_for, who_waited
from emulator.spec.plan import Plan

_ROOT = "root"  # its status sums up all other queues


class QueueShare(TypedDict):
    """A queue's weight, and the CPUs that it holds."""

    weight: int
    cpu: float


class QueueShareFigures(TypedDict):
    """The result's field that comes from QueueShareMeter."""

    volcanoQueues: NotRequired[dict[str, QueueShare]]


class QueueShareMeter(Meter):
    """Gives `volcanoQueues`, if several queues hold CPUs at the end."""

    position = 151
    shows = (Figure("volcanoQueues"),)
    watches = (VOLCANO_QUEUES,)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._queues: dict[str, Obj] = {}

    def changed(self, change: Change) -> None:
        if change.type == "DELETED":
            self._queues.pop(change.key, None)
        elif change.key != _ROOT:
            self._queues[change.key] = change.object

    def figures(self, end: float) -> QueueShareFigures:
        shares = {
            name: QueueShare(weight=(queue.get("spec") or EMPTY).get("weight", 1), cpu=cpu)
            for name, queue in sorted(self._queues.items())
            if (cpu := _allocated_cpu(queue))
        }
        return {"volcanoQueues": shares} if len(shares) > 1 else {}

    @staticmethod
    def findings(evidence: Evidence) -> Iterator[Finding]:
        """The queues account for the waiting only if no other scheduler has a part in it."""
        result = evidence.result
        if not (queues := result.get("volcanoQueues")):
            return
        held = [f"{name} (weight {each['weight']}) holds {number(each['cpu'])}" for name, each in queues.items()]
        said, cause = f"Of the CPUs at the end, Volcano's queue {listed(held)}.", largest_cause(result)
        if cause not in ("noRoom", "quota") or len(result["schedulers"]) > 1:
            yield Finding(said, PodSelection())
            return
        waited = evidence.waited(cause)
        beyond = f"Pods waited {waited:,.0f} pod-seconds for {CAUSE_NAMES[cause]}."
        text = paragraph(said, beyond, who_waited(evidence, cause), details=[commonest_refusal(evidence)])
        yield Finding(text, waiting_for(evidence, cause), waited, explains={cause: waited})


def _allocated_cpu(queue: Obj) -> float:
    """A client may have written any status, so an amount that cannot be read counts as none."""
    try:
        return parse_amount("cpu", queue["status"]["allocated"]["cpu"]) / 1000
    except (KeyError, TypeError, ValueError):
        return 0.0
