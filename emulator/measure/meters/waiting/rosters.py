"""Counts the pods that an owner lacks, for owners that make a pod only once its name is free and its turn has come."""

from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Obj, condition_of
from emulator.measure.meters.job_life import CustomJob

# UncreatedPods counts the live pods of these kinds, and of the kinds of this version.
_COUNTED_KINDS, _COUNTED_VERSION = ("ReplicaSet", "ReplicationController", "DaemonSet"), "batch/v1"


class _Ordinals:
    """Which ordinals of a StatefulSet have a pod, and which of them a ready one."""

    def __init__(self, stateful_set: Obj) -> None:
        self.spec = spec = stateful_set["spec"]
        start = (spec.get("ordinals") or EMPTY).get("start", 0)
        self._name, self._range = stateful_set["metadata"]["name"], range(start, start + spec["replicas"])
        self._taken, self._ready = set[int](), set[int]()
        self._first_unready = start
        self.available = 0  # pods, as the StatefulSet's status has it

    def put(self, pod: Pod, exists: bool) -> None:
        parent, _, number = pod.name.rpartition("-")
        if parent != self._name or not number.isdecimal() or (ordinal := int(number)) not in self._range:
            return
        is_taken = exists and (pod.terminating or not pod.finished)  # the controller replaces a finished pod at once
        (self._taken.add if is_taken else self._taken.discard)(ordinal)
        if is_taken and not pod.terminating and (condition_of(pod.raw, "Ready") or EMPTY).get("status") == "True":
            self._ready.add(ordinal)
            while self._first_unready in self._ready:
                self._first_unready += 1
        else:
            self._ready.discard(ordinal)
            self._first_unready = min(self._first_unready, ordinal)

    def missing(self) -> int:
        if self.spec.get("podManagementPolicy") == "Parallel":
            return len(self._range) - len(self._taken)
        # No change of a pod marks the end of `minReadySeconds`, but the status that the controller then writes does.
        if self.spec.get("minReadySeconds") and self.available < len(self._ready):
            return 0
        return int(self._first_unready in self._range and self._first_unready not in self._taken)


class Roster:
    """One owner's pods, until they are gone, and the objects that make pods for it."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}  # by UID
        self.children: dict[str, int] = {}  # by UID: the number of pods that each stands for
        self.delegated = 0  # the sum of those numbers
        self.rule: _Ordinals | CustomJob | None = None  # None unless the owner exists

    def read_stateful_set(self, stateful_set: Obj) -> None:
        if not (isinstance(self.rule, _Ordinals) and self.rule.spec == stateful_set["spec"]):
            self.rule = _Ordinals(stateful_set)
            for pod in self.pods.values():
                self.rule.put(pod, exists=True)
        self.rule.available = (stateful_set.get("status") or EMPTY).get("availableReplicas", 0)

    def missing(self) -> int:
        if isinstance(self.rule, _Ordinals):
            return self.rule.missing()
        if self.rule is None or (missing := self.rule.due - len(self.pods) - self.delegated) <= 0:
            return 0
        return max(0, missing - self.rule.not_yet(self.pods.values())) if self.rule.not_yet else missing


class Rosters:
    """The rosters by their owners' UIDs. Pods and children may come before their owner, as in a dump."""

    def __init__(self) -> None:
        self._rosters: dict[str, Roster] = {}
        self.owner_of: dict[str, str] = {}  # by the UID of each pod and child

    def of(self, uid: str) -> Roster:
        return self._rosters.get(uid) or self._rosters.setdefault(uid, Roster())

    def close(self, uid: str) -> None:
        """Note that the owner is being deleted, or is gone."""
        self.of(uid).rule = None
        self._drop_if_empty(uid)

    def put_pod(self, pod: Pod, exists: bool = True) -> list[str]:
        """Take in a pod's change, and return the UIDs of the owners that it concerns."""
        owner = pod.owner
        if not exists or (owner and (owner["kind"] in _COUNTED_KINDS or owner.get("apiVersion") == _COUNTED_VERSION)):
            owner = None
        concerned = self._move(pod.uid, owner["uid"] if owner else None)
        for uid in concerned:
            roster, is_its_own = self.of(uid), self.owner_of.get(pod.uid) == uid
            if is_its_own:
                roster.pods[pod.uid] = pod
            else:
                del roster.pods[pod.uid]
            if isinstance(roster.rule, _Ordinals):
                roster.rule.put(pod, is_its_own)
            self._drop_if_empty(uid)
        return concerned

    def put_child(self, child: str, owner: str | None, pods: int) -> list[str]:
        """Take in a child's change, and return the UIDs of the owners that it concerns.

        A child that is scaled down, as by Ray's autoscaler, still stands for the pods that its owner asked of it.
        """
        concerned = self._move(child, owner)
        for uid in concerned:
            roster = self.of(uid)
            before = roster.children.pop(child, 0)
            if uid == owner:
                roster.children[child] = pods and max(pods, before)
            roster.delegated += roster.children.get(child, 0) - before
            self._drop_if_empty(uid)
        return concerned

    def _move(self, uid: str, owner: str | None) -> list[str]:
        before = self.owner_of.pop(uid, None)
        if owner:
            self.owner_of[uid] = owner
        return [each for each in (before if before != owner else None, owner) if each]

    def _drop_if_empty(self, uid: str) -> None:
        if (roster := self._rosters[uid]).rule is None and not (roster.pods or roster.children):
            del self._rosters[uid]
