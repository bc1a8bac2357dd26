"""The disruption controller, which works out how many evictions each PodDisruptionBudget allows."""

from collections import defaultdict
from typing import NamedTuple

from apiserver.client.context import Context
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import DEPLOYMENTS, DISRUPTION_BUDGETS, REPLICA_SETS, REPLICATION_CONTROLLERS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Obj, condition_of, controller_of, key_of, object_key, parse_timestamp
from apiserver.model.requests import Request
from apiserver.model.values.selectors import Selector, label_selector, matches
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.reconciler import Reconciler
from emulator.controllers.workloads.pod_owner import STATUS_BATCH_SECONDS
from emulator.controllers.workloads.templates import scaled

DELETION_TIMEOUT_SECONDS = 120.0  # an evicted pod that is not deleted within this time counts as healthy again


class _Budget(NamedTuple):
    selector: Selector
    pods: dict[str, Pod]  # by name


class _NoScaleError(Exception):
    """A pod's controller does not say how many pods there should be."""


class DisruptionController(Reconciler):
    """Keeps the status of each PodDisruptionBudget up to date."""

    resource, source = DISRUPTION_BUDGETS, "controllermanager"
    workers = 1

    def __init__(self, context: Context, caches: Caches, catalog: Catalog) -> None:
        super().__init__(context, caches)
        self._catalog = catalog
        self._budgets: dict[str, dict[str, _Budget]] = defaultdict(dict)  # by namespace, then key
        for resource in (DEPLOYMENTS, REPLICA_SETS, REPLICATION_CONTROLLERS, STATEFUL_SETS):
            caches.watch(resource, self._workload_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if self._pod_changed not in self.caches.pod_handlers:
            self.caches.pod_handlers.append(self._pod_changed)
        if new is not None and (old is None or old["spec"].get("selector") != new["spec"].get("selector")):
            namespace, selector = new["metadata"]["namespace"], label_selector(new["spec"].get("selector"))
            pods = (pod for pod in self.caches.pods.values() if pod.namespace == namespace)
            members = {pod.name: pod for pod in pods if matches(selector, pod.labels)}
            self._budgets[namespace][key_of(new)] = _Budget(selector, members)
        elif new is None and old is not None:
            del self._budgets[old["metadata"]["namespace"]][key_of(old)]

    async def sync(self, obj: Obj) -> None:
        pods, before = self._budgets[obj["metadata"]["namespace"]][key_of(obj)].pods, obj.get("status") or {}
        try:
            status = self._status(obj, pods)
            verdict = ("True", "SufficientPods") if status["disruptionsAllowed"] else ("False", "InsufficientPods")
            status["conditions"] = [self._condition(obj, *verdict, "")]
        except _NoScaleError as error:
            status = before | {
                "disruptionsAllowed": 0,
                "conditions": [self._condition(obj, "False", "SyncFailed", str(error))],
            }
        if status != before:
            # The update carries the resourceVersion, because an eviction may have spent some of the budget meanwhile.
            metadata = obj["metadata"]
            body = obj | {"status": status}
            await self.change(
                obj, Request("update", self.resource, metadata["namespace"], metadata["name"], body, "status")
            )
            self.context.log("budget %s allows %s disruptions", key_of(obj), status["disruptionsAllowed"])

    def _status(self, budget: Obj, pods: dict[str, Pod]) -> Obj:
        expected, desired = self._expectation(budget["spec"], pods)
        disrupted = self._still_disrupted(budget, pods)
        healthy = sum(
            not pod.terminating and name not in disrupted and holds(pod.raw, "Ready") for name, pod in pods.items()
        )
        return {
            "observedGeneration": budget["metadata"].get("generation", 0),
            "expectedPods": expected,
            "desiredHealthy": desired,
            "currentHealthy": healthy,
            "disruptionsAllowed": max(0, healthy - desired) if expected else 0,
            **({"disruptedPods": disrupted} if disrupted else {}),
        }

    def _expectation(self, spec: Obj, pods: dict[str, Pod]) -> tuple[int, int]:
        """Return how many pods are expected, and how many of them must be healthy."""
        least, most = spec.get("minAvailable"), spec.get("maxUnavailable")
        if isinstance(least, int):
            return len(pods), least
        if least is None and most is None:
            return 0, 0
        owned = {pod.owner["uid"]: pod for pod in pods.values() if pod.owner}
        expected = sum(dict(map(self._scale_of, owned.values())).values())
        if most is not None:
            return expected, max(0, expected - scaled(most, expected, round_up=True))
        return expected, scaled(spec["minAvailable"], expected, round_up=True)

    def _scale_of(self, pod: Pod) -> tuple[str, int]:
        """Return the UID and the replicas of the pod's controller or, for a Deployment's pod, of the Deployment."""
        owner = self._scalable(pod.namespace, pod.owner)
        if owner is None:
            raise _NoScaleError(f'found no controllers for pod "{pod.name}"')
        if owner["kind"] == "ReplicaSet":
            owner = self._scalable(pod.namespace, controller_of(owner)) or owner
        return owner["metadata"]["uid"], owner["spec"]["replicas"]

    def _scalable(self, namespace: str, reference: Obj | None) -> Obj | None:
        if reference is None or (kind := self._catalog.kind_of(reference)) is None or "scale" not in kind.subresources:
            return None
        owner = self.caches.raw(kind.resource, object_key(namespace, reference["name"]))
        has_same_uid = owner and owner["metadata"]["uid"] == reference["uid"]
        return (
            owner if owner and has_same_uid and isinstance((owner.get("spec") or EMPTY).get("replicas"), int) else None
        )

    def _still_disrupted(self, budget: Obj, pods: dict[str, Pod]) -> Obj:
        """Return the pods whose eviction was granted, but whose deletion has not been seen yet."""
        kept = {}
        for name, since in ((budget.get("status") or EMPTY).get("disruptedPods") or EMPTY).items():
            left = parse_timestamp(since) + DELETION_TIMEOUT_SECONDS - self.clock.unix_time()
            if name in pods and not pods[name].terminating and left > 1e-3:
                kept[name] = since
                self.enqueue(key_of(budget), left, background=True)
        return kept

    def _condition(self, budget: Obj, status: str, reason: str, message: str) -> Obj:
        current = condition_of(budget, "DisruptionAllowed") or EMPTY
        since = current.get("lastTransitionTime") if current.get("status") == status else None
        return {
            "type": "DisruptionAllowed",
            "status": status,
            "reason": reason,
            "message": message,
            "observedGeneration": budget["metadata"].get("generation", 0),
            "lastTransitionTime": since or self.clock.timestamp(),
        }

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        for key, (selector, members) in self._budgets.get(pod.namespace, EMPTY).items():
            if new is not None and matches(selector, new.labels):
                members[pod.name] = new
            elif members.pop(pod.name, None) is None:
                continue
            self.enqueue(key, STATUS_BATCH_SECONDS)

    def _workload_changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is not None and (old is None or old["spec"].get("replicas") != new["spec"].get("replicas")):
            for key in self._budgets.get(new["metadata"]["namespace"], ()):
                self.enqueue(key, STATUS_BATCH_SECONDS)
