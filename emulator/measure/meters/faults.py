"""Each fault's time to recover, and the conflicts around it. docs/guides/chaos.md defines both."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil, floor, inf
from typing import Any, TypedDict

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.fault import Target
from apiserver.model.kinds import LEASES, NODES
from apiserver.model.objects import condition_of
from apiserver.model.samples import Sample, Struck
from emulator.measure.figure import Figure, FigureTable
from emulator.measure.meter import Meter, PodLife, Shared, ratio, rounded, was_removed_on_purpose
from emulator.measure.meters.conflicts import ConflictMeter
from emulator.measure.meters.fault_harm import FaultHarms
from emulator.measure.meters.pods import PodMeter
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.measure.styles import percent, seconds
from emulator.spec.figures import ConflictWindow, Fault, FaultHarm
from emulator.spec.plan import Plan
from schedulers.process.election import process_of

WINDOW_SECONDS = 30  # before a fault, and after it

_BACKLOG_SECONDS = 0.5  # work that a fault held up arrives just after the fault's target is back
_HEADER = ("fault", "at", "to recover", "conflicts before", "during", "after")
_MOST_FOLLOWED = 200  # with more open faults, the oldest fault is taken never to recover


class _Reading(Struct, gc=False):
    attempts: int
    conflicts: int


@dataclass(slots=True, eq=False)
class _Case:
    """What is known so far about one fault."""

    struck: Struck
    before: _Reading
    at_start: _Reading
    pending: int
    stranded: set[str]  # pods that were on the fault's nodes when the fault struck, and are not lost yet
    had_pods: bool
    owed: Counter[str] = field(default_factory=Counter)  # by owner: lost pods that have no replacement yet
    replacements: set[str] = field(default_factory=set)  # replacement pods that have yet to start
    at_end: _Reading | None = None
    after: _Reading | None = None
    taken_over: float | None = None
    unblocked_since: float | None = None
    recovered: float | None = None


def _rows(result: Mapping[str, Any]) -> Iterator[list[str]]:
    for fault in (each for each in result.get("faults", ()) if not each["refused"]):
        rates = (percent(window and window["rate"]) for window in fault["conflicts"].values())
        yield [f"{fault['verb']} {fault['target']}", seconds(fault["start"]), seconds(fault["timeToRecover"]), *rates]


class FaultFigures(TypedDict):
    """The result's fields that come from FaultMeter."""

    faults: list[Fault]


