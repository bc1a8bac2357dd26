"""The filter for a node's limit on attached volumes."""

from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import CSI_NODES, STORAGE_CLASSES, VOLUME_ATTACHMENTS, VOLUMES, claims_of, parse_claim
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import EMPTY
from schedulers.engines.kube.api import SKIP, Cycle, Filter, Hints, NodeInfo, Shape, Status, events, unschedulable
from schedulers.engines.kube.plugins.volumes.storage import has_claims, is_its_claim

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
        for raw in catalog.all(VOLUME_ATTACHMENTS):
            spec = raw.get("spec") or EMPTY
            if found := self._of_volume((spec.get("source") or EMPTY).get("persistentVolumeName") or ""):
                attached.setdefault(spec.get("nodeName", ""), set()).add(found)
        cycle.state[self] = needed, attached
        return None

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        drivers = ((self.handle.catalog.get(CSI_NODES, node.name) or EMPTY).get("spec") or EMPTY).get("drivers") or ()
        limits = {driver.get("name"): (driver.get("allocatable") or EMPTY).get("count") for driver in drivers}
        if not limits:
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
        needed = set()
        for key in claims_of(pod):
            if (raw := self.handle.catalog.get(VOLUME_CLAIMS, key)) is None:
                continue
            claim = parse_claim(raw)
            if self.handle.catalog.get(VOLUMES, claim.volume):
                found = self._of_volume(claim.volume)
            else:
                storage_class = self.handle.catalog.get(STORAGE_CLASSES, claim.storage_class)
                found = (storage_class.get("provisioner", ""), f"claim {key}") if storage_class else None
            if found:
                needed.add(found)
        return needed

    def _of_volume(self, name: str) -> _Attachment | None:
        source = ((self.handle.catalog.get(VOLUMES, name) or EMPTY).get("spec") or EMPTY).get("csi")
        return (source.get("driver", ""), source.get("volumeHandle", "")) if source else None
