"""Admission's additions to a pod's spec: requests from limits, default resources, tolerations and a priority."""

from dataclasses import dataclass
from functools import lru_cache

from msgspec import msgpack

from apiserver.model.core.shape import effective_requests
from apiserver.model.kinds import LIMIT_RANGES, PRIORITY_CLASSES, RUNTIME_CLASSES
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.values.quantity import format_resources
from apiserver.registry.admission import limit_ranges
from apiserver.registry.admission.priority import priority_fields
from apiserver.registry.admission.refusal import ForbiddenError
from apiserver.registry.state.head import Head

DEFAULT_TOLERATION_SECONDS = 300

_DEFAULT_TOLERATIONS = [
    {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": DEFAULT_TOLERATION_SECONDS}
    for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
]


@dataclass(frozen=True, eq=False, slots=True)
class PodPolicy:
    """All that admission reads for a pod in one namespace. It is hashed by identity, as a key for cached results."""

    priority_classes: dict[str, Obj]
    runtime_classes: dict[str, Obj]
    limits: list[Obj]  # the items of the LimitRanges


def policy_in(head: Head, namespace: str) -> PodPolicy:
    policy: PodPolicy | None = head.derived.get(("pod policy", namespace))
    if policy is None:
        limits = [
            item for each in head.in_namespace(LIMIT_RANGES, namespace) for item in each["spec"].get("limits", ())
        ]
        policy = PodPolicy(dict(head.tables[PRIORITY_CLASSES]), dict(head.tables[RUNTIME_CLASSES]), limits)
        head.derived["pod policy", namespace] = policy
    return policy


def admit_pod(pod: Obj, old: Obj | None, policy: PodPolicy | None) -> Obj:
    """Return the pod with admission's additions. Without a policy, as for an existing pod, it only gets defaults."""
    spec = dict(pod["spec"])
    node = spec.pop("nodeName", None)
    for key in ("priority", "preemptionPolicy"):
        if old and key in old["spec"]:
            spec.setdefault(key, old["spec"][key])
    spec, note = _admitted_spec(msgpack.encode(spec), policy)
    pod = {**pod, "spec": {**spec, "nodeName": node} if node else spec}
    return merge_patch(pod, {"metadata": {"annotations": {limit_ranges.ANNOTATION: note}}}) if note else pod


@lru_cache(maxsize=4096)
def _admitted_spec(encoded: bytes, policy: PodPolicy | None) -> tuple[Obj, str]:
    """Return the admitted spec and LimitRanger's annotation. Pods with equal specs share the result."""
    spec, note = msgpack.decode(encoded), ""
    _fill_in_pod_defaults(spec)
    if policy:
        note = limit_ranges.fill_in_resources(spec, policy.limits)
        spec |= priority_fields(spec, policy.priority_classes)
        if "runtimeClassName" in spec:
            _apply_runtime_class(spec, policy.runtime_classes)
    tolerations = spec.get("tolerations", [])
    spec["tolerations"] = tolerations + [
        default for default in _DEFAULT_TOLERATIONS if not any(_covers(each, default["key"]) for each in tolerations)
    ]
    return spec, note


def with_pod_defaults(pod: Obj) -> Obj:
    _fill_in_pod_defaults(spec := msgpack.decode(msgpack.encode(pod["spec"])))
    return pod | {"spec": spec}


def _fill_in_pod_defaults(spec: Obj) -> None:
    """Add the defaults that a pod gets and a pod template does not."""
    spec.setdefault("enableServiceLinks", True)
    for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
        resources = container["resources"]
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            port.setdefault("hostPort", port.get("containerPort", 0))
    if limits := spec.get("resources", EMPTY).get("limits"):
        summed = format_resources(effective_requests({**spec, "resources": None, "overhead": None}))
        of_containers = {name: summed[name] for name in ("cpu", "memory") if name in summed}
        spec["resources"]["requests"] = limits | of_containers | spec["resources"].get("requests", {})


def _covers(toleration: Obj, key: object) -> bool:
    return (toleration.get("key", key), toleration.get("effect", "NoExecute")) == (key, "NoExecute")


def _apply_runtime_class(spec: Obj, classes: dict[str, Obj]) -> None:
    if (found := classes.get(spec["runtimeClassName"])) is None:
        raise ForbiddenError(f'pod rejected: RuntimeClass "{spec["runtimeClassName"]}" not found')
    overhead = found.get("overhead", EMPTY).get("podFixed")
    if overhead and spec.setdefault("overhead", overhead) != overhead:
        raise ForbiddenError("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
    scheduling = found.get("scheduling", EMPTY)
    for key, value in scheduling.get("nodeSelector", EMPTY).items():
        if (own := spec.setdefault("nodeSelector", {}).setdefault(key, value)) != value:
            raise ForbiddenError(
                f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
            )
    tolerations = spec.setdefault("tolerations", [])
    tolerations += [each for each in scheduling.get("tolerations", ()) if each not in tolerations]
