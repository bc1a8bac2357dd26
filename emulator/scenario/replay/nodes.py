"""What happened to the recorded nodes: they came, changed, fell silent and went."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from apiserver.model.core.heartbeats import NODE_MONITOR_GRACE_PERIOD
from apiserver.model.emulation.node_fault import FAULT, PARTITIONED
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, Obj, condition_of, merge_patch
from apiserver.model.requests import Request
from emulator.controllers.nodes.taints import MANAGED_TAINTS
from emulator.scenario.replay.edits import as_submitted
from emulator.spec.node_group import DELETION_CANDIDATE, TO_BE_DELETED, pool_of
from emulator.spec.replay import Act, Retaint, Write

_CORDONS = (TO_BE_DELETED, "karpenter.sh/disrupted")  # the taints that autoscalers set to drain
_SIZES = ("capacity", "allocatable")


@dataclass
class Cordon:
    """A span of time in which a node took no new pods."""

    since: float
    is_karpenters: bool  # the replay's Karpenter disrupts nodes anew
    until: float | None = None
    pool: str = ""  # the node's pool, if an autoscaler of it added the node or was removing it


class NodeHistory:
    """Follows the nodes' cordons and health."""

    def __init__(self) -> None:
        self.cordons: dict[str, list[Cordon]] = defaultdict(list)
        self._ready_since: dict[str, float] = {}
        self._was_cordoned: dict[str, bool] = {}
        self._added: dict[str, str] = {}  # the pool of each node that came during the recording
        self._leaving: dict[str, str] = {}  # the same for the nodes that the Cluster Autoscaler began to remove
        self._was_leaving: dict[str, bool] = {}

    def scaled_pool(self, name: str) -> str:
        """Return the node's pool if an autoscaler of it would have added the node, or is removing it. Else empty."""
        return self._added.get(name) or self._leaving.get(name, "")

    def note_scaling(self, node: Obj, is_listed: bool) -> None:
        """Follow which nodes were added, and which the Cluster Autoscaler has tainted for removal."""
        name, is_leaving = node["metadata"]["name"], any(taint["key"] == TO_BE_DELETED for taint in _taints(node))
        if not (is_listed or name in self._was_leaving) or name in self._added:
            self._added[name] = _pool(node)  # a cloud may label a node some time after it has registered
        elif is_leaving and not (is_listed or self._was_leaving[name]):
            self._leaving[name] = _pool(node)
        elif not (is_leaving or self._was_leaving.get(name)):  # the change that takes the taint off is its act too
            self._leaving.pop(name, None)
        self._was_leaving[name] = is_leaving

    def note(self, node: Obj, now: float, is_gone: bool, is_made_anew: bool) -> None:
        name, spec = node["metadata"]["name"], node.get("spec") or EMPTY
        is_closed = not is_gone and (spec.get("unschedulable") or any(t["key"] in _CORDONS for t in _taints(node)))
        spans = self.cordons[name]
        if is_closed and not (spans and spans[-1].until is None):
            spans.append(Cordon(now, is_made_anew and not spec.get("unschedulable")))
        elif not is_closed and spans and spans[-1].until is None:
            spans[-1].until = now
        if is_closed:
            spans[-1].pool = spans[-1].pool or self.scaled_pool(name)
        self._was_cordoned[name] = bool(spec.get("unschedulable"))
        if is_ready(node):
            self._ready_since.setdefault(name, now)

    def cordoning(self, node: Obj, now: float, place: str) -> Iterator[Act]:
        """Yield a person's cordon or uncordon of a node whose other changes are Karpenter's."""
        name, is_cordoned = node["metadata"]["name"], bool((node.get("spec") or EMPTY).get("unschedulable"))
        if is_cordoned != self._was_cordoned.get(name, False):
            body = {"spec": {"unschedulable": is_cordoned}}
            yield Write(at=now, place=place, request=Request("patch", NODES, "", name, body))

    def changes(self, old: Obj, new: Obj, now: float, place: str) -> Iterator[Act]:
        """Yield the changes that a patch of the node's spec and metadata does not carry."""
        name, before, after = new["metadata"]["name"], _taints(old), _taints(new)
        if before != after:
            added, removed = [t for t in after if t not in before], [t for t in before if t not in after]
            pool = _pool(new) if all(taint["key"] == DELETION_CANDIDATE for taint in (*added, *removed)) else ""
            yield Retaint(at=now, place=place, pool=pool, node=name, added=added, removed=removed)
        if (sizes := _sizes(new)) != (earlier := _sizes(old)):
            status = {key: dict.fromkeys(earlier[key]) | sizes[key] for key in _SIZES}
            yield Write(at=now, place=place, request=Request("patch", NODES, "", name, {"status": status}, "status"))
        if is_ready(old) == is_ready(new) or FAULT in (new["metadata"].get("annotations") or EMPTY):
            return  # a node that was emulated states its fault itself
        fault = None
        if not is_ready(new):  # the node controller had waited out its grace period by now
            now, fault = max(self._ready_since.pop(name, 0.0), now - NODE_MONITOR_GRACE_PERIOD), PARTITIONED
        body = {"metadata": {"annotations": {FAULT: fault}}}
        yield Write(at=now, place=place, request=Request("patch", NODES, "", name, body))


def is_ready(node: Obj) -> bool:
    return bool((condition_of(node, "Ready") or EMPTY).get("status", "True") == "True")


def as_registered(node: Obj) -> Obj:
    """Return the Node that a healthy kubelet would register."""
    found: Obj = merge_patch(as_submitted(node), {"spec": {"taints": _taints(node) or None}, "status": _sizes(node)})
    return found


def _pool(node: Obj) -> str:
    return pool_of(node["metadata"].get("labels") or EMPTY)


def _sizes(node: Obj) -> Obj:
    return {key: (node.get("status") or EMPTY).get(key) or {} for key in _SIZES}


def _taints(node: Obj) -> list[Obj]:
    """Return the taints that the node controller does not manage."""
    taints = (node.get("spec") or EMPTY).get("taints") or ()
    return [
        {key: taint[key] for key in ("key", "value", "effect") if taint.get(key)}
        for taint in taints
        if (taint["key"], taint["effect"]) not in MANAGED_TAINTS
    ]
