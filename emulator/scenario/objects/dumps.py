"""Makes a cluster's dump whole: its objects stay tied to their owners, and what they need is made."""

from collections.abc import Iterator

from apiserver.model.kinds import NAMESPACES, PODS, PRIORITY_CLASSES, RUNTIME_CLASSES
from apiserver.model.objects import EMPTY, OWNER_ABSENT, Obj
from apiserver.model.requests import Request


def implied_by(creation: Request) -> Iterator[tuple[str, Obj]]:
    """What must have existed beside the object. Without a pod's classes, its owner could not replace it."""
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
    """Changes the requests. Owners are found by name, so a dump that was edited or pieced together holds too."""
    taken: set[str] = set()
    by_name: dict[tuple[str, str, str], Request] = {}
    for request in creations:
        metadata = request.body["metadata"]
        if metadata.get("uid") in taken:  # a copy of another object
            metadata["uid"] += f"-{len(taken)}"
        if "uid" in metadata:
            taken.add(metadata["uid"])
        by_name[request.body["kind"], request.namespace, metadata.get("name", "")] = request
    for request in creations:
        for reference in request.body["metadata"].get("ownerReferences", ()):
            kind, name = reference.get("kind"), reference.get("name")
            if owner := by_name.get((kind, request.namespace, name)) or by_name.get((kind, "", name)):
                _link(reference, owner)
            else:  # it was not dumped, which must not look as if it had been deleted
                request.body["metadata"].setdefault("annotations", {})[OWNER_ABSENT] = f"{kind}/{name}"


def _link(reference: Obj, owner: Request) -> None:
    owner.restore = True
    made_up = reference.get("uid") or f"{owner.body['kind']}-{owner.namespace}-{reference['name']}".lower()
    reference["uid"] = owner.body["metadata"].setdefault("uid", made_up)
