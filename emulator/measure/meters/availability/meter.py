"""Each workload's ready replicas, and each drain's outcome. docs/guides/what-if.md defines the figures."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from apiserver.model.change import Change
from apiserver.model.core.pod import WORKLOAD, Pod, is_daemon, parse_pod
from apiserver.model.kinds import (
    DAEMON_SETS,
    DEPLOYMENTS,
    NODES,
    REPLICA_SETS,
    REPLICATION_CONTROLLERS,
    STATEFUL_SETS,
)
from apiserver.model.objects import EMPTY, OWNER_ABSENT, Obj, condition_of, controller_of
from apiserver.model.samples import Blocked, Draining, Evicted, Sample
from apiserver.model.values.listing import first_few
from emulator.measure.figure import Figure
from emulator.measure.meter import Meter, PodLife, Shared, rounded
from emulator.measure.meters.availability.blocking import Blocking
from emulator.measure.meters.availability.replicas import ReplicaHistory
from emulator.measure.meters.availability.tables import TABLES
from emulator.measure.styles import seconds
from emulator.spec.figures import Availability, DrainOutcome
from emulator.spec.plan import Plan

WORKLOAD_KINDS = {
    DEPLOYMENTS: "Deployment",
    STATEFUL_SETS: "StatefulSet",
    DAEMON_SETS: "DaemonSet",
    REPLICA_SETS: "ReplicaSet",
    REPLICATION_CONTROLLERS: "ReplicationController",
}

_OWNER_KINDS = frozenset(WORKLOAD_KINDS.values())
_MOST_DELETED = 1000  # generated workloads that are kept after their deletion, as they were disturbed


@dataclass(slots=True, eq=False)
class _Owner:
    """A controller of pods, known by its UID. A dump may list its pods before it."""

    uid: str
    ready: int = 0  # with the pods of its ReplicaSets
    deployment: "_Owner | None" = None  # of a ReplicaSet
    history: ReplicaHistory | None = None  # of an owner that is a workload
    is_gone: bool = False

    def add(self, pods: int, now: float) -> None:
        self.ready += pods
        if self.history:
            self.history.advance(now)
            self.history.ready = self.ready
        if self.deployment:
            self.deployment.add(pods, now)


@dataclass(slots=True)
class _Drain:
    progress: Draining
    evicted: int = 0
    lost: list[str] = field(default_factory=list)  # evicted pods that have no controller
    blocking: Blocking = field(default_factory=Blocking)


def _had_disruption(result: Mapping[str, Any]) -> bool:
    return bool(result.get("drains") or result.get("availability", EMPTY).get("withOutage"))


class AvailabilityFigures(TypedDict):
    """The result's fields that come from AvailabilityMeter."""

    availability: Availability
    drains: list[DrainOutcome]


