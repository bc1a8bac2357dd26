"""How a pod refers to its ResourceClaims, and how a claim names the pods that may use it."""

from collections.abc import Iterator, Sequence

from apiserver.model.objects import EMPTY, Obj, controller_of, object_key

POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"  # on a claim that was made from a template


def entries_of(pod: Obj) -> Sequence[Obj]:
    """Return the entries of the `resourceClaims` of a pod or a pod template."""
    return pod["spec"].get("resourceClaims") or ()


def claim_name(pod: Obj, entry: Obj) -> str | None:
    """Return the name of an entry's claim: None if it is yet to be made from its template, and "" if none is needed."""
    if "resourceClaimTemplateName" not in entry:
        return str(entry.get("resourceClaimName", ""))
    statuses = (pod.get("status") or EMPTY).get("resourceClaimStatuses") or ()
    return next((each.get("resourceClaimName", "") for each in statuses if each.get("name") == entry.get("name")), None)


def claim_keys(pod: Obj) -> Iterator[str]:
    """Yield the keys of the claims that the pod names so far."""
    names = filter(None, (claim_name(pod, entry) for entry in entries_of(pod)))
    return (object_key(pod["metadata"].get("namespace", "default"), name) for name in names)


def serves(claim: Obj, pod: Obj, entry: Obj) -> bool:
    """Whether the claim may stand for the entry. One that should come from a template must belong to the pod."""
    is_own = (controller_of(claim) or EMPTY).get("uid") == pod["metadata"].get("uid")
    return is_own or "resourceClaimTemplateName" not in entry


def allocation_of(claim: Obj) -> Obj | None:
    allocation: Obj | None = (claim.get("status") or EMPTY).get("allocation")
    return allocation


def allocated_devices(claim: Obj) -> Sequence[Obj]:
    return (allocation_of(claim) or EMPTY).get("devices", EMPTY).get("results") or ()


def consumers_of(claim: Obj) -> Sequence[Obj]:
    return (claim.get("status") or EMPTY).get("reservedFor") or ()


def is_reserved_for(claim: Obj, pod_uid: str) -> bool:
    return any(each.get("uid") == pod_uid for each in consumers_of(claim))


def alternatives_of(request: Obj) -> Sequence[Obj]:
    """Return the ways to meet one of a claim's requests. Each has a class, selectors and a number of devices."""
    return request.get("firstAvailable") or ([request["exactly"]] if "exactly" in request else ())
