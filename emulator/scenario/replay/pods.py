"""The life of each recorded pod, as far as the replay needs it."""

from dataclasses import dataclass

from apiserver.model.core.pod import FINISHED_PHASES, container_statuses, parse_pod
from apiserver.model.objects import EMPTY, Labels, Obj, condition_of, parse_timestamp
from emulator.spec.replay import Identity, identity_of, owner_of

BY_EVICTION = "EvictionByEvictionAPI"


@dataclass(slots=True)
class RecordedPod:
    """One pod of the recording. Times are seconds from the recording's start."""

    identity: Identity
    owner: Identity | None
    labels: Labels
    is_made_anew: bool
    created: float | None  # None for a pod of the first listing
    node: str = ""
    started: float | None = None  # negative for a pod that was running before the recording
    finished: float | None = None
    has_failed: bool = False
    ran: tuple[float, int] | None = None  # the seconds and the exit code, if the pod ended by itself
    removed: float | None = None  # when its deletion began
    removed_in: str = ""  # the place of that line; empty if the pod was terminating in the first listing
    disruption: str = ""  # the reason of its DisruptionTarget condition at that time
    grace: int | None = None
    gone: float | None = None
    pre_stop: float = 0.0

    @property
    def ended(self) -> float | None:
        """When the pod stopped counting as one of its owner's replicas."""
        return min((time for time in (self.finished, self.removed) if time is not None), default=None)

    def update(self, obj: Obj, now: float, place: str, is_gone: bool) -> None:
        phase = (obj.get("status") or EMPTY).get("phase")
        self.node = obj["spec"].get("nodeName") or ""
        if self.started is None and phase == "Running":
            self.started = now
        if self.removed is None and (is_gone or "deletionTimestamp" in obj["metadata"]):
            condition = condition_of(obj, "DisruptionTarget") or EMPTY
            self.removed, self.removed_in = now, place
            self.disruption = condition.get("reason", "") if condition.get("status") == "True" else ""
            self.grace = obj["metadata"].get("deletionGracePeriodSeconds")
        if self.finished is None and phase in FINISHED_PHASES:
            self.finished, self.has_failed = now, phase == "Failed"
        if is_gone:
            self.gone = now

    @property
    def was_interrupted(self) -> bool:
        """Whether the pod was deleted before it had finished."""
        return self.removed is not None and (self.finished is None or self.finished > self.removed)


def recorded_pod(obj: Obj, is_made_anew: bool, created: float | None, start: float) -> RecordedPod:
    """`start` is the recording's, in Unix time."""
    pod = RecordedPod(identity_of(obj), owner_of(obj), obj["metadata"].get("labels") or {}, is_made_anew, created)
    status = obj.get("status") or EMPTY
    if created is None and status.get("phase") == "Running":
        first = container_statuses(parse_pod(obj)).get(obj["spec"]["containers"][0]["name"], EMPTY)
        since = ((first.get("state") or EMPTY).get("running") or EMPTY).get("startedAt") or status.get("startTime")
        pod.started = min(0.0, parse_timestamp(since) - start) if since else 0.0
    for container in obj["spec"]["containers"]:
        hook = (container.get("lifecycle") or EMPTY).get("preStop") or EMPTY
        pod.pre_stop = max(pod.pre_stop, float((hook.get("sleep") or EMPTY).get("seconds", 0)))
    return pod
