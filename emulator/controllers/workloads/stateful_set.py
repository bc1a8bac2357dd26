"""The StatefulSet controller: pods with fixed names and claims, started in order and updated in reverse."""

from itertools import islice

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import STATEFUL_SETS, VOLUME_CLAIMS
from apiserver.model.objects import EMPTY, Obj, controller_reference, key_of, with_metadata
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.ownership import owners_of
from emulator.controllers.base.reconciler import is_deleted
from emulator.controllers.base.retries import RequestBudget
from emulator.controllers.workloads.pod_owner import BURST_REPLICAS, OwnedPods, PodOwner
from emulator.controllers.workloads.revisions import REVISION_HASH, History, Revision
from emulator.controllers.workloads.stateful_pods import claim_owners, claims_of, ordinal_of, ordinals_of, pod_at


class StatefulSetController(PodOwner):
    """Creates, deletes and updates each StatefulSet's pods, and creates their claims."""

    resource, kind, source = STATEFUL_SETS, "StatefulSet", "statefulset-controller"

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._history, self._budget = History(self, self.kind), RequestBudget()
        self._claims = caches.watch(VOLUME_CLAIMS)

    def could_own(self, owner: Obj, pod: Pod) -> bool:
        return ordinal_of(owner, pod.name) is not None

    async def sync(self, obj: Obj) -> None:
        if (owned := await self.claim(obj)) is None:
            return
        if is_deleted(obj):
            update = (obj.get("status") or EMPTY).get("updateRevision", "")
            counts = {"availableReplicas": len(self.available(obj, owned))}
            return await self.report(obj, _status(obj, owned, update) | counts)
        revisions = await self._history.update(obj, owned.pods.values())
        pods = {ordinal: pod for pod in owned.pods.values() if (ordinal := ordinal_of(obj, pod.name)) is not None}
        available = self.available(obj, owned)
        status = _status(obj, owned, revisions[-1].name) | {"availableReplicas": len(available)}
        current = next((each for each in revisions if each.name == status["currentRevision"]), revisions[-1])
        await self.report(obj, status)
        await self._retain_claims(obj, pods)
        missing, to_delete = _next_step(obj, pods, available, revisions[-1].name)
        for _ in (pod for pod in to_delete if pod.finished and not self.limit_on(obj)):
            await self.clock.sleep_until(self._budget.next_slot(self.clock.now()))
        await self.delete_pods(obj, to_delete)
        await self._create(obj, missing, current, revisions[-1])
        in_use = {current.name, *(pod.labels.get(REVISION_HASH) for pod in pods.values())}
        await self._history.trim(obj, revisions, lambda revision: revision.name in in_use)

    async def _create(self, stateful_set: Obj, ordinals: list[int], current: Revision, update: Revision) -> None:
        first_updated = ordinals_of(stateful_set).start + _partition(stateful_set)
        pods = [pod_at(stateful_set, each, update if each >= first_updated else current) for each in ordinals]
        owners = [controller_reference(owner) for owner in claim_owners(stateful_set, None)]
        claims = [claim for pod in pods for claim in claims_of(stateful_set, pod["metadata"]["name"]).values()]
        new_claims = [
            with_metadata(claim, ownerReferences=owners) for claim in claims if key_of(claim) not in self._claims
        ]
        for reply in await self.write(stateful_set, *(requests.create(VOLUME_CLAIMS, each) for each in new_claims)):
            if not reply.ok and reply.code != 409:
                self.event(stateful_set, "FailedCreate", f"Error creating claim: {reply.body['message']}", "Warning")
                reply.result()
        await self.create_pods(stateful_set, pods)

    async def _retain_claims(self, stateful_set: Obj, pods: dict[int, Pod]) -> None:
        batch, ordinals = [], ordinals_of(stateful_set)
        for ordinal, pod in pods.items():
            for claim in filter(
                None, (self._claims.get(key_of(each)) for each in claims_of(stateful_set, pod.name).values())
            ):
                ours = stateful_set["metadata"]["uid"], pod.uid
                wanted = [each for each in owners_of(claim) if each["uid"] not in ours]
                wanted += map(controller_reference, claim_owners(stateful_set, None if ordinal in ordinals else pod))
                if wanted != owners_of(claim):
                    batch.append(
                        requests.patch(VOLUME_CLAIMS, claim, {"metadata": {"ownerReferences": wanted or None}})
                    )
        await self.change(stateful_set, *batch)


def _next_step(
    stateful_set: Obj, pods: dict[int, Pod], available: dict[str, float], update: str
) -> tuple[list[int], list[Pod]]:
    """Return the ordinals to create, and the pods to delete."""
    ordinals = ordinals_of(stateful_set)
    condemned = [pods[each] for each in sorted(pods, reverse=True) if each not in ordinals]
    if stateful_set["spec"].get("podManagementPolicy") == "Parallel":
        missing = list(islice((each for each in ordinals if each not in pods), BURST_REPLICAS))
        finished = [pod for each, pod in pods.items() if pod.finished and each in ordinals]
        return missing, [
            *finished,
            *condemned,
            *([] if missing else _next_to_update(stateful_set, pods, available, update)),
        ]
    for ordinal in ordinals:
        if ordinal not in pods:
            return [ordinal], []
        if pods[ordinal].name not in available:
            return [], [pods[ordinal]] if pods[ordinal].finished else []
    return [], condemned[:1] or _next_to_update(stateful_set, pods, available, update)


def _next_to_update(stateful_set: Obj, pods: dict[int, Pod], available: dict[str, float], update: str) -> list[Pod]:
    if (stateful_set["spec"].get("updateStrategy") or EMPTY).get("type") == "OnDelete":
        return []
    for ordinal in reversed(ordinals_of(stateful_set)[_partition(stateful_set) :]):
        if pods[ordinal].labels.get(REVISION_HASH) != update:
            return [pods[ordinal]]
        if pods[ordinal].name not in available:
            break
    return []


def _partition(stateful_set: Obj) -> int:
    return int(
        ((stateful_set["spec"].get("updateStrategy") or EMPTY).get("rollingUpdate") or EMPTY).get("partition", 0)
    )


def _status(stateful_set: Obj, owned: OwnedPods, update: str) -> Obj:
    hashes = [pod.labels.get(REVISION_HASH) for pod in owned.pods.values() if not pod.terminating]
    current = (stateful_set.get("status") or EMPTY).get("currentRevision") or update
    if hashes.count(update) == len(owned.ready) == len(owned.pods) == stateful_set["spec"]["replicas"]:
        current = update
    return {
        "replicas": len(owned.pods),
        "readyReplicas": len(owned.ready) or None,
        "currentReplicas": hashes.count(current) or None,
        "updatedReplicas": hashes.count(update) or None,
        "currentRevision": current,
        "updateRevision": update,
        "observedGeneration": stateful_set["metadata"].get("generation"),
    }
