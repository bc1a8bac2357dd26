"""How much of a ResourceQuota an object uses."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

from apiserver.model import kinds
from apiserver.model.core.gpus.values import GPU_RESOURCES
from apiserver.model.core.pod import FINISHED_PHASES
from apiserver.model.core.shape import container_resources, effective_requests, gpu_request
from apiserver.model.devices.objects import MAX_DEVICES_PER_CLAIM
from apiserver.model.devices.pod_claims import alternatives_of
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import GPU, IN_THOUSANDTHS, Resources, is_extended, parse_quantity
from apiserver.model.values.selectors import Requirement

Usage = dict[str, Fraction | int]

_COMPUTE = ("cpu", "memory", "ephemeral-storage")
_COUNTED_BY_NAME = (
    *(kinds.CONFIG_MAPS, kinds.SECRETS, kinds.SERVICES, kinds.VOLUME_CLAIMS),
    *(kinds.REPLICATION_CONTROLLERS, kinds.RESOURCE_QUOTAS),
)
_STANDARD = (
    *_COUNTED_BY_NAME,
    *(f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in _COMPUTE),
    *("pods", "requests.storage", "services.nodeports", "services.loadbalancers"),
)


def _crosses_namespaces(pod: Obj) -> bool:
    for key in ("podAffinity", "podAntiAffinity"):
        for terms in pod["spec"].get("affinity", EMPTY).get(key, EMPTY).values():
            if any({"namespaces", "namespaceSelector"} & term.get("podAffinityTerm", term).keys() for term in terms):
                return True
    return False


_POD_SCOPES: dict[str, Callable[[Obj], bool]] = {
    "Terminating": lambda pod: "activeDeadlineSeconds" in pod["spec"],
    "NotTerminating": lambda pod: "activeDeadlineSeconds" not in pod["spec"],
    "BestEffort": lambda pod: pod["status"].get("qosClass") == "BestEffort",
    "NotBestEffort": lambda pod: pod["status"].get("qosClass") != "BestEffort",
    "CrossNamespacePodAffinity": _crosses_namespaces,
}
_CLASS_SCOPES = {"PriorityClass": "priorityClassName", "VolumeAttributesClass": "volumeAttributesClassName"}
SCOPES = (*_POD_SCOPES, *_CLASS_SCOPES)


def is_countable(name: str) -> bool:
    return name in _STANDARD or "/" in name or name.removeprefix("requests.").startswith("hugepages-")


def in_scope(quota: Obj, resource: str, obj: Obj) -> bool:
    named: list[Obj] = [{"scopeName": scope, "operator": "Exists"} for scope in quota["spec"].get("scopes", ())]
    for expression in (*named, *quota["spec"].get("scopeSelector", EMPTY).get("matchExpressions", ())):
        scope = expression["scopeName"]
        if resource != (kinds.VOLUME_CLAIMS if scope == "VolumeAttributesClass" else kinds.PODS):
            return False
        if key := _CLASS_SCOPES.get(scope):
            if not Requirement(key, expression["operator"], tuple(expression.get("values", ()))).matches(obj["spec"]):
                return False
        elif not _POD_SCOPES[scope](obj):
            return False
    return True


def usage_of(resource: str, obj: Obj) -> Usage:
    usage: Usage = {f"count/{resource}": 1}
    if resource in _COUNTED_BY_NAME:
        usage[resource] = 1
    if resource == kinds.PODS and obj["status"].get("phase") not in FINISHED_PHASES:
        usage |= _pod_usage(obj["spec"])
    elif resource == kinds.VOLUME_CLAIMS:
        size = usage["requests.storage"] = parse_quantity(obj["spec"]["resources"]["requests"]["storage"])
        if storage_class := obj["spec"].get("storageClassName"):
            prefix = f"{storage_class}.storageclass.storage.k8s.io"
            usage |= {f"{prefix}/{resource}": 1, f"{prefix}/requests.storage": size}
    elif resource == kinds.RESOURCE_CLAIMS:
        usage |= _device_usage(obj["spec"])
    elif resource == kinds.SERVICES and obj["spec"]["type"] in ("NodePort", "LoadBalancer"):
        usage["services.nodeports"] = len(obj["spec"].get("ports", ()))
        usage["services.loadbalancers"] = int(obj["spec"]["type"] == "LoadBalancer")
    return usage


def effective_limits(spec: Obj) -> Resources:
    own = {"requests": spec.get("resources", EMPTY).get("limits")}
    return effective_requests({**spec, "resources": own}, partial(container_resources, which="limits"))


def _pod_usage(spec: Obj) -> Usage:
    usage: Usage = {"pods": 1}
    requests = effective_requests(spec)
    if not GPU_RESOURCES.isdisjoint(requests) and (gpu := gpu_request(spec)):
        requests[GPU] = gpu.nominal
    for name, amount in requests.items():
        for counted_as in (f"requests.{name}", *(() if is_extended(name) else (name,))):
            usage[counted_as] = _in_whole_units(name, amount)
    for name, amount in effective_limits(spec).items():
        if name in _COMPUTE:
            usage[f"limits.{name}"] = _in_whole_units(name, amount)
    return usage


def _device_usage(spec: Obj) -> Usage:
    """Count the most devices of each class that a claim could get, whether or not it is allocated."""
    usage: Usage = {}
    for request in spec["devices"].get("requests", ()):
        most: dict[str, int] = {}
        for each in alternatives_of(request):
            name = f"{each['deviceClassName']}.deviceclass.resource.k8s.io/devices"
            most[name] = max(most.get(name, 0), each.get("count", MAX_DEVICES_PER_CLAIM))
        usage |= {name: usage.get(name, 0) + count for name, count in most.items()}
    return usage


def _in_whole_units(name: str, amount: int) -> Fraction | int:
    return Fraction(amount, 1000) if name in IN_THOUSANDTHS else amount
