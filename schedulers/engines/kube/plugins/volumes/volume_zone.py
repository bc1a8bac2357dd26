"""The filter for the zone and region labels of volumes."""

from apiserver.model.core.node import ZONE_LABEL
from apiserver.model.core.volumes import STORAGE_CLASSES, VOLUMES, parse_claim, waits_for_consumer
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import EMPTY
from schedulers.engines.kube.api import SKIP, Cycle, Filter, Hints, NodeInfo, Shape, Status, events, unresolvable
from schedulers.engines.kube.framework.runtime.scan import REGION_LABEL
from schedulers.engines.kube.plugins.volumes.storage import has_claims, is_its_claim, named_claims, not_found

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
        for name, raw in named_claims(cycle.pod, catalog):
            if raw is None:
                return not_found("persistentvolumeclaim", name)
            claim = parse_claim(raw)
            if not claim.volume:
                if waits_for_consumer(catalog.get(STORAGE_CLASSES, claim.storage_class)):
                    continue
                return unresolvable("PersistentVolume had no name")
            if (volume := catalog.get(VOLUMES, claim.volume)) is None:
                return not_found("persistentvolume", claim.volume)
            labels = volume["metadata"].get("labels") or EMPTY
            places += [(key, labels[key].split("__")) for key in _CURRENT_NAMES if labels.get(key)]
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
