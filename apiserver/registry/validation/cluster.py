"""Nodes, events, leases, and the kinds that are only stored."""

import re

from apiserver.model.core.node import TAINT_EFFECTS
from apiserver.model.emulation.node_fault import FAULT, fault_of
from apiserver.model.errors import Problem
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import key_fault, label_value_fault
from apiserver.registry.validation.placement import check_node_selector
from apiserver.registry.validation.problems import (
    Problems,
    check_amounts,
    check_choice,
    check_counts,
    check_range,
    check_selector,
    check_text,
    duplicate,
    each,
    forbidden,
    invalid,
    required,
)

_DATA_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")


def check_node(node: Obj, old: Obj | None) -> Problems:
    seen = set()
    for taint, place in each(node["spec"], "taints", "spec"):
        key, value = taint.get("key", ""), taint.get("value", "")
        yield from check_text(f"{place}.key", key, key_fault(key))
        yield from check_text(f"{place}.value", value, label_value_fault(value))
        yield from check_choice(taint, "effect", place, TAINT_EFFECTS, needed=True)
        if (key, taint.get("effect")) in seen:
            yield duplicate(place, taint)
        seen.add((key, taint.get("effect")))
    for key in ("podCIDR", "providerID"):
        if old and key in old["spec"] and node["spec"].get(key) != old["spec"][key]:
            yield forbidden(f"spec.{key}", f'node updates may not change {key} except from "" to valid')
    try:
        fault_of(node)
    except ValueError as error:
        yield Problem(f"metadata.annotations[{FAULT}]", f"Invalid value: {error}")
    for key in ("capacity", "allocatable"):
        yield from check_amounts(node["status"], key, "status")


def check_event(event: Obj, old: Obj | None) -> Problems:
    namespace = event["involvedObject"].get("namespace", "")
    if "eventTime" in event:
        yield from (required(key) for key in ("reportingComponent", "action", "reason") if not event.get(key))
    elif (namespace or "default") != event["metadata"]["namespace"]:
        yield invalid("involvedObject.namespace", namespace, "does not match event.namespace")


def check_lease(lease: Obj, old: Obj | None) -> Problems:
    yield from check_range(lease["spec"], "leaseDurationSeconds", "spec", 1, 2**31 - 1)
    yield from check_counts(lease["spec"], "spec", "leaseTransitions")


def check_data(obj: Obj, old: Obj | None) -> Problems:
    """For ConfigMaps and Secrets."""
    for place in ("data", "binaryData"):
        for key in obj.get(place, ()):
            if not _DATA_KEY.fullmatch(key):
                why = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'"
                yield invalid(f"{place}[{key}]", key, why)
    for place in ("immutable", "data", "binaryData"):
        if old and old.get("immutable") and obj.get(place) != old.get(place):
            yield forbidden(place, "field is immutable when `immutable` is set")


def check_service(service: Obj, old: Obj | None) -> Problems:
    spec = service["spec"]
    yield from check_choice(spec, "type", "spec", ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort"))
    if "ports" not in spec and spec["type"] != "ExternalName" and spec.get("clusterIP") != "None":
        yield required("spec.ports")
    for port, place in each(spec, "ports", "spec"):
        yield from check_range({"port": 0, **port}, "port", place, 1, 65535)


def check_volume(volume: Obj, old: Obj | None) -> Problems:
    spec = volume["spec"]
    yield from (required(f"spec.{key}") for key in ("accessModes", "capacity") if key not in spec)
    yield from check_amounts(spec, "capacity", "spec")
    if "nodeAffinity" in spec:
        yield from check_node_selector(spec["nodeAffinity"].get("required", EMPTY), "spec.nodeAffinity.required")


def check_volume_claim(claim: Obj, old: Obj | None) -> Problems:
    spec = claim["spec"]
    if "accessModes" not in spec:
        yield required("spec.accessModes", "at least 1 access mode is required")
    if "storage" not in spec.get("resources", EMPTY).get("requests", EMPTY):
        yield required("spec.resources[storage]")
    yield from check_amounts(spec.get("resources", EMPTY), "requests", "spec.resources")
    yield from check_selector(spec.get("selector"), "spec.selector")
