"""What the ReplicaSet, DaemonSet and StatefulSet controllers share: claiming, creating and deleting pods."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.emulation.behaviour import MEASURED_USE
from apiserver.model.errors import is_refused_by_quota
from apiserver.model.kinds import PODS
from apiserver.model.objects import (
    EMPTY,
    Obj,
    condition_of,
    controller_reference,
    key_of,
    object_key,
    parse_timestamp,
)
from apiserver.model.samples import QuotaRefusal
from apiserver.model.values.randomness import generated_name, stable_hash
from apiserver.model.values.selectors import Selector, label_selector, matches
from emulator.controllers.base.caches import NO_OWNER, Caches
from emulator.controllers.base.limits import EventBudget
from emulator.controllers.base.ownership import adoption, release
from emulator.controllers.base.reconciler import Reconciler, is_deleted
from emulator.controllers.workloads.templates import template_labels

BURST_REPLICAS = 500  # creates or deletes in one sync
STATUS_BATCH_SECONDS = 0.1


@dataclass(slots=True)
class OwnedPods:
    """One owner's pods, by name. Finished pods may pile up, so a sync reads only the indexes that it needs."""

    pods: dict[str, Pod] = field(default_factory=dict)
    active: dict[str, Pod] = field(default_factory=dict)  # neither finished nor terminating
    ready: dict[str, float] = field(default_factory=dict)  # the Unix time at which each pod became ready
    unchecked: dict[str, Pod] = field(default_factory=dict)  # pods whose labels the next sync must check
    partly_labelled: set[str] = field(default_factory=set)  # pods that lack a label of the template
    names_generated: int = 0
    event_budget: EventBudget = field(default_factory=EventBudget)

    def put(self, pod: Pod) -> None:
        old = self.pods.get(pod.name)
        if old is None or old.labels != pod.labels or pod.name in self.unchecked:
            self.unchecked[pod.name] = pod
        self.pods[pod.name] = pod
        if pod.finished or pod.terminating:
            self.active.pop(pod.name, None)
        else:
            self.active[pod.name] = pod
        if pod.name in self.active and (since := ready_since(pod)) is not None:
            self.ready[pod.name] = since
        else:
            self.ready.pop(pod.name, None)

    def drop(self, name: str) -> None:
        for index in (self.pods, self.active, self.ready, self.unchecked):
            index.pop(name, None)
        self.partly_labelled.discard(name)


