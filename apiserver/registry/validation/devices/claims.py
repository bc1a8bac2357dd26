"""Checks of ResourceClaims, their statuses and their templates, and of DeviceClasses."""

from collections.abc import Collection, Sequence
from ipaddress import ip_interface

from apiserver.model.devices.objects import MAX_CONSUMERS, MAX_DEVICES_PER_CLAIM
from apiserver.model.devices.pod_claims import allocated_devices, consumers_of
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault, key_fault, subdomain_fault
from apiserver.registry.validation.devices.parts import (
    MAX_ITEMS,
    check_configuration,
    check_count,
    check_driver,
    check_json_object,
    check_length,
    check_needed_name,
    check_pool_name,
    check_qualified_name,
    check_selectors,
)
from apiserver.registry.validation.metadata import check_tags
from apiserver.registry.validation.placement import check_node_selector
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_distinct,
    check_text,
    check_unchanged,
    duplicate,
    each,
    forbidden,
    invalid,
    required,
)

_MAX_SUBREQUESTS = _MAX_CONDITIONS = 8
_MAX_ADDRESSES, _MAX_INTERFACE_BYTES, _MAX_HARDWARE_ADDRESS_BYTES = 16, 256, 128
_NO_SUCH_REQUEST = (
    "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'"
)


def check_class(device_class: Obj, old: Obj | None) -> Problems:
    spec = device_class["spec"]
    if not old or spec.get("selectors") != old.get("spec", EMPTY).get("selectors"):
        yield from check_selectors(spec, "spec")
    yield from check_count(spec.get("config", ()), "spec.config")
    for configuration, place in each(spec, "config", "spec"):
        yield from check_configuration(configuration, place)


def check_claim(claim: Obj, old: Obj | None) -> Problems:
    if old:
        yield from check_unchanged(claim, old, "", "spec")
    else:
        yield from _check_devices(claim["spec"]["devices"], "spec.devices")
        yield from check_claim_status(claim, None)  # a dumped claim keeps its status


def check_claim_template(template: Obj, old: Obj | None) -> Problems:
    if old:
        yield from check_unchanged(template, old, "", "spec")
        return
    metadata = template["spec"].get("metadata", EMPTY)
    yield from check_tags(metadata, "spec.metadata")
    for key in (key for key in metadata if key not in ("labels", "annotations")):
        yield forbidden(f"spec.metadata.{key}", "cannot be set")
    yield from _check_devices(template["spec"]["spec"]["devices"], "spec.spec.devices")


def check_claim_status(claim: Obj, old: Obj | None) -> Problems:
    status, before = claim.get("status", EMPTY), (old or EMPTY).get("status", EMPTY)
    consumers = list(each(status, "reservedFor", "status"))
    yield from check_count(consumers, "status.reservedFor", MAX_CONSUMERS)
    for consumer, place in consumers:
        yield from (required(f"{place}.{key}") for key in ("resource", "name", "uid") if not consumer.get(key))
    yield from check_distinct(consumers, "uid", ".uid")
    yield from _check_device_statuses(claim)
    if consumers and "allocation" not in status:
        yield forbidden("status.reservedFor", "may not be specified when `allocated` is not set")
    elif old and "deletionTimestamp" in claim["metadata"] and any(c not in consumers_of(old) for c, _ in consumers):
        why = "new entries may not be added while `deallocationRequested` or `deletionTimestamp` are set"
        yield forbidden("status.reservedFor", why)
    if "allocation" in status and "allocation" in before:
        yield from check_unchanged(status, before, "status", "allocation")
    elif "allocation" in status:
        yield from _check_allocation(
            status["allocation"], "status.allocation", _request_names(claim["spec"]["devices"])
        )


def device_id(entry: Obj) -> str:
    return "/".join(entry.get(key, "") for key in ("driver", "pool", "device"))


def _request_names(devices: Obj) -> set[str]:
    names = set()
    for request in devices.get("requests", ()):
        names.add(name := request.get("name", ""))
        names.update(f"{name}/{each.get('name', '')}" for each in request.get("firstAvailable", ()))
    return names


def _check_devices(devices: Obj, path: str) -> Problems:
    names = _request_names(devices)
    for key in ("requests", "constraints", "config"):
        yield from check_count(devices.get(key, ()), f"{path}.{key}")
    for request, place in each(devices, "requests", path):
        yield from _check_request(request, place)
    yield from check_distinct(each(devices, "requests", path))
    for constraint, place in each(devices, "constraints", path):
        yield from _check_references(constraint, place, names)
        if (attribute := constraint.get("matchAttribute", constraint.get("distinctAttribute"))) is None:
            yield required(f"{place}.matchAttribute")
            continue
        yield from check_qualified_name(attribute, f"{place}.matchAttribute")
        if attribute and "/" not in attribute:
            yield invalid(f"{place}.matchAttribute", attribute, "must include a domain")
    for configuration, place in each(devices, "config", path):
        yield from _check_references(configuration, place, names)
        yield from check_configuration(configuration, place)


