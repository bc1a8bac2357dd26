"""Lets kubectl move an object from client-side apply to server-side apply, and back."""

from msgspec import DecodeError, json

from apiserver.model.objects import EMPTY, LAST_APPLIED, Obj, merge_patch, with_metadata
from apiserver.registry.ownership import values
from apiserver.registry.ownership.field_sets import Fields
from apiserver.registry.ownership.structure import Structure

KUBECTL = "kubectl"  # the manager of `kubectl apply --server-side`

_MAX_ANNOTATION_BYTES = 256 * 1024


def unchanged_fields(live: Obj, structure: Structure) -> Fields:
    """Return the fields that still hold what client-side apply gave them. kubectl takes these without a conflict."""
    try:
        earlier = json.decode(_annotations(live).get(LAST_APPLIED, ""), type=dict)
    except (DecodeError, RecursionError):
        return set()
    if earlier.get("apiVersion") != live["apiVersion"] or any(values.faults(earlier, structure)):
        return set()
    return values.fields_of(earlier, structure).difference(*values.difference(earlier, live, structure))


def kept_current(obj: Obj, configuration: Obj) -> Obj:
    """Record the configuration in the annotation, if the object has one, so that client-side apply still works."""
    if not (annotations := _annotations(obj)).get(LAST_APPLIED):
        return obj
    if LAST_APPLIED in _annotations(configuration):
        configuration = merge_patch(configuration, {"metadata": {"annotations": {LAST_APPLIED: None}}})
    text = json.encode(configuration, order="sorted").decode()
    annotations = annotations | {LAST_APPLIED: f"{text}\n"}
    if sum(len(key) + len((value or "").encode()) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        del annotations[LAST_APPLIED]
    return with_metadata(obj, annotations=annotations)


def _annotations(obj: Obj) -> Obj:
    return (obj.get("metadata") or EMPTY).get("annotations") or EMPTY
