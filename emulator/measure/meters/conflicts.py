"""Counts conflicts at commit, at the kubelet and unnoticed, and records which scheduler lost to which."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypedDict, cast

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.fit import is_misfit_reason, taken_device
from apiserver.model.core.gpus.values import device_name
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import NAMESPACES, NODES, PODS
from apiserver.model.transaction import Placement, Verdict
from apiserver.registry.commit.commits import Commit
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, ratio, rounded
from emulator.measure.meters.broken_rules import RuleChecker
from emulator.measure.meters.schedulers import SchedulerMeter
from emulator.measure.output.spool import spooled_table
from emulator.measure.styles import percent
from emulator.spec.figures import Conflicts
from emulator.spec.plan import Plan

KINDS = ("atCommit", "atKubelet", "unnoticed")
NO_SCHEDULER = "nodeName"  # stands for whoever created a pod on its node

_REMEMBERED_INSTANTS = 200_000

_Placer = tuple[str, str]  # a replica, and the key of the pod that it placed
_NOBODY = ("", "")


class _Attempt(Struct, gc=False):
    commit: Commit
    conflicted: bool = False


class _Placed(Struct, gc=False):
    """Which replica placed a pod, and what is needed to explain a later conflict."""

    by: str
    attempt: _Attempt | None = None
    after: _Placer = _NOBODY  # the other replica that had last placed a pod on the node
    version: int = 0  # of the pod's binding, once the binding has been seen
    rival: str = ""  # the key of a pod that a rule should have kept this pod away from


class ConflictFigures(TypedDict):
    """The result's fields that come from ConflictMeter."""

    conflicts: Conflicts


