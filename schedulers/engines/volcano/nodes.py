"""Finds nodes for a task, on idle room or on room that is being released. The kube engine filters and scores."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from dataclasses import replace

import numpy as np

from apiserver.model.core.fit import NodeLoad
from apiserver.model.core.gpu_allocation import choose
from apiserver.model.core.pod import Pod, held
from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import Resources, add_resources
from schedulers.cell import Cell, Mask, Rows
from schedulers.columns import Column
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.plugin import POINTS
from schedulers.engines.kube.framework.runtime.offered_room import NOT_OFFERED
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.engines.kube.framework.runtime.search import Filtered
from schedulers.engines.kube.plugins import BUILT_IN
from schedulers.engines.volcano.api import POINT, NodePlugin
from schedulers.node_info import NodeInfo
from schedulers.view import View

_FIT, _SORT, _DEVICES = "NodeResourcesFit", "PrioritySort", "DynamicResources"


class Terminating:
    """Tracks the terminating pods of every scheduler, as a follower of the cell."""

    def __init__(self, cell: Cell) -> None:
        self.pods: dict[str, Pod] = {}

    def count(self, pod: Pod, row: int, change: int) -> None:
        if pod.terminating and change > 0:
            self.pods[pod.uid] = pod
        elif pod.terminating:
            del self.pods[pod.uid]


class Frameworks:
    """Two kube frameworks, with and without the resource filter. They outlive a session to keep their caches."""

    def __init__(self, plugins: list[NodePlugin], handle: Handle) -> None:
        self.random = handle.random
        fit = NodePlugin(_FIT, BUILT_IN[_FIT], Field(None, ""), filters=True)
        # Devices are checked whatever the configuration says, as a pod cannot start without them.
        plugins = [*plugins, NodePlugin(_DEVICES, BUILT_IN[_DEVICES], Field(None, ""), filters=True)]
        self.with_fit = Framework(_profile([fit, *plugins]), handle)
        self.without_fit = Framework(replace(_profile(plugins), percentage=100), handle)


class EvictionNodes:
    """The nodes that preempt and reclaim try for a pod: those that no filter refuses for good, with or without room."""

    def __init__(self, framework: Framework, cycle: Cycle) -> None:
        self.cycle, self._framework, self._found = cycle, framework, framework.examine(cycle)
        self._feasible = np.zeros(len(cycle.cell.rows), bool)
        self._feasible[self._found.rows] = True
        self._mask, diagnosis = self._feasible.copy(), self._found.diagnosis
        # A pipelined pod takes its devices and its offer at once, so these must be there already.
        if diagnosis and not (diagnosis.at_pre_filter or cycle.view.withheld or "resourceClaims" in cycle.shape.spec):
            self._mask[diagnosis.resolvable] = True

    def __len__(self) -> int:
        return int(self._mask.sum())

    def has(self, node: NodeInfo) -> bool:
        return bool(self._mask[node.row])

    def is_feasible(self, node: NodeInfo) -> bool:
        """Return whether the node passes upstream's predicates, which count pods and no other resource."""
        return bool(self._feasible[node.row]) and len(node.pods) < node.allocatable.get("pods", 0)

    def in_order(self, names: Iterable[str]) -> list[NodeInfo]:
        """Return those with these names, in the order in which they joined the cluster."""
        return [self.cycle.cell.rows[row] for row in (self._mask & self._named(names)).nonzero()[0].tolist()]

    def best_first(self, names: Collection[str]) -> list[NodeInfo]:
        """Return those that have idle room for the pod or one of these names, by their scores."""
        cycle, rows = self.cycle, self._mask.nonzero()[0]
        has_room = np.all([cycle.cell.free(name) >= amount for name, amount in cycle.shape.requests.items()], axis=0)
        if not (wanted := (has_room | self._named(names))[rows]).any():
            return []
        scores = self._framework.totals(cycle, Filtered(self._found.profile, rows))
        return [cycle.cell.rows[row] for row in rows[wanted][(-scores[wanted]).argsort(kind="stable")].tolist()]

    def _named(self, names: Iterable[str]) -> Mask:
        by_name, mask = self.cycle.cell.by_name, np.zeros(len(self._mask), bool)
        mask[[by_name[name].row for name in names if name in by_name]] = True
        return mask


