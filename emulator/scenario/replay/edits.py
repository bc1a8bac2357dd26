"""Tells what an object's author wrote from what the API server and the controllers added."""

from collections.abc import Mapping
from typing import Any

from apiserver.model.objects import EMPTY, OWNER_ABSENT, Obj, merge_patch
from apiserver.registry.kinds.batch import job_labels

_KUEUE = "kueue.x-k8s.io/"
_CONTROLLERS_ANNOTATIONS = (
    *("deployment.kubernetes.io/", "deprecated.daemonset.template.generation", "pv.kubernetes.io/"),
    *("volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner", f"{_KUEUE}workload"),
    "kubectl.kubernetes.io/last-applied-configuration",
)
_ASSIGNED = {  # by kind, the fields of `spec` that the control plane fills in
    "Service": ("clusterIP", "clusterIPs"),
    "Namespace": ("finalizers",),
    "Pod": ("ephemeralContainers",),
}
_SET_LATER = {  # by kind, the fields of `spec` whose later changes are not replayed as a patch
    "Pod": ("nodeName",),
    "Node": ("taints",),
    "PersistentVolumeClaim": ("volumeName",),
    "PersistentVolume": ("claimRef",),
}


def as_submitted(obj: Obj) -> Obj:
    """Return the object as its author would create it again."""
    metadata = obj["metadata"]
    kept = {key: metadata[key] for key in ("name", "namespace", "labels", "ownerReferences") if metadata.get(key)}
    annotations = metadata.get("annotations") or EMPTY
    annotations = {key: text for key, text in annotations.items() if not key.startswith(_CONTROLLERS_ANNOTATIONS)}
    if references := kept.get("ownerReferences"):  # the owner's UID differs, and the garbage collector must not act
        annotations[OWNER_ABSENT] = f"{references[0]['kind']}/{references[0]['name']}"
    found = {key: value for key, value in obj.items() if key != "status"}
    found["metadata"] = kept | ({"annotations": annotations} if annotations else {})
    found = _without(found, _ASSIGNED)
    if (obj["apiVersion"], obj["kind"]) == ("batch/v1", "Job") and not obj["spec"].get("manualSelector"):
        generated = {"metadata": {"labels": dict.fromkeys(job_labels({"uid": ""}))}}
        found = merge_patch(found, generated | {"spec": {"selector": None, "template": generated}})
    return found


def edit_between(old: Obj, new: Obj, by: str) -> Obj:
    """Return the author's edit as a merge patch, which is empty if only controllers have changed the object."""
    before, after = (_without(as_submitted(each), _SET_LATER) for each in (old, new))
    patch: Obj = _difference(before, after)
    if _is_kueues(patch, old, by):
        del patch["spec"]
    return patch


def _is_kueues(patch: Obj, old: Obj, by: str) -> bool:
    """Return whether the patch to `spec` is Kueue's, which admits or evicts a job and gives it node selectors."""
    is_queued = by == "kueue" or f"{_KUEUE}queue-name" in (old["metadata"].get("labels") or EMPTY)
    spec = patch.get("spec") or EMPTY
    switches = (*spec, *(spec.get("runPolicy") or EMPTY))
    return is_queued and not {"suspend", "schedulingGates"}.isdisjoint(switches)


def _without(obj: Obj, fields: Mapping[str, tuple[str, ...]]) -> Obj:
    if not (names := fields.get(obj["kind"])):
        return obj
    return obj | {"spec": {key: value for key, value in (obj.get("spec") or EMPTY).items() if key not in names}}


def _difference(old: Any, new: Any) -> Any:
    """Return the merge patch from `old` to `new`. It removes a mapping key by key, to keep what others put there."""
    if isinstance(old, dict) and isinstance(new, dict):
        changed = {key: _difference(old.get(key), value) for key, value in new.items() if old.get(key) != value}
        gone = {
            key: dict.fromkeys(old[key]) if key in ("labels", "annotations") else None for key in old if key not in new
        }
        return changed | gone
    return new
