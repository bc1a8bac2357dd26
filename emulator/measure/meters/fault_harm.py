"""The pod-seconds that each fault costs, from its start until the cluster has recovered."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from apiserver.model.samples import Struck
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.spec.figures import FaultHarm

OUTAGES = ("kill", "pause", "partition")  # the verbs after which nobody reaches the target


@dataclass(slots=True)
class _Harm:
    struck: Struck
    stranded: Collection[str]  # the pods that are still on the fault's nodes; FaultMeter keeps it up to date
    waiting_before: int  # pods, created or not
    queued_before: int  # those of them that waited for the scheduler which the fault stopped
    most_held_up: int = 0
    waited: float = 0.0
    down: float = 0.0


class FaultHarms:
    """Blames a fault for the pods that wait beyond those which waited when it struck, and for the pods it cut off.

    Faults that overlap share the waiting. A queue that grows on after a fault has ended is not the fault's doing.
    """

    def __init__(self, bottleneck: BottleneckMeter) -> None:
        self._bottleneck = bottleneck
        self._all: dict[int, _Harm] = {}  # by the fault's number
        self._unrecovered: dict[int, _Harm] = {}
        self._counted_until = 0.0

    def begin(self, struck: Struck, stranded: Collection[str]) -> None:
        self.advance(struck.start)
        kind, _, name = struck.target.partition("/")
        queued = self._bottleneck.queued_for(name) if kind == "scheduler" and struck.verb in OUTAGES else 0
        harm = _Harm(struck, stranded, self._bottleneck.waiting(), queued)
        self._all[struck.number] = self._unrecovered[struck.number] = harm

    def update(self, struck: Struck) -> None:
        if harm := self._unrecovered.get(struck.number):
            self.advance(struck.back or struck.end or struck.start)
            harm.struck = struck

    def end(self, number: int) -> None:
        self._unrecovered.pop(number, None)

    def advance(self, now: float) -> None:
        """Count the current state up to `now`."""
        if now > self._counted_until:
            for harm, held_up, waited, down in self._uncounted(now):
                harm.most_held_up = max(harm.most_held_up, held_up)
                harm.waited, harm.down = harm.waited + waited, harm.down + down
            self._counted_until = now

    def figures(self, numbers: Iterable[int], end: float) -> list[FaultHarm]:
        totals = {number: (harm.waited, harm.down) for number, harm in self._all.items()}
        for harm, _, waited, down in self._uncounted(end):
            totals[harm.struck.number] = harm.waited + waited, harm.down + down
        pairs = (totals.get(number, (0.0, 0.0)) for number in numbers)
        return [{"waiting": round(waited, 6), "down": round(down, 6)} for waited, down in pairs]

    def _uncounted(self, now: float) -> Iterator[tuple[_Harm, int, float, float]]:
        """Yield each unrecovered fault with the pods that it holds up, and the pod-seconds waited and down."""
        if not (harms := list(self._unrecovered.values())):
            return
        waiting, span = self._bottleneck.waiting(), max(0.0, now - self._counted_until)
        held_up = [_held_up(harm, waiting) for harm in harms]
        share = max(held_up) / (sum(held_up) or 1)
        for harm, pods in zip(harms, held_up, strict=True):
            struck = harm.struck
            is_cut_off = struck.back is None and struck.verb in OUTAGES and not struck.target.startswith("kubelet/")
            yield harm, pods, pods * share * span, is_cut_off * len(harm.stranded) * span


def _held_up(harm: _Harm, waiting: int) -> int:
    beyond = waiting - harm.waiting_before
    return max(0, beyond + harm.queued_before if harm.struck.end is None else min(beyond, harm.most_held_up))