class AvailabilityMeter(Meter):
    """Gives `availability` and `drains`. It counts ready pods itself, as a controller's status may be stale."""

    position = 165
    shows = (
        Figure("availability.withOutage", "workloads that lost replicas", position=92, when=_had_disruption),
        Figure("availability.down", "workloads with none ready", position=93, hides_zero=True, when=_had_disruption),
        Figure("availability.neverComplete", "workloads never complete", position=94, hides_zero=True),
        *(
            Figure(f"availability.workloads.*.{name}", style=seconds)
            for name in ("secondsBelowWanted", "secondsDown", "blockedSeconds", "blockedBy")
        ),
        Figure("drains"),
    )
    tables = TABLES
    watches = (*WORKLOAD_KINDS, NODES)
    samples = (Draining, Evicted, Blocked)
    dormant = ("pod_changed",)  # until the first workload

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._lives = shared.lives
        self._histories: dict[str, ReplicaHistory] = {}  # by the workload's name in the result
        self._owners: dict[str, _Owner] = {}
        self._ready: dict[str, str] = {}  # each ready pod's owner, both by UID
        self._deleted_node = ""  # set while the pods of a node that was just deleted are reported
        self._deleted_kept, self._dropped = 0, Counter[str]()
        self._drains: dict[int, _Drain] = {}
        self._blocked: dict[tuple[int, str], tuple[str, list[Blocking]]] = {}  # by drain and pod

    def pod_changed(self, change: Change) -> None:
        pod: Pod = change.value if change.parser is parse_pod else change.parsed(parse_pod)
        if (pod.owner and pod.owner["kind"] in _OWNER_KINDS) or pod.uid in self._ready:
            self._recount(pod, change.type == "DELETED" or self._lives[change.key].on_dead_node, change.time)

    def node_died_or_returned(self, life: PodLife, now: float) -> None:
        if self.dormant:
            return
        pod, was_ready = life.pod, life.pod.uid in self._ready
        self._recount(pod, life.on_dead_node, now)
        # A DaemonSet wants no pod on a node that is gone, though its status says so only a moment later.
        if was_ready and pod.node == self._deleted_node and is_daemon(pod) and (history := self._history_of(pod.key)):
            history.wanted = max(0, history.wanted - 1)

    def changed(self, change: Change) -> None:
        if change.resource == NODES:
            self._deleted_node = change.key if change.type == "DELETED" else ""
            return
        if self.dormant:
            self.wake()
            for life in self._lives.values():
                self._recount(life.pod, life.on_dead_node or life.ended is not None, change.time)
        obj, now, uid = change.object, change.time, change.object["metadata"]["uid"]
        owner, deployment = self._owner(uid), _deployment_of(obj) if change.resource == REPLICA_SETS else None
        if deployment != (owner.deployment and owner.deployment.uid):
            parent = self._owner(deployment) if deployment else None
            for each, pods in ((owner.deployment, -owner.ready), (parent, owner.ready)):
                if each:
                    each.add(pods, now)
            owner.deployment = parent
        owner.is_gone = change.type == "DELETED"
        if deployment or owner.is_gone or "deletionTimestamp" in obj["metadata"]:
            self._close(owner, change)
        else:
            self._follow(owner, change)
        self._forget_if_unused(uid)

    def sampled(self, sample: Sample) -> None:
        if isinstance(sample, Draining):
            self._drains.setdefault(sample.number, _Drain(sample)).progress = sample
        elif isinstance(sample, Evicted) and (drain := self._drains.get(sample.drain)):
            drain.evicted += 1
            drain.lost += [] if sample.has_controller else [sample.pod]
        elif isinstance(sample, Blocked) and (drain := self._drains.get(sample.drain)):
            budget, affected = self._blocked.pop((sample.drain, sample.pod), ("", []))
            for blocking in affected:
                blocking.add(budget, -1, sample.time)
            if sample.budget:
                history, budget = self._history_of(sample.pod), sample.budget.removeprefix("default/")
                affected = [drain.blocking, *([history.blocking] if history else [])]
                self._blocked[sample.drain, sample.pod] = budget, affected
                for blocking in affected:
                    blocking.add(budget, 1, sample.time)

    def figures(self, end: float) -> AvailabilityFigures:
        workloads = {name: history.entry(end) for name, history in sorted(self._histories.items())}
        counts = sum(map(_counts_of, workloads.values()), self._dropped)
        return {
            "availability": {
                "withOutage": counts["withOutage"],
                "down": counts["down"],
                "neverComplete": counts["neverComplete"],
                "workloads": workloads,
            },
            "drains": [_outcome(drain, end) for _, drain in sorted(self._drains.items())],
        }

    def notes(self, end: float) -> list[str]:
        notes = []
        for drain in self._drains.values():
            step, progress = f"{drain.progress.verb} {drain.progress.target}", drain.progress
            if progress.failure:
                notes.append(f"{step} failed: {progress.failure}")
            if budgets := drain.blocking.current:
                notes.append(f"{step} is still blocked at the end, by the disruption budget {first_few(budgets)}.")
            elif progress.end is None:
                notes.append(f"{step} has not finished: it still waits for a pod to go, or for a node to join.")
            if drain.lost:
                notes.append(f"{step} evicted pods that no controller replaces: {first_few(drain.lost)}.")
        return notes

    def _owner(self, uid: str) -> _Owner:
        return self._owners.get(uid) or self._owners.setdefault(uid, _Owner(uid))

    def _forget_if_unused(self, uid: str) -> None:
        if (owner := self._owners[uid]).is_gone and (not owner.ready or not owner.deployment):
            del self._owners[uid]

    def _recount(self, pod: Pod, is_gone: bool, now: float) -> None:
        owner = None
        if pod.owner and pod.owner["kind"] in _OWNER_KINDS and not (is_gone or pod.terminating or pod.finished):
            owner = pod.owner["uid"] if (condition_of(pod.raw, "Ready") or EMPTY).get("status") == "True" else None
        if owner == (before := self._ready.get(pod.uid)):
            return
        if before:
            del self._ready[pod.uid]
            if before in self._owners:
                self._owners[before].add(-1, now)
                self._forget_if_unused(before)
        if owner:
            self._ready[pod.uid] = owner
            self._owner(owner).add(1, now)

    def _follow(self, owner: _Owner, change: Change) -> None:
        if (history := owner.history) is None:
            history = owner.history = self._histories.setdefault(_name_of(change), ReplicaHistory(self.plan))
            history.begin(change.time)
        history.advance(change.time)
        history.ready, history.wanted = owner.ready, _wanted(change)

    def _close(self, owner: _Owner, change: Change) -> None:
        """Stop following a workload. A generated one is forgotten, so that memory follows those that exist."""
        history, owner.history = owner.history, None
        if history is None:
            return
        history.advance(change.time)
        history.is_deleted = True
        if WORKLOAD in (change.object["metadata"].get("labels") or EMPTY):
            if history.was_disturbed and self._deleted_kept < _MOST_DELETED:
                self._deleted_kept += 1
            else:
                self._dropped += _counts_of(self._histories.pop(_name_of(change)).entry(change.time))

    def _history_of(self, pod: str) -> ReplicaHistory | None:
        reference = life.pod.owner if (life := self._lives.get(pod)) else None
        owner = self._owners.get(reference["uid"]) if reference else None
        return (owner.deployment or owner).history if owner else None


