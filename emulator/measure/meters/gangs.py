"""The resource time that gangs held while they had too few members placed to start."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TypedDict

from cachetools import FIFOCache

from apiserver.model.apis import gangs
from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS, NATIVE_WORKLOADS
from apiserver.model.apis.gangs import Gang
from apiserver.model.apis.offer import reserved_pods
from apiserver.model.apis.volcano import MIN_MEMBER_ANNOTATION
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.change import Change
from apiserver.model.core.fit import is_misfit_reason
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import OFFERS
from apiserver.model.objects import Obj
from apiserver.model.samples import Hold, Sample
from apiserver.model.values.quantity import IN_THOUSANDTHS, Resources, add_resources
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, rounded
from emulator.spec.figures import Gangs
from emulator.spec.plan import Plan

_MARKS = frozenset((gangs.GANG, gangs.RENDEZVOUS, MIN_MEMBER_ANNOTATION, *gangs.VOLCANO_ANNOTATIONS))
_LABELS = frozenset((gangs.GANG, gangs.COSCHEDULING_LABEL))
_MAX_IDLE = 10_000

_Seconds = dict[str, float]  # by resource


@dataclass(slots=True, eq=False)
class GangState:
    """How many members one gang needs and has."""

    key: Gang
    minimum: int
    since: float  # what the gang held before this time has been counted
    unfinished: int = 0
    placed: int = 0  # members that are bound or have succeeded
    bound: Resources = field(default_factory=dict)
    was_complete: bool = False
    is_broken: bool = False

    @property
    def is_incomplete(self) -> bool:
        return self.placed < self.minimum

    @property
    def tally(self) -> dict[str, int]:
        return {"count": 1, "broken": int(self.is_broken)} if self.minimum > 1 else {}


@dataclass(slots=True)
class _Member:
    gang: GangState
    requests: Resources
    hold: tuple[float, float] | None = None  # the start and end of a reservation for the pod


class GangFigures(TypedDict):
    """The result's fields that come from GangMeter."""

    gangs: Gangs


