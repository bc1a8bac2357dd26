"""Volumes, claims and classes: the rules that the scheduler and the volume controller share."""

from collections.abc import Iterable
from typing import NamedTuple

from apiserver.model.core.node import Node, NodeAffinity, parse_node_term
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY, Labels, Obj, key_of
from apiserver.model.values.quantity import parse_amount
from apiserver.model.values.selectors import Selector, label_selector, matches

VOLUMES = "persistentvolumes"
STORAGE_CLASSES = "storageclasses.storage.k8s.io"
CSI_NODES = "csinodes.storage.k8s.io"
CSI_DRIVERS = "csidrivers.storage.k8s.io"
CSI_CAPACITIES = "csistoragecapacities.storage.k8s.io"
VOLUME_ATTACHMENTS = "volumeattachments.storage.k8s.io"

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
SELECTED_NODE = "volume.kubernetes.io/selected-node"

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"


class Claim(NamedTuple):
    """A PersistentVolumeClaim, parsed."""

    key: str
    name: str
    storage_class: str
    size: int
    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str
    selector: Selector
    volume: str  # empty until the claim has a volume
    bound: bool
    selected_node: str
    lost: bool  # its volume has been deleted
    terminating: bool
    raw: Obj


class Volume(NamedTuple):
    """A PersistentVolume, parsed."""

    name: str
    storage_class: str
    size: int
    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str
    affinity: NodeAffinity
    claim_ref: Obj | None
    phase: str
    labels: Labels
    csi: tuple[str, str] | None  # the CSI driver, and the volume's handle within that driver
    raw: Obj

    def is_meant_for(self, claim: Claim) -> bool:
        ref = self.claim_ref
        return (
            ref is not None
            and f"{ref.get('namespace')}/{ref.get('name')}" == claim.key
            and ref.get("uid") in (None, "", claim.raw["metadata"].get("uid"))
        )

    def is_reachable_from(self, node: Node) -> bool:
        return self.affinity.matches(node)


def parse_claim(raw: Obj) -> Claim:
    spec, annotations = raw.get("spec") or EMPTY, raw["metadata"].get("annotations") or EMPTY
    return Claim(
        key=key_of(raw),
        name=raw["metadata"]["name"],
        storage_class=_class_of(raw),
        size=storage_in((spec.get("resources") or EMPTY).get("requests")),
        access_modes=frozenset(spec.get("accessModes") or ()),
        volume_mode=spec.get("volumeMode") or "Filesystem",
        attributes_class=spec.get("volumeAttributesClassName") or "",
        selector=label_selector(spec.get("selector") or {}),
        volume=spec.get("volumeName") or "",
        bound=bool(spec.get("volumeName")) and BIND_COMPLETED in annotations,
        selected_node=annotations.get(SELECTED_NODE, ""),
        lost=(raw.get("status") or EMPTY).get("phase") == "Lost",
        terminating="deletionTimestamp" in raw["metadata"],
        raw=raw,
    )


def parse_volume(raw: Obj) -> Volume:
    spec = raw.get("spec") or EMPTY
    required = (spec.get("nodeAffinity") or EMPTY).get("required")
    terms = None if required is None else tuple(map(parse_node_term, required.get("nodeSelectorTerms") or ()))
    return Volume(
        name=raw["metadata"]["name"],
        storage_class=_class_of(raw),
        size=storage_in(spec.get("capacity")),
        access_modes=frozenset(spec.get("accessModes") or ()),
        volume_mode=spec.get("volumeMode") or "Filesystem",
        attributes_class=spec.get("volumeAttributesClassName") or "",
        affinity=NodeAffinity((), terms),
        claim_ref=spec.get("claimRef"),
        phase=(raw.get("status") or EMPTY).get("phase") or "Pending",
        labels=raw["metadata"].get("labels") or EMPTY,
        csi=(csi.get("driver", ""), csi.get("volumeHandle", "")) if (csi := spec.get("csi")) else None,
        raw=raw,
    )


def storage_in(quantities: Obj | None) -> int:
    return parse_amount("storage", (quantities or EMPTY).get("storage") or 0)


def claim_name(pod: Pod, volume: Obj) -> str:
    """Return the name of the claim that an entry of `spec.volumes` uses, or an empty string if it uses none."""
    if volume.get("ephemeral"):
        return f"{pod.name}-{volume.get('name')}"
    return str((volume.get("persistentVolumeClaim") or EMPTY).get("claimName") or "")


def claims_of(pod: Pod) -> list[str]:
    """Return the keys of the claims that the pod uses."""
    names = (claim_name(pod, volume) for volume in pod.shape.spec.get("volumes") or ())
    return [f"{pod.namespace}/{name}" for name in dict.fromkeys(names) if name]


def waits_for_consumer(storage_class: Obj | None) -> bool:
    return storage_class is not None and storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"


def provisions(storage_class: Obj | None) -> bool:
    return storage_class is not None and storage_class.get("provisioner") not in (None, "", _NO_PROVISIONER)


def volumes_for(claim: Claim, volumes: Iterable[Volume]) -> list[Volume]:
    """Return the volumes that could serve the claim, smallest first.

    A volume that is reserved for it rules out the rest.
    """
    found = []
    for volume in volumes:
        if (
            volume.size < claim.size
            or (volume.volume_mode, volume.attributes_class) != (claim.volume_mode, claim.attributes_class)
            or "deletionTimestamp" in volume.raw["metadata"]
        ):
            continue
        if volume.is_meant_for(claim):
            return [volume]
        if (
            volume.claim_ref is None
            and volume.phase == "Available"
            and volume.storage_class == claim.storage_class
            and claim.access_modes <= volume.access_modes
            and matches(claim.selector, volume.labels)
        ):
            found.append(volume)
    return sorted(found, key=lambda volume: (volume.size, volume.name))


def reference_to(claim: Claim) -> Obj:
    metadata = claim.raw["metadata"]
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | {
        key: metadata[key] for key in ("namespace", "name", "uid") if key in metadata
    }


def _class_of(raw: Obj) -> str:
    annotations = raw["metadata"].get("annotations") or EMPTY
    return str(annotations.get(_BETA_CLASS, (raw.get("spec") or EMPTY).get("storageClassName") or ""))
