"""Reads the `devices:` of a pool and of a workload, and makes the objects of resource.k8s.io that they stand for."""

import json
import math
from collections.abc import Iterator

from apiserver.model import requests
from apiserver.model.devices.objects import MAX_DEVICES_PER_CLAIM
from apiserver.model.emulation.distributions import Distribution, read_distribution
from apiserver.model.emulation.node_devices import API_VERSION, DEVICES, MAX_DEVICES_BYTES, annotation_for, slices_for
from apiserver.model.input.fields import Field
from apiserver.model.kinds import DEVICE_CLASSES, RESOURCE_CLAIM_TEMPLATES, RESOURCE_SLICES
from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.requests import Request
from apiserver.model.values.names import subdomain_fault
from apiserver.model.values.quantity import canonical_quantity
from apiserver.registry.validation.devices.parts import check_driver, check_expression, check_qualified_name
from apiserver.registry.validation.devices.slices import check_device
from apiserver.registry.validation.problems import Problems
from emulator.scenario.source import Source
from emulator.spec.timeline import Manifest
from emulator.spec.workload import DeviceRequest, Workload

MAX_DEVICES = 1024  # of one driver on one node

_REQUEST_KEYS = ("count", "selector", "matchAttribute")


def devices_annotation(pool: Field) -> Labels:
    """Return the annotation by which the pool's nodes publish their devices."""
    by_driver = {driver: _read_devices(driver, field) for driver, field in pool["devices"].items()}
    text = annotation_for({driver: devices for driver, devices in by_driver.items() if devices})
    if len(text.encode()) > MAX_DEVICES_BYTES:
        pool["devices"].fail(f"one node's devices may take at most {MAX_DEVICES_BYTES:,} bytes as JSON")
    return {DEVICES: text} if any(by_driver.values()) else {}


def slice_requests(nodes: list[Obj]) -> Iterator[Request]:
    """Yield the slices of the pools' nodes, which exist at time 0 as the nodes do."""
    having = (node for node in nodes if DEVICES in node["metadata"].get("annotations", EMPTY))
    return (requests.create(RESOURCE_SLICES, each) for node in having for each in slices_for(node))


def read_device_requests(workload: Field) -> list[DeviceRequest]:
    if workload["devices"].value and workload["prefill"].flag():
        workload["devices"].fail("a prefill cannot hold devices, because no scheduler allocates its claims")
    return [_read_request(name, field) for name, field in workload["devices"].items()]


def device_manifests(pools: Field, workloads: list[Workload], given: list[Manifest], source: Source) -> list[Manifest]:
    """Return a DeviceClass for each of the pools' drivers that `given` has none for, and the workloads' templates."""
    classes = {each.request.body["metadata"].get("name") for each in given if each.request.resource == DEVICE_CLASSES}
    made = []
    for driver, field in (pair for pool in pools.entries() for pair in pool["devices"].items()):
        if driver not in classes:
            classes.add(driver)
            selector = {"cel": {"expression": f"device.driver == {json.dumps(driver)}"}}
            made.append(_manifest(field, DEVICE_CLASSES, "DeviceClass", {"name": driver}, {"selectors": [selector]}))
    for workload in workloads:
        for request in workload.devices:
            field = workload.field["devices"][request.device_class]
            if request.device_class not in classes:
                source.warn(field, "no pool has such devices, and no manifest is such a DeviceClass, so its pods wait")
            made += _templates(workload, request, field)
    return made


def _read_devices(driver: str, field: Field) -> list[Obj]:
    """Read a driver's devices: a count, a mapping, or a list of those for a node with several models."""
    _refuse(field, check_driver(driver, ""))
    if fault := subdomain_fault(driver):
        field.fail(f"{driver!r}: {fault}")
    devices: list[Obj] = []
    for group in field.entries() if isinstance(field.value, list) else [field]:
        is_short = not isinstance(group.value, dict)
        count = group if is_short else group.only("count", "attributes", "capacity")["count"]
        attributes = {} if is_short else {name: _read_values(name, each) for name, each in group["attributes"].items()}
        capacity = {} if is_short else {name: _read_capacity(name, each) for name, each in group["capacity"].items()}
        for index in range(count.integer(None if is_short else 1, most=MAX_DEVICES)):
            parts = {"attributes": {name: each[index % len(each)] for name, each in attributes.items()}}
            device = {"name": f"{driver.partition('.')[0][:50]}-{len(devices)}"}
            devices.append(device | {key: part for key, part in (parts | {"capacity": capacity}).items() if part})
            _refuse(group, check_device(devices[-1], ""))
        if len(devices) > MAX_DEVICES:
            field.fail(f"a node may have at most {MAX_DEVICES:,} devices of one driver")
    return devices


