"""Completes a cluster's dump: ties its objects to their owners, and adds the objects that they depend on."""

from collections.abc import Iterator

from apiserver.model.core.volumes import VOLUMES
from apiserver.model.kinds import NAMESPACES, PODS, PRIORITY_CLASSES, RUNTIME_CLASSES, VOLUME_CLAIMS
from apiserver.model.objects import EMPTY, OWNER_ABSENT, Obj
from apiserver.model.requests import Request


def implied_by(creation: Request) -> Iterator[tuple[str, Obj]]:
    """Yield the objects that must have existed beside this one: its namespace, a pod's classes and a claim's volume.

    Without the PriorityClass and RuntimeClass, the pod's owner could not replace it.
    """
    if creation.namespace:
        yield NAMESPACES, {"metadata": {"name": creation.namespace}}
    spec = creation.body.get("spec", EMPTY) if creation.resource == PODS and creation.restore else EMPTY
    if "priorityClassName" in spec:
        fields = {"value": spec.get("priority", 0), "preemptionPolicy": spec.get("preemptionPolicy")}
        yield PRIORITY_CLASSES, {"metadata": {"name": spec["priorityClassName"]}, **fields}
    if name := spec.get("runtimeClassName"):
        overhead = {"podFixed": spec.get("overhead")}
        yield RUNTIME_CLASSES, {"metadata": {"name": name}, "handler": name, "overhead": overhead}
    if creation.resource == VOLUME_CLAIMS and creation.restore and "volumeName" in creation.body.get("spec", EMPTY):
        yield VOLUMES, _volume_of(creation.body)


def _volume_of(claim: Obj) -> Obj:
    spec, metadata = claim["spec"], claim["metadata"]
    same = {key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode") if key in spec}
    own = {
        "capacity": claim.get("status", EMPTY).get("capacity") or spec.get("resources", EMPTY).get("requests"),
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid") if key in metadata},
        "csi": {"driver": "unknown.schedlab", "volumeHandle": spec["volumeName"]},
    }
    return {"metadata": {"name": spec["volumeName"]}, "spec": same | own}


def annotate(obj: Obj, key: str, value: str) -> None:
    obj["metadata"].setdefault("annotations", {})[key] = value


def link_owners(creations: list[Request]) -> None:
    """Point each owner reference at its owner's UID, in place.

    Owners are found by name, so a dump that was edited or pieced together works too.
    """
    taken: set[str] = set()
    by_name: dict[tuple[str, str, str], Request] = {}
    for request in creations:
        metadata = request.body["metadata"]
        if metadata.get("uid") in taken:  # the object was copied from another, UID included
            metadata["uid"] += f"-{len(taken)}"
        if "uid" in metadata:
            taken.add(metadata["uid"])
        by_name[request.body["kind"], request.namespace, metadata.get("name", "")] = request
    for request in creations:
        metadata = request.body["metadata"]
        linked = [_linked(reference, request, by_name) for reference in metadata.get("ownerReferences", ())]
        if linked != metadata.get("ownerReferences", []):  # the old list may be shared with other objects
            metadata["ownerReferences"] = linked


def _linked(reference: Obj, dependent: Request, by_name: dict[tuple[str, str, str], Request]) -> Obj:
    kind, name = reference.get("kind", ""), reference.get("name", "")
    if not (owner := by_name.get((kind, dependent.namespace, name)) or by_name.get((kind, "", name))):
        # The owner was not dumped, and the garbage collector must not take it for deleted.
        annotate(dependent.body, OWNER_ABSENT, f"{kind}/{name}")
        return reference
    owner.restore = True
    made_up = reference.get("uid") or f"{kind}-{owner.namespace}-{name}".lower()
    return reference | {"uid": owner.body["metadata"].setdefault("uid", made_up)}
