"""Finds gangs that each keep offers which another gang needs, so that none of the gangs can ever start."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import TypedDict

from apiserver.model.apis.offer import reserved_pods
from apiserver.model.change import Change
from apiserver.model.core.fit import NodeLoad, misfit
from apiserver.model.core.node import Node, parse_node
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.behaviour import behaviour_of
from apiserver.model.kinds import NODES, OFFERS
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, Shared, rounded
from emulator.measure.styles import seconds
from emulator.spec.figures import DeadlockCase, Deadlocks
from emulator.spec.plan import Plan
from schedulers.engine import is_waiting
from schedulers.view import is_eligible

_CASES_KEPT = 100
_JOBS_NAMED = 6

_Placements = list[tuple[Pod, str]]  # pods, each with its node


@dataclass(slots=True)
class _Case:
    jobs: list[str]
    since: float
    until: float | None = None


class DeadlockFigures(TypedDict):
    """The result's fields that come from DeadlockMeter."""

    deadlocks: Deadlocks


class DeadlockMeter(Meter):
    """Gives `deadlocks`."""

    position = 130
    shows = (
        Figure("deadlocks.count", "deadlocks", position=110, hides_zero=True),
        Figure("deadlocks.seconds", style=seconds),
    )
    watches = (OFFERS, NODES)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives = shared.lives
        self._nodes: dict[str, Node] = {}
        self._kept_offers: dict[str, dict[str, str]] = {}  # by the Offer's name: the node of each pod
        self._cases: list[_Case] = []

    def changed(self, change: Change) -> None:
        if change.resource == NODES:
            if change.type == "DELETED":
                del self._nodes[change.key]
            else:
                self._nodes[change.key] = change.parsed(parse_node)
            if self._kept_offers and change.type != "MODIFIED":
                self._check(change.time)
        elif change.type != "MODIFIED" and (kept := reserved_pods(change.object)):
            if change.type == "ADDED":
                self._kept_offers[change.key] = kept
            else:
                self._kept_offers.pop(change.key, None)
            self._check(change.time)

    def figures(self, end: float) -> DeadlockFigures:
        cases = [DeadlockCase(jobs=c.jobs, since=rounded(c.since), until=rounded(c.until)) for c in self._cases]
        total = sum((end if case.until is None else case.until) - case.since for case in self._cases)
        return {"deadlocks": {"count": len(cases), "seconds": rounded(total), "cases": cases[:_CASES_KEPT]}}

    def notes(self, end: float) -> list[str]:
        if not self._cases:
            return []
        case = self._cases[-1]
        jobs = ", ".join(case.jobs[:_JOBS_NAMED]) + (" and more" if len(case.jobs) > _JOBS_NAMED else "")
        until = "the end" if case.until is None else f"{case.until:,.1f} s"
        earlier = f" There were {len(self._cases):,} deadlocks in all." if len(self._cases) > 1 else ""
        return [
            f"Deadlock from {case.since:,.1f} s to {until}: the gangs {jobs} each hoard offers that another needs, "
            f"and none could start even if every running task ended.{earlier}"
        ]

    def _check(self, now: float) -> None:
        stuck = self._stuck_gangs()
        if self._cases and (case := self._cases[-1]).until is None:
            if stuck:
                case.jobs = sorted({*case.jobs, *stuck})
            else:
                case.until = now
        elif stuck:
            self._cases.append(_Case(stuck, now))

    def _stuck_gangs(self) -> list[str]:
        """Return the gangs that block each other, assuming that every gang that could start has run and ended."""
        kept = {key: node for offer in self._kept_offers.values() for key, node in offer.items()}
        reserved: dict[str, _Placements] = defaultdict(list)
        for key, node in kept.items():
            if (life := self._lives.get(key)) and is_waiting(life.pod):
                reserved[life.pod.job].append((life.pod, node))
        if len(reserved) < 2:
            return []
        pods = [life.pod for life in self._lives.values() if life.ended is None]
        lasting = [(pod, pod.node) for pod in pods if pod.node and not pod.terminating and _runs_for_ever(pod)]
        missing = {job: [p for p in pods if p.job == job and is_waiting(p) and p.key not in kept] for job in reserved}
        while free := [job for job in reserved if self._fit(missing[job], [*lasting, *chain(*reserved.values())])]:
            for job in free:
                del reserved[job]
        held_up = sum(self._fit(missing[job], [*lasting, *own]) for job, own in reserved.items())
        return sorted(reserved) if held_up > 1 else []

    def _fit(self, pods: list[Pod], placed: _Placements) -> bool:
        loads: dict[str, NodeLoad] = defaultdict(NodeLoad)
        for pod, name in placed:
            loads[name].add(pod)
        for pod in pods:
            with_room = (node for node in self._nodes.values() if not misfit(pod, node, loads[node.name]))
            if (node := next((each for each in with_room if is_eligible(pod.shape, each)), None)) is None:
                return False
            loads[node.name].add(pod)
        return True


def _runs_for_ever(pod: Pod) -> bool:
    return behaviour_of(pod).duration is None and "schedlab/work" not in pod.annotations
