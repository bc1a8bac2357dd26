"""What must hold in every run, checked from the stored objects alone and with books of its own."""

from collections import defaultdict

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import Pod, as_allocated, held, parse_pod
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources, add_resources, is_extended
from emulator.measure.meter import Meter
from emulator.spec.plan import Plan

MAX_REPORTED = 100

# A kubelet hears of a change to its node late, and until then rightly admits by the former size.
_STALE_NODE_SECONDS = 60.0


class _Known(Struct, gc=False):
    pod: Pod
    bound: float = 0.0


class InvariantChecker(Meter):
    watches = (PODS, NODES)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._violations: list[str] = []
        self._pods: dict[str, _Known] = {}
        self._running: dict[str, Resources] = defaultdict(dict)  # by node
        self._allocatable: dict[str, Resources] = {}
        self._former: dict[str, list[tuple[float, Resources]]] = defaultdict(list)  # each until when

    def changed(self, change: Change) -> None:
        if change.resource == NODES:
            self._node_changed(change)
            return
        pod = change.value if change.parser is parse_pod else change.parsed(parse_pod)
        known = self._pods.get(change.key)
        if pod.resizing:  # a size that is only desired has not been admitted
            pod = as_allocated(pod)
        if known is None:
            known, old = _Known(pod, change.time), None
            self._pods[change.key] = known
        else:
            old, known.pod = known.pod, pod
            if old.node != pod.node:
                known.bound = change.time
                if old.node:
                    self._report(change.time, f"pod {change.key} was bound to {old.node}, then to {pod.node!r}")
            if old.phase == "Running":
                add_resources(self._running[old.node], held(old), -1)
        if change.type == "DELETED":
            del self._pods[change.key]
        elif pod.phase == "Running":
            add_resources(self._running[pod.node], held(pod))
            if old and old.phase != "Running":
                self._check_admission(known, change.time)
            elif old and old.shape is not pod.shape and _has_grown(old, pod):
                known.bound = change.time
                self._check_admission(known, change.time)

    def audit(self, end: float, stored: dict[str, Obj], recorded: set[str], counts: dict[str, int]) -> Obj:
        """`recorded` has the keys of the pods that the result holds to be unfinished."""
        unfinished = {key for key, known in self._pods.items() if not known.pod.finished}
        lost = (stored.keys() ^ self._pods.keys()) | (unfinished ^ recorded)
        found = [f"at {end:g} s: pod {key} is not accounted for" for key in sorted(lost)]
        fates = sum(counts[name] for name in ("succeeded", "failed", "pending", "running", "deleted"))
        if fates != counts["created"]:
            found.append(f"at {end:g} s: {counts['created']} pods were created, and {fates} are accounted for")
        return {"invariants": {"violations": (self._violations + found)[:MAX_REPORTED]}}

    def _node_changed(self, change: Change) -> None:
        before, after = self._allocatable.get(change.key), change.parsed(parse_node).allocatable
        if before is not None and before != after:
            self._former[change.key].append((change.time, before))
        self._allocatable[change.key] = after

    def _check_admission(self, known: _Known, now: float) -> None:
        pod = known.pod
        if pod.node not in self._allocatable:
            return  # its status came from somebody other than a kubelet
        if excess := self._excess(pod, self._allocatable[pod.node]):
            former = self._former.get(pod.node, ())
            if all(self._excess(pod, size) for until, size in former if known.bound < until + _STALE_NODE_SECONDS):
                self._report(now, f"admitting pod {pod.key} took node {pod.node} past its allocatable {excess}")

    def _excess(self, pod: Pod, allocatable: Resources) -> str | None:
        running = self._running[pod.node]
        for name in held(pod):
            if running[name] > allocatable.get(name, 0) and (name in allocatable or not is_extended(name)):
                return name
        return None

    def _report(self, now: float, text: str) -> None:
        if len(self._violations) < MAX_REPORTED:
            self._violations.append(f"at {now:g} s: {text}")


def _has_grown(old: Pod, new: Pod) -> bool:
    """By the word of its kubelet, which reports what it has allocated."""
    reported = "containerStatuses" in new.raw["status"] and old.raw["spec"] == new.raw["spec"]
    return reported and any(amount > old.shape.requests.get(name, 0) for name, amount in new.shape.requests.items())
