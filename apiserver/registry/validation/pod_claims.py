"""Checks of a pod's `resourceClaims`, of its containers' references to them, and of their statuses."""

from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault, subdomain_fault
from apiserver.registry.validation.problems import (
    Problems,
    check_distinct,
    check_text,
    duplicate,
    each,
    forbidden,
    invalid,
    not_found,
    required,
)

_SOURCES = ("resourceClaimName", "resourceClaimTemplateName")


def check_pod_claims(spec: Obj, path: str) -> Problems:
    entries = list(each(spec, "resourceClaims", path))
    for entry, place in entries:
        name = entry.get("name")
        yield from check_text(f"{place}.name", name, dns_label_fault(name)) if name else [required(f"{place}.name")]
        if len(sources := [key for key in _SOURCES if key in entry]) != 1:
            yield invalid(place, entry, "must specify exactly one of: `resourceClaimName`, `resourceClaimTemplateName`")
        for key in sources:
            yield from check_text(f"{place}.{key}", entry[key], subdomain_fault(entry[key]))
    yield from check_distinct(entries)
    for key in ("containers", "initContainers"):
        for container, place in each(spec, key, path):
            yield from _check_references(container.get("resources", EMPTY), f"{place}.resources", _names(spec))
    if "claims" in spec.get("resources", EMPTY):
        yield forbidden(f"{path}.resources.claims", "claims may not be set for Resources at pod-level")


def check_claim_statuses(pod: Obj) -> Problems:
    statuses = list(each(pod["status"], "resourceClaimStatuses", "status"))
    for status, place in statuses:
        if status.get("name") not in _names(pod["spec"]):
            why = "must match the name of an entry in `spec.resourceClaims`"
            yield invalid(f"{place}.name", status.get("name", ""), why)
        if (name := status.get("resourceClaimName")) is not None:
            yield from check_text(f"{place}.name", name, subdomain_fault(name))
    yield from check_distinct(statuses)


def _names(spec: Obj) -> set[str]:
    return {entry.get("name", "") for entry in spec.get("resourceClaims", ())}


def _check_references(resources: Obj, path: str, names: set[str]) -> Problems:
    """Check a container's claims. It may name a whole claim or some of the claim's requests, each once."""
    used: dict[str, set[str]] = {}
    for reference, place in each(resources, "claims", path):
        name, request = reference.get("name", ""), reference.get("request", "")
        if not name:
            yield required(place)
            continue
        if request:
            yield from check_text(f"{place}.request", request, dns_label_fault(request))
        if (earlier := used.setdefault(name, set())) and (not request or earlier & {"", request}):
            yield duplicate(place, f"{name}/{request}" if request in earlier and request else name)
        earlier.add(request)
        if name not in names:
            yield not_found(place, name)
