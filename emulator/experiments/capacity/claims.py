"""Does for the copies' PersistentVolumeClaims what the volume controllers would, at once."""

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import (
    BIND_COMPLETED,
    CSI_NODES,
    STORAGE_CLASSES,
    VOLUMES,
    Claim,
    claim_name,
    claims_of,
    parse_claim,
    parse_volume,
    provisions,
    reference_to,
    volumes_for,
    waits_for_consumer,
)
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch
from emulator.controllers.persistent_volumes import default_class, provisioned_volume
from schedulers.engines.kube.state.catalog import Catalog


class Claims:
    """Keeps the claims and volumes of a scheduler's catalog, as copies of one pod are placed."""

    def __init__(self, catalog: Catalog, pod: Pod) -> None:
        self._catalog, self._default_class = catalog, default_class(catalog.all(STORAGE_CLASSES))
        self._ephemeral = [each for each in pod.shape.spec.get("volumes") or () if each.get("ephemeral")]
        for volume in catalog.all_parsed(VOLUMES, parse_volume):
            if volume.phase == "Pending":
                catalog.put(VOLUMES, volume.name, merge_patch(volume.raw, {"status": {"phase": "Available"}}))
        self._free = {each.name: each for each in catalog.all_parsed(VOLUMES, parse_volume) if each.phase != "Bound"}
        self._shared = [key for key in claims_of(pod) if catalog.get(VOLUME_CLAIMS, key)]
        for key in self._shared:
            self._add(catalog.objects[VOLUME_CLAIMS][key])

    def own_to(self, pod: Pod) -> list[Obj]:
        """Return the claims that are created for this one copy."""
        claims = []
        for volume in self._ephemeral:
            template, name = volume["ephemeral"]["volumeClaimTemplate"], claim_name(pod, volume)
            metadata = {**template.get("metadata", EMPTY), "name": name, "namespace": pod.namespace, "uid": name}
            claims.append(self._with_class({"metadata": metadata, "spec": template["spec"]}))
        return claims

    def create_for(self, pod: Pod) -> None:
        for claim in self.own_to(pod):
            self._add(claim)

    def provision_shared(self, node: Node) -> None:
        """Provision the shared claims that waited for a first pod, so that later pods may use its whole zone."""
        while self._shared:
            if self._catalog.assumed.pop((VOLUME_CLAIMS, key := self._shared.pop()), None):
                self._provision(parse_claim(self._catalog.objects[VOLUME_CLAIMS][key]), node)

    def _add(self, raw: Obj) -> None:
        """Store a claim, and bind it unless it waits for a pod or has no volume to get."""
        claim = parse_claim(self._with_class(raw))
        self._catalog.put(VOLUME_CLAIMS, claim.key, claim.raw)
        storage_class = self._catalog.get(STORAGE_CLASSES, claim.storage_class)
        if claim.volume:
            if not claim.bound and (named := self._catalog.get(VOLUMES, claim.volume)):
                self._bind(claim, named)
        elif not waits_for_consumer(storage_class):
            if volumes := volumes_for(claim, self._free.values()):
                self._bind(claim, volumes[0].raw)
            elif provisions(storage_class):
                self._provision(claim, None)

    def _with_class(self, raw: Obj) -> Obj:
        if "storageClassName" in raw["spec"] or not self._default_class or parse_claim(raw).storage_class:
            return raw
        return raw | {"spec": raw["spec"] | {"storageClassName": self._default_class}}

    def _provision(self, claim: Claim, node: Node | None) -> None:
        storage_class = self._catalog.objects[STORAGE_CLASSES][claim.storage_class]
        csi_node = self._catalog.get(CSI_NODES, node.name) if node else None
        self._bind(claim, provisioned_volume(claim, storage_class, node, csi_node))

    def _bind(self, claim: Claim, volume: Obj) -> None:
        self._free.pop(name := key_of(volume), None)
        self._catalog.put(VOLUMES, name, merge_patch(volume, {"spec": {"claimRef": reference_to(claim)}}))
        binding = {"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": name}}
        self._catalog.put(VOLUME_CLAIMS, claim.key, merge_patch(claim.raw, binding))