class NodeFinder:
    """Finds nodes during one session. The cell counts pipelined tasks as if they were already on their nodes."""

    def __init__(self, frameworks: Frameworks, view: View, evicted: Iterable[Pod]) -> None:
        self._frameworks, self._view, self._cell = frameworks, view, view.cell
        self.random = frameworks.random
        self.releasing: dict[str, Resources] = defaultdict(dict)  # `releasing` and `pipelined` are by node
        self.pipelined: dict[str, Resources] = defaultdict(dict)
        leaving = {pod.uid: pod for pod in evicted if pod.uid in view.cell.pods} | view.cell.follower(Terminating).pods
        self.releasing_pods, self.pipelined_pods = set(leaving), set[str]()  # the UIDs of the same pods
        for pod in leaving.values():
            add_resources(self.releasing[pod.node], held(pod))
        self._explained: tuple[Diagnosis | None, str] = None, ""

    def best(self, pod: Pod, nominated: str) -> tuple[NodeInfo | None, str]:
        """Return the nominated node, or the best with idle room, or one that will have room, or else the reason."""
        node = self._cell.by_name.get(nominated) if nominated else None
        if node and self.will_fit(pod, node) and self._ranked(pod, [nominated]):
            return node, ""
        framework, cycle = self._frameworks.with_fit, Cycle(pod, self._view)
        found = framework.find(cycle)
        if len(found.rows):
            scores = framework.totals(cycle, found) if len(found.rows) > 1 else None
            return self._cell.rows[self._pick(pod, found.rows, scores)], ""
        soon = [name for name in self.releasing if self.will_fit(pod, self._cell.by_name[name])]
        if soon and (ranked := self._ranked(pod, soon)):
            return ranked[0], ""
        assert found.diagnosis
        if found.diagnosis is not self._explained[0]:
            self._explained = found.diagnosis, _explanation(found.diagnosis)
        return None, self._explained[1]

    def for_eviction(self, pod: Pod) -> EvictionNodes:
        return EvictionNodes(self._frameworks.without_fit, Cycle(pod, self._view))

    def _ranked(self, pod: Pod, among: Iterable[str]) -> list[NodeInfo]:
        """Return the nodes of `among` that pass the predicates, best first. Free room is not checked."""
        framework, cycle, cell = self._frameworks.without_fit, Cycle(pod, self._view), self._cell
        found = framework.find(cycle)
        if not len(found.rows):
            return []
        wanted = np.isin(found.rows, [cell.by_name[name].row for name in among if name in cell.by_name])
        order = (-framework.totals(cycle, found)[wanted]).argsort(kind="stable")
        return [cell.rows[row] for row in found.rows[wanted][order].tolist()]

    def fits_now(self, pod: Pod, node: NodeInfo) -> bool:
        """Return whether the pod fits a feasible node without waiting for any room to be released."""
        return not self.releasing or _fits(pod, node, self.pipelined.get(node.name, {}), self.pipelined_pods)

    def will_fit(self, pod: Pod, node: NodeInfo) -> bool:
        """Return whether the pod fits the node once its releasing pods have gone."""
        return _fits(pod, node, self.releasing.get(node.name, {}), self.releasing_pods)

    def _pick(self, pod: Pod, rows: Rows, scores: Column | None) -> int:
        if scores is None:
            return int(rows.item(0))
        if self._view.picker:
            return self._view.picker.pick(pod, rows, scores // POINT)
        best = (scores == scores[scores.argmax(), ...]).nonzero()[0]
        return int(rows.item(best.item(int(self.random.random() * len(best)))))


def _explanation(diagnosis: Diagnosis) -> str:
    """Return Volcano's message for a task that fits no node."""
    message = diagnosis.message.replace("are available", "are unavailable")
    # The search may stop at the first node that lacks only an offer, and has then counted no other node.
    stopped_early = diagnosis.counts == {NOT_OFFERED.message: 1} and diagnosis.node_count > 1
    return message.replace(": 1 ", ": at least 1 ") if stopped_early else message


def _fits(pod: Pod, node: NodeInfo, spared: Resources, spared_pods: Container[str]) -> bool:
    if pod.shape.gpu and node.node and (gpus := node.node.gpus):
        load = NodeLoad()
        for other in node.pods.values():
            if other.uid not in spared_pods:
                load.add(other)
        if not choose(pod.shape.gpu, gpus, load.free_gpus(gpus)):
            return False
    used, allocatable = node.load.used, node.allocatable
    return all(
        used.get(name, 0) - spared.get(name, 0) + amount <= allocatable.get(name, 0)
        for name, amount in pod.shape.requests.items()
    )


def _profile(plugins: list[NodePlugin]) -> ProfileSettings:
    weights = {each.name: each.weight for each in plugins if each.weight}
    enabled = {"queueSort": [_SORT], "filter": [each.name for each in plugins if each.filters], "score": list(weights)}
    return ProfileSettings(
        name="",
        percentage=0,  # Volcano's default falls with the cluster's size just as kube-scheduler's does
        plugins={_SORT: (BUILT_IN[_SORT], Field(None, ""))} | {each.name: (each.source, each.args) for each in plugins},
        enabled={point: enabled.get(point, []) for point in POINTS},
        weights=weights,
    )
