"""Says which of an owner's missing pods a new pod is: how long it has been wanted, and which pod it replaces."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from apiserver.model.core.pod import JOB, Pod
from apiserver.model.objects import EMPTY, Obj, controller_of, key_of
from emulator.measure.meter import was_removed_on_purpose
from emulator.measure.meters.waiting.causes import UNCOUNTED
from emulator.measure.meters.waiting.ledger import Ledger, Span

_COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"


@dataclass(slots=True)
class _Batch:
    """Missing pods that have waited alike."""

    pods: int
    spans: tuple[Span, ...]  # those that have ended
    cause: str
    since: float

    def until(self, now: float) -> list[Span]:
        return [*self.spans, (self.cause, self.since, now, now - self.since)] if now > self.since else [*self.spans]

    def turned(self, pods: int, cause: str, now: float) -> "_Batch":
        """Return so many of the pods, waiting for `cause` from now on."""
        if cause == self.cause:
            return _Batch(pods, self.spans, cause, self.since)
        return _Batch(pods, tuple(self.until(now)), cause, now)


@dataclass(slots=True)
class _Missing:
    """An owner's missing pods, oldest first."""

    obj: Obj
    cause: str
    pods: int = 0
    batches: deque[_Batch] = field(default_factory=deque)

    def add(self, batch: _Batch) -> None:
        self.batches.append(batch)
        self.pods += batch.pods

    def take(self, pods: int, cause: str, now: float, index: int = 0) -> Iterator[_Batch]:
        """Remove up to so many of the oldest pods, or of the newest if `index` is -1."""
        while pods and self.batches:
            batch = self.batches[index]
            yield (taken := batch.turned(min(pods, batch.pods), cause, now))
            pods, self.pods, batch.pods = pods - taken.pods, self.pods - taken.pods, batch.pods - taken.pods
            if not batch.pods:
                del self.batches[index]


class WantedPods:
    """Follows the counts of UncreatedPods. A new pod is the one that its owner has wanted for longest.

    A Deployment, a CronJob or an add-on's job may want pods that another object then makes. It hands its waits over.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._missing: dict[str, _Missing] = {}  # by the owner's UID
        self._handed_over: dict[str, _Missing] = {}  # by the key of the object that wanted the pods
        self._departed: dict[str, dict[str, deque[str]]] = {}  # by the owner's UID and `_place_of`: the pods' keys

    def count(self, uid: str, obj: Obj, pods: int, cause: str, hands_over: bool, now: float) -> None:
        """Note that an owner now misses so many pods."""
        missing = self._missing.get(uid) or self._missing.setdefault(uid, _Missing(obj, cause))
        if pods < missing.pods:
            for batch in missing.take(missing.pods - pods, UNCOUNTED, now, -1):
                if hands_over and batch.spans:
                    self._handed_over.setdefault(key_of(obj), _Missing(obj, UNCOUNTED)).add(batch)
                else:
                    self._ledger.never_created(_job_of(obj), batch.pods, batch.until(now))
        if cause != missing.cause:
            missing.cause = cause
            missing.batches = deque(batch.turned(batch.pods, cause, now) for batch in missing.batches)
        if pods > missing.pods and (above := self._handed_over.get(_parent_of(obj)) if self._handed_over else None):
            for batch in above.take(pods - missing.pods, cause, now, -1):
                missing.add(batch)
        if pods > missing.pods:
            missing.add(_Batch(pods - missing.pods, (), cause, now))
        if not pods:
            del self._missing[uid]

    def pod_created(self, pod: Pod, now: float) -> tuple[list[Span], str]:
        """Return a new pod's earlier waits, and the key of the pod that it replaces."""
        if not pod.owner:
            return [], ""
        spans: list[Span] = []
        if (missing := self._missing.get(pod.owner["uid"]) or self._handed_over.get(pod.job)) and missing.pods:
            spans = (oldest := missing.batches[0]).until(now)
            missing.pods, oldest.pods = missing.pods - 1, oldest.pods - 1
            if not oldest.pods:
                missing.batches.popleft()
        departed = places.get(_place_of(pod)) if (places := self._departed.get(pod.owner["uid"])) else None
        replaced = departed.popleft() if departed else ""
        if places and departed is not None and not departed:
            del places[_place_of(pod)]
        return spans, replaced

    def pod_left(self, uid: str, pod: Pod, is_missed: bool) -> None:
        """Note a pod that its owner may replace. `is_missed` says that the owner would make up for any deletion."""
        if self._handed_over:
            self.give_up(pod.job)
        has_succeeded = pod.phase == "Succeeded" and not pod.terminating
        if not (has_succeeded or _keeps_its_name(pod)) and (is_missed or not was_removed_on_purpose(pod)):
            self._departed.setdefault(uid, {}).setdefault(_place_of(pod), deque()).append(pod.key)

    def give_up(self, key: str) -> None:
        """Count as never created the pods that an object has handed over, and that no other has taken."""
        if left := self._handed_over.pop(key, None):
            for batch in left.batches:
                self._ledger.never_created(_job_of(left.obj), batch.pods, list(batch.spans))

    def expect_no_replacements(self, uid: str) -> None:
        self._departed.pop(uid, None)

    def still_wanted(self, end: float) -> Iterator[tuple[str, int, list[Span]]]:
        for missing in self._missing.values():
            yield from ((_job_of(missing.obj), batch.pods, batch.until(end)) for batch in missing.batches)
        for left in self._handed_over.values():
            yield from ((_job_of(left.obj), batch.pods, list(batch.spans)) for batch in left.batches)


def _job_of(owner: Obj) -> str:
    of_pods = (owner["spec"].get("template") or owner).get("metadata") or EMPTY
    tagged = (of_pods.get("annotations") or EMPTY).get(JOB) or (of_pods.get("labels") or EMPTY).get(JOB)
    return f"{owner['metadata']['namespace']}/{tagged or owner['metadata']['name']}"


def _parent_of(owner: Obj) -> str:
    parent = controller_of(owner)
    return f"{owner['metadata']['namespace']}/{parent['name']}" if parent else key_of(owner)


def _keeps_its_name(pod: Pod) -> bool:
    """Return whether a replacement would have the same name, which then links the two."""
    kind = pod.owner and pod.owner["kind"]
    return kind == "StatefulSet" or (kind != "Job" and not pod.raw["metadata"].get("generateName"))


def _place_of(pod: Pod) -> str:
    """Return what a pod has in common with its replacement: an index, a DaemonSet's node, or nothing."""
    if pod.owner and pod.owner["kind"] == "DaemonSet":
        return repr(pod.raw["spec"].get("affinity"))
    return pod.annotations.get(_COMPLETION_INDEX, "")
