"""Volumes, the claims on them, and the kinds that describe their drivers."""

from apiserver.http.tables.columns import AGE, NAME, Column, Shown, count, flag, joined, text, wide
from apiserver.model import kinds
from apiserver.model.objects import EMPTY

_UNSET = "<unset>"
_ACCESS_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


def _access_modes(path: str) -> Column:
    def listed(shown: Shown) -> str:
        return joined((short for mode, short in _ACCESS_MODES.items() if mode in shown.at(path, ())), "")

    return Column("Access Modes", listed)


def _phase(shown: Shown) -> object:
    return "Terminating" if shown.at("metadata.deletionTimestamp") else shown.at("status.phase", "Pending")


def _claim(volume: Shown) -> str:
    claim = volume.at("spec.claimRef")
    return f"{claim.get('namespace', '')}/{claim.get('name', '')}" if claim else ""


def _class_name(storage_class: Shown) -> str:
    is_default = storage_class.at("metadata.annotations", EMPTY).get(_IS_DEFAULT) == "true"
    return f"{storage_class.at('metadata.name')}{' (default)' if is_default else ''}"


def _token_requests(driver: Shown) -> str:
    return joined((each.get("audience", "") for each in driver.at("spec.tokenRequests", ())), _UNSET)


_CLASSES = (
    text("StorageClass", "spec.storageClassName"),
    text("VolumeAttributesClass", "spec.volumeAttributesClassName", _UNSET),
)
_MODE = wide(text("VolumeMode", "spec.volumeMode", "Filesystem"))

STORAGE_COLUMNS = {
    kinds.VOLUME_CLAIMS: (
        NAME,
        Column("Status", _phase),
        text("Volume", "spec.volumeName"),
        text("Capacity", "status.capacity.storage"),
        _access_modes("status.accessModes"),
        *_CLASSES,
        AGE,
        *_MODE,
    ),
    "persistentvolumes": (
        NAME,
        text("Capacity", "spec.capacity.storage", "0"),
        _access_modes("spec.accessModes"),
        text("Reclaim Policy", "spec.persistentVolumeReclaimPolicy", "Retain"),
        Column("Status", _phase),
        Column("Claim", _claim),
        *_CLASSES,
        text("Reason", "status.reason"),
        AGE,
        *_MODE,
    ),
    "storageclasses.storage.k8s.io": (
        NAME._replace(cell=_class_name),
        text("Provisioner", "provisioner"),
        text("ReclaimPolicy", "reclaimPolicy", "Delete"),
        text("VolumeBindingMode", "volumeBindingMode", "Immediate"),
        flag("AllowVolumeExpansion", "allowVolumeExpansion")._replace(type="string"),
        AGE,
    ),
    "csinodes.storage.k8s.io": (NAME, count("Drivers", "spec.drivers"), AGE),
    "csidrivers.storage.k8s.io": (
        NAME,
        flag("AttachRequired", "spec.attachRequired", default=True),
        flag("PodInfoOnMount", "spec.podInfoOnMount"),
        flag("StorageCapacity", "spec.storageCapacity"),
        Column("TokenRequests", _token_requests),
        flag("RequiresRepublish", "spec.requiresRepublish"),
        Column("Modes", lambda driver: joined(driver.at("spec.volumeLifecycleModes", ["Persistent"]))),
        AGE,
    ),
    "volumeattachments.storage.k8s.io": (
        NAME,
        text("Attacher", "spec.attacher"),
        text("PV", "spec.source.persistentVolumeName"),
        text("Node", "spec.nodeName"),
        flag("Attached", "status.attached"),
        AGE,
    ),
}
