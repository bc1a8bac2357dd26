"""The Deployment controller: a ReplicaSet for each template, and a rollout from the old ones to the new."""

from collections import defaultdict

from apiserver.client.client import Client
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import DEPLOYMENTS, REPLICA_SETS
from apiserver.model.objects import EMPTY, Obj, controller_of, controller_reference, key_of, merge_patch, object_key
from apiserver.model.requests import Request
from apiserver.model.values.selectors import label_selector, matches
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.ownership import adoption, release
from emulator.controllers.base.reconciler import Reconciler, count_of, is_deleted
from emulator.controllers.workloads.deployment import rollout
from emulator.controllers.workloads.deployment.replica_set_hash import replica_set_hash
from emulator.controllers.workloads.deployment.rollout import (
    DESIRED_REPLICAS,
    MAX_REPLICAS,
    REVISION,
    ReplicaSet,
    RolloutSpec,
    Sizes,
)
from emulator.controllers.workloads.deployment.rollout_status import deadline_of, is_complete, status_of
from emulator.controllers.workloads.pod_owner import OwnedPods
from emulator.controllers.workloads.templates import TEMPLATE_HASH, canonical_form

_NOT_COPIED = ("kubectl.kubernetes.io/last-applied-configuration", REVISION, DESIRED_REPLICAS, MAX_REPLICAS)


