"""Checks of an object's name, labels, annotations, owners and finalizers."""

from collections.abc import Callable

from apiserver.model.errors import Problem
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import key_fault
from apiserver.registry.validation.problems import Problems, check_labels, check_text, forbidden, invalid, required

MAX_ANNOTATION_BYTES = 256 * 2**10


def check_name(metadata: Obj, fault_of: Callable[[str], str | None]) -> Problems:
    if prefix := metadata.get("generateName"):
        whole = f"{prefix[:-1]}a" if prefix.endswith(("-", ".")) else prefix
        yield from check_text("metadata.generateName", prefix, fault_of(whole))
    if name := metadata.get("name"):
        yield from check_text("metadata.name", name, fault_of(name))
    else:
        yield required("metadata.name", "name or generateName is required")


def check_metadata(metadata: Obj, old: Obj | None) -> Problems:
    yield from check_tags(metadata, "metadata")
    references, finalizers = metadata.get("ownerReferences", ()), metadata.get("finalizers", ())
    for reference in references:
        for key in ("apiVersion", "kind", "name", "uid"):
            if not reference.get(key):
                yield invalid(f"metadata.ownerReferences.{key}", "", "must not be empty")
    if sum(reference.get("controller", False) for reference in references) > 1:
        yield invalid("metadata.ownerReferences", references, "Only one reference can have Controller set to true")
    for finalizer in finalizers:
        yield from check_text("metadata.finalizers", finalizer, key_fault(finalizer))
    if "orphan" in finalizers and "foregroundDeletion" in finalizers:
        yield invalid("metadata.finalizers", finalizers, "finalizer orphan and foregroundDeletion cannot be both set")
    if old is None:
        return
    if "deletionTimestamp" in old and (added := [f for f in finalizers if f not in old.get("finalizers", ())]):
        why = f"no new finalizers can be added if the object is being deleted, found new finalizers {added}"
        yield forbidden("metadata.finalizers", why)
    for key in ("deletionTimestamp", "deletionGracePeriodSeconds"):
        if metadata.get(key) != old.get(key):
            yield invalid(f"metadata.{key}", metadata.get(key), "field is immutable")


def check_tags(metadata: Obj, path: str) -> Problems:
    yield from check_labels(metadata.get("labels", EMPTY), f"{path}.labels")
    size = 0
    for key, value in metadata.get("annotations", EMPTY).items():
        size += len(key) + len(value.encode())
        if fault := key_fault(key.lower()):
            yield invalid(f"{path}.annotations", key, fault)
    if size > MAX_ANNOTATION_BYTES:
        yield Problem(f"{path}.annotations", f"Too long: may not be more than {MAX_ANNOTATION_BYTES} bytes")
