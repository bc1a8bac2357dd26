"""Reads a pod's volumes and claims for the volume plugins."""

from collections.abc import Iterator

from apiserver.model.core.pod import Pod
from apiserver.model.core.volumes import claim_name, claims_of
from apiserver.model.kinds import VOLUME_CLAIMS
from apiserver.model.objects import Obj
from schedulers.engines.kube.api import Shape, Status, unresolvable
from schedulers.engines.kube.state.catalog import Catalog


def volumes_of(shape: Shape) -> list[Obj]:
    return shape.spec.get("volumes") or []


def has_claims(shape: Shape) -> bool:
    return "volumes" in shape.spec and any(
        volume.get("persistentVolumeClaim") or volume.get("ephemeral") for volume in volumes_of(shape)
    )


def named_claims(pod: Pod, catalog: Catalog) -> Iterator[tuple[str, Obj | None]]:
    """Yield the name and the object of each claim that the pod names. Claims of ephemeral volumes are left out."""
    for volume in volumes_of(pod.shape):
        if volume.get("persistentVolumeClaim"):
            name = claim_name(pod, volume)
            yield name, catalog.get(VOLUME_CLAIMS, f"{pod.namespace}/{name}")


def not_found(kind: str, name: str) -> Status:
    return unresolvable(f'{kind} "{name}" not found')


def is_its_claim(pod: Pod, old: Obj | None, new: Obj | None) -> bool:
    """Return whether the changed claim is one of the pod's. This is a queueing hint."""
    return new is not None and f"{new['metadata']['namespace']}/{new['metadata']['name']}" in claims_of(pod)
