"""Checks of ResourceSlices."""

import re

from apiserver.model.emulation.node_devices import MAX_SLICE_DEVICES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault, subdomain_fault
from apiserver.registry.validation.devices.parts import (
    MAX_ITEMS,
    check_count,
    check_driver,
    check_length,
    check_pool_name,
    check_qualified_name,
)
from apiserver.registry.validation.placement import check_node_selector
from apiserver.registry.validation.problems import (
    Problems,
    check_counts,
    check_distinct,
    check_text,
    check_unchanged,
    each,
    invalid,
    required,
)

_MAX_VALUE_BYTES = 64
_NUMBER, _WORD = r"(?:0|[1-9][0-9]*)", r"[0-9A-Za-z-]+"
_PRERELEASE = rf"(?!0[0-9]+(?![0-9A-Za-z-])){_WORD}"
_VERSION = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?(?:\+{_WORD}(?:\.{_WORD})*)?"
)
_ONE_OF = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required"


def check_slice(resource_slice: Obj, old: Obj | None) -> Problems:
    spec, pool = resource_slice["spec"], resource_slice["spec"]["pool"]
    yield from check_driver(spec.get("driver", ""), "spec.driver")
    yield from check_pool_name(pool.get("name"), "spec.pool.name")
    if pool["resourceSliceCount"] <= 0:
        yield invalid("spec.pool.resourceSliceCount", pool["resourceSliceCount"], "must be greater than zero")
    yield from check_counts(pool, "spec.pool", "generation")
    if old:
        yield from check_unchanged(pool, old["spec"].get("pool", EMPTY), "spec.pool", "name")
        yield from check_unchanged(spec, old["spec"], "spec", "driver", "nodeName")
    yield from _check_nodes(spec)
    yield from check_count(spec.get("devices", ()), "spec.devices", MAX_SLICE_DEVICES)
    for device, place in each(spec, "devices", "spec"):
        yield from check_device(device, place)
    yield from check_distinct(each(spec, "devices", "spec"))


def check_device(device: Obj, path: str) -> Problems:
    yield from check_text(f"{path}.name", device.get("name", ""), dns_label_fault(device.get("name", "")))
    attributes, capacity = device.get("attributes", EMPTY), device.get("capacity", EMPTY)
    if (total := len(attributes) + len(capacity)) > MAX_ITEMS:
        yield invalid(path, total, f"the total number of attributes and capacities must not exceed {MAX_ITEMS}")
    for name, attribute in attributes.items():
        yield from check_qualified_name(name, place := f"{path}.attributes[{name}]")
        yield from _check_attribute(attribute, place)
    for name in capacity:
        yield from check_qualified_name(name, f"{path}.capacity[{name}]")


def _check_attribute(attribute: Obj, path: str) -> Problems:
    if not attribute:
        yield required(path, "exactly one value must be specified")
    elif len(attribute) > 1:
        yield invalid(path, attribute, "exactly one value must be specified")
    if "version" in attribute and not _VERSION.fullmatch(attribute["version"]):
        yield invalid(f"{path}.version", attribute["version"], "must be a string compatible with semver.org spec 2.0.0")
    for key in ("string", "version"):
        yield from check_length(attribute.get(key, ""), f"{path}.{key}", _MAX_VALUE_BYTES)


def _check_nodes(spec: Obj) -> Problems:
    if name := spec.get("nodeName"):
        yield from check_text("spec.nodeName", name, subdomain_fault(name))
    elif name is not None:
        yield invalid("spec.nodeName", name, "must be either unset or set to a non-empty string")
    if "nodeSelector" in spec:
        yield from check_node_selector(spec["nodeSelector"], "spec.nodeSelector")
        if len(terms := spec["nodeSelector"].get("nodeSelectorTerms", [])) != 1:
            yield invalid("spec.nodeSelector.nodeSelectorTerms", terms, "must have exactly one node selector term")
    if spec.get("allNodes") is False:
        yield invalid("spec.allNodes", False, "must be either unset or set to true")
    given = [f"`{key}`" for key in ("nodeName", "nodeSelector", "allNodes") if spec.get(key) not in (None, "", False)]
    if not given:
        yield required("spec", _ONE_OF)
    elif len(given) > 1:
        yield invalid("spec", f"{{{', '.join(given)}}}", f"{_ONE_OF}, but multiple fields are set")
