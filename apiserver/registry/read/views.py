"""Other shapes in which stored objects are read and written: the newer Event API, other versions, and Scale."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from apiserver.model import errors
from apiserver.model.kinds import HPAS, REPLICATION_CONTROLLERS, Kind
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.values.selectors import equalities, format_selector, label_selector

SCALE = Kind("scales.autoscaling", "Scale")

# An Event's field names in events.k8s.io/v1, and their counterparts in the core group.
EVENT_FIELDS = {
    "regarding": "involvedObject",
    "note": "message",
    "reportingController": "reportingComponent",
    "deprecatedSource": "source",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
    "deprecatedCount": "count",
}
_CORE_EVENT_FIELDS = {core: newer for newer, core in EVENT_FIELDS.items()}
_SCALE_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


class View(NamedTuple):
    """The conversions between the shape that a client sees and the stored shape."""

    shown: Kind
    outward: Callable[[Obj], Obj]
    inward: Callable[[Obj, Obj], Obj]  # takes the sent object and the stored one, which is empty for a new object


def stored_resource(kind: Kind) -> str:
    return kind.view_of or kind.resource


def view_for(kind: Kind, version: str, subresource: str = "") -> View | None:
    """Return the view for a version or a subresource, or None if clients see the objects as they are stored."""
    if subresource == "scale":
        return View(SCALE, partial(_scale_of, kind), partial(_scaled, kind))
    if kind.view_of:
        outward = partial(_renamed, _CORE_EVENT_FIELDS, kind.api_version)
        return View(kind, outward, lambda sent, _: _renamed(EVENT_FIELDS, "v1", sent))
    shown = kind._replace(version=version) if version and version != kind.version else kind
    if kind.resource == HPAS:
        return None if shown is kind else View(shown, _autoscaler_v1, _autoscaler_v2)
    # A custom resource has a view even in its storage version, which may have changed since the object was written.
    if kind.definition or shown is not kind:
        return View(shown, partial(_renamed, EMPTY, shown.api_version), lambda sent, _: sent)
    return None


def dig(obj: Any, path: str) -> Any:
    """Return the value at a path such as `spec.replicas`, or None."""
    for step in path.lstrip(".").split("."):
        obj = obj.get(step) if isinstance(obj, dict) else None
    return obj


def _renamed(names: dict[str, str], api_version: str, obj: Obj) -> Obj:
    if obj["apiVersion"] == api_version:
        return obj
    return {names.get(key, key): value for key, value in obj.items()} | {"apiVersion": api_version}


def scale_paths(kind: Kind) -> Obj:
    if not kind.definition:
        return {"specReplicasPath": "spec.replicas", "statusReplicasPath": "status.replicas"}
    version = next(each for each in kind.definition["spec"]["versions"] if each["name"] == kind.version)
    return dict(version["subresources"]["scale"])


def _scale_of(kind: Kind, obj: Obj) -> Obj:
    paths = scale_paths(kind)
    if kind.definition:
        selector = dig(obj, paths.get("labelSelectorPath", ""))
    else:
        parse = equalities if kind.resource == REPLICATION_CONTROLLERS else label_selector
        selector = format_selector(parse(obj["spec"].get("selector", {})))
    wanted, present = dig(obj, paths["specReplicasPath"]), dig(obj, paths["statusReplicasPath"])
    return {
        "apiVersion": SCALE.api_version,
        "kind": SCALE.name,
        "metadata": {key: value for key, value in obj["metadata"].items() if key in _SCALE_METADATA},
        "spec": {"replicas": wanted} if wanted else {},
        "status": {"replicas": present or 0, **({"selector": selector} if selector else {})},
    }


def _scaled(kind: Kind, scale: Obj, stored: Obj) -> Obj:
    change = dig(scale, "spec.replicas") or 0
    if change < 0:
        problem = errors.Problem("spec.replicas", f"Invalid value: {change}: must be greater than or equal to 0")
        raise errors.invalid_for(SCALE.name, SCALE.group, stored["metadata"]["name"], [problem])
    for step in reversed(scale_paths(kind)["specReplicasPath"].lstrip(".").split(".")):
        change = {step: change}
    return dict(merge_patch(stored, change))


def _autoscaler_v1(stored: Obj) -> Obj:
    """Convert an HPA to autoscaling/v1, whose only metric is CPU utilization."""
    metrics = stored["spec"].get("metrics", ())
    target = next((dig(m, "resource.target.averageUtilization") for m in metrics if _is_cpu(m)), None)
    spec = {"metrics": None, "behavior": None, "targetCPUUtilizationPercentage": target}
    status = {"currentMetrics": None, "conditions": None, "currentReplicas": dig(stored, "status.currentReplicas") or 0}
    return dict(merge_patch(stored, {"apiVersion": "autoscaling/v1", "spec": spec, "status": status}))


def _autoscaler_v2(sent: Obj, stored: Obj) -> Obj:
    metrics = dig(stored, "spec.metrics") or []
    if percent := dig(sent, "spec.targetCPUUtilizationPercentage"):
        cpu = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}
        metrics = [{"type": "Resource", "resource": cpu}, *(metric for metric in metrics if not _is_cpu(metric))]
    return dict(merge_patch(sent, {"spec": {"metrics": metrics, "behavior": dig(stored, "spec.behavior")}}))


def _is_cpu(metric: Obj) -> bool:
    return bool(dig(metric, "resource.name") == "cpu")