class ConflictMeter(Meter):
    """Gives `conflicts` and conflicts.csv, and adds each replica's transactions to SchedulerMeter's tallies."""

    position = 50
    shows = (
        Figure("conflicts.atCommit", "conflicts at commit", position=70),
        Figure("conflicts.atKubelet", "conflicts at the kubelet", position=70),
        Figure("conflicts.unnoticed", "conflicts unnoticed", position=70),
        Figure("conflicts.rate", "conflict rate", percent, position=70),
    )
    has_charted_files = True
    watches = (PODS, NODES, NAMESPACES)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self.counts: Counter[str] = Counter()
        self.in_breach: dict[str, float] = {}  # by the pod's key: when its unnoticed conflict began
        self.by_replica: Counter[tuple[str, str]] = Counter()  # the same counts, by (name of the count, replica)
        # Gets the time, kind, pod, winner and rival of each conflict in the warm-up or the cooldown.
        self.on_unmeasured: Callable[[float, str, str, str, str], None] = lambda *_: None
        self._lives = lives = shared.lives
        self._tallies = shared.meter(SchedulerMeter).tallies
        self._placed: dict[str, _Placed] = {}  # by the pod's key
        self._finished: dict[str, str] = {}  # the replica that placed each finished pod, until its deletion
        self._placers: dict[
            str, tuple[_Placer, _Placer]
        ] = {}  # by node or device: the last two replicas to place there
        self._committers: set[str] = set()
        self._rules = RuleChecker(lambda: (lives[key].pod for key, placed in self._placed.items() if placed.version))
        self._versions, self._times = array("q", [0]), array("d", [0.0])  # the last pod change of each instant
        self._rows = spooled_table("conflicts")

    def committed(self, commit: Commit) -> None:
        attempt, judged, is_measured = _Attempt(commit), 0, self.plan.measures(commit.time)
        replica, verdicts = commit.transaction.replica, commit.verdicts
        tally = self._tallies[replica]
        self._committers.add(replica)
        for group in commit.transaction.groups:
            if group and verdicts[judged] is Verdict.BOUND:
                for placement in group:
                    key = f"{placement.namespace}/{placement.name}"
                    self._placed[key] = _Placed(replica, attempt, self._note_placer(placement.node, replica, key))
                    for device in placement.gpus:
                        self._note_placer(f"{placement.node}/{device_name(device)}", replica, key)
                    tally.score_loss += placement.score_loss * is_measured
            else:
                self._lost(attempt, list(zip(group, verdicts[judged : judged + len(group)], strict=True)))
            judged += len(group)
        if is_measured and judged:
            self.counts["attempts"] += judged
            self.by_replica["attempts", replica] += judged
            tally.transactions += 1
            tally.fell_back += len(commit.fell_back)

    def changed(self, change: Change) -> None:
        if change.resource != PODS:
            self._rules.changed(change)
            return
        if change.type == "DELETED":
            self._finished.pop(change.key, None)
        if change.time == self._times[-1]:
            self._versions[-1] = change.version
            return
        self._versions.append(change.version)
        self._times.append(change.time)
        if len(self._versions) > 2 * _REMEMBERED_INSTANTS:
            del self._versions[:_REMEMBERED_INSTANTS], self._times[:_REMEMBERED_INSTANTS]

    def bound(self, life: PodLife, now: float) -> None:
        pod = life.pod
        placed = self._placed.get(pod.key)
        if placed is None:
            after = self._note_placer(pod.node, NO_SCHEDULER, pod.key)
            placed = self._placed[pod.key] = _Placed(NO_SCHEDULER, None, after)
        if placed.attempt and self._rules.may_be_broken_by(pod):
            seen = placed.attempt.commit.transaction.seen(pod.node)
            rival = self._rules.broken_by(pod, partial(self._is_unseen, placed.by, seen))
            placed.rival = rival.key if rival else ""
        self._rules.add(pod)
        placed.version = self._versions[-1]

    def started(self, life: PodLife, now: float) -> None:
        pod = life.pod
        placed = self._placed.get(pod.key)
        if placed and placed.rival and placed.attempt and (rival := self._placed.get(placed.rival)):
            self._count("unnoticed", now, pod.node, pod.key, placed.attempt, (rival.by, placed.rival))
        if placed:
            placed.attempt = None  # a pod that has started can cause no further conflict

    def count_unnoticed(self, pod: Pod, rival: str, device: str, now: float) -> bool:
        """Count a pod that starts on another pod's device. Return False if no second scheduler can be the cause."""
        placed = self._placed[pod.key]
        if not placed.attempt or len(self._committers) < 2:
            return False
        self._count("unnoticed", now, pod.node, pod.key, placed.attempt, (self._placed[rival].by, rival), device)
        placed.rival = ""  # the pod counts once, even if it also breaks a rule
        return True

    def ended(self, life: PodLife, now: float) -> None:
        if life.bound is None:
            return
        pod, placed = life.pod, self._placed.pop(life.pod.key)
        self._rules.remove(pod)
        if pod.key in self._lives:
            self._finished[pod.key] = placed.by
        if placed.attempt and life.started is None and is_misfit_reason(pod.reason):
            device = taken_device(str(pod.raw["status"].get("message")))
            winner = self._holder(pod.node, device, placed.by) or placed.after
            self._count("atKubelet", now, pod.node, pod.key, placed.attempt, winner, device)

    def figures(self, end: float) -> ConflictFigures:
        counts = {name: self.counts[name] for name in ("attempts", *KINDS)}
        rate = ratio(sum(counts[kind] for kind in KINDS), counts["attempts"])
        return {"conflicts": cast(Conflicts, {**counts, "rate": rate})}

    def files(self, end: float) -> dict[str, bytes]:
        return {"conflicts.csv": self._rows.contents()}

    def _is_unseen(self, replica: str, view_version: int, other: Pod) -> bool:
        placed = self._placed[other.key]
        return placed.by != replica and placed.version > view_version

    def _other_placer(self, node: str, replica: str) -> _Placer:
        latest, other = self._placers.get(node, (_NOBODY, _NOBODY))
        return other if latest[0] == replica else latest

    def _note_placer(self, node: str, replica: str, pod: str) -> _Placer:
        other = self._other_placer(node, replica)
        self._placers[node] = (replica, pod), other
        return other

    def _holder(self, node: str, device: str, replica: str) -> _Placer | None:
        """Return the other replica that last placed a pod on the device, if there is one."""
        holder = self._other_placer(f"{node}/{device}", replica) if device else _NOBODY
        return None if holder is _NOBODY else holder

    def _lost(self, attempt: _Attempt, judged: list[tuple[Placement, Verdict]]) -> None:
        """Count a group's conflicts, but not deleted pods, pods that a webhook refused, or pods voided for them."""
        commit = attempt.commit
        winners = {
            _key(placement): self._winner(placement, verdict, commit.transaction.replica)
            for placement, verdict in judged
            if verdict not in (Verdict.VOIDED, Verdict.POD_GONE, Verdict.REFUSED)
        }
        for placement, verdict in judged if winners else ():
            if verdict not in (Verdict.POD_GONE, Verdict.REFUSED):
                winner = winners.get(_key(placement), next(iter(winners.values())))
                device = commit.devices.get(_key(placement), "")
                winner = self._holder(placement.node, device, commit.transaction.replica) or winner
                self._count("atCommit", commit.time, placement.node, _key(placement), attempt, winner, device)

    def _winner(self, placement: Placement, verdict: Verdict, replica: str) -> _Placer:
        if verdict is Verdict.ALREADY_BOUND:
            placed = self._placed.get(key := _key(placement))
            return placed.by if placed else self._finished.get(key, ""), ""
        return ("allocator", "") if verdict is Verdict.OFFER_EXPIRED else self._other_placer(placement.node, replica)

    def _count(
        self, kind: str, now: float, node: str, pod: str, attempt: _Attempt, winner: _Placer, device: str = ""
    ) -> None:
        if not self.plan.measures(now):
            self.on_unmeasured(now, kind, pod, *winner)
            return
        replica = attempt.commit.transaction.replica
        self.counts[kind] += 1
        self.by_replica[kind, replica] += 1
        if kind == "unnoticed":
            self.in_breach[pod] = now
        age = rounded(self._view_age(attempt.commit, node))
        self._rows.add((rounded(now), kind, node, pod, replica, winner[0], age, device, winner[1]))
        if kind != "unnoticed" and not attempt.conflicted and self.plan.measures(attempt.commit.time):
            attempt.conflicted = True
            self._tallies[replica].conflicted += 1

    def _view_age(self, commit: Commit, node: str) -> float | None:
        """Return the time from when the view was last up to date until the commit, or None for an outside scheduler."""
        current_at = commit.transaction.view_time
        if current_at is None:
            return None
        first_unseen = bisect_right(self._versions, commit.transaction.seen(node))
        if first_unseen < len(self._times):
            current_at = min(current_at, self._times[first_unseen])
        return commit.time - current_at


def _key(placement: Placement) -> str:
    return f"{placement.namespace}/{placement.name}"
