"""A copy of the cluster on which autoscalers try placements."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace as changed
from functools import partial

from msgspec.structs import replace

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, is_daemon
from apiserver.model.kinds import RESOURCE_CLAIMS, RESOURCE_SLICES
from apiserver.model.objects import Obj
from emulator.addons.autoscaling.nodes.snapshot_devices import ClaimChange, SnapshotDevices
from schedulers.cell import Cell
from schedulers.engines.kube.config.configuration import default_configuration
from schedulers.engines.kube.library import Judge
from schedulers.engines.kube.state.catalog import Catalog


class ClusterSnapshot:
    """Nodes and pods that can be changed and changed back. The kube engine's filters decide where a pod fits."""

    def __init__(self, reaches: Callable[[Pod, Node], bool] = lambda pod, node: True) -> None:
        profile = next(iter(default_configuration().profiles.values()))
        filters_only = changed(profile, enabled=profile.enabled | {"score": [], "preScore": []}, weights={})
        self.cell, self.catalog, self._reaches = Cell(), Catalog(), reaches
        self.judge = Judge(self.cell, filters_only, self.catalog)
        self.devices = SnapshotDevices(self.cell, self.catalog)
        self._undo: list[Callable[[], object]] | None = None

    @contextmanager
    def trial(self) -> Iterator[list[Callable[[], object]]]:
        """Undo the block's changes at its end. If the block clears the yielded list, they pass to the outer trial."""
        outer, self._undo = self._undo, []
        verdict: list[Callable[[], object]] = [lambda: None]
        yield verdict
        steps, self._undo = self._undo, outer
        if verdict:
            for undo in reversed(steps):
                undo()
        elif outer is not None:
            outer += steps

    def set_node(self, name: str, node: Node | None) -> None:
        if self._undo is not None:
            before = self.cell.by_name.get(name)
            self._undo.append(partial(self._set_node, name, before.node if before else None))
        self._set_node(name, node)

    def _set_node(self, name: str, node: Node | None) -> None:
        self.cell.set_node(name, node)
        self.devices.set_node(name, node)

    def set_object(self, resource: str, key: str, obj: Obj | None) -> None:
        """Take in the change of an object that the filters read. No trial undoes it."""
        self.catalog.put(resource, key, obj)
        if resource == RESOURCE_SLICES and obj and (node := obj["spec"].get("nodeName")):
            self.devices.slice_published(node)

    def put(self, pod: Pod, node: str | None) -> None:
        if "resourceClaims" in pod.shape.spec:
            self._change_claims(self.devices.leaving(pod))
            if node and (target := self.cell.by_name[node].node):
                self._change_claims(self.devices.arriving(pod, target))
        if self._undo is not None:
            self._undo.append(partial(self.cell.observe, pod.uid, self.cell.pods.get(pod.uid)))
        placed = None if node is None else replace(pod, node=node)
        if placed and pod.shape.gpu and placed.node != pod.node:
            placed.gpus = info.shares_for(pod) if (info := self.cell.by_name.get(placed.node)) else ()
        self.cell.observe(pod.uid, placed)

    def _change_claims(self, changes: Iterator[ClaimChange]) -> None:
        for key, claim in changes:
            if self._undo is not None:
                self._undo.append(
                    partial(self.catalog.put, RESOURCE_CLAIMS, key, self.catalog.get(RESOURCE_CLAIMS, key))
                )
            self.catalog.put(RESOURCE_CLAIMS, key, claim)

    def pods_on(self, node: str) -> list[Pod]:
        return list(self.cell.by_name[node].pods.values()) if node in self.cell.by_name else []

    def places_for(self, pod: Pod) -> Iterator[str]:
        """Yield the nodes that the pod fits, oldest first."""
        rows = self.cell.rows
        for row in sorted(self.judge.feasible(replace(pod, node="")).tolist()):
            if (node := rows[row].node) and self._reaches(pod, node):
                yield node.name

    def fits(self, pod: Pod, node: str) -> bool:
        info = self.cell.by_name[node]
        return bool(
            info.node and info.row in self.judge.feasible(replace(pod, node="")) and self._reaches(pod, info.node)
        )

    def place(self, pods: list[Pod], avoid: Collection[str] = ()) -> list[Pod]:
        """Put each pod on the first node that it fits, and return the pods that fit none."""
        left, unplaceable = [], set()
        for pod in pods:
            sort = pod.shape, pod.job
            node = None if sort in unplaceable else next((n for n in self.places_for(pod) if n not in avoid), None)
            if node is None:
                unplaceable.add(sort)
                left.append(pod)
            else:
                self.put(pod, node)
        return left

    def vacate(self, nodes: list[str], avoid: Collection[str] = ()) -> list[Pod]:
        """Move the nodes' pods elsewhere, and return the pods that fit nowhere."""
        pods = [pod for node in nodes for pod in self.pods_on(node) if must_move(pod)]
        for pod in pods:
            self.put(pod, None)
        if any(
            spread.required for pod in pods for spread in pod.shape.spread
        ):  # an emptied node must not count as a domain
            for node in nodes:
                self.set_node(node, None)
        return self.place(largest_first(pods), {*nodes, *avoid})


def must_move(pod: Pod) -> bool:
    return not (is_daemon(pod) or pod.terminating or pod.finished)


def largest_first(pods: list[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (-pod.shape.requests.get("cpu", 0), -pod.shape.requests.get("memory", 0)))
