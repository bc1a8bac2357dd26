"""Where a pod's volumes let it run, and how many volumes a node can attach."""

from collections import Counter
from collections.abc import Iterable, Iterator

from apiserver.model.core.node import HOSTNAME_LABEL
from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import (
    CSI_NODES,
    STORAGE_CLASSES,
    VOLUMES,
    Claim,
    Volume,
    claims_of,
    parse_claim,
    parse_volume,
)
from apiserver.model.kinds import VOLUME_CLAIMS
from emulator.addons.autoscaling.karpenter.api.requirements import (
    Requirements,
    narrowed,
    one_of,
    requirements_of,
)
from schedulers.engines.kube.plugins.volumes.parsed import StorageClass, parse_storage_class, parse_volume_limits
from schedulers.engines.kube.state.catalog import Catalog


class Volumes:
    """Reads the claims, volumes and storage classes of pods."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def _storage(self, pod: Pod) -> Iterator[tuple[str, Claim | None, Volume | None, StorageClass | None]]:
        for key in claims_of(pod) if pod.shape.may_have_claims else ():
            if claim := self._catalog.parsed(VOLUME_CLAIMS, key, parse_claim):
                volume = self._catalog.parsed(VOLUMES, claim.volume, parse_volume)
                yield (
                    key,
                    claim,
                    volume,
                    self._catalog.parsed(STORAGE_CLASSES, claim.storage_class, parse_storage_class),
                )
            else:
                yield key, None, None, None

    def refusal(self, pod: Pod) -> str:
        """Return why no new node would help the pod, or ""."""
        for key, claim, volume, class_ in self._storage(pod):
            if claim is None or claim.terminating or claim.lost:
                return f"the PersistentVolumeClaim {key} is missing, lost or being deleted"
            if claim.volume and not (claim.bound and volume and "deletionTimestamp" not in volume.raw["metadata"]):
                return f"the PersistentVolumeClaim {key} is not bound to a usable volume"
            if not (claim.volume or (class_ and class_.waits_for_consumer)):
                return f"the unbound PersistentVolumeClaim {key} has no storage class that waits for a consumer"
        return ""

    def alternatives(self, pod: Pod) -> list[Requirements]:
        """Return the requirements of which a node must meet one, so as to reach all the pod's volumes."""
        found: list[Requirements] = [{}]
        for _, _, volume, class_ in self._storage(pod):
            if volume:
                own = [requirements_of(term.labels) for term in volume.affinity.terms or ()]
                if {"local", "hostPath"} & volume.raw["spec"].keys():  # a new node would have a disk of its own
                    own = [{key: values for key, values in each.items() if key != HOSTNAME_LABEL} for each in own]
            else:
                terms = class_.topologies if class_ else ()
                own = [narrowed({}, *({key: one_of(*values)} for key, values in term)) for term in terms]
            found = [narrowed(before, each) for before in found for each in own or [{}]]
        return found

    def exceed_limit(self, node: str, pods: Iterable[Pod]) -> bool:
        if not (limits := self._catalog.parsed(CSI_NODES, node, parse_volume_limits)):
            return False
        drivers = {
            key: volume.csi[0] if volume and volume.csi else class_.provisioner if class_ else ""
            for pod in pods
            for key, _, volume, class_ in self._storage(pod)
        }
        return any(count > limits.get(driver, count) for driver, count in Counter(drivers.values()).items())
