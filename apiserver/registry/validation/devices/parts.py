"""Checks of the names, selectors and configurations that several kinds of resource.k8s.io have."""

import re
from collections.abc import Callable, Sized

from msgspec import json

from apiserver.model.errors import Problem
from apiserver.model.objects import Obj
from apiserver.model.values.names import subdomain_fault
from apiserver.registry.validation.problems import Problems, check_text, each, forbidden, invalid, required

MAX_ITEMS = 32  # of most lists: requests, selectors, constraints and configurations
MAX_PARAMETER_BYTES = 10 * 1024

_MAX_DRIVER_BYTES, _MAX_POOL_BYTES, _MAX_IDENTIFIER_BYTES = 63, 253, 32
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_count(items: Sized, field: str, most: int = MAX_ITEMS) -> Problems:
    if len(items) > most:
        yield Problem(field, f"Too many: {len(items)}: must have at most {most} items")


def check_length(text: str, field: str, most: int) -> Problems:
    if len(text.encode()) > most:
        yield Problem(field, f"Too long: may not be more than {most} bytes")


def check_needed_name(name: str | None, field: str, fault_of: Callable[[str], str | None]) -> Problems:
    yield from check_text(field, name, fault_of(name)) if name else [required(field)]


def check_driver(name: str, field: str) -> Problems:
    if not name:
        yield required(field)
    yield from check_length(name, field, _MAX_DRIVER_BYTES)
    yield from check_text(field, name, subdomain_fault(name.lower()))


def check_pool_name(name: str | None, field: str) -> Problems:
    if not name:
        yield required(field)
        return
    yield from check_length(name, field, _MAX_POOL_BYTES)
    for part in name.split("/"):
        yield from check_text(field, part, subdomain_fault(part))


def check_qualified_name(name: str, field: str) -> Problems:
    """Check the name of an attribute or a capacity. As upstream, one with several slashes passes."""
    *domains, identifier = name.split("/")
    if len(domains) > 1:
        return
    if not name:
        yield required(field, "name required")
        return
    for domain in domains:
        yield from check_driver(domain, field) if domain else [required(field, "the domain must not be empty")]
    if not identifier:
        yield required(field, "the name must not be empty")
        return
    yield from check_length(identifier, field, _MAX_IDENTIFIER_BYTES)
    if not _IDENTIFIER.fullmatch(identifier):
        why = "a valid C identifier must start with a letter or '_', followed by alphanumeric characters or '_'"
        yield invalid(field, identifier, why)


def check_selectors(holder: Obj, path: str) -> Problems:
    yield from check_count(holder.get("selectors", ()), f"{path}.selectors")
    for selector, place in each(holder, "selectors", path):
        if "cel" in selector:
            yield from check_expression(selector["cel"].get("expression", ""), f"{place}.cel.expression")
        else:
            yield required(f"{place}.cel")


def check_expression(expression: str, field: str) -> Problems:
    # CEL is loaded at the first selector, so that a run without devices does not pay for the import.
    from apiserver.model.devices.cel import selectors

    if too_long := list(check_length(expression, field, selectors.MAX_LENGTH)):
        yield from too_long
        return
    try:
        selectors.compile_selector(expression)
    except selectors.TooCostly as error:
        yield forbidden(field, str(error))
    except selectors.SelectorError as error:
        yield invalid(field, expression, str(error))


def check_configuration(configuration: Obj, path: str) -> Problems:
    if (opaque := configuration.get("opaque")) is None:
        yield required(f"{path}.opaque")
        return
    yield from check_driver(opaque.get("driver", ""), f"{path}.opaque.driver")
    if opaque.get("parameters") is None:
        yield required(f"{path}.opaque.parameters")
    else:
        yield from check_json_object(opaque["parameters"], f"{path}.opaque.parameters")


def check_json_object(value: object, field: str) -> Problems:
    yield from check_length(json.encode(value).decode(), field, MAX_PARAMETER_BYTES)
    if not isinstance(value, dict):
        yield invalid(field, "<value omitted>", "must be a valid JSON object")
