"""Makes a pod's ResourceClaims from their templates, and reserves them for a pod that no scheduler has bound."""

from apiserver.client.context import Context
from apiserver.model import errors, requests
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import MAX_CONSUMERS
from apiserver.model.devices.pod_claims import (
    POD_CLAIM_NAME,
    allocation_of,
    claim_keys,
    claim_name,
    consumers_of,
    entries_of,
    is_reserved_for,
    serves,
)
from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS, RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS
from apiserver.model.objects import EMPTY, Obj, controller_of, controller_reference, key_of, object_key
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import Reconciler
from emulator.controllers.devices.release import SOURCE, WORKERS, status_update

_LONGEST_PREFIX = 57


class PodClaimController(Reconciler):
    """Syncs the pods that have `resourceClaims` and have not started."""

    resource, source, workers = PODS, SOURCE, WORKERS

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self.objects = {}  # only the pods that may need work
        self._users: dict[str, dict[str, None]] = {}  # the keys of those pods, by the key of a claim
        self._made: dict[tuple[str, str], str] = {}  # each claim's name, by its pod's UID and its name in the pod
        self._claims = caches.watch(RESOURCE_CLAIMS, self._claim_changed)
        self._templates = caches.watch(RESOURCE_CLAIM_TEMPLATES, self._template_changed)
        caches.pod_handlers.append(self._pod_changed)
        for claim in self._claims.values():
            self._claim_changed(None, claim)
        for pod in caches.pods.values():
            self._pod_changed(None, pod)

    async def sync(self, obj: Obj) -> None:
        made = {}
        for entry in filter(lambda entry: self._lacks_claim(obj, entry), entries_of(obj)):
            try:
                made[entry["name"]] = await self._make(obj, entry)
            except ApiError as error:
                message = f"PodResourceClaim {entry['name']}: {error.message}"
                self.event(obj, "FailedResourceClaimCreation", message, "Warning")
                raise
        if made:
            kept = [each for each in obj["status"].get("resourceClaimStatuses", ()) if each.get("name") not in made]
            statuses = [*kept, *({"name": name, "resourceClaimName": claim} for name, claim in made.items())]
            await self.change(obj, requests.patch_status(PODS, obj, {"resourceClaimStatuses": statuses}))
        consumer = {"resource": PODS, "name": obj["metadata"]["name"], "uid": obj["metadata"]["uid"]}
        for claim in self._to_reserve(obj):
            await self.change(obj, status_update(claim, {"reservedFor": [*consumers_of(claim), consumer]}))

    def _claim_for(self, pod: Obj, entry: Obj) -> Obj | None:
        claim = self._claims.get(object_key(pod["metadata"]["namespace"], claim_name(pod, entry) or ""))
        return claim if claim and serves(claim, pod, entry) else None

    def _lacks_claim(self, pod: Obj, entry: Obj) -> bool:
        is_templated = "name" in entry and "resourceClaimTemplateName" in entry
        return is_templated and claim_name(pod, entry) != "" and not self._claim_for(pod, entry)

    def _to_reserve(self, pod: Obj) -> list[Obj]:
        """Return the allocated claims that a bound pod may not use yet. A scheduler reserves for the pods it binds."""
        found = (self._claim_for(pod, entry) for entry in entries_of(pod)) if pod["spec"].get("nodeName") else ()
        return [
            claim
            for claim in {key_of(claim): claim for claim in found if claim}.values()
            if allocation_of(claim) is not None
            and not is_reserved_for(claim, pod["metadata"]["uid"])
            and len(consumers_of(claim)) < MAX_CONSUMERS
        ]

    async def _make(self, pod: Obj, entry: Obj) -> str:
        """Return the name of the entry's claim, which an earlier sync may have made without recording it."""
        if name := self._made.get((pod["metadata"]["uid"], entry["name"])):
            return name
        wanted = entry["resourceClaimTemplateName"]
        if (template := self._templates.get(object_key(pod["metadata"]["namespace"], wanted))) is None:
            raise ApiError(404, "NotFound", f'resource claim template "{wanted}": {_not_found(wanted)}')
        (reply,) = await self.write(pod, requests.create(RESOURCE_CLAIMS, claim_from(template, pod, entry["name"])))
        return str(reply.result()["metadata"]["name"])

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if "resourceClaims" not in pod.raw["spec"]:
            return
        before = self.objects.pop(pod.key, None)
        for key in set(claim_keys(before)) if before else ():
            del self._users[key][pod.key]
            if not self._users[key]:
                del self._users[key]
        # A pod that runs has its claims, unless it comes from a dump that lacks them. New ones would serve no purpose.
        if new is None or new.terminating or new.phase != "Pending":
            self.changed(before, None)
            return
        self.objects[pod.key] = pod.raw
        for key in claim_keys(pod.raw):
            self._users.setdefault(key, {})[pod.key] = None
        if before is None or before["spec"] != pod.raw["spec"] or [*claim_keys(before)] != [*claim_keys(pod.raw)]:
            self._enqueue_if_needed(pod.key)

    def _enqueue_if_needed(self, key: str) -> None:
        pod = self.objects[key]
        if any(self._lacks_claim(pod, entry) for entry in entries_of(pod)) or self._to_reserve(pod):
            self.enqueue(key)

    def _claim_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old:
            self._made.pop(_purpose(old), None)
        if new and all(purpose := _purpose(new)):
            self._made[purpose] = new["metadata"]["name"]
        for key in self._users.get(key_of(new or old or EMPTY), ()):
            self._enqueue_if_needed(key)

    def _template_changed(self, old: Obj | None, new: Obj | None) -> None:
        if new and not old:
            self._retries.expect_success()


def claim_from(template: Obj, pod: Obj, name: str) -> Obj:
    """Return the claim that a template gives for the entry of the pod that has this name."""
    tags, pod_name = template["spec"].get("metadata", EMPTY), pod["metadata"]["name"]
    if (length := len(prefix := f"{pod_name}-{name}-")) > _LONGEST_PREFIX:  # both names are cut in proportion
        prefix = "-".join(each[: len(each) * _LONGEST_PREFIX // length] for each in (pod_name, name))
    metadata = {
        "generateName": prefix,
        "namespace": pod["metadata"]["namespace"],
        "labels": tags.get("labels", {}),
        "annotations": {**tags.get("annotations", EMPTY), POD_CLAIM_NAME: name},
        "ownerReferences": [controller_reference(pod)],
    }
    return {"metadata": metadata, "spec": template["spec"]["spec"]}


def _purpose(claim: Obj) -> tuple[str, str]:
    owner, annotations = controller_of(claim) or EMPTY, claim["metadata"].get("annotations", EMPTY)
    return owner.get("uid", ""), annotations.get(POD_CLAIM_NAME, "")


def _not_found(template: str) -> str:
    return errors.not_found("resourceclaimtemplate.resource.k8s.io", template).message
