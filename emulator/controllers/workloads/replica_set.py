"""The ReplicaSet controller, which keeps each ReplicaSet's number of active pods."""

from collections import Counter

from apiserver.client.context import Context
from apiserver.model.core.pod import JOB_SIZE, Pod
from apiserver.model.errors import ApiError
from apiserver.model.kinds import REPLICA_SETS
from apiserver.model.objects import EMPTY, Obj, condition_of, controller_of, key_of
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import is_deleted
from emulator.controllers.base.retries import RequestBudget
from emulator.controllers.workloads.pod_owner import BURST_REPLICAS, STATUS_BATCH_SECONDS, OwnedPods, PodOwner, pod_from
from emulator.controllers.workloads.scale_down import least_valuable_first
from emulator.controllers.workloads.templates import template_labels


class ReplicaSetController(PodOwner):
    """Creates and deletes pods to match `replicas`.

    As upstream, a failed pod is replaced with no backoff. Only the rate limit slows a loop of failing pods.
    """

    resource, kind, source = REPLICA_SETS, "ReplicaSet", "replicaset-controller"

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._budget = RequestBudget()
        self._held_back: Counter[str] = Counter()  # replacements that wait for the budget, by key

    def pod_became_inactive(self, key: str, pod: Pod) -> None:
        now = self.clock.now()
        has_failed = pod.finished and not pod.terminating
        if has_failed and not self.limit_on(pod.raw) and (slot := self._budget.next_slot(now)) > now:
            self._held_back[key] += 1
            self.clock.call_at(slot, self._release_replacement, key)
            self.enqueue(key, STATUS_BATCH_SECONDS)
        else:
            self.enqueue(key)

    def _release_replacement(self, key: str) -> None:
        self._held_back[key] -= 1
        if not self._held_back[key]:
            del self._held_back[key]
        self.enqueue(key)

    async def sync(self, obj: Obj) -> None:
        if (owned := await self.claim(obj)) is None:
            return
        status = self._status(obj, owned)
        excess = 0 if is_deleted(obj) else len(owned.active) - obj["spec"]["replicas"]
        try:
            if excess > 0:
                ranked = least_valuable_first(owned.active.values(), self._related(obj), self.clock.unix_time())
                await self.delete_pods(obj, ranked[:excess])
            elif (missing := min(-excess - self._held_back[key_of(obj)], BURST_REPLICAS)) > 0:
                await self.create_pods(obj, [self._new_pod(obj, owned) for _ in range(missing)])
        except ApiError as error:
            if error.code != 409:
                await self.report(obj, status | {"conditions": [self._failure(obj, excess, error)]})
            raise
        await self.report(obj, status)

    def _new_pod(self, replica_set: Obj, owned: OwnedPods) -> Obj:
        spec = replica_set["spec"]
        size = EMPTY if JOB_SIZE in template_labels(replica_set) else {JOB_SIZE: str(spec["replicas"])}
        return pod_from(spec["template"], replica_set, self.new_name(replica_set, owned), annotations=size)

    def _related(self, replica_set: Obj) -> list[Pod]:
        """Return the active pods of all the ReplicaSets that have the same controller as this one."""
        owner = controller_of(replica_set)
        siblings = [each for each in self.objects.values() if controller_of(each) == owner] if owner else []
        return [pod for each in siblings for pod in self.owned_pods[each["metadata"]["uid"]].active.values()]

    def _status(self, replica_set: Obj, owned: OwnedPods) -> Obj:
        partly_labelled = sum(name in owned.active for name in owned.partly_labelled)
        return {
            "replicas": len(owned.active),
            "fullyLabeledReplicas": len(owned.active) - partly_labelled or None,
            "readyReplicas": len(owned.ready) or None,
            "availableReplicas": len(self.available(replica_set, owned)) or None,
            "observedGeneration": replica_set["metadata"].get("generation"),
            "conditions": None,
        }

    def _failure(self, replica_set: Obj, excess: int, error: ApiError) -> Obj:
        return condition_of(replica_set, "ReplicaFailure") or {
            "type": "ReplicaFailure",
            "status": "True",
            "reason": "FailedDelete" if excess > 0 else "FailedCreate",
            "message": error.message,
            "lastTransitionTime": self.clock.timestamp(),
        }
