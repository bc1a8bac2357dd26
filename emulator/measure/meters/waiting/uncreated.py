"""The pods that an object asks for and that do not exist yet, each with the cause that holds it back."""

from collections import defaultdict
from collections.abc import Callable

from apiserver.model.apis.volcano import phase_of
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.change import Change
from apiserver.model.core.fit import is_misfit_reason
from apiserver.model.core.pod import Pod
from apiserver.model.errors import is_refused_by_quota
from apiserver.model.kinds import (
    CRON_JOBS,
    DAEMON_SETS,
    DEPLOYMENTS,
    EVENTS,
    JOBS,
    REPLICA_SETS,
    REPLICATION_CONTROLLERS,
    STATEFUL_SETS,
)
from apiserver.model.objects import EMPTY, Obj, controller_of, key_of
from emulator.measure.meters.job_life import CustomJob
from emulator.measure.meters.waiting.causes import CONFLICTS, CONTROLLER, QUOTA, UNCOUNTED, WaitingPods
from emulator.measure.meters.waiting.owners import Owner, pods_at_once, pods_of_next_job
from emulator.measure.meters.waiting.rosters import Rosters
from emulator.measure.meters.waiting.wanted import WantedPods

_REPLICATED = (REPLICA_SETS, REPLICATION_CONTROLLERS)