class GangMeter(Meter):
    """Gives `gangs`."""

    position = 140
    shows = (Figure("gangs"),)
    watches = (COSCHEDULING_GROUPS, NATIVE_WORKLOADS, VOLCANO_GROUPS, OFFERS)
    samples = (Hold,)
    dormant: tuple[str, ...] = ("bound", "ended")

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives, self._follows_all = shared.lives, False
        self._declarations: dict[tuple[str, str], Obj] = {}
        self._gangs: dict[tuple[str, str], dict[Gang, GangState]] = defaultdict(dict)  # by declaration
        self._members: dict[str, _Member] = {}  # by UID
        self._bound_at: dict[str, float] = {}  # by UID, as the sample of a member's hold may come after its binding
        # Gangs without unfinished pods, each with the UID of an owner that may yet make more.
        self._idle: FIFOCache[tuple[Gang, str], GangState] = FIFOCache(_MAX_IDLE)
        self._counts: Counter[str] = Counter()
        self._on_nodes: _Seconds = defaultdict(float)
        self._reserved: _Seconds = defaultdict(float)

    def created(self, life: PodLife, now: float) -> None:
        pod = life.pod
        is_plain = _MARKS.isdisjoint(pod.annotations) and _LABELS.isdisjoint(pod.labels)
        if (is_plain and "workloadRef" not in pod.shape.spec) or not (life.measured or self._follows_all):
            return
        self.wake()
        key = gangs.gang_of(pod) or Gang("", pod.job)
        siblings = self._gangs[key[:2]]
        if key not in siblings and pod.owner and (idle := self._idle.pop((key, pod.owner["uid"]), None)):
            siblings[key] = idle
            self._counts.subtract(idle.tally)
        elif key not in siblings:
            siblings[key] = GangState(key, self._minimum(key) if key.resource else _stated_minimum(pod), now)
        siblings[key].unfinished += 1
        requests = {name: amount for name, amount in pod.shape.requests.items() if name != "pods"}
        self._members[pod.uid] = _Member(siblings[key], requests)
        for name in requests:
            self._on_nodes[name] += 0.0

    def bound(self, life: PodLife, now: float) -> None:
        if member := self._members.get(life.pod.uid):
            self._end_hold(member, now)
            self._bound_at[life.pod.uid] = now
            self._advance(gang := member.gang, now)
            gang.placed += 1
            add_resources(gang.bound, member.requests)
            gang.was_complete |= not gang.is_incomplete

    def ended(self, life: PodLife, now: float) -> None:
        if not (member := self._members.pop(life.pod.uid, None)):
            return
        self._end_hold(member, now)
        self._advance(gang := member.gang, now)
        gang.unfinished -= 1
        if self._bound_at.pop(life.pod.uid, None) is not None:
            add_resources(gang.bound, member.requests, -1)
            gang.placed -= life.pod.phase != "Succeeded"
            was_rejected = life.started is None and is_misfit_reason(life.pod.reason)
            gang.is_broken |= was_rejected and gang.was_complete and gang.is_incomplete
        if not gang.unfinished:
            self._counts.update(gang.tally)
            if life.pod.owner and gang.minimum > 1:
                self._idle[gang.key, life.pod.owner["uid"]] = gang
            del self._gangs[gang.key[:2]][gang.key]
            if not self._gangs[gang.key[:2]]:
                del self._gangs[gang.key[:2]]

    def changed(self, change: Change) -> None:
        if change.resource == OFFERS:
            if self._members and change.type != "MODIFIED":
                self._kept_offer_changed(change)
        elif change.type == "DELETED":
            self._declarations.pop((change.resource, change.key), None)
        else:
            self._declarations[change.resource, change.key] = change.object
            for gang in self._gangs.get((change.resource, change.key), {}).values():
                self._advance(gang, change.time)
                gang.minimum = self._minimum(gang.key)

    def sampled(self, sample: Sample) -> None:
        assert isinstance(sample, Hold)
        if member := self._members.get(sample.uid):
            self._end_hold(member, sample.time)
            member.hold = sample.time, min(sample.until, self._bound_at.get(sample.uid, sample.until))

    def figures(self, end: float) -> GangFigures:
        on_nodes, reserved = defaultdict(float, self._on_nodes), defaultdict(float, self._reserved)
        live = [gang for siblings in self._gangs.values() for gang in siblings.values() if gang.minimum > 1]
        for gang in live:
            _accrue(on_nodes, gang.bound, end - gang.since if gang.is_incomplete else 0.0)
        for member in self._members.values():
            if member.hold:
                _accrue(reserved, member.requests, min(end, member.hold[1]) - member.hold[0])
        names = sorted({"cpu", *on_nodes, *reserved})
        figures: Gangs = {
            "count": self._counts["count"] + len(live),
            "incomplete": sum(gang.is_incomplete and any(gang.bound.values()) for gang in live),
            "broken": self._counts["broken"] + sum(gang.is_broken for gang in live),
            "heldSeconds": {name: rounded(on_nodes[name] + reserved[name]) for name in names},
            "reservedSeconds": {name: rounded(reserved[name]) for name in names},
        }
        return {"gangs": figures}

    def notes(self, end: float) -> list[str]:
        figures = self.figures(end)["gangs"]
        if not (figures["incomplete"] or figures["broken"] or (figures["heldSeconds"]["cpu"] or 0) >= 1):
            return []
        held = ", ".join(f"{s:,.0f} {name}" for name, s in figures["heldSeconds"].items() if s and name != "memory")
        return [
            f"Incomplete gangs held {held or 'no'} seconds. Kubelets broke {figures['broken']:,} of "
            f"{figures['count']:,} gangs, and {figures['incomplete']:,} were left partly placed."
        ]

    def of_all_gangs(self) -> "GangMeter":
        """Return a second meter, which from now on also follows the gangs that the figures leave out."""
        other = GangMeter(self.plan, self._shared)
        other._follows_all, other._declarations = True, dict(self._declarations)
        other.dormant = ()
        for life in (life for life in self._lives.values() if life.ended is None):
            other.created(life, life.created)
            if life.bound is not None:
                other.bound(life, life.bound)
        self._shared.follow(other)
        return other

    def gang_of(self, uid: str) -> GangState | None:
        return member.gang if (member := self._members.get(uid)) else None

    def _minimum(self, key: Gang) -> int:
        declaration = self._declarations.get(key[:2])
        return (gangs.minimum_of(key, declaration) or 0) if declaration else 0

    def _advance(self, gang: GangState, now: float) -> None:
        if gang.is_incomplete:
            _accrue(self._on_nodes, gang.bound, now - gang.since)
        gang.since = now

    def _end_hold(self, member: _Member, now: float) -> None:
        if member.hold:
            _accrue(self._reserved, member.requests, min(now, member.hold[1]) - member.hold[0])
            member.hold = None

    def _kept_offer_changed(self, change: Change) -> None:
        """Count room that an engine keeps from its offers. A hold at Permit is skipped, as its sample covers it."""
        for key in reserved_pods(change.object):
            life = self._lives.get(key)
            if (
                life
                and life.bound is None
                and (member := self._members.get(life.pod.uid))
                and not member.gang.key.resource
            ):
                self._end_hold(member, change.time)
                member.hold = (change.time, float("inf")) if change.type == "ADDED" else None


def _stated_minimum(pod: Pod) -> int:
    stated = pod.annotations.get(MIN_MEMBER_ANNOTATION, "")
    if stated.isdecimal():
        return int(stated[:10])
    return pod.job_size if "true" in (pod.tag(gangs.GANG), pod.tag(gangs.RENDEZVOUS)) else 1


def _accrue(total: _Seconds, amounts: Resources, seconds: float) -> None:
    for name, amount in amounts.items() if seconds > 0 else ():
        total[name] += seconds * (amount / 1000 if name in IN_THOUSANDTHS else amount)
