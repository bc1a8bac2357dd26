"""Readies a dump's objects of resource.k8s.io."""

from collections.abc import Sequence
from contextlib import suppress

from apiserver.model.emulation.node_devices import API_VERSION, DEVICES, MAX_DEVICES_BYTES, annotation_for, devices_in
from apiserver.model.input.fields import Field
from apiserver.model.kinds import NODES, RESOURCE_SLICES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request

_FLAT_VERSION, _LAST_BETA = "resource.k8s.io/v1beta1", "resource.k8s.io/v1beta2"


def in_current_version(field: Field) -> Field:
    """Return a dumped object of Kubernetes 1.32 or 1.33 in the shape of resource.k8s.io/v1, and any other as it is."""
    if (version := field["apiVersion"].text()) not in (_FLAT_VERSION, _LAST_BETA) or not field["metadata"]["uid"].given:
        return field
    obj = field.as_object() | {"apiVersion": API_VERSION}
    with suppress(AttributeError, KeyError, TypeError):  # the check of types says what is wrong
        if version == _FLAT_VERSION:
            _reshape(obj["spec"].get("spec", obj["spec"])["devices"])
    return Field.of(obj, field.source, field.line)


def _reshape(devices: list[Obj] | Obj) -> None:
    """Change in place a slice's devices, which v1beta1 has under `basic`, or a claim's requests."""
    if isinstance(devices, list):
        for device in devices:
            device.update(device.pop("basic", None) or EMPTY)
        return
    for request in devices["requests"]:
        if not request.get("firstAvailable"):
            request["exactly"] = {key: request.pop(key) for key in list(request) if key != "name"}


def note_devices(dumped: Sequence[Request]) -> None:
    """Annotate each node with the devices of its slices, so that a new node made in its image has them too."""
    by_node: dict[str, list[Obj]] = {}
    for each in (each.body for each in dumped if each.resource == RESOURCE_SLICES):
        by_node.setdefault(each.get("spec", EMPTY).get("nodeName", ""), []).append(each)
    for metadata in (each.body["metadata"] for each in dumped if each.resource == NODES) if by_node else ():
        with suppress(KeyError):  # the node has no slice, or the dry run will say what one lacks
            if len((text := annotation_for(devices_in(by_node[metadata["name"]]))).encode()) <= MAX_DEVICES_BYTES:
                metadata["annotations"] = {**metadata.get("annotations", EMPTY), DEVICES: text}