def _check_request(request: Obj, path: str) -> Problems:
    yield from _check_label(request, "name", path)
    alternatives, one_of = list(each(request, "firstAvailable", path)), "exactly one of `exactly` or `firstAvailable`"
    if "exactly" in request and alternatives:
        yield invalid(path, None, f"{one_of} is required, but multiple fields are set")
    elif "exactly" in request:
        yield from _check_exact(request["exactly"], f"{path}.exactly")
    elif not alternatives:
        yield required(path, f"{one_of} is required")
    else:
        yield from check_count(alternatives, f"{path}.firstAvailable", _MAX_SUBREQUESTS)
        for alternative, place in alternatives:
            yield from _check_label(alternative, "name", place)
            yield from _check_exact(alternative, place)
        yield from check_distinct(alternatives)


def _check_exact(request: Obj, path: str) -> Problems:
    yield from check_needed_name(request.get("deviceClassName"), f"{path}.deviceClassName", subdomain_fault)
    yield from check_selectors(request, path)
    yield from check_choice(request, "allocationMode", path, ("All", "ExactCount"))
    if request["allocationMode"] == "All" and "count" in request:
        yield invalid(f"{path}.count", request["count"], "must not be specified when allocationMode is 'All'")
    elif request["allocationMode"] == "ExactCount" and request["count"] <= 0:
        yield invalid(f"{path}.count", request["count"], "must be greater than zero")


def _check_label(holder: Obj, key: str, path: str) -> Problems:
    yield from check_text(f"{path}.{key}", holder.get(key, ""), dns_label_fault(holder.get(key, "")))


def _check_references(holder: Obj, path: str, names: Collection[str]) -> Problems:
    references: Sequence[str] = holder.get("requests", ())
    yield from check_count(references, f"{path}.requests")
    for index, name in enumerate(references[: 2 * MAX_ITEMS]):
        if name not in names:
            yield invalid(f"{path}.requests[{index}]", name, _NO_SUCH_REQUEST)
        if name in references[:index]:
            yield duplicate(f"{path}.requests[{index}]", name)


def _check_allocation(allocation: Obj, path: str, names: Collection[str]) -> Problems:
    devices = allocation.get("devices", EMPTY)
    yield from check_count(devices.get("results", ()), f"{path}.devices.results", MAX_DEVICES_PER_CLAIM)
    for result, place in each(devices, "results", f"{path}.devices"):
        if result.get("request") not in names:
            yield invalid(f"{place}.request", result.get("request", ""), _NO_SUCH_REQUEST)
        yield from _check_device_id(result, place)
    yield from check_count(devices.get("config", ()), f"{path}.devices.config", 2 * MAX_ITEMS)
    for configuration, place in each(devices, "config", f"{path}.devices"):
        yield from check_choice(configuration, "source", place, ("FromClaim", "FromClass"), needed=True)
        yield from _check_references(configuration, place, names)
        yield from check_configuration(configuration, place)
    if "nodeSelector" in allocation:
        yield from check_node_selector(allocation["nodeSelector"], f"{path}.nodeSelector")


def _check_device_id(entry: Obj, path: str) -> Problems:
    yield from check_driver(entry.get("driver", ""), f"{path}.driver")
    yield from check_pool_name(entry.get("pool"), f"{path}.pool")
    yield from _check_label(entry, "device", path)


def _check_device_statuses(claim: Obj) -> Problems:
    allocated, seen = set(map(device_id, allocated_devices(claim))), set()
    for device, place in each(claim.get("status", EMPTY), "devices", "status"):
        yield from _check_device_id(device, place)
        if (name := device_id(device)) not in allocated:
            yield invalid(place, name, "must be an allocated device in the claim")
        if name in seen:
            yield duplicate(f"{place}.deviceID", name)
        seen.add(name)
        yield from _check_conditions(device, place)
        if "data" in device:
            yield from check_json_object(device["data"], f"{place}.data")
        yield from _check_network(device.get("networkData", EMPTY), f"{place}.networkData")


def _check_conditions(device: Obj, path: str) -> Problems:
    conditions = list(each(device, "conditions", path))
    yield from check_count(conditions, f"{path}.conditions", _MAX_CONDITIONS)
    yield from check_distinct(conditions, "type", ".type")
    for condition, place in conditions:
        yield from check_text(f"{place}.type", condition["type"], key_fault(condition["type"]))
        yield from check_choice(condition, "status", place, ("False", "True", "Unknown"))
        yield from (required(f"{place}.{key}") for key in ("lastTransitionTime", "reason") if not condition.get(key))


def _check_network(network: Obj, path: str) -> Problems:
    yield from check_length(network.get("interfaceName", ""), f"{path}.interfaceName", _MAX_INTERFACE_BYTES)
    yield from check_length(network.get("hardwareAddress", ""), f"{path}.hardwareAddress", _MAX_HARDWARE_ADDRESS_BYTES)
    addresses: Sequence[str] = network.get("ips", ())
    yield from check_count(addresses, f"{path}.ips", _MAX_ADDRESSES)
    for index, address in enumerate(addresses[: 2 * _MAX_ADDRESSES]):
        if not _is_canonical_interface(address):
            yield invalid(f"{path}.ips[{index}]", address, "must be an address in canonical CIDR form, as 10.9.8.7/24")
        if address in addresses[:index]:
            yield duplicate(f"{path}.ips[{index}]", address)


def _is_canonical_interface(address: str) -> bool:
    try:
        return str(ip_interface(address)) == address
    except ValueError:
        return False
