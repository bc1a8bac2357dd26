"""The pods that an object asks for and that do not exist yet, each with the cause that holds it back."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from apiserver.model.change import Change
from apiserver.model.core.fit import is_misfit_reason
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import DAEMON_SETS, DEPLOYMENTS, EVENTS, JOBS, REPLICA_SETS
from apiserver.model.objects import EMPTY, Obj, controller_of, key_of
from emulator.measure.meters.job_life import CustomJob
from emulator.measure.meters.waiting.causes import CONFLICTS, CONTROLLER, QUOTA, UNCOUNTED, WaitingPods
from emulator.measure.meters.waiting.wanted import WantedPods

_JOB_IS_OVER = frozenset(("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"))


@dataclass(slots=True)
class _Owner:
    wanted: int = 0  # the number of pods that the owner wants at one time
    completions: int | None = None  # of a Job
    is_job: bool = False
    is_queued: bool = False  # an add-on's queue does not let the owner have pods yet
    live: int = 0
    succeeded: int = 0
    cause: str | None = CONTROLLER  # None in a backoff after a failure, which is no part of a time to start
    missing: int = 0
    counted_in: WaitingPods | None = None
    is_managed: bool = False  # an add-on's queue has taken the Job up, even if the Job has no label of a queue
    exists: bool = False
    obj: Obj | None = None
    hands_over: bool = False  # another object makes the pods, or a controller that is not followed


class UncreatedPods:
    """Follows Jobs, ReplicaSets and DaemonSets, and a Deployment until it has a ReplicaSet."""

    watches = (JOBS, REPLICA_SETS, DEPLOYMENTS, DAEMON_SETS, EVENTS)

    def __init__(self, causes: dict[str, WaitingPods], wanted: WantedPods | None) -> None:
        self.queue_labels: set[str] = set()  # a suspended Job with one of these labels waits in an add-on's queue
        self.held_by_quota = 0  # pods
        self._causes, self._wanted = causes, wanted
        self._owners: dict[str, _Owner] = defaultdict(_Owner)  # by UID
        self._owner_of: dict[str, str] = {}  # by the UID of each live pod
        self._on_quota: Callable[[str, Obj | None, float], None] | None = None

    def report_quota_to(self, listener: Callable[[str, Obj | None, float], None], now: float) -> None:
        """Call the listener with the UID and object of each owner that a quota holds back, and with None afterwards."""
        self._on_quota = listener
        for uid, owner in self._owners.items():
            if owner.counted_in is self._causes[QUOTA]:
                listener(uid, owner.obj, now)

    def changed(self, change: Change, custom: CustomJob | None) -> None:
        obj = change.object
        if change.resource == EVENTS:
            if obj.get("reason") == "FailedCreate" and "quota" in obj.get("message", ""):
                self._set_cause((obj.get("involvedObject") or EMPTY).get("uid", ""), QUOTA, change.time)
            return
        uid = obj["metadata"]["uid"]
        owner = self._owners[uid]
        owner.obj, owner.hands_over = obj, custom is not None or change.resource == DEPLOYMENTS
        if change.type == "DELETED" or "deletionTimestamp" in obj["metadata"]:
            owner.wanted, owner.exists = 0, False
        elif change.resource == JOBS:
            _read_job(owner, obj, self.queue_labels)
        elif custom:
            is_held = custom.is_suspended and not self.queue_labels.isdisjoint(obj["metadata"].get("labels") or EMPTY)
            owner.exists, owner.is_queued = True, (custom.is_queued or is_held) and not owner.live
            owner.wanted = custom.pods * owner.is_queued
        else:
            owner.exists = True
            self._read_other(owner, change)
        self._count(uid, owner, change.time)
        if self._wanted and change.resource != JOBS:
            _end_expectations(self._wanted, uid, owner, change)

    def count_as_queued(self, uid: str, now: float) -> None:
        """Count the pods of this Job as waiting for quota whenever the Job is suspended."""
        if (owner := self._owners.get(uid)) and owner.is_job and owner.exists and owner.obj:
            owner.is_managed = True
            _read_job(owner, owner.obj, self.queue_labels)
            self._count(uid, owner, now)

    def pod_created(self, pod: Pod, now: float) -> None:
        if pod.owner:
            uid = self._owner_of[pod.uid] = pod.owner["uid"]
            owner = self._owners[uid]
            owner.live += 1
            self._count(uid, owner, now)

    def has_suspended_owner(self, pod: Pod) -> bool:
        owner = self._owners.get(pod.owner["uid"]) if pod.owner else None
        return bool(owner and owner.obj and (owner.is_queued or owner.obj["spec"].get("suspend") is True))

    def pod_left(self, pod: Pod, now: float) -> None:
        """Note that the pod is terminating or has ended. Only the first call for a pod counts."""
        if (uid := self._owner_of.pop(pod.uid, None)) is None:
            return
        owner = self._owners[uid]
        owner.live -= 1
        if pod.phase == "Succeeded":
            owner.succeeded += 1
        elif is_misfit_reason(pod.reason):
            owner.cause = CONFLICTS
        elif owner.is_job and not owner.is_queued:
            owner.cause = None
        if self._wanted:
            self._wanted.pod_left(uid, pod, owner.is_job or owner.live < _replicas_of(owner))
        self._count(uid, owner, now)

    def _read_other(self, owner: _Owner, change: Change) -> None:
        spec, status = change.object["spec"], change.object.get("status") or EMPTY
        if change.resource == REPLICA_SETS:
            # A ReplicaSet's status also counts the pods that the ReplicaSet has adopted.
            has_all_pods = status.get("replicas", 0) >= spec["replicas"] > owner.live and owner.cause == CONTROLLER
            owner.wanted = 0 if has_all_pods else spec["replicas"]
            if (deployment := controller_of(change.object)) and (above := self._owners.get(deployment["uid"])):
                above.completions = 0
                self._count(deployment["uid"], above, change.time)
        elif change.resource == DEPLOYMENTS:
            owner.wanted = 0 if spec.get("paused") or status.get("observedGeneration") else spec["replicas"]
        else:
            owner.wanted = status.get("desiredNumberScheduled", 0)

    def _set_cause(self, uid: str, cause: str, now: float) -> None:
        if owner := self._owners.get(uid):
            owner.cause = cause
            self._count(uid, owner, now)

    def _count(self, uid: str, owner: _Owner, now: float) -> None:
        wanted = owner.wanted
        if owner.completions is None:
            wanted = 0 if owner.is_job and owner.succeeded else wanted
        elif (left := owner.completions - owner.succeeded) < wanted:
            wanted = left
        if (missing := wanted - owner.live if wanted > owner.live else 0) or owner.missing:
            cause = QUOTA if owner.is_queued and not owner.live else owner.cause
            if self._on_quota and (cause == QUOTA or owner.counted_in is self._causes[QUOTA]):
                self._on_quota(uid, owner.obj if missing and cause == QUOTA else None, now)
            if owner.counted_in:
                owner.counted_in.step(-owner.missing, now)
                if owner.counted_in.cause == QUOTA:
                    self.held_by_quota -= owner.missing
            owner.missing, owner.counted_in = missing, self._causes[cause] if cause and missing else None
            if owner.counted_in:
                owner.counted_in.step(missing, now)
                if cause == QUOTA:
                    self.held_by_quota += missing
            if self._wanted and owner.obj:
                self._wanted.count(uid, owner.obj, missing, cause or UNCOUNTED, owner.hands_over, now)
        if not missing:
            owner.cause = CONTROLLER
            if not (owner.exists or owner.live):
                del self._owners[uid]
                if self._wanted:
                    self._wanted.expect_no_replacements(uid)


def _replicas_of(owner: _Owner) -> int:
    return int(owner.obj["spec"].get("replicas", owner.wanted)) if owner.exists and owner.obj else 0


def _end_expectations(wanted: WantedPods, uid: str, owner: _Owner, change: Change) -> None:
    """Make sure that a later scale-up is taken neither for a replacement nor for a pod that was wanted before."""
    if owner.hands_over and not owner.exists:
        wanted.give_up(key_of(change.object))
    elif change.resource == REPLICA_SETS:
        if deployment := controller_of(change.object):
            wanted.give_up(f"{change.object['metadata']['namespace']}/{deployment['name']}")
        if owner.live >= _replicas_of(owner):
            wanted.expect_no_replacements(uid)


def _read_job(owner: _Owner, job: Obj, queue_labels: set[str]) -> None:
    spec, status = job["spec"], job.get("status") or EMPTY
    if not owner.exists:
        owner.succeeded = max(owner.succeeded, status.get("succeeded", 0))
    owner.exists = owner.is_job = True
    owner.wanted, owner.completions = spec["parallelism"], spec.get("completions")
    owner.is_queued = is_suspended = spec.get("suspend", False)
    if is_suspended and not owner.is_managed and queue_labels.isdisjoint(job["metadata"].get("labels") or EMPTY):
        owner.wanted = 0
    for condition in status.get("conditions") or ():
        if condition.get("type") in _JOB_IS_OVER and condition.get("status") == "True":
            owner.wanted = 0
