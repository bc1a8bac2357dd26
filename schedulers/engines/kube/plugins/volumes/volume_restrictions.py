"""The filter for volumes that pods cannot share."""

from dataclasses import dataclass

from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import claims_of
from apiserver.model.kinds import VOLUME_CLAIMS
from schedulers.engines.kube.api import SKIP, Cycle, Filter, Hints, NodeInfo, Shape, Status, events, unschedulable
from schedulers.engines.kube.plugins.volumes.parsed import Disk, pod_volumes
from schedulers.engines.kube.plugins.volumes.storage import has_claims, is_its_claim, named_claims, not_found

DISK_CONFLICT = unschedulable("node(s) had no available disk")
CLAIM_IN_USE = unschedulable(
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)


@dataclass(slots=True)
class _State:
    exclusive: list[str]  # the keys of the pod's ReadWriteOncePod claims
    users: int  # the number of placed pods that use those claims
    disks: tuple[Disk, ...]


class VolumeRestrictions(Filter):
    """Refuses a node on which another pod uses the same disk, and all nodes if a ReadWriteOncePod claim is in use."""

    watches = (VOLUME_CLAIMS,)

    def concerns(self, shape: Shape) -> bool:
        return has_claims(shape) or bool(pod_volumes(shape).disks)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        exclusive = []
        for name, claim in named_claims(cycle.pod, self.handle.catalog):
            if claim is None:
                return not_found("persistentvolumeclaim", name)
            if "ReadWriteOncePod" in claim.access_modes:
                exclusive.append(claim.key)
        users = sum(self.handle.index.users_of(key) for key in dict.fromkeys(exclusive))
        state = cycle.state[self] = _State(exclusive, users, pod_volumes(cycle.shape).disks)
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


def _share_a_disk(disks: tuple[Disk, ...], other: Pod) -> bool:
    return any(_conflict(own, theirs) for theirs in pod_volumes(other.shape).disks for own in disks)


def _conflict(one: Disk, other: Disk) -> bool:
    if (one.kind, one.name) != (other.kind, other.name):
        return False
    if one.kind == "rbd" and (one.pool != other.pool or one.monitors.isdisjoint(other.monitors)):
        return False
    return one.kind == "awsElasticBlockStore" or not (one.read_only and other.read_only)


def _frees_a_volume(pod: Pod, old: Pod, new: None) -> bool:
    return _share_a_disk(pod_volumes(pod.shape).disks, old) or not set(claims_of(pod)).isdisjoint(claims_of(old))
