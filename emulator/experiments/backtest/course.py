"""The course of a cluster's pods and nodes. The recording and the replay are both measured by this one class."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from apiserver.model.core.pod import FINISHED_PHASES
from apiserver.model.objects import EMPTY, Obj
from emulator.scenario.replay.lineage import Lineage
from emulator.scenario.replay.nodes import is_ready
from emulator.scenario.replay.removals import wanted_pods
from emulator.spec.replay import Identity, identity_of, owner_of

LEVELS = ("pendingPods", "nodes", "schedulableNodes")

_MOST_LACKING = 1_000_000  # `replicas` may be far beyond what any cluster holds


@dataclass(slots=True)
class PodTimes:
    """When a pod that was created during the recording reached each stage."""

    owner: Identity  # or the pod itself, if it has none
    wanted: float
    created: float
    bound: float | None = None
    started: float | None = None
    ended: float | None = None


@dataclass(slots=True)
class _Owner:
    """How many pods an owner wants and has, and since when it has lacked each of the others."""

    wanted: int = 0
    active: int = 0
    lacking: deque[float] = field(default_factory=deque)

    def settle(self, now: float) -> None:
        missing = max(0, self.wanted - self.active)
        self.lacking.extend([now] * (min(missing, _MOST_LACKING) - len(self.lacking)))
        while len(self.lacking) > missing:
            self.lacking.pop()


class Course:
    """Is shown each state of each object. `levels` has the steps of each level, as its times and new values."""

    def __init__(self) -> None:
        self.pods: dict[str, PodTimes] = {}  # by UID
        self.levels: dict[str, list[tuple[float, int]]] = {name: [(0.0, 0)] for name in LEVELS}
        self._lineage = Lineage()
        self._owners: dict[Identity, _Owner] = defaultdict(_Owner)
        self._active: dict[str, Identity | None] = {}  # the owners of the pods that have not ended, by the pod's UID
        self._known: set[str] = set()
        self._members: dict[str, set[str]] = {name: set() for name in LEVELS}

    def take(self, obj: Obj, now: float, is_gone: bool = False, is_listed: bool = False) -> None:
        if obj["kind"] == "Pod":
            self._take_pod(obj, now, is_gone, is_listed)
        elif obj["kind"] == "Node":
            name, is_usable = obj["metadata"]["name"], not is_gone and is_ready(obj)
            has_joined = is_listed or is_usable or name in self._members["nodes"]
            self._count("nodes", name, has_joined and not is_gone, now)
            self._count(
                "schedulableNodes", name, is_usable and not (obj.get("spec") or EMPTY).get("unschedulable"), now
            )
        else:
            self._lineage.add(obj)
            if (wanted := wanted_pods(obj)) is not None:
                owner = self._owners[identity_of(obj)]
                owner.wanted = 0 if is_gone else wanted
                owner.settle(now)

    def pods_by_workload(self) -> Counter[Identity]:
        return Counter(self._lineage.workload_of(pod.owner) for pod in self.pods.values())

    def _take_pod(self, obj: Obj, now: float, is_gone: bool, is_listed: bool) -> None:
        metadata, phase = obj["metadata"], (obj.get("status") or EMPTY).get("phase", "Pending")
        uid = metadata.get("uid") or str(identity_of(obj))
        has_ended = is_gone or phase in FINISHED_PHASES or "deletionTimestamp" in metadata
        if uid not in self._known:
            self._known.add(uid)
            owner, wanted = owner_of(obj), now
            if owner:
                state = self._owners[owner]
                state.active += 1
                wanted = state.lacking.popleft() if state.lacking else now
            self._active[uid] = owner
            if not is_listed:
                self.pods[uid] = PodTimes(owner or identity_of(obj), wanted, now)
        if uid not in self._active:
            return
        self._count("pendingPods", uid, phase == "Pending" and not has_ended, now)
        if times := self.pods.get(uid):
            if times.bound is None and obj["spec"].get("nodeName"):
                times.bound = now
            if times.started is None and (phase == "Running" or (phase in FINISHED_PHASES and _has_run(obj))):
                times.started = now
            times.ended = now if has_ended else None
        if has_ended and (owner := self._active.pop(uid)):
            self._owners[owner].active -= 1
            self._owners[owner].settle(now)

    def _count(self, level: str, member: str, is_in: bool, now: float) -> None:
        members = self._members[level]
        if is_in != (member in members):
            members ^= {member}
            self.levels[level].append((now, len(members)))


def _has_run(pod: Obj) -> bool:
    """A kubelet may report a short pod only once it has finished."""
    states = (each.get("state") or EMPTY for each in pod["status"].get("containerStatuses") or ())
    return any((state.get("terminated") or EMPTY).get("startedAt") for state in states)