class FaultMeter(Meter):
    """Gives `faults`. It follows each fault until the cluster has recovered and the window after the fault is over."""

    position = 160
    shows = (Figure("faults"),)
    tables = (FigureTable("", _HEADER, _rows, position=40, most_rows=20),)
    watches = (NODES, LEASES)
    samples = (Struck,)
    dormant = ("created", "started", "ended")

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._pods, self._conflicts = shared.meter(PodMeter), shared.meter(ConflictMeter)
        self._harm = FaultHarms(shared.meter(BottleneckMeter))
        self.next_due = 0.0  # `advance` must be called before any change at or after this time
        self._last_change = 0.0
        self._readings: deque[tuple[int, _Reading]] = deque(maxlen=WINDOW_SECONDS + 5)  # on whole seconds
        self._cases: dict[int, _Case] = {}
        self._open: list[_Case] = []
        self._not_ready: set[str] = set()
        self._leaders: dict[str, str] = {}
        self._deleting: set[str] = set()  # pending pods that are being deleted, which on a dead node takes for ever

    @property
    def lost_samples(self) -> bool:
        return any(case.struck.lost_samples for case in self._cases.values())

    @property
    def had_outage(self) -> bool:
        """Whether a fault has struck the API server or etcd."""
        return any(case.struck.target in ("apiserver", "etcd") for case in self._cases.values())

    def advance(self, now: float) -> None:
        """Move the open faults on to `now`. Nothing has changed since the previous call."""
        if not self._readings or floor(now) > self._readings[-1][0]:
            self._readings.append((floor(now), self._reading()))
        if self._open and now > self._last_change:
            self._harm.advance(now)
            self._open = [case for case in self._open if self._follow(case, now)]
        self._last_change = now
        self.next_due = -inf if self._open else floor(now) + 1

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, Struck)
        self.wake()
        if (case := self._cases.get(sample.number)) is None:
            case = self._cases[sample.number] = self._new_case(sample)
            if not sample.refused and sample.start >= self.plan.warmup:
                for dropped in self._open[:-_MOST_FOLLOWED]:
                    self._harm.end(dropped.struck.number)
                self._open, self.next_due = [*self._open[-_MOST_FOLLOWED:], case], -inf
                self._harm.begin(sample, case.stranded)
        case.struck = sample
        self._harm.update(sample)
        if sample.end is not None and case.at_end is None:
            case.at_end = self._reading()

    def changed(self, change: Change) -> None:
        if change.resource == LEASES:
            was, leader = self._leaders.get(change.key), process_of(change.object)
            self._leaders[change.key] = leader
            for case in self._open if leader != was else ():
                if case.struck.processes == [was] and case.taken_over is None:
                    case.taken_over = change.time
        elif (condition_of(change.object, "Ready") or {}).get("status") == "True":
            self._not_ready.discard(change.key)
        else:
            self._not_ready.add(change.key)

    def created(self, life: PodLife, now: float) -> None:
        for case in self._open:
            if (owner := life.pod.owner) and case.owed[owner["uid"]]:
                case.owed[owner["uid"]] -= 1
                case.replacements.add(life.pod.uid)

    def started(self, life: PodLife, now: float) -> None:
        self._deleting.discard(life.pod.uid)
        for case in self._open:
            case.replacements.discard(life.pod.uid)

    def terminating(self, life: PodLife, now: float) -> None:
        if not life.is_prefill and life.started is None:
            self._deleting.add(life.pod.uid)
            self.wake()
        for case in self._open:
            _lose(case, life.pod)

    def ended(self, life: PodLife, now: float) -> None:
        self._deleting.discard(life.pod.uid)
        for case in self._open:
            _lose(case, life.pod)

    def figures(self, end: float) -> FaultFigures:
        return {"faults": [self._entry(case) for _, case in sorted(self._cases.items())]}

    def harm(self, end: float) -> list[FaultHarm]:
        """Return the pod-seconds that each fault has cost, in the order of `faults`."""
        return self._harm.figures(sorted(self._cases), end)

    def notes(self, end: float) -> list[str]:
        refused = (case.struck for case in self._cases.values() if case.struck.refused)
        notes = [f"{each.verb} {each.target} was refused: {each.refused}" for each in refused]
        return list(dict.fromkeys(notes))

    def _pending(self) -> int:
        return self._pods.unstarted - len(self._deleting)

    def _reading(self) -> _Reading:
        counts = self._conflicts.counts
        return _Reading(counts["attempts"], counts.total() - counts["attempts"])

    def _new_case(self, struck: Struck) -> _Case:
        now, since, nodes = self._reading(), ceil(struck.start - WINDOW_SECONDS), set(struck.nodes)
        before = next((reading for second, reading in self._readings if second >= since), now)
        lives: Iterable[PodLife] = self._pods.unfinished.values() if nodes else ()
        if (target := Target(*struck.target.split("/", 1))).kind == "gpu" and nodes:
            lives = [life for life in lives if target.device in dict(life.pod.gpus)]
        stranded = {life.pod.uid for life in lives if life.pod.node in nodes and _could_move(life.pod)}
        return _Case(struck, before, now, self._pending(), stranded, bool(stranded))

    def _follow(self, case: _Case, now: float) -> bool:
        """Update a fault's case, and return whether the fault must still be followed."""
        if case.after is None and case.struck.end is not None and now > case.struck.end + WINDOW_SECONDS:
            case.after = self._reading()
        if case.recovered is None:
            back = self._recovery_time(case)
            case.unblocked_since = None if back is None else case.unblocked_since or max(back, self._last_change)
            if back is not None and now >= back + _BACKLOG_SECONDS:
                case.recovered = case.unblocked_since
                self._harm.end(case.struck.number)
        return case.recovered is None or case.after is None

    def _recovery_time(self, case: _Case) -> float | None:
        """Return when the fault's target came back or was replaced, or None while the fault still holds up a pod."""
        struck = case.struck
        if self._pending() > case.pending:
            return None
        if not struck.nodes:
            return min((time for time in (case.taken_over, struck.back) if time is not None), default=None)
        if struck.back is not None and self._not_ready.isdisjoint(struck.nodes):
            back = struck.back
        elif case.had_pods and not case.stranded and struck.verb not in ("delay", "shrink"):
            back = struck.start
        else:
            return None
        return None if case.replacements or case.owed.total() else back

    def _entry(self, case: _Case) -> Fault:
        struck, now, recovered = case.struck, self._reading(), case.recovered
        if recovered is None and case in self._open and (back := self._recovery_time(case)) is not None:
            recovered = case.unblocked_since or max(back, self._last_change)
        measured = not struck.refused and struck.start >= self.plan.warmup
        followed = case.after or (now if case in self._open else None)
        windows = {
            "before": _between(case.before, case.at_start),
            "during": _between(case.at_start, case.at_end or now),
            "after": _between(case.at_end, followed) if case.at_end and followed else None,
        }
        return {
            "name": struck.name,
            "verb": struck.verb,
            "target": struck.target,
            "start": round(struck.start, 6),
            "end": rounded(struck.end),
            "recovered": rounded(recovered),
            "timeToRecover": None if recovered is None else rounded(recovered - struck.start),
            "refused": struck.refused,
            "conflicts": windows if measured else dict.fromkeys(windows),
        }


def _could_move(pod: Pod) -> bool:
    return not pod.terminating and not (pod.owner and pod.owner["kind"] == "DaemonSet")


def _lose(case: _Case, pod: Pod) -> None:
    """Note the loss of a pod that the fault affects. The next pod of the same owner counts as the replacement."""
    for pods in (case.stranded, case.replacements):
        if pod.uid in pods:
            pods.remove(pod.uid)
            is_unwanted = pod.terminating and was_removed_on_purpose(pod)
            if pod.owner and pod.phase != "Succeeded" and not is_unwanted:
                case.owed[pod.owner["uid"]] += 1


def _between(first: _Reading, last: _Reading) -> ConflictWindow:
    attempts, conflicts = last.attempts - first.attempts, last.conflicts - first.conflicts
    return {"attempts": attempts, "conflicts": conflicts, "rate": ratio(conflicts, attempts)}