class UncreatedPods:
    """Follows each object that makes pods. One that makes them through others wants them until those exist."""

    watches = (JOBS, *_REPLICATED, DEPLOYMENTS, DAEMON_SETS, STATEFUL_SETS, CRON_JOBS, VOLCANO_GROUPS, EVENTS)

    def __init__(self, causes: dict[str, WaitingPods], wanted: WantedPods | None, wake: Callable[[], None]) -> None:
        """`wake` asks that `pod_changed` be called from then on, which only an owner with a roster needs."""
        self.queue_labels: set[str] = set()  # a suspended Job with one of these labels waits in an add-on's queue
        self.held_by_quota = 0  # pods
        self._causes, self._wanted, self._wake = causes, wanted, wake
        self._owners: dict[str, Owner] = defaultdict(Owner)  # by UID
        self._owner_of: dict[str, str] = {}  # by the UID of each live pod
        self._rosters = Rosters()
        self._not_enqueued: dict[str, str] = {}  # by the owner's UID: that of its pending Volcano PodGroup
        self._on_quota: Callable[[str, Obj | None, float], None] | None = None

    def report_quota_to(self, listener: Callable[[str, Obj | None, float], None], now: float) -> None:
        """Call the listener with the UID and object of each owner that a quota holds back, and with None afterwards."""
        self._on_quota = listener
        for uid, owner in self._owners.items():
            if owner.counted_in is self._causes[QUOTA]:
                listener(uid, owner.obj, now)

    def changed(self, change: Change, custom: CustomJob | None) -> None:
        obj, resource = change.object, change.resource
        if resource == EVENTS:
            if change.type != "DELETED" and is_refused_by_quota(obj.get("message") or ""):
                self.refused_by_quota((obj.get("involvedObject") or EMPTY).get("uid", ""), change.time)
            return
        if resource == VOLCANO_GROUPS:
            self._group_changed(change)
            return
        metadata = obj["metadata"]
        owner = self._owners[uid := metadata["uid"]]
        owner.obj, owner.hands_over = obj, custom is not None or resource in (DEPLOYMENTS, CRON_JOBS)
        if change.type == "DELETED" or "deletionTimestamp" in metadata:
            owner.wanted, owner.exists = 0, False
            if owner.roster:
                owner.roster = None
                self._rosters.close(uid)
        elif resource == JOBS:
            owner.read_job(obj, self.queue_labels)
        elif custom:
            self._wake()
            owner.read_custom(obj, custom, self._rosters.of(uid), self.queue_labels)
        elif resource == STATEFUL_SETS:
            self._wake()
            owner.exists, owner.roster = True, self._rosters.of(uid)
            owner.roster.read_stateful_set(obj)
        else:
            owner.read_other(change)
        if "ownerReferences" in metadata or uid in self._rosters.owner_of:
            self._child_changed(uid, owner, change, custom)
        self._count(uid, owner, change.time)
        if self._wanted and resource != JOBS:
            _end_expectations(self._wanted, uid, owner, change)

    def refused_by_quota(self, uid: str, now: float) -> None:
        """Note that a ResourceQuota has refused this owner a pod, or an object that would make pods."""
        if owner := self._owners.get(uid):
            if owner.exists and owner.obj and owner.obj["kind"] == "CronJob":
                owner.wanted = pods_of_next_job(owner.obj)
            owner.cause = QUOTA
            self._count(uid, owner, now)

    def count_as_queued(self, uid: str, now: float) -> None:
        """Count the pods of this Job as waiting for quota whenever the Job is suspended."""
        if (owner := self._owners.get(uid)) and owner.is_job and owner.exists and owner.obj:
            owner.is_managed = True
            owner.read_job(owner.obj, self.queue_labels)
            self._count(uid, owner, now)

    def pod_created(self, pod: Pod, now: float) -> None:
        if pod.owner:
            uid = self._owner_of[pod.uid] = pod.owner["uid"]
            owner = self._owners[uid]
            owner.live += 1
            if owner.roster:
                self._rosters.put_pod(pod)
            self._count(uid, owner, now)

    def pod_changed(self, pod: Pod, exists: bool, now: float) -> None:
        for uid in self._rosters.put_pod(pod, exists):
            if (owner := self._owners.get(uid)) and owner.roster:
                if pod.finished and is_misfit_reason(pod.reason):
                    owner.cause = CONFLICTS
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
            self._wanted.pod_left(uid, pod, owner.is_job or owner.live < owner.replicas)
        self._count(uid, owner, now)

    def _child_changed(self, uid: str, child: Owner, change: Change, custom: CustomJob | None) -> None:
        """Count the child's owner first, which thereby hands the pods' waits so far over to the child."""
        parent = None if change.type == "DELETED" else controller_of(change.object)
        if change.resource == REPLICA_SETS or (parent and parent["kind"] == "CronJob"):
            if parent and (above := self._owners.get(parent["uid"])) and not above.roster:
                if change.resource == REPLICA_SETS:
                    above.completions = 0
                elif change.type == "ADDED":
                    above.wanted = 0
                self._count(parent["uid"], above, change.time)
            return
        spec = change.object["spec"]
        if change.resource == JOBS:  # the owner has yet to resume a suspended Job, unless a queue is to do that
            pods = 0 if spec.get("suspend") and child.exists and not child.wanted else pods_at_once(spec)
        else:
            pods = custom.pods if custom else spec.get("replicas", 0)
        for each in self._rosters.put_child(uid, parent["uid"] if parent else None, pods):
            if above := self._owners.get(each):
                self._count(each, above, change.time)

    def _group_changed(self, change: Change) -> None:
        if not (parent := controller_of(group := change.object)):
            return
        uid = parent["uid"]
        if change.type != "DELETED" and phase_of(group) == "Pending":
            self._not_enqueued[uid] = group["metadata"]["uid"]
        elif self._not_enqueued.get(uid) == group["metadata"]["uid"]:
            del self._not_enqueued[uid]
        if (owner := self._owners.get(uid)) and owner.awaits_group:
            self._count(uid, owner, change.time)

    def _count(self, uid: str, owner: Owner, now: float) -> None:
        wanted = owner.wanted
        if owner.roster and not owner.is_queued:
            wanted = owner.live + owner.roster.missing()
        elif owner.completions is None:
            wanted = 0 if owner.is_job and owner.succeeded else wanted
        elif (left := owner.completions - owner.succeeded) < wanted:
            wanted = left
        if (missing := wanted - owner.live if wanted > owner.live else 0) or owner.missing:
            if now < owner.counted_at:  # a sample has overtaken a change, or a change a sample
                now = owner.counted_at
            owner.counted_at = now
            is_held = (owner.is_queued and not owner.live) or (owner.awaits_group and uid in self._not_enqueued)
            cause = QUOTA if is_held else owner.cause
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


def _end_expectations(wanted: WantedPods, uid: str, owner: Owner, change: Change) -> None:
    """Make sure that a later scale-up is taken neither for a replacement nor for a pod that was wanted before."""
    if owner.hands_over and not (owner.exists and (owner.wanted or change.resource != CRON_JOBS)):
        wanted.give_up(key_of(change.object))
    elif change.resource in _REPLICATED:
        if deployment := controller_of(change.object):
            wanted.give_up(f"{change.object['metadata']['namespace']}/{deployment['name']}")
        if owner.live >= owner.replicas:
            wanted.expect_no_replacements(uid)
