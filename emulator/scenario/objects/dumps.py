"""Completes a cluster's dump: ties its objects to their owners, and adds the objects that they depend on."""

from collections.abc import Iterator

from apiserver.model.kinds import NAMESPACES, PODS, PRIORITY_CLASSES, RUNTIME_CLASSES
from apiserver.model.objects import EMPTY, OWNER_ABSENT, Obj
from apiserver.model.requests import Request


def implied_by(creation: Request) -> Iterator[tuple[str, Obj]]:
    """Yield the objects that must have existed beside this one: its namespace, and a pod's classes.

    Without the PriorityClass and RuntimeClass, the pod's owner could not replace it.
    """
    if creation.namespace:
        yield NAMESPACES, {"metadata": {"name": creation.namespace}}
    spec = creation.body.get("spec", EMPTY) if creation.resource == PODS and creation.restore else EMPTY
    if "priorityClassName" in spec and "priority" in spec:
        fields = {"value": spec["priority"], "preemptionPolicy": spec.get("preemptionPolicy")}
        yield PRIORITY_CLASSES, {"metadata": {"name": spec["priorityClassName"]}, **fields}
    if name := spec.get("runtimeClassName"):
        overhead = {"podFixed": spec.get("overhead")}
        yield RUNTIME_CLASSES, {"metadata": {"name": name}, "handler": name, "overhead": overhead}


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
        for reference in request.body["metadata"].get("ownerReferences", ()):
            kind, name = reference.get("kind"), reference.get("name")
            if owner := by_name.get((kind, request.namespace, name)) or by_name.get((kind, "", name)):
                _link(reference, owner)
            else:  # the owner was not dumped, and the garbage collector must not take it for deleted
                request.body["metadata"].setdefault("annotations", {})[OWNER_ABSENT] = f"{kind}/{name}"


def _link(reference: Obj, owner: Request) -> None:
    owner.restore = True
    made_up = reference.get("uid") or f"{owner.body['kind']}-{owner.namespace}-{reference['name']}".lower()
    reference["uid"] = owner.body["metadata"].setdefault("uid", made_up)
