"""What the volume plugins read, besides claims and volumes, as typed values."""

from functools import lru_cache
from typing import NamedTuple

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from apiserver.model.core.volumes import provisions, waits_for_consumer
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import parse_amount
from apiserver.model.values.selectors import NOTHING, Selector, label_selector

# The field that names the disk, for each kind of volume that is a disk.
_DISK_NAMES = {"gcePersistentDisk": "pdName", "awsElasticBlockStore": "volumeID", "iscsi": "iqn", "rbd": "image"}


class ClaimSource(NamedTuple):
    """An entry of a pod's `spec.volumes` that uses a claim."""

    name: str  # of the claim, or of the entry if it is ephemeral
    ephemeral: bool

    def claim_name(self, pod: Pod) -> str:
        return f"{pod.name}-{self.name}" if self.ephemeral else self.name


class Disk(NamedTuple):
    """An entry of a pod's `spec.volumes` that names a disk directly."""

    kind: str
    name: str | None
    read_only: bool
    pool: str  # `pool` and `monitors` are only for an RBD image
    monitors: frozenset[str]


class PodVolumes(NamedTuple):
    """The entries of a pod's `spec.volumes` that matter to scheduling."""

    claims: tuple[ClaimSource, ...]
    disks: tuple[Disk, ...]


class StorageClass(NamedTuple):
    """A StorageClass, parsed."""

    provisioner: str
    provisions: bool
    waits_for_consumer: bool
    topologies: list[list[tuple[str, list[str]]]]  # terms, each with the values that it allows for some labels

    def allows(self, node: Node) -> bool:
        return not self.topologies or any(
            term and all(node.labels.get(key) in values for key, values in term) for term in self.topologies
        )


class StorageCapacity(NamedTuple):
    """A CSIStorageCapacity, parsed."""

    storage_class: str | None
    largest: int  # the size in bytes of the largest volume that can be provisioned
    nodes: Selector


class VolumeAttachment(NamedTuple):
    """A VolumeAttachment, parsed."""

    node: str
    volume: str


_NO_VOLUMES = PodVolumes((), ())


def pod_volumes(shape: Shape) -> PodVolumes:
    return _parse_pod_volumes(shape) if "volumes" in shape.spec else _NO_VOLUMES


@lru_cache(maxsize=4096)
def _parse_pod_volumes(shape: Shape) -> PodVolumes:
    claims, disks = [], []
    for volume in shape.spec["volumes"] or ():
        if volume.get("ephemeral"):
            claims.append(ClaimSource(volume.get("name", ""), ephemeral=True))
        elif source := volume.get("persistentVolumeClaim"):
            claims.append(ClaimSource(source.get("claimName") or "", ephemeral=False))
        for kind, name_field in _DISK_NAMES.items():
            if disk := volume.get(kind):
                pool, monitors = disk.get("pool", "rbd"), frozenset(disk.get("monitors") or ())
                disks.append(Disk(kind, disk.get(name_field), bool(disk.get("readOnly")), pool, monitors))
    return PodVolumes(tuple(claims), tuple(disks))


def parse_storage_class(raw: Obj) -> StorageClass:
    terms = (term.get("matchLabelExpressions") or () for term in raw.get("allowedTopologies") or ())
    topologies = [[(each.get("key", ""), each.get("values") or []) for each in term] for term in terms]
    return StorageClass(raw.get("provisioner", ""), provisions(raw), waits_for_consumer(raw), topologies)


def parse_storage_capacity(raw: Obj) -> StorageCapacity:
    """Parse the object. One with no size, or with a size or selector that makes no sense, has room on no node."""
    size = raw.get("maximumVolumeSize", raw.get("capacity"))
    try:
        largest, nodes = parse_amount("storage", size), label_selector(raw.get("nodeTopology"))
    except (KeyError, ValueError):
        largest, nodes = 0, NOTHING
    return StorageCapacity(raw.get("storageClassName"), largest, nodes)


def parse_attachment(raw: Obj) -> VolumeAttachment:
    spec = raw.get("spec") or EMPTY
    return VolumeAttachment(spec.get("nodeName", ""), (spec.get("source") or EMPTY).get("persistentVolumeName") or "")


def parse_volume_limits(csi_node: Obj) -> dict[str, int]:
    """Return the most volumes that the node can attach, for each CSI driver that has a limit."""
    drivers = (csi_node.get("spec") or EMPTY).get("drivers") or ()
    limits = {driver.get("name"): (driver.get("allocatable") or EMPTY).get("count") for driver in drivers}
    return {name: limit for name, limit in limits.items() if limit is not None}


def reports_capacity(csi_driver: Obj) -> bool:
    return bool((csi_driver.get("spec") or EMPTY).get("storageCapacity"))
