"""The filter for a node's limit on attached volumes."""

from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import (
    CSI_NODES,
    STORAGE_CLASSES,
    VOLUME_ATTACHMENTS,
    VOLUMES,
    claims_of,
    parse_claim,
    parse_volume,
)
from apiserver.model.kinds import VOLUME_CLAIMS
from schedulers.engines.kube.api import SKIP, Cycle, Filter, Hints, NodeInfo, Shape, Status, events, unschedulable
from schedulers.engines.kube.plugins.volumes.parsed import parse_attachment, parse_volume_limits
from schedulers.engines.kube.plugins.volumes.storage import class_of, has_claims, is_its_claim

TOO_MANY_VOLUMES = unschedulable("node(s) exceed max volume count")

_Attachment = tuple[str, str]  # the CSI driver, and an ID of the volume within that driver


class NodeVolumeLimits(Filter):
    """Refuses nodes that would have more volumes of one CSI driver than their CSINode allows."""

    watches = (VOLUME_CLAIMS, VOLUMES, STORAGE_CLASSES, CSI_NODES, VOLUME_ATTACHMENTS)

    def concerns(self, shape: Shape) -> bool:
        return has_claims(shape)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        catalog = self.handle.catalog
        if not catalog.objects[CSI_NODES] or not (needed := self._needed_by(cycle.pod)):
            return SKIP
        attached: dict[str, set[_Attachment]] = {}
        for attachment in catalog.all_parsed(VOLUME_ATTACHMENTS, parse_attachment):
            if (volume := catalog.parsed(VOLUMES, attachment.volume, parse_volume)) and volume.csi:
                attached.setdefault(attachment.node, set()).add(volume.csi)
        cycle.state[self] = needed, attached
        return None

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        if not (limits := self.handle.catalog.parsed(CSI_NODES, node.name, parse_volume_limits)):
            return None
        needed, attached = cycle.state[self]
        used = {each for pod in node.pods.values() if "volumes" in pod.shape.spec for each in self._needed_by(pod)}
        everything = used | needed | attached.get(node.name, set())
        for driver, _ in needed - used:
            if (limit := limits.get(driver)) is not None and sum(each[0] == driver for each in everything) > limit:
                return TOO_MANY_VOLUMES
        return None

    def hints(self) -> Hints:
        anything = dict.fromkeys((events.NODE_ADDED, CSI_NODES, VOLUME_ATTACHMENTS), events.always)
        return {**anything, events.POD_DELETED: lambda _, old, __: has_claims(old.shape), VOLUME_CLAIMS: is_its_claim}

    def _needed_by(self, pod: Pod) -> set[_Attachment]:
        catalog, needed = self.handle.catalog, set()
        for key in claims_of(pod):
            if (claim := catalog.parsed(VOLUME_CLAIMS, key, parse_claim)) is None:
                continue
            if volume := catalog.parsed(VOLUMES, claim.volume, parse_volume):
                if volume.csi:
                    needed.add(volume.csi)
            elif storage_class := class_of(claim, catalog):
                needed.add((storage_class.provisioner, f"claim {key}"))
        return needed
