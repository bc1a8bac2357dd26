"""The filter for the zone and region labels of volumes."""

from apiserver.model.core.node import ZONE_LABEL
from apiserver.model.core.volumes import STORAGE_CLASSES, VOLUMES, parse_volume
from apiserver.model.kinds import VOLUME_CLAIMS
from schedulers.engines.kube.api import SKIP, Cycle, Filter, Hints, NodeInfo, Shape, Status, events, unresolvable
from schedulers.engines.kube.framework.runtime.scan import REGION_LABEL
from schedulers.engines.kube.plugins.volumes.storage import (
    has_claims,
    is_its_claim,
    named_claims,
    not_found,
    waits_for_its_pod,
)

WRONG_ZONE = unresolvable("node(s) had no available volume zone")

_CURRENT_NAMES = {
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": REGION_LABEL,
    ZONE_LABEL: ZONE_LABEL,
    REGION_LABEL: REGION_LABEL,
}


class VolumeZone(Filter):
    """Keeps a pod in the zones and regions that its volumes are labelled with."""

    watches = (VOLUME_CLAIMS, VOLUMES, STORAGE_CLASSES)

    def concerns(self, shape: Shape) -> bool:
        return has_claims(shape)

    def pre_filter(self, cycle: Cycle) -> Status | None:
        catalog, places = self.handle.catalog, []
        for name, claim in named_claims(cycle.pod, catalog):
            if claim is None:
                return not_found("persistentvolumeclaim", name)
            if not claim.volume:
                if waits_for_its_pod(claim, catalog):
                    continue
                return unresolvable("PersistentVolume had no name")
            if (volume := catalog.parsed(VOLUMES, claim.volume, parse_volume)) is None:
                return not_found("persistentvolume", claim.volume)
            places += [(key, volume.labels[key].split("__")) for key in _CURRENT_NAMES if volume.labels.get(key)]
        cycle.state[self] = places
        return None if places else SKIP

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        labels = node.labels
        if not any(key in labels for key in _CURRENT_NAMES):
            return None
        fits = all(labels.get(key, labels.get(_CURRENT_NAMES[key])) in values for key, values in cycle.state[self])
        return None if fits else WRONG_ZONE

    def hints(self) -> Hints:
        anything = dict.fromkeys((events.NODE_ADDED, VOLUMES, STORAGE_CLASSES), events.always)
        return {**anything, events.NODE_CHANGED: events.relabelled, VOLUME_CLAIMS: is_its_claim}
