"""The filter for volumes that pods cannot share."""

from dataclasses import dataclass

from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import claims_of, parse_claim
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import Obj
from schedulers.engines.kube.api import SKIP, Cycle, Filter, Hints, NodeInfo, Shape, Status, events, unschedulable
from schedulers.engines.kube.plugins.volumes.storage import (
    has_claims,
    is_its_claim,
    named_claims,
    not_found,
    volumes_of,
)

DISK_CONFLICT = unschedulable("node(s) had no available disk")
CLAIM_IN_USE = unschedulable(
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)

_DISK_NAMES = {"gcePersistentDisk": "pdName", "awsElasticBlockStore": "volumeID", "iscsi": "iqn", "rbd": "image"}


@dataclass(slots=True)
class _State:
    exclusive: list[str]  # the keys of the pod's ReadWriteOncePod claims
    users: int  # the number of placed pods that use those claims
    disks: list[tuple[str, Obj]]


class VolumeRestrictions(Filter):
    """Refuses a node on which another pod uses the same disk, and all nodes if a ReadWriteOncePod claim is in use."""

    watches = (VOLUME_CLAIMS,)

    def concerns(self, shape: Shape) -> bool:
        return has_claims(shape) or bool(_disks(shape))

    def pre_filter(self, cycle: Cycle) -> Status | None:
        exclusive = []
        for name, raw in named_claims(cycle.pod, self.handle.catalog):
            if raw is None:
                return not_found("persistentvolumeclaim", name)
            if "ReadWriteOncePod" in (claim := parse_claim(raw)).access_modes:
                exclusive.append(claim.key)
        users = sum(self.handle.index.claim_users.get(key, 0) for key in dict.fromkeys(exclusive))
        state = cycle.state[self] = _State(exclusive, users, _disks(cycle.shape))
        return None if users or state.disks else SKIP

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        state: _State = cycle.state[self]
        if state.disks and any(_share_a_disk(state.disks, other) for other in node.pods.values()):
            return DISK_CONFLICT
        return CLAIM_IN_USE if state.users > 0 else None

    def count_pod(self, cycle: Cycle, other: Pod, node: NodeInfo, change: int) -> None:
        state: _State = cycle.state[self]
        state.users += change * sum(key in state.exclusive for key in claims_of(other))

    def hints(self) -> Hints:
        return {events.POD_DELETED: _frees_a_volume, events.NODE_ADDED: events.always, VOLUME_CLAIMS: is_its_claim}


def _disks(shape: Shape) -> list[tuple[str, Obj]]:
    return [(kind, volume[kind]) for volume in volumes_of(shape) for kind in _DISK_NAMES if volume.get(kind)]


def _share_a_disk(disks: list[tuple[str, Obj]], other: Pod) -> bool:
    return any(kind == theirs and _clash(kind, a, b) for theirs, b in _disks(other.shape) for kind, a in disks)


def _clash(kind: str, one: Obj, other: Obj) -> bool:
    if one.get(_DISK_NAMES[kind]) != other.get(_DISK_NAMES[kind]):
        return False
    if kind == "rbd" and (
        one.get("pool", "rbd") != other.get("pool", "rbd")
        or set(one.get("monitors") or ()).isdisjoint(other.get("monitors") or ())
    ):
        return False
    return kind == "awsElasticBlockStore" or not (one.get("readOnly") and other.get("readOnly"))


def _frees_a_volume(pod: Pod, old: Pod, new: None) -> bool:
    return _share_a_disk(_disks(pod.shape), old) or not set(claims_of(pod)).isdisjoint(claims_of(old))
