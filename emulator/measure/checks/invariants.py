"""Checks what must hold in every run, from the stored objects alone and independently of the other meters."""

from collections import Counter, defaultdict
from typing import TypedDict

from msgspec import Struct

from apiserver.model.change import Change
from apiserver.model.core.gpus.values import WHOLE, device_name
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import Pod, as_allocated, held, parse_pod
from apiserver.model.kinds import NODES, PODS
from apiserver.model.values.quantity import Resources, add_resources, is_extended
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, Shared
from emulator.measure.meters.pods import PodMeter
from emulator.spec.figures import Invariants
from emulator.spec.plan import Plan

MAX_REPORTED = 100

# A kubelet hears of a change to its node late, and until then rightly admits by the former size.
_STALE_NODE_SECONDS = 60.0


class _Known(Struct, gc=False):
    pod: Pod
    bound: float = 0.0


class InvariantFigures(TypedDict):
    """The result's fields that come from InvariantChecker."""

    invariants: Invariants


class InvariantChecker(Meter):
    """Gives `invariants`."""

    position = 170
    shows = (Figure("invariants"),)
    watches = (PODS, NODES)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._cache, self._pod_meter = shared.cache, shared.meter(PodMeter)
        self._violations: list[str] = []
        self._pods: dict[str, _Known] = {}
        self._running: dict[str, Resources] = defaultdict(dict)  # by node
        self._on_devices: Counter[tuple[str, int]] = Counter()  # running pods' thousandths, by node and device
        self._allocatable: dict[str, Resources] = {}
        self._former: dict[str, list[tuple[float, Resources]]] = defaultdict(list)  # earlier sizes, with their ends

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
                    self.report(change.time, f"pod {change.key} was bound to {old.node}, then to {pod.node!r}")
            if old.phase == "Running":
                add_resources(self._running[old.node], held(old), -1)
                for device, milli in old.gpus:
                    self._on_devices[old.node, device] -= milli
        if change.type == "DELETED":
            del self._pods[change.key]
        elif pod.phase == "Running":
            add_resources(self._running[pod.node], held(pod))
            if pod.gpus:
                self._count_devices(old, pod, change.time)
            if old and old.phase != "Running":
                self._check_admission(known, change.time)
            elif old and old.shape is not pod.shape and _has_grown(old, pod):
                known.bound = change.time
                self._check_admission(known, change.time)

    def figures(self, end: float) -> InvariantFigures:
        """Return the violations so far, and any pod on which the store, PodMeter and this checker disagree."""
        stored, counts = self._cache.objects(PODS), self._pod_meter.counts
        recorded = {life.pod.key for life in self._pod_meter.unfinished.values()}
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

    def _count_devices(self, old: Pod | None, pod: Pod, now: float) -> None:
        for device, milli in pod.gpus:
            self._on_devices[pod.node, device] += milli
        for device in sorted(dict(pod.gpus)) if old and old.phase != "Running" else ():
            if (total := self._on_devices[pod.node, device]) > WHOLE:
                name = f"{device_name(device)} of node {pod.node}"
                self.report(now, f"admitting pod {pod.key} took {name} to {total} thousandths")

    def _check_admission(self, known: _Known, now: float) -> None:
        pod = known.pod
        if pod.node not in self._allocatable:
            return  # the pod's status came from somebody other than a kubelet
        if excess := self._excess(pod, self._allocatable[pod.node]):
            former = self._former.get(pod.node, ())
            if all(self._excess(pod, size) for until, size in former if known.bound < until + _STALE_NODE_SECONDS):
                self.report(now, f"admitting pod {pod.key} took node {pod.node} past its allocatable {excess}")

    def _excess(self, pod: Pod, allocatable: Resources) -> str | None:
        running = self._running[pod.node]
        for name in held(pod):
            if running[name] > allocatable.get(name, 0) and (name in allocatable or not is_extended(name)):
                return name
        return None

    def report(self, now: float, text: str) -> None:
        """Record a violation. A meter that checks an invariant of its own calls this."""
        if len(self._violations) < MAX_REPORTED:
            self._violations.append(f"at {now:g} s: {text}")


def _has_grown(old: Pod, new: Pod) -> bool:
    """Return whether the pod's kubelet reports that it has allocated more to the pod."""
    reported = "containerStatuses" in new.raw["status"] and old.raw["spec"] == new.raw["spec"]
    return reported and any(amount > old.shape.requests.get(name, 0) for name, amount in new.shape.requests.items())