class DeploymentController(Reconciler):
    """Creates and scales each Deployment's ReplicaSets, and reports the rollout's status."""

    resource, source = DEPLOYMENTS, "deployment-controller"

    def __init__(self, context: Context, caches: Caches, owned_pods: dict[str, OwnedPods]) -> None:
        """`owned_pods` is the ReplicaSet controller's index of pods, by ReplicaSet UID."""
        super().__init__(context, caches)
        self._owned_pods = owned_pods
        self._replica_sets = caches.watch(REPLICA_SETS, self._replica_set_changed)
        self._owned: dict[str, dict[str, Obj]] = defaultdict(dict)  # by the controller's UID, or else the namespace
        self._draining: dict[str, str] = {}  # by ReplicaSet UID: the Deployment that waits for that set's pods to end
        caches.watch_pods_of("ReplicaSet", self._pod_changed)

    async def sync(self, obj: Obj) -> None:
        if await self._claim(obj):
            return
        target, template = rollout.parse_rollout_spec(obj), canonical_form(obj["spec"]["template"])
        old = sorted(map(rollout.parse_replica_set, self._owned.get(obj["metadata"]["uid"], {}).values()), key=_age)
        new = _current(old, template, replica_set_hash(obj["spec"]["template"], count_of(obj, "collisionCount"), old))
        old = [each for each in old if each is not new]
        status = status_of(obj, target, new, old, self.clock.unix_time())
        if not is_deleted(obj):
            await self._step(obj, target, new, old)
            if is_complete(target, status) or obj["spec"].get("paused"):
                await self._trim_history(obj, old)
        await self.report(obj, status)
        if (deadline := deadline_of({**obj, "status": status})) is not None:
            self.enqueue(key_of(obj), max(0.0, deadline - self.clock.unix_time()) + 1.0, background=True)

    def client_for(self, owner: Obj, request: Request) -> Client:
        """Send the revision's write without a limit, because its token was spent when the ReplicaSet was created."""
        if request.resource == DEPLOYMENTS and "status" not in request.body and self.limited:
            return self.limited.unlimited
        return super().client_for(owner, request)

    async def _step(self, deployment: Obj, target: RolloutSpec, new: ReplicaSet | None, old: list[ReplicaSet]) -> None:
        sets = [*old, new] if new else old
        if new:
            await self._mark_as_newest(deployment, new, old)
        if deployment["spec"].get("paused") or rollout.was_rescaled(target, sets):
            sizes = {each.name: each.size for each in sets} | rollout.rescaled(target, new, old)
        elif not target.rolling and self._old_pods_still_run(deployment, old):
            sizes = {each.name: 0 for each in old}
        elif new is None:
            return await self._create(deployment, target, old)
        else:
            sizes = rollout.rolled(target, new, old)
        await self._scale(deployment, target, sets, sizes)

    async def _scale(self, deployment: Obj, target: RolloutSpec, sets: list[ReplicaSet], sizes: Sizes) -> None:
        for each in sets:
            size = sizes.get(each.name, each.size)
            if size != each.size or (size and each.desired_replicas != target.replicas):
                changes = {"metadata": {"annotations": _size_annotations(target)}, "spec": {"replicas": size}}
                await self.change(deployment, requests.patch(REPLICA_SETS, each.raw, changes))
                self._record_scaling(deployment, each.name, each.size, size)

    async def _create(self, deployment: Obj, target: RolloutSpec, old: list[ReplicaSet]) -> None:
        metadata, spec = deployment["metadata"], deployment["spec"]
        collisions = count_of(deployment, "collisionCount")
        label = {TEMPLATE_HASH: replica_set_hash(spec["template"], collisions, old)}
        name, size = f"{metadata['name'][:242]}-{label[TEMPLATE_HASH]}", rollout.grown(target, 0, old)
        if object_key(metadata["namespace"], name) in self._replica_sets:
            return await self.report(deployment, {"collisionCount": collisions + 1})
        template = merge_patch(spec["template"], {"metadata": {"labels": label}})
        revision = {REVISION: str(max((each.revision for each in old), default=0) + 1)}
        replica_set = {
            "metadata": {
                "name": name,
                "namespace": metadata["namespace"],
                "labels": template["metadata"]["labels"],
                "annotations": _copied_annotations(deployment) | _size_annotations(target) | revision,
                "ownerReferences": [controller_reference(deployment)],
            },
            "spec": {
                "replicas": size,
                "selector": merge_patch(spec["selector"], {"matchLabels": label}),
                "template": template,
                **({"minReadySeconds": spec["minReadySeconds"]} if spec.get("minReadySeconds") else {}),
            },
        }
        (reply,) = await self.write(deployment, requests.create(REPLICA_SETS, replica_set))
        if not reply.ok and reply.code != 409:
            message = f'Failed to create new replica set "{name}": {reply.body["message"]}'
            self.event(deployment, "ReplicaSetCreateError", message, "Warning")
        reply.result()
        self._record_scaling(deployment, name, 0, size)
        if limited := self.limit_on(deployment):
            await limited.bucket.wait()  # upstream writes the revision now, and the status of this sync after it

    async def _mark_as_newest(self, deployment: Obj, new: ReplicaSet, old: list[ReplicaSet]) -> None:
        """Give the new ReplicaSet the highest revision. After a rollback, an old ReplicaSet is the new one again."""
        revision = {REVISION: str(max(new.revision, max((each.revision for each in old), default=0) + 1))}
        wanted, min_ready = (
            _copied_annotations(deployment) | revision,
            deployment["spec"].get("minReadySeconds") or None,
        )
        if not _has_annotations(new.raw, wanted) or min_ready != (new.raw["spec"].get("minReadySeconds") or None):
            changes = {"metadata": {"annotations": wanted}, "spec": {"minReadySeconds": min_ready}}
            await self.change(deployment, requests.patch(REPLICA_SETS, new.raw, changes))
        if not _has_annotations(deployment, revision):
            # An annotation that is written through the status subresource does not raise the generation.
            changes = {"metadata": {"annotations": revision}}
            await self.change(deployment, requests.patch(DEPLOYMENTS, deployment, changes, "status"))

    def _old_pods_still_run(self, deployment: Obj, old: list[ReplicaSet]) -> bool:
        """Return whether the Recreate strategy must still wait for old pods to end, terminating pods included."""
        for each in old:
            uid = each.raw["metadata"]["uid"]
            pods = self._owned_pods[uid].pods.values()
            if each.size or each.pods or not all(pod.finished for pod in pods):
                self._draining[uid] = key_of(deployment)
                return True
            self._draining.pop(uid, None)
        return False

    async def _trim_history(self, deployment: Obj, old: list[ReplicaSet]) -> None:
        kept = sorted((each for each in old if not is_deleted(each.raw)), key=lambda each: each.revision)
        excess = kept[: max(0, len(kept) - deployment["spec"].get("revisionHistoryLimit", 10))]
        idle = [each for each in excess if not each.size and not each.pods]
        await self.change(deployment, *(requests.delete(REPLICA_SETS, each.raw) for each in idle))

    async def _claim(self, deployment: Obj) -> bool:
        """Adopt and release ReplicaSets. Return whether there were any, in which case another sync follows."""
        metadata, selector = deployment["metadata"], label_selector(deployment["spec"]["selector"])

        def selected(replica_set: Obj) -> bool:
            return matches(selector, replica_set["metadata"].get("labels") or EMPTY)

        owned, orphans = (self._owned.get(key, {}).values() for key in (metadata["uid"], metadata["namespace"]))
        batch = [release(REPLICA_SETS, each, metadata["uid"]) for each in owned if not selected(each)]
        batch += [
            adoption(REPLICA_SETS, each, deployment) for each in orphans if selected(each) and not is_deleted(each)
        ]
        if is_deleted(deployment) or not batch:
            return False
        await self.change(deployment, *batch)
        return True

    def _record_scaling(self, deployment: Obj, name: str, before: int, after: int) -> None:
        if before != after:
            message = f"Scaled {'up' if after > before else 'down'} replica set {name} from {before} to {after}"
            self.event(deployment, "ScalingReplicaSet", message)
            self.context.log("scaled replica set %s from %s to %s", name, before, after)

    def _replica_set_changed(self, old: Obj | None, new: Obj | None) -> None:
        for replica_set in filter(None, (old, new)):
            metadata, owner = replica_set["metadata"], controller_of(replica_set)
            siblings = self._owned[index := owner["uid"] if owner else metadata["namespace"]]
            if replica_set is new:
                siblings[metadata["name"]] = new
            elif siblings.pop(metadata["name"], None) and not siblings:
                del self._owned[index]
            if owner:
                self.enqueue(object_key(metadata["namespace"], owner["name"]))
        if new is None and old is not None:
            self._draining.pop(old["metadata"]["uid"], None)
        elif new is not None and not controller_of(new) and (old is None or _identity(old) != _identity(new)):
            for key, deployment in self.objects.items():
                if deployment["metadata"]["namespace"] == new["metadata"]["namespace"]:
                    self.enqueue(key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._draining and old and old.owner and (new is None or new.finished):
            self.enqueue(self._draining.get(old.owner["uid"], ""))


def _current(sets: list[ReplicaSet], template: bytes, hash_: str) -> ReplicaSet | None:
    """Return the template's ReplicaSet: by template if it is from a real cluster, by hash if a webhook changed it."""
    matching = [each for each in sets if each.template == template or each.name.endswith(hash_)]
    return max(matching, key=lambda each: each.size > 0, default=None)


def _age(replica_set: ReplicaSet) -> tuple[str, int, str]:
    return replica_set.raw["metadata"]["creationTimestamp"], replica_set.revision, replica_set.name


def _identity(replica_set: Obj) -> object:
    return replica_set["metadata"].get("labels"), controller_of(replica_set)


def _has_annotations(obj: Obj, wanted: Obj) -> bool:
    return wanted.items() <= (obj["metadata"].get("annotations") or EMPTY).items()


def _copied_annotations(deployment: Obj) -> Obj:
    return {k: v for k, v in (deployment["metadata"].get("annotations") or EMPTY).items() if k not in _NOT_COPIED}


def _size_annotations(target: RolloutSpec) -> Obj:
    return {DESIRED_REPLICAS: str(target.replicas), MAX_REPLICAS: str(target.replicas + target.max_surge)}