class PodOwner(Reconciler):
    """The base of a controller whose objects own pods through a label selector."""

    kind: ClassVar[str]
    burst_replicas: ClassVar[int] = BURST_REPLICAS  # under a rate limit

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self.owned_pods: dict[str, OwnedPods] = defaultdict(OwnedPods)  # by the owner's UID
        self._selectors: dict[str, dict[str, Selector]] = defaultdict(dict)  # by namespace, then key
        self._orphans: dict[str, dict[str, Pod]] = defaultdict(dict)  # by namespace, then name
        self._may_adopt: set[str] = set()
        caches.watch_pods_of(self.kind, self.pod_changed)
        caches.watch_pods_of(NO_OWNER, self._orphan_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if new is not None and (old is None or old["spec"].get("selector") != new["spec"].get("selector")):
            self._selectors[new["metadata"]["namespace"]][key_of(new)] = self.selector_of(new)
            self._may_adopt.add(key_of(new))
            if old is not None:
                owned = self.owned_pods[new["metadata"]["uid"]]
                owned.unchecked = dict(owned.pods)
        elif old is not None and new is None:
            del self._selectors[old["metadata"]["namespace"]][key_of(old)]
            self._may_adopt.discard(key_of(old))
            self.owned_pods.pop(old["metadata"]["uid"], None)
        elif old is not None and new is not None and template_labels(old) != template_labels(new):
            owned = self.owned_pods[new["metadata"]["uid"]]
            owned.unchecked = dict(owned.pods)

    def selector_of(self, owner: Obj) -> Selector:
        return label_selector(owner["spec"].get("selector"))

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod and pod.owner
        key, uid = object_key(pod.namespace, pod.owner["name"]), pod.owner["uid"]
        owned = self.owned_pods[uid]
        before = pod.name in owned.active, pod.name in owned.ready
        if new is not None:
            owned.put(new)
        else:
            owned.drop(pod.name)
            if not owned.pods and key not in self.objects:
                del self.owned_pods[uid]
        if before[0] and pod.name not in owned.active:
            self.pod_became_inactive(key, pod)
        elif not (old and new) or pod.name in owned.unchecked or before[1] != (pod.name in owned.ready):
            # Upstream does not batch these syncs, so under its rate limit they are not batched here either.
            self.enqueue(key, 0.0 if self.limit_on(pod.raw) else STATUS_BATCH_SECONDS)
        elif new.finished and not old.finished:
            self.enqueue(key)

    def pod_became_inactive(self, key: str, pod: Pod) -> None:
        """React to a pod of the owner `key` that has finished, is terminating or is gone."""
        self.enqueue(key)

    async def claim(self, owner: Obj) -> OwnedPods | None:
        """Return the owner's pods, or None if pods first had to be adopted or released. Another sync then follows."""
        key, metadata = key_of(owner), owner["metadata"]
        owned, selector = self.owned_pods[metadata["uid"]], self._selectors[metadata["namespace"]][key]
        if is_deleted(owner):
            return owned
        labels = template_labels(owner).items()
        owned.partly_labelled.difference_update(owned.unchecked)
        owned.partly_labelled.update(name for name, pod in owned.unchecked.items() if not labels <= pod.labels.items())
        mismatched = [pod for pod in owned.unchecked.values() if not matches(selector, pod.labels)]
        owned.unchecked = {pod.name: pod for pod in mismatched}
        batch = [release(PODS, pod.raw, metadata["uid"]) for pod in mismatched]
        if key in self._may_adopt:
            orphans = self._orphans[metadata["namespace"]].values()
            found = [pod for pod in orphans if matches(selector, pod.labels) and self.could_own(owner, pod)]
            batch += [adoption(PODS, pod.raw, owner) for pod in found]
        if not batch:
            self._may_adopt.discard(key)
            return owned
        await self.change(owner, *batch)
        self.enqueue(key)
        return None

    def could_own(self, owner: Obj, pod: Pod) -> bool:
        return not pod.finished

    def available(self, owner: Obj, owned: OwnedPods) -> dict[str, float]:
        """Return the pods that have been ready for `minReadySeconds`, and schedule a sync for the next such pod."""
        if not (seconds := owner["spec"].get("minReadySeconds")):
            return owned.ready
        latest = self.clock.unix_time() - seconds + 1e-3
        if recent := [since for since in owned.ready.values() if since > latest]:
            self.enqueue(key_of(owner), min(recent) - latest + 1e-3)
        return {name: since for name, since in owned.ready.items() if since <= latest}

    def new_name(self, owner: Obj, owned: OwnedPods) -> str:
        """Return a pod name that depends on the seed and the owner alone, and so is the same under every model."""
        metadata = owner["metadata"]
        while True:
            owned.names_generated += 1
            entropy = stable_hash(f"{self.context.seed}/{self.kind}/{key_of(owner)}/{owned.names_generated}")
            name = generated_name(f"{metadata['name']}-", entropy)
            if object_key(metadata["namespace"], name) not in self.caches.pods:
                return name

    async def create_pods(self, owner: Obj, pods: list[Obj]) -> None:
        """Create the pods in slow-start batches. Raise ApiError after the first batch with a refusal."""
        most = self.burst_replicas if self.limit_on(owner) else BURST_REPLICAS
        for batch in slow_start(pods[:most]):
            creations = (requests.create(PODS, pod) for pod in batch)
            replies = await self.write(owner, *creations)
            untold = ""
            for reply in replies:
                if reply.ok:
                    self._filtered_event(owner, "SuccessfulCreate", f"Created pod: {reply.body['metadata']['name']}")
                elif reply.code != 409:
                    message = f"Error creating: {reply.body['message']}"
                    if not self._filtered_event(owner, "FailedCreate", message, "Warning"):
                        untold = untold or message
            if is_refused_by_quota(untold):
                about = owner["metadata"]["uid"], self.kind, key_of(owner)
                self.context.client.record(QuotaRefusal(*about, self.source, untold, self.clock.now()))
            for reply in replies:
                reply.result()

    async def delete_pods(self, owner: Obj, pods: Iterable[Pod]) -> None:
        victims = [pod for pod in pods if not pod.terminating][:BURST_REPLICAS]
        await self.change(owner, *(requests.delete(PODS, pod.raw) for pod in victims))
        for pod in victims:
            self._filtered_event(owner, "SuccessfulDelete", f"Deleted pod: {pod.name}")

    def _filtered_event(self, owner: Obj, reason: str, message: str, type_: str = "Normal") -> bool:
        """Record an event, and return True, unless the spam filter drops it."""
        if (owned := self.owned_pods.get(owner["metadata"]["uid"])) and owned.event_budget.take(self.clock.now()):
            self.event(owner, reason, message, type_)
            return True
        return False

    def _orphan_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None or new.terminating:
            gone = new or old
            assert gone
            self._orphans[gone.namespace].pop(gone.name, None)
            return
        self._orphans[new.namespace][new.name] = new
        if old is None or old.labels != new.labels:
            for key, selector in self._selectors[new.namespace].items():
                if matches(selector, new.labels):
                    self._may_adopt.add(key)
                    self.enqueue(key)


def slow_start(pods: list[Obj]) -> Iterator[list[Obj]]:
    """Yield the pods in batches of 1, 2, 4 and so on."""
    size = 1
    while batch := pods[size - 1 : 2 * size - 1]:
        yield batch
        size *= 2


def ready_since(pod: Pod) -> float | None:
    condition = condition_of(pod.raw, "Ready")
    if not condition or condition.get("status") != "True":
        return None
    try:
        return parse_timestamp(condition.get("lastTransitionTime") or "")
    except ValueError:
        return 0.0


def pod_from(template: Obj, owner: Obj, name: str, labels: Obj = EMPTY, annotations: Obj = EMPTY) -> Obj:
    given = template.get("metadata") or EMPTY
    if use := (owner["metadata"].get("annotations") or EMPTY).get(MEASURED_USE):
        annotations = {MEASURED_USE: use, **annotations}
    metadata = {
        "name": name,
        "generateName": f"{owner['metadata']['name']}-",
        "namespace": owner["metadata"]["namespace"],
        "labels": {**(given.get("labels") or EMPTY), **labels},
        "annotations": {**annotations, **(given.get("annotations") or EMPTY)},
        "finalizers": given.get("finalizers"),
        "ownerReferences": [controller_reference(owner)],
    }
    return {"metadata": {key: value for key, value in metadata.items() if value}, "spec": template["spec"]}
