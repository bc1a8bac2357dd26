"""A small volume controller: it binds claims, stands in for every provisioner, and releases volumes."""

from collections.abc import Iterable

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.node import ZONE_LABEL, Node
from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import (
    BIND_COMPLETED,
    CSI_NODES,
    STORAGE_CLASSES,
    VOLUMES,
    Claim,
    Volume,
    claim_name,
    parse_claim,
    parse_volume,
    provisions,
    reference_to,
    volumes_for,
    waits_for_consumer,
)
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import EMPTY, Obj, controller_reference, key_of, object_key
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import Reconciler, is_deleted

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_RECHECK_SECONDS = 15.0


class ClaimBinder(Reconciler):
    """Binds each PersistentVolumeClaim to a matching volume, or provisions a volume for the claim."""

    resource = VOLUME_CLAIMS
    source = "persistentvolume-controller"

    workers = 1

    def __init__(self, context: Context, caches: Caches) -> None:
        self._unbound: dict[str, str] = {}  # the reason of each unbound claim's last event, by the claim's key
        self._free: dict[str, Volume] = {}  # the volumes that are not bound, and that no sync is about to take
        super().__init__(context, caches)
        self._volumes = caches.watch(VOLUMES, self._volume_changed)
        self._classes = caches.watch(STORAGE_CLASSES, lambda *_: self._enqueue_unbound())
        self._csi_nodes = caches.watch(CSI_NODES)
        caches.added_handlers.append(self._create_ephemeral_claims)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if old and not new:
            self._unbound.pop(key_of(old), None)

    async def sync(self, obj: Obj) -> None:
        claim = parse_claim(obj)
        if is_deleted(obj):
            return
        if claim.volume:
            await self._sync_named(claim)
        elif (
            "storageClassName" not in obj["spec"]
            and not claim.storage_class
            and (default := default_class(self._classes.values()))
        ):
            await self.change(obj, requests.patch(VOLUME_CLAIMS, obj, {"spec": {"storageClassName": default}}))
        else:
            await self._find_volume(claim)

    async def _sync_named(self, claim: Claim) -> None:
        raw = self._volumes.get(claim.volume)
        volume = parse_volume(raw) if raw else None
        if volume and (volume.is_meant_for(claim) or (volume.claim_ref is None and volume.size >= claim.size)):
            await self._bind(claim, volume)
        elif claim.bound:
            await self.report(claim.raw, {"phase": "Lost"})
        else:
            await self._wait(claim, "FailedBinding", f'volume "{claim.volume}" cannot be bound to this claim')

    async def _find_volume(self, claim: Claim) -> None:
        storage_class = self._classes.get(claim.storage_class)
        waits = waits_for_consumer(storage_class)
        volumes = [each for each in volumes_for(claim, self._free.values()) if each.claim_ref or not waits]
        if volumes:
            await self._bind(claim, volumes[0])
        elif waits and not claim.selected_node:
            await self._wait(claim, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
        elif storage_class and provisions(storage_class):
            await self._provision(claim, storage_class)
        else:
            await self._wait(claim, "FailedBinding", "no persistent volumes available for this claim")

    async def _wait(self, claim: Claim, reason: str, message: str) -> None:
        if self._unbound.get(claim.key) != reason:
            self._unbound[claim.key] = reason
            self.event(claim.raw, reason, message)
        await self.report(claim.raw, {"phase": "Pending"})

    async def _bind(self, claim: Claim, volume: Volume) -> None:
        obj, spec = claim.raw, volume.raw["spec"]
        if not (volume.claim_ref or EMPTY).get("uid"):
            self._free.pop(volume.name, None)
            unchanged = {"resourceVersion": volume.raw["metadata"]["resourceVersion"]}
            reservation = {"metadata": unchanged, "spec": {"claimRef": reference_to(claim)}}
            await self.change(obj, requests.patch(VOLUMES, volume.raw, reservation))
        if not claim.bound:
            binding = {"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume.name}}
            await self.change(obj, requests.patch(VOLUME_CLAIMS, obj, binding))
            self.context.log("bound claim %s to volume %s", claim.key, volume.name)
        self._unbound.pop(claim.key, None)
        await self.report(
            obj, {"phase": "Bound", "accessModes": spec.get("accessModes"), "capacity": spec.get("capacity")}
        )

    async def _provision(self, claim: Claim, storage_class: Obj) -> None:
        node = self.caches.nodes.get(claim.selected_node)
        volume = provisioned_volume(claim, storage_class, node, self._csi_nodes.get(claim.selected_node))
        if (await self.write(claim.raw, requests.create(VOLUMES, volume)))[0].ok:
            self.event(claim.raw, "ProvisioningSucceeded", f"Successfully provisioned volume {key_of(volume)}")

    def _volume_changed(self, old: Obj | None, new: Obj | None) -> None:
        volume = parse_volume(new or old or {})
        if volume.claim_ref:
            self.enqueue(_claim_key(volume.claim_ref))
        if new is None or volume.phase == "Bound":
            self._free.pop(volume.name, None)
            return
        self._free[volume.name] = volume
        if volume.claim_ref is None:
            self._enqueue_unbound()

    def _enqueue_unbound(self) -> None:
        for key in self._unbound:
            self.enqueue(key)

    def _create_ephemeral_claims(self, pod: Pod) -> None:
        """Create a claim, owned by the pod, for each generic ephemeral volume of a new pod."""
        for volume in pod.shape.spec.get("volumes") or ():
            if template := (volume.get("ephemeral") or EMPTY).get("volumeClaimTemplate"):
                name, owners = claim_name(pod, volume), [controller_reference(pod.raw)]
                metadata = {**template.get("metadata", {}), "name": name, "namespace": pod.namespace}
                claim = {"metadata": {**metadata, "ownerReferences": owners}, "spec": template.get("spec") or {}}
                self.context.client.submit(requests.create(VOLUME_CLAIMS, claim), lambda _: None)
                self.context.log("creating claim %s for pod %s", name, pod.key)


class VolumeReclaimer(Reconciler):
    """Keeps each PersistentVolume's phase up to date, and reclaims a volume whose claim is gone."""

    resource = VOLUMES
    source = "persistentvolume-controller"

    workers = 1

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._claims = caches.watch(VOLUME_CLAIMS, self._claim_changed)

    async def sync(self, obj: Obj) -> None:
        volume = parse_volume(obj)
        if not (volume.claim_ref and volume.claim_ref.get("uid")):
            await self.report(obj, {"phase": "Available"})
        elif (claim := await self._claim_of(volume)) is None:
            await self.report(obj, {"phase": "Released"})
            if obj["spec"].get("persistentVolumeReclaimPolicy") == "Delete":
                await self.change(obj, requests.delete(VOLUMES, obj))
        elif claim.volume == volume.name:
            await self.report(obj, {"phase": "Bound"})
        elif not claim.bound:
            self.enqueue(volume.name, _RECHECK_SECONDS, background=True)
        else:  # the claim was bound to another volume, so this volume is free again
            await self.change(obj, requests.patch(VOLUMES, obj, {"spec": {"claimRef": None}}))

    async def _claim_of(self, volume: Volume) -> Claim | None:
        """Return the volume's claim, if any. On a cache miss the server is asked, because the cache may be behind."""
        reference = volume.claim_ref or EMPTY
        raw = self._claims.get(_claim_key(reference))
        if raw is None or raw["metadata"]["uid"] != reference["uid"]:
            ask = requests.Request("get", VOLUME_CLAIMS, reference.get("namespace", ""), reference.get("name", ""))
            reply = await self.context.client.send(ask)
            raw = None if reply.code == 404 else reply.result()
        claim = parse_claim(raw) if raw else None
        return claim if claim and volume.is_meant_for(claim) else None

    def _claim_changed(self, old: Obj | None, new: Obj | None) -> None:
        self.enqueue(parse_claim(new or old or {}).volume)


def default_class(classes: Iterable[Obj]) -> str:
    marked = (each for each in classes if each["metadata"].get("annotations", {}).get(_DEFAULT_CLASS) == "true")
    newest = max(marked, key=lambda each: each["metadata"]["creationTimestamp"], default=None)
    return key_of(newest) if newest else ""


def provisioned_volume(claim: Claim, storage_class: Obj, node: Node | None, csi_node: Obj | None) -> Obj:
    """Return a new volume for the claim. `node` is the one that a scheduler has selected, if any."""
    name, driver = f"pvc-{claim.raw['metadata']['uid']}", storage_class["provisioner"]
    spec = {
        "capacity": {
            "storage": (claim.raw["spec"].get("resources") or EMPTY).get("requests", EMPTY).get("storage", "0")
        },
        "accessModes": sorted(claim.access_modes),
        "volumeMode": claim.volume_mode,
        "storageClassName": claim.storage_class,
        "persistentVolumeReclaimPolicy": storage_class.get("reclaimPolicy") or "Delete",
        "csi": {"driver": driver, "volumeHandle": name},
        "claimRef": reference_to(claim),
    }
    if claim.attributes_class:
        spec["volumeAttributesClassName"] = claim.attributes_class
    if topology := _topology_for(storage_class, node, csi_node):
        rules = [{"key": key, "operator": "In", "values": [value]} for key, value in topology.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": rules}]}}
    return {"metadata": {"name": name, "annotations": {_PROVISIONED_BY: driver}}, "spec": spec}


def _topology_for(storage_class: Obj, node: Node | None, csi_node: Obj | None) -> dict[str, str]:
    """Return the labels that pin a new volume.

    The values are the selected node's. The keys are the CSI driver's topology keys, or else the StorageClass's,
    or else the zone label.
    """
    terms = storage_class.get("allowedTopologies") or [EMPTY]
    allowed = {each["key"]: each["values"][0] for each in terms[0].get("matchLabelExpressions") or ()}
    if node is None:
        return allowed
    drivers = ((csi_node or EMPTY).get("spec") or EMPTY).get("drivers") or ()
    own = (each.get("topologyKeys") for each in drivers if each.get("name") == storage_class["provisioner"])
    return {key: node.labels[key] for key in next(own, None) or allowed or [ZONE_LABEL] if key in node.labels}


def _claim_key(reference: Obj) -> str:
    return object_key(reference.get("namespace", ""), reference.get("name", ""))
