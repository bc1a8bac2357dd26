"""Compares one of Kueue's objects with the fields of its kind, to fill in defaults and find unknown fields."""

from collections.abc import Iterator
from typing import Any

import msgspec

from apiserver.model.input.fields import suggestion
from apiserver.model.objects import Obj
from apiserver.model.schema.conformance import Path
from emulator.addons.kueue.api import specs

SPECS: dict[str, type[msgspec.Struct]] = {
    "ResourceFlavor": specs.ResourceFlavorSpec,
    "ClusterQueue": specs.ClusterQueueSpec,
    "LocalQueue": specs.LocalQueueSpec,
    "Workload": specs.WorkloadSpec,
    "Cohort": specs.CohortSpec,
    "Topology": specs.TopologySpec,
    "AdmissionCheck": specs.AdmissionCheckSpec,
    "ProvisioningRequestConfig": specs.ProvisioningConfigSpec,
}

_NO_EFFECT = {
    ("ClusterQueue", "admissionScope"): "has no effect: admission fair sharing is not emulated",
    ("LocalQueue", "fairSharing"): "has no effect: admission fair sharing is not emulated",
}
_ALSO_EMPTY = ("namespaceSelector", "template")  # kept even when empty, because empty and absent differ


def spec_of(obj: Obj) -> Any:
    """Return the object's spec as the Struct of its kind, or raise msgspec.ValidationError."""
    return msgspec.convert(_without_nulls(obj.get("spec") or {}), SPECS[obj["kind"]])


def with_defaults(spec: msgspec.Struct) -> Obj:
    """Return a spec as it is stored: with its defaults, and without unknown or empty fields."""
    stored: Obj = _pruned(msgspec.to_builtins(spec))
    return stored


def idle_fields(obj: Obj) -> Iterator[tuple[Path, str]]:
    """Yield each field that is unknown or has no effect, with a warning. Yield nothing for an invalid object."""
    try:
        known = msgspec.to_builtins(spec_of(obj))
    except (KeyError, msgspec.ValidationError):
        return
    given = obj.get("spec") or {}
    yield from _unknown(given, known, ("spec",))
    yield from ((("spec", key), why) for (kind, key), why in _NO_EFFECT.items() if kind == obj["kind"] and key in given)


def _unknown(given: Any, known: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(given, list) and isinstance(known, list):
        for index, pair in enumerate(zip(given, known, strict=True)):
            yield from _unknown(*pair, (*path, index))
    elif isinstance(given, dict) and isinstance(known, dict):
        for key, value in given.items():
            if key in known:
                yield from _unknown(value, known[key], (*path, key))
            elif value is not None:
                yield (*path, key), f"unknown field, which has no effect. {suggestion(key, known)}"


def _without_nulls(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_nulls(each) for each in value]
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return value


def _pruned(value: Any) -> Any:
    if isinstance(value, list):
        return [_pruned(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {key: each for key, each in value.items() if each is not None}
    return {
        key: each if key in _ALSO_EMPTY else _pruned(each)
        for key, each in kept.items()
        if key in _ALSO_EMPTY or each not in ([], {})
    }