def _read_values(name: str, field: Field) -> list[Obj]:
    """Read an attribute. The values of a list go to the devices in turn."""
    entries = field.entries() if isinstance(field.value, list) else [field]
    values = [_read_attribute(each) for each in entries] or field.fail("needs at least one value")
    for entry, value in zip(entries, values, strict=True):
        _refuse(entry, check_device({"name": "any", "attributes": {name: value}}, ""))
    return values


def _read_attribute(field: Field) -> Obj:
    if isinstance(field.value, dict):
        if len(field.only("string", "int", "bool", "version").value) != 1:
            field.fail("takes exactly one of string, int, bool, version")
        ((type_, field),) = field.items()
    else:
        value = field.required().plain()
        type_ = "bool" if isinstance(value, bool) else "int" if isinstance(value, int) else "string"
    if type_ == "int":
        return {type_: field.integer(least=-(2**63))}
    return {type_: field.required().flag() if type_ == "bool" else field.text()}


def _read_capacity(name: str, field: Field) -> Obj:
    _refuse(field, check_qualified_name(name, ""))
    return {"value": field.read(canonical_quantity)}


def _read_request(device_class: str, field: Field) -> DeviceRequest:
    if fault := subdomain_fault(device_class):
        field.fail(f"{device_class!r}: {fault}")
    if not (isinstance(field.value, dict) and field.value.keys() & _REQUEST_KEYS):
        return DeviceRequest(device_class, _read_count(field))
    selector, match = field.only(*_REQUEST_KEYS)["selector"], field["matchAttribute"]
    if selector.given:
        _refuse(selector, check_expression(selector.text(), ""))
    if (attribute := match.text("")) and "/" not in attribute:
        attribute = f"{device_class}/{attribute}"
    if match.given:
        _refuse(match, check_qualified_name(attribute, ""))
    count = _read_count(field["count"]) if field["count"].given else Distribution.constant(1)
    return DeviceRequest(device_class, count, selector.text(""), attribute)


def _read_count(field: Field) -> Distribution | None:
    def read(each: Field) -> float:
        count = each.number()
        return count if count <= MAX_DEVICES_PER_CLAIM else each.fail(f"a claim holds at most {MAX_DEVICES_PER_CLAIM}")

    return None if field.value in ("all", "All") else read_distribution(field, read)


def _templates(workload: Workload, request: DeviceRequest, field: Field) -> Iterator[Manifest]:
    """Yield a template for each number of devices that the workload may draw, in each namespace of its pods."""
    pods = [workload.template, *(row.template or EMPTY for row in workload.trace or ())]
    own, *of_rows = (pod.get("metadata", EMPTY).get("namespace") for pod in pods)
    for namespace in [own] if own else dict.fromkeys(each or "default" for each in of_rows or [None]):
        for count in _possible_counts(request.count):
            exactly: Obj = {"deviceClassName": request.device_class}
            exactly |= {"allocationMode": "All"} if count is None else {"count": count}
            exactly |= {"selectors": [{"cel": {"expression": request.selector}}]} if request.selector else {}
            devices: Obj = {"requests": [{"name": "devices", "exactly": exactly}]}
            devices |= {"constraints": [{"matchAttribute": request.match}]} if request.match else {}
            metadata = {"name": request.template_name(workload.name, count), "namespace": namespace}
            spec = {"spec": {"devices": devices}}
            yield _manifest(field, RESOURCE_CLAIM_TEMPLATES, "ResourceClaimTemplate", metadata, spec)


def _possible_counts(count: Distribution | None) -> list[int | None]:
    if count is None:
        return [None]
    given = sorted({math.ceil(each) for each in count.parameters})
    between = range(given[0], given[-1] + 1)
    spans = {"choice": given, "weighted": given, "uniform": between, "quantiles": between}
    return [each for each in spans.get(count.form, range(MAX_DEVICES_PER_CLAIM + 1)) if each]


def _manifest(field: Field, resource: str, kind: str, metadata: Obj, spec: Obj) -> Manifest:
    obj = {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
    return Manifest(field, requests.create(resource, obj))


def _refuse(field: Field, problems: Problems) -> None:
    if problem := next(problems, None):
        field.fail(problem[1])
