"""Finds what a dump lacks although its pods need it, and says how to fetch it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from apiserver.model import kinds
from apiserver.model.core.pod import FINISHED_PHASES
from apiserver.model.core.volumes import STORAGE_CLASSES, VOLUMES
from apiserver.model.devices.pod_claims import alternatives_of, claim_keys
from apiserver.model.objects import EMPTY, Obj, controller_of, object_key
from apiserver.model.requests import Request
from apiserver.model.values.listing import first_few

POD_METRICS = "pods.metrics.k8s.io"

_CONSEQUENCES = {
    kinds.NODES: "their pods are deleted",
    kinds.VOLUME_CLAIMS: "a pod that needs one cannot be placed",
    VOLUMES: "each is taken to be reachable from every node",
    STORAGE_CLASSES: "no volume of theirs is provisioned",
    kinds.RESOURCE_CLAIMS: "their devices count as free, and a waiting pod cannot use one",
    kinds.RESOURCE_CLAIM_TEMPLATES: "a new pod that needs one waits",
    kinds.DEVICE_CLASSES: "no claim gets their devices",
    kinds.PRIORITY_CLASSES: "they are inferred from the pods",
    kinds.RUNTIME_CLASSES: "they are inferred from the pods",
    kinds.DEFINITIONS: "their objects are left out",
    POD_METRICS: "their pods are taken to be on target",
}
_OF_DEVICES = (kinds.RESOURCE_CLAIMS, kinds.RESOURCE_CLAIM_TEMPLATES, kinds.DEVICE_CLASSES, kinds.RESOURCE_SLICES)
_PLURALS = {kinds.DEFINITIONS: "the definitions of the kinds", POD_METRICS: "the metrics of the autoscalers"}

Gap = tuple[str, str]  # a resource, and an object's key


def gaps_in(dumped: Sequence[Request], present: set[Gap], served: kinds.Kinds) -> Iterator[Gap]:
    """Yield each object that a dumped one needs and that is not `present`, as often as it is needed."""
    resources = {(kind.group, kind.name): kind.resource for kind in served.values()}
    for request in dumped:
        for gap in _needs(request, resources):
            if gap[1].rpartition("/")[2] and gap not in present:
                yield gap


def in_words(gaps: Iterable[Gap]) -> str:
    """Return one warning for all the gaps, or nothing if there is none."""
    missing: dict[str, dict[str, None]] = defaultdict(dict)
    for resource, key in gaps:
        missing[resource][key] = None
    if not missing:
        return ""
    parts = []
    for resource, keys in missing.items():
        what = _PLURALS.get(resource, f"the {resource.partition('.')[0]}")
        effect = _CONSEQUENCES.get(resource, "nothing replaces their pods" if resource in kinds.KINDS else "")
        parts.append(f"{what} {first_few(keys)}" + f" ({effect})" * bool(effect))
    if kinds.VOLUME_CLAIMS in missing:  # the claims will name these in turn
        missing |= {VOLUMES: {}, STORAGE_CLASSES: {}}
    if missing.keys() & _OF_DEVICES:  # each is of little use without the others
        missing |= {resource: {} for resource in _OF_DEVICES}
    fetch = f"kubectl get {','.join(map(_short, missing))} -A -o yaml"
    return f"the dump lacks {'; '.join(parts)}. Fetch them with `{fetch}`, and add that file to the dump"


def _short(resource: str) -> str:
    return resource.partition(".")[0] if resource in kinds.KINDS else resource


def _needs(request: Request, resources: dict[tuple[str, str], str]) -> Iterator[Gap]:
    body, namespace = request.body, request.namespace
    if not isinstance(spec := body.get("spec"), dict):
        return
    if request.resource == kinds.PODS and body.get("status", EMPTY).get("phase") not in FINISHED_PHASES:
        yield kinds.NODES, spec.get("nodeName", "")
        yield from _needs_of_pod(spec, namespace)
        yield from ((kinds.RESOURCE_CLAIMS, key) for key in claim_keys(body))
        owner = controller_of(body) or EMPTY
        resource = resources.get((owner.get("apiVersion", "").rpartition("/")[0], owner.get("kind", "")))
        if resource and resource != kinds.NODES:
            yield resource, object_key(namespace, owner.get("name", ""))
    elif request.resource == kinds.VOLUME_CLAIMS:
        volume = spec.get("volumeName")
        yield (VOLUMES, volume) if volume else (STORAGE_CLASSES, spec.get("storageClassName", ""))
    elif request.resource in (kinds.RESOURCE_CLAIMS, kinds.RESOURCE_CLAIM_TEMPLATES):
        for each in spec.get("spec", spec).get("devices", EMPTY).get("requests", ()):
            yield from ((kinds.DEVICE_CLASSES, way.get("deviceClassName", "")) for way in alternatives_of(each))
    elif request.resource in kinds.KINDS and "template" in spec and spec.get("replicas") != 0:
        yield from _needs_of_pod(spec["template"].get("spec", EMPTY), namespace)


def _needs_of_pod(spec: Obj, namespace: str) -> Iterator[Gap]:
    yield kinds.PRIORITY_CLASSES, spec.get("priorityClassName", "")
    yield kinds.RUNTIME_CLASSES, spec.get("runtimeClassName", "")
    for entry in spec.get("resourceClaims", ()):
        yield kinds.RESOURCE_CLAIM_TEMPLATES, object_key(namespace, entry.get("resourceClaimTemplateName", ""))
    for volume in spec.get("volumes", ()):
        if claim := volume.get("persistentVolumeClaim"):
            yield kinds.VOLUME_CLAIMS, object_key(namespace, claim.get("claimName", ""))
