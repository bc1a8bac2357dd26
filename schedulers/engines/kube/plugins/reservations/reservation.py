"""Koordinator's Reservation plugin."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np
from msgspec import json

from apiserver.model import requests
from apiserver.model.apis.koordinator import reservation as api
from apiserver.model.apis.quota_kinds import RESERVATIONS
from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import Field
from apiserver.model.kinds import PODS
from apiserver.model.values.quantity import Resources, add_resources
from schedulers.engines.kube.api import (
    MAX_NODE_SCORE,
    SKIP,
    AttemptError,
    Column,
    Cycle,
    Filter,
    Handle,
    Hints,
    Mask,
    NodeInfo,
    Nodes,
    Score,
    Status,
    events,
    scaled_to_max,
    unresolvable,
    unschedulable,
)
from schedulers.engines.kube.framework.plugin import Transformer
from schedulers.engines.kube.plugins.reservations.holds import Holds
from schedulers.engines.kube.plugins.reservations.matching import AFFINITY, is_matched
from schedulers.engines.kube.plugins.reservations.placer import Placer

_NO_MATCH = unresolvable("node(s) no reservations match reservation affinity")
_OTHER_NODE = unresolvable("node(s) didn't match the nodeName specified by reservation")
_POLICY_CONFLICT = unresolvable("node(s) reservation allocate policy conflict")
_PREEMPTION_FAILED = unschedulable("node(s) preemption failed due to insufficient resources")
_MOST_PREFERRED_SCORE = 1000


@dataclass
class _State:
    matched: dict[str, list[api.Reservation]] = field(default_factory=dict)  # by node
    error: AttemptError | None = None


class Reservation(Transformer, Filter, Score):
    """Shows a pod the room of the Reservations that it may use, and steers it there."""

    watches = (RESERVATIONS,)

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._holds = handle.cell.follower(Holds)
        self._placer = handle.context and Placer(handle.context, handle)
        if not self._placer:  # `capacity` runs no cycles, and must not count reserved room either
            self._holds.refresh(handle.catalog)

    def start(self) -> None:
        if self._placer:
            self._placer.start()

    def stop(self) -> None:
        if self._placer:
            self._placer.stop()
        self._holds.release_all()

    def before_cycle(self, cycle: Cycle) -> None:
        if self._placer:
            self._placer.place_pending()
        self._holds.refresh(self.handle.catalog)
        state = cycle.state[self] = _State()
        try:
            for name, reservations in self._holds.by_node.items():
                node = cycle.cell.by_name[name]
                if matched := [each for each in reservations if self._may_use(cycle.pod, each, node)]:
                    state.matched[name] = matched
                for each in matched:
                    self._holds.lift(each)
        except AttemptError as error:
            state.error = error

    def after_cycle(self, cycle: Cycle) -> None:
        pod = cycle.pod
        if (placed := cycle.cell.pods.get(pod.uid)) and (
            self._state(cycle).matched or api.ALLOCATED in pod.annotations
        ):
            node = cycle.cell.by_name[placed.node].copy()
            node.remove(placed)
            chosen = self._nominate(cycle, node)
            self._holds.taken_by[pod.uid] = chosen.uid if chosen else ""
            text = json.encode({"name": chosen.name, "uid": chosen.uid}).decode() if chosen else None
            if text != pod.annotations.get(api.ALLOCATED):
                cycle.writes.append(requests.patch(PODS, pod.raw, {"metadata": {"annotations": {api.ALLOCATED: text}}}))
        self._holds.refresh(self.handle.catalog)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        if (state := self._state(cycle)).error:
            raise state.error
        if AFFINITY in cycle.pod.annotations and not state.matched:
            return _NO_MATCH
        return None if self._holds.by_node or api.RESERVE_POD in cycle.pod.annotations else SKIP

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        """For most pods only the nodes that have Reservations need a look."""
        if AFFINITY in cycle.pod.annotations or api.RESERVE_POD in cycle.pod.annotations:
            yield from super().filter_nodes(cycle, nodes)
            return
        for name in self._state(cycle).matched:
            if status := self.filter(cycle, node := cycle.cell.by_name[name]):
                yield status, nodes.rows == node.row

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        pod, matched = cycle.pod, self._state(cycle).matched.get(node.name, ())
        if api.RESERVE_POD in pod.annotations:
            return self._filter_for_reservation(pod, node)
        is_required = AFFINITY in pod.annotations
        if is_required and not matched:
            return _NO_MATCH
        if node.name not in self._holds.by_node or _ignores_reservations(pod):
            return None
        if not matched:  # a victim's room may go back to its Reservation, and not to the node
            return _PREEMPTION_FAILED if self._lacking(pod, node, {}) else None
        refusals = [self._refusal(pod, each, node) for each in matched if _overlaps(pod, each)]
        if any(not any(each) for each in refusals):
            return None
        by_node = sorted({reason for each in refusals for reason in each[0]})
        if is_required:
            return unschedulable(*by_node, *dict.fromkeys(reason for each in refusals for reason in each[1]))
        return unschedulable(*reasons) if (reasons := by_node or self._lacking(pod, node, {})) else None

    def pre_score(self, cycle: Cycle, nodes: Nodes) -> Status | None:
        return None if self._state(cycle).matched else SKIP

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        scores, first = np.zeros(len(nodes), np.int64), (inf, -1)
        for name, matched in self._state(cycle).matched.items():
            node = cycle.cell.by_name[name]
            for index in (nodes.rows == node.row).nonzero()[0].tolist():
                if chosen := self._nominate(cycle, node):
                    scores[index] = self._fullness(cycle.pod, chosen, node)
                first = min(first, (min(map(_order, matched)), index))
        if first[0] < inf:
            scores[first[1]] = _MOST_PREFERRED_SCORE
        return scores

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        return scaled_to_max(scores)

    def hints(self) -> Hints:
        return {events.POD_DELETED: events.always, RESERVATIONS: events.always}

    def _state(self, cycle: Cycle) -> _State:
        state: _State = cycle.state.get(self) or _State()
        return state

    def _may_use(self, pod: Pod, reservation: api.Reservation, node: NodeInfo) -> bool:
        if _ignores_reservations(pod):
            return True
        is_spent = reservation.spec.allocate_once and self._holds.owners(reservation, node)
        return not is_spent and is_matched(pod, reservation, node.labels)

    def _filter_for_reservation(self, pod: Pod, node: NodeInfo) -> Status | None:
        own = self.handle.catalog.parsed(RESERVATIONS, pod.name, api.parse_reservation)
        if own is None:
            return None
        if own.pod.node not in ("", node.name):
            return _OTHER_NODE
        others = self._holds.by_node.get(node.name, ())
        return _POLICY_CONFLICT if any((own.policy == "Default") != (r.policy == "Default") for r in others) else None

    def _lacking(self, pod: Pod, node: NodeInfo, offered: Resources) -> list[str]:
        """Return what the pod lacks if it may use the node's unreserved room and `offered`."""
        room = dict(offered)
        for each in self._holds.by_node[node.name]:
            add_resources(room, held.shape.requests if (held := node.pods.get(each.uid)) else {})
            add_resources(room, self._holds.remaining(each, node), -1)
        add_resources(room, node.allocatable)
        add_resources(room, node.load.used, -1)
        wanted = pod.shape.requests.items()
        return [
            f"Insufficient {name} by node" for name, amount in wanted if name != "pods" and amount > room.get(name, 0)
        ]

    def _refusal(self, pod: Pod, reservation: api.Reservation, node: NodeInfo) -> tuple[list[str], list[str]]:
        """Return why the node, and why the Reservation itself, cannot give the pod its room."""
        left = self._holds.remaining(reservation, node)
        limited = sorted(reservation.counted) if reservation.policy == "Restricted" else ()
        short = [name for name in limited if pod.shape.requests.get(name, 0) > left[name]]
        return self._lacking(pod, node, left), [f"Reservation(s) Insufficient {name}" for name in short]

    def _nominate(self, cycle: Cycle, node: NodeInfo) -> api.Reservation | None:
        """Return the Reservation that the pod would use on the node: the first by order, or else the fullest."""
        pod = cycle.pod
        matched: Sequence[api.Reservation] = self._state(cycle).matched.get(node.name, ())
        if _ignores_reservations(pod) or node.name not in self._holds.by_node:
            return None
        usable = [each for each in matched if _overlaps(pod, each) and not any(self._refusal(pod, each, node))]
        return min(usable, key=lambda each: (_order(each), -self._fullness(pod, each, node)), default=None)

    def _fullness(self, pod: Pod, reservation: api.Reservation, node: NodeInfo) -> int:
        """Return upstream's ScoreReservation. A resource that the pod would overdraw scores 0."""
        left, scores = self._holds.remaining(reservation, node), []
        for name, capacity in reservation.allocatable.items():
            if capacity:
                used = capacity - left[name] + pod.shape.requests.get(name, 0)
                scores.append(MAX_NODE_SCORE * used // capacity if used <= capacity else 0)
        return sum(scores) // max(1, len(scores))


def _ignores_reservations(pod: Pod) -> bool:
    return pod.labels.get(api.PREFIX + "reservation-ignored") == "true"


def _overlaps(pod: Pod, reservation: api.Reservation) -> bool:
    return AFFINITY in pod.annotations or not reservation.counted.isdisjoint(pod.shape.requests)


def _order(reservation: api.Reservation) -> float:
    try:
        return int(reservation.labels.get(api.PREFIX + "reservation-order", "")) or inf
    except ValueError:
        return inf
