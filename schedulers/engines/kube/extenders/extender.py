"""Calls one scheduler extender over HTTP, and reads its answers."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from apiserver.client.outbound import CallError, post_json
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj
from schedulers.cell import Rows
from schedulers.columns import Column
from schedulers.engines.kube.extenders.settings import ExtenderSettings
from schedulers.engines.kube.framework.candidate import Candidate
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Refusal
from schedulers.engines.kube.framework.status import AttemptError, unresolvable, unschedulable
from schedulers.node_info import NodeInfo

Offload = Callable[[Callable[[], Any]], Awaitable[Any]]  # runs blocking I/O

EXTENDER = "Extender"  # takes the place of a plugin's name in a diagnosis

_SCORE_SCALE = 10  # an extender scores from 0 to 10
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


class HttpExtender:
    """Implements the framework's Extender with upstream's four calls: filter, prioritize, preempt and bind."""

    def __init__(self, settings: ExtenderSettings, offload: Offload) -> None:
        self.settings, self._offload = settings, offload
        self.url, self.ignored_resources = settings.url, settings.ignored_resources
        self.filters_or_scores = "filter" in settings.verbs or "prioritize" in settings.verbs

    def takes(self, verb: str, pod: Pod) -> bool:
        managed, spec = self.settings.managed_resources, pod.shape.spec
        return verb in self.settings.verbs and (
            not managed
            or any(
                name in managed
                for container in (*(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
                for which in ("requests", "limits")
                for name in (container.get("resources") or EMPTY).get(which) or ()
            )
        )

    async def filter(self, cycle: Cycle, rows: Rows) -> tuple[Rows, list[Refusal]]:
        if len(rows) and self.takes("filter", cycle.pod):
            with self._failing("filter", quietly=self.settings.ignorable):
                nodes = _by_name(cycle, rows)
                return _filtered(await self._post("filter", self._node_arguments(cycle.pod, nodes)), nodes)
        return rows, []

    async def prioritize(self, cycle: Cycle, rows: Rows) -> Column:
        """Return the weighted scores, or zeros if the call fails: upstream goes on without them too."""
        if self.takes("prioritize", cycle.pod):
            with self._failing("prioritize", quietly=True):
                answer = await self._post("prioritize", self._node_arguments(cycle.pod, _by_name(cycle, rows)))
                given = {_get(each, "Host"): int(_get(each, "Score") or 0) for each in answer or ()}
                scores = np.array([given.get(cycle.cell.rows[row].name, 0) for row in rows.tolist()], np.int64)
                return scores * self.settings.weight * _SCORE_SCALE
        return np.zeros(len(rows), np.int64)

    async def preempt(self, cycle: Cycle, candidates: list[Candidate]) -> list[Candidate]:
        if candidates and self.takes("preempt", cycle.pod):
            with self._failing("preempt", quietly=self.settings.ignorable):
                answer = await self._post("preempt", self._preemption_arguments(cycle.pod, candidates))
                kept = (_get(answer, "NodeNameToMetaVictims") or {}).items()
                revised = (_revised(cycle.cell.by_name[name], victims) for name, victims in kept)
                return [candidate for candidate in revised if candidate.victims]
        return candidates

    async def bind(self, pod: Pod, node: str) -> None:
        binding = {"PodName": pod.name, "PodNamespace": pod.namespace, "PodUID": pod.uid, "Node": node}
        with self._failing("bind", quietly=False):
            if error := _get(await self._post("bind", binding) or {}, "Error"):
                raise CallError(str(error))

    async def _post(self, verb: str, body: Obj) -> Any:
        settings = self.settings
        url = f"{settings.url}/{settings.verbs[verb]}"
        return await self._offload(lambda: post_json(url, body, settings.timeout, settings.authorities))

    @contextmanager
    def _failing(self, verb: str, quietly: bool) -> Iterator[None]:
        """Turn a failed call or a malformed answer into an AttemptError, or ignore it if `quietly` is set."""
        try:
            yield
        except (CallError, *_MALFORMED) as error:
            cause = error if isinstance(error, CallError) else f"its answer cannot be read: {error!r}"
            if not quietly:
                raise AttemptError(f"failed {verb} with extender at URL {self.settings.url}: {cause}") from error

    def _node_arguments(self, pod: Pod, nodes: dict[str, NodeInfo]) -> Obj:
        if self.settings.node_cache_capable:
            return {"Pod": pod.raw, "Nodes": None, "NodeNames": list(nodes)}
        items = [info.node.raw for info in nodes.values() if info.node]
        return {"Pod": pod.raw, "Nodes": {"metadata": {}, "items": items}, "NodeNames": None}

    def _preemption_arguments(self, pod: Pod, candidates: list[Candidate]) -> Obj:
        brief = self.settings.node_cache_capable
        victims = {
            each.node.name: {
                "Pods": [{"UID": victim.uid} if brief else victim.raw for victim in each.victims],
                "NumPDBViolations": each.violations,
            }
            for each in candidates
        }
        full, meta = (None, victims) if brief else (victims, None)
        return {"Pod": pod.raw, "NodeNameToVictims": full, "NodeNameToMetaVictims": meta}


def _by_name(cycle: Cycle, rows: Rows) -> dict[str, NodeInfo]:
    return {cycle.cell.rows[row].name: cycle.cell.rows[row] for row in rows.tolist()}


def _get(answer: Obj, key: str) -> Any:
    """Return the value of a key in any case, as Go's JSON decoder matches keys."""
    return next((value for name, value in answer.items() if name.lower() == key.lower()), None)


def _filtered(answer: Obj, asked: dict[str, NodeInfo]) -> tuple[Rows, list[Refusal]]:
    if error := _get(answer, "Error"):
        raise CallError(str(error))
    names = _get(answer, "NodeNames")
    if names is None:
        names = [node["metadata"]["name"] for node in _get(_get(answer, "Nodes") or {}, "items") or ()]
    if unknown := [name for name in names if name not in asked]:
        raise CallError(f"it returned the node {unknown[0]!r}, which it was not asked about")
    statuses = dict.fromkeys(asked, unschedulable())
    for key, status in (("FailedNodes", unschedulable), ("FailedAndUnresolvableNodes", unresolvable)):
        statuses |= {name: status(str(reason)) for name, reason in (_get(answer, key) or {}).items() if name in asked}
    kept = dict.fromkeys(names)
    refusals = [Refusal(EXTENDER, statuses[name], np.array([asked[name].row])) for name in asked if name not in kept]
    return np.array([asked[name].row for name in kept], np.intp), refusals


def _revised(node: NodeInfo, victims: Obj) -> Candidate:
    pods = [node.pods[_get(each, "UID")] for each in _get(victims, "Pods") or ()]
    return Candidate(node, pods, int(_get(victims, "NumPDBViolations") or 0))