def _name_of(change: Change) -> str:
    """Return a workload's name as an `expect` line names its object: KIND/NAME, or KIND/NAMESPACE/NAME."""
    return f"{WORKLOAD_KINDS[change.resource].lower()}/{change.key.removeprefix('default/')}"


def _wanted(change: Change) -> int:
    if change.resource == DAEMON_SETS:
        return int((change.object.get("status") or EMPTY).get("desiredNumberScheduled", 0))
    return int(change.object["spec"].get("replicas", 1))


def _deployment_of(replica_set: Obj) -> str | None:
    """Return the UID of the ReplicaSet's Deployment, unless a dump has left that out."""
    reference = controller_of(replica_set)
    is_absent = OWNER_ABSENT in (replica_set["metadata"].get("annotations") or EMPTY)
    return reference["uid"] if reference and reference["kind"] == "Deployment" and not is_absent else None


def _counts_of(entry: Mapping[str, Any]) -> Counter[str]:
    has_outage, was_down = entry["outages"] > 0, entry["secondsDown"] > 0 or "secondsDown" in entry["lowerBounds"]
    return Counter(withOutage=has_outage, down=has_outage and was_down, neverComplete=entry["neverComplete"])


def _outcome(drain: _Drain, end: float) -> DrainOutcome:
    progress, is_blocked = drain.progress, bool(drain.blocking.current)
    if progress.end is None:
        outcome = "blocked" if is_blocked else "unfinished"
    else:
        outcome = "failed" if progress.failure else "finished"
    return {
        "name": progress.name,
        "verb": progress.verb,
        "target": progress.target,
        "outcome": outcome,
        "start": round(progress.start, 6),
        "end": rounded(progress.end),
        "seconds": round(max(0.0, (end if progress.end is None else progress.end) - progress.start), 6),
        "nodes": progress.nodes,
        "drained": progress.drained,
        "evicted": drain.evicted,
        "lost": len(drain.lost),
        "failure": progress.failure,
        "blockedSeconds": drain.blocking.seconds(end),
        "blockedBy": drain.blocking.by_budget(end),
        "lowerBounds": ["seconds"] * (progress.end is None) + ["blockedSeconds"] * is_blocked,
    }
