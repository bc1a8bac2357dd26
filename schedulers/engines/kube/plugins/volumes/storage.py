"""Reads a pod's volumes and claims for the volume plugins."""

from collections.abc import Iterator

from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import STORAGE_CLASSES, Claim, claims_of, parse_claim
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import Obj, key_of
from schedulers.engines.kube.api import Shape, Status, unresolvable
from schedulers.engines.kube.plugins.volumes.parsed import StorageClass, parse_storage_class, pod_volumes
from schedulers.engines.kube.state.catalog import Catalog


def has_claims(shape: Shape) -> bool:
    return "volumes" in shape.spec and bool(pod_volumes(shape).claims)


def named_claims(pod: Pod, catalog: Catalog) -> Iterator[tuple[str, Claim | None]]:
    """Yield each claim that the pod names, with its name. Claims of ephemeral volumes are left out."""
    for name, ephemeral in pod_volumes(pod.shape).claims:
        if not ephemeral:
            yield name, catalog.parsed(VOLUME_CLAIMS, f"{pod.namespace}/{name}", parse_claim)


def class_of(claim: Claim, catalog: Catalog) -> StorageClass | None:
    return catalog.parsed(STORAGE_CLASSES, claim.storage_class, parse_storage_class)


def waits_for_its_pod(claim: Claim, catalog: Catalog) -> bool:
    """Return whether the claim's class binds it only once a pod that uses it has a node."""
    storage_class = class_of(claim, catalog)
    return storage_class is not None and storage_class.waits_for_consumer


def not_found(kind: str, name: str) -> Status:
    return unresolvable(f'{kind} "{name}" not found')


def is_its_claim(pod: Pod, old: Obj | None, new: Obj | None) -> bool:
    """Return whether the changed claim is one of the pod's. This is a queueing hint."""
    return new is not None and key_of(new) in claims_of(pod)
