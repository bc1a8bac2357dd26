"""Volumes, the claims on them, and the kinds that describe their drivers."""

from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY, Obj
from apiserver.registry.admission import limit_ranges
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    Column,
    Row,
    count,
    flag,
    joined,
    text,
    wide,
)
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.placement import check_node_selector
from apiserver.registry.validation.problems import (
    Problems,
    check_amounts,
    check_selector,
    required,
)

_UNSET = "<unset>"
_ACCESS_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


def _check_volume(volume: Obj, old: Obj | None) -> Problems:
    spec = volume["spec"]
    yield from (required(f"spec.{key}") for key in ("accessModes", "capacity") if key not in spec)
    yield from check_amounts(spec, "capacity", "spec")
    if "nodeAffinity" in spec:
        yield from check_node_selector(spec["nodeAffinity"].get("required", EMPTY), "spec.nodeAffinity.required")


def _check_volume_claim(claim: Obj, old: Obj | None) -> Problems:
    spec = claim["spec"]
    if "accessModes" not in spec:
        yield required("spec.accessModes", "at least 1 access mode is required")
    if "storage" not in spec.get("resources", EMPTY).get("requests", EMPTY):
        yield required("spec.resources[storage]")
    yield from check_amounts(spec.get("resources", EMPTY), "requests", "spec.resources")
    yield from check_selector(spec.get("selector"), "spec.selector")


def _access_modes(path: str) -> Column:
    def listed(row: Row) -> str:
        return joined((short for mode, short in _ACCESS_MODES.items() if mode in row.at(path, ())), "")

    return Column("Access Modes", listed)


def _phase(row: Row) -> object:
    return "Terminating" if row.at("metadata.deletionTimestamp") else row.at("status.phase", "Pending")


def _claim(volume: Row) -> str:
    claim = volume.at("spec.claimRef")
    return f"{claim.get('namespace', '')}/{claim.get('name', '')}" if claim else ""


def _class_name(storage_class: Row) -> str:
    is_default = storage_class.at("metadata.annotations", EMPTY).get(_IS_DEFAULT) == "true"
    return f"{storage_class.at('metadata.name')}{' (default)' if is_default else ''}"


def _token_requests(driver: Row) -> str:
    return joined((each.get("audience", "") for each in driver.at("spec.tokenRequests", ())), _UNSET)


_CLASSES = (
    text("StorageClass", "spec.storageClassName"),
    text("VolumeAttributesClass", "spec.volumeAttributesClassName", _UNSET),
)
_MODE = wide(text("VolumeMode", "spec.volumeMode", "Filesystem"))
STRATEGIES = (
    Strategy(
        KINDS[kinds.VOLUME_CLAIMS],
        validate=_check_volume_claim,
        check_limit_ranges=limit_ranges.check_claim_bounds,
        deletion=Deletion(returns_object=True),
        columns=(
            NAME,
            Column("Status", _phase),
            text("Volume", "spec.volumeName"),
            text("Capacity", "status.capacity.storage"),
            _access_modes("status.accessModes"),
            *_CLASSES,
            AGE,
            *_MODE,
        ),
    ),
    Strategy(
        KINDS["persistentvolumes"],
        validate=_check_volume,
        deletion=Deletion(returns_object=True),
        columns=(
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
    ),
    Strategy(
        KINDS["storageclasses.storage.k8s.io"],
        columns=(
            NAME._replace(cell=_class_name),
            text("Provisioner", "provisioner"),
            text("ReclaimPolicy", "reclaimPolicy", "Delete"),
            text("VolumeBindingMode", "volumeBindingMode", "Immediate"),
            flag("AllowVolumeExpansion", "allowVolumeExpansion")._replace(type="string"),
            AGE,
        ),
    ),
    Strategy(KINDS["csinodes.storage.k8s.io"], columns=(NAME, count("Drivers", "spec.drivers"), AGE)),
    Strategy(
        KINDS["csidrivers.storage.k8s.io"],
        columns=(
            NAME,
            flag("AttachRequired", "spec.attachRequired", default=True),
            flag("PodInfoOnMount", "spec.podInfoOnMount"),
            flag("StorageCapacity", "spec.storageCapacity"),
            Column("TokenRequests", _token_requests),
            flag("RequiresRepublish", "spec.requiresRepublish"),
            Column("Modes", lambda driver: joined(driver.at("spec.volumeLifecycleModes", ["Persistent"]))),
            AGE,
        ),
    ),
    Strategy(
        KINDS["volumeattachments.storage.k8s.io"],
        columns=(
            NAME,
            text("Attacher", "spec.attacher"),
            text("PV", "spec.source.persistentVolumeName"),
            text("Node", "spec.nodeName"),
            flag("Attached", "status.attached"),
            AGE,
        ),
    ),
)
