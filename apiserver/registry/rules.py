"""Each kind's defaults and validation."""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec import msgpack

from apiserver.model.behaviour import AnnotationError, behaviour_of, check_job_size
from apiserver.model.kinds import JOBS, NAMESPACES, NODES, PODS
from apiserver.model.node import TAINT_EFFECTS
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.pod import parse_pod
from apiserver.model.quantity import parse_amount
from apiserver.model.shape import DEFAULT_SCHEDULER, qos_class, shape_of

DEFAULT_BACKOFF_LIMIT = 6
DEFAULT_GRACE_SECONDS = 30

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_MUTABLE_POD_FIELDS = ("activeDeadlineSeconds", "tolerations", "schedulingGates")


class FieldError(Exception):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


def check_metadata(metadata: Obj, any_name: bool = False) -> None:
    name = metadata["name"]
    if not isinstance(name, str) or "/" in name or not (any_name or _NAME.fullmatch(name)):
        raise FieldError("metadata.name", f"Invalid value: {name!r}: must be a lowercase RFC 1123 subdomain")
    _check_tags(metadata, "metadata")


def _check_tags(metadata: Obj, path: str) -> None:
    for place in ("labels", "annotations"):
        for key, value in (metadata.get(place) or EMPTY).items():
            if type(value) is not str:
                raise FieldError(f"{path}.{place}[{key}]", f"Invalid value: {value!r}: must be a string")


def _quantities(raw: Obj | None, path: str) -> dict[str, str]:
    for name, value in (raw or EMPTY).items():
        try:
            parse_amount(name, value)
        except ValueError as error:
            raise FieldError(f"{path}[{name}]", f"Invalid value: {error}") from None
    return {name: str(value) for name, value in (raw or EMPTY).items()}


@lru_cache(maxsize=16384)
def _pod_spec(encoded: bytes) -> tuple[Obj, str]:
    """The defaulted spec and its QoS class. Equal specs are checked once and share the result."""
    spec: Obj = msgpack.decode(encoded)
    if not spec.get("containers"):
        raise FieldError("spec.containers", "Required value")
    for place in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(place) or ()):
            if not container.get("name"):
                raise FieldError(f"spec.{place}[{index}].name", "Required value")
            path, given = f"spec.{place}[{index}].resources", container.get("resources") or {}
            limits = _quantities(given.get("limits"), f"{path}.limits")
            requests = limits | _quantities(given.get("requests"), f"{path}.requests")
            resources = {**given, "limits": limits, "requests": requests}
            container["resources"] = {key: value for key, value in resources.items() if value}
    spec.setdefault("schedulerName", DEFAULT_SCHEDULER)
    spec.setdefault("restartPolicy", "Always")
    spec.setdefault("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS)
    shape_of(spec)
    return spec, qos_class(spec)


def _pod(pod: Obj, old: Obj | None) -> Obj:
    spec, qos = _pod_spec(msgpack.encode(pod.get("spec") or {}))
    if old is None:
        pod = {**pod, "spec": spec, "status": {"phase": "Pending", "qosClass": qos}}
    else:
        pod = {**pod, "spec": spec}
        if _frozen_part(spec) != _frozen_part(old["spec"]):
            raise FieldError("spec", "Forbidden: pod updates may not change these fields")
    try:
        check_job_size(pod["metadata"])
        behaviour_of(parse_pod(pod))
    except AnnotationError as error:
        raise FieldError(f"metadata.annotations[{error.annotation}]", f"Invalid value: {error}") from None
    return pod


def _frozen_part(spec: Obj) -> Obj:
    containers = [{**container, "image": ""} for container in spec["containers"]]
    return {k: v for k, v in spec.items() if k not in _MUTABLE_POD_FIELDS} | {"containers": containers}


def _node(node: Obj, old: Obj | None) -> Obj:
    for index, taint in enumerate((node.get("spec") or EMPTY).get("taints") or ()):
        if taint.get("effect") not in TAINT_EFFECTS:
            raise FieldError(f"spec.taints[{index}].effect", f"Unsupported value: {taint.get('effect')!r}")
    status = node.get("status") or {}
    if capacity := _quantities(status.get("capacity"), "status.capacity"):
        allocatable = _quantities(status.get("allocatable"), "status.allocatable") or capacity
        status = {**status, "capacity": capacity, "allocatable": allocatable}
    return {**node, "spec": node.get("spec") or {}, "status": status}


def _namespace(namespace: Obj, old: Obj | None) -> Obj:
    labels = {"kubernetes.io/metadata.name": namespace["metadata"]["name"]}
    patched: Obj = merge_patch(namespace, {"metadata": {"labels": labels}, "status": {"phase": "Active"}})
    return patched


def _job(job: Obj, old: Obj | None) -> Obj:
    spec = dict(job.get("spec") or EMPTY)
    if spec.get("parallelism") is None and spec.get("completions") is None:
        spec["completions"] = 1
    spec = {"parallelism": 1, "backoffLimit": DEFAULT_BACKOFF_LIMIT} | {
        key: value for key, value in spec.items() if value is not None
    }
    for key in ("parallelism", "completions", "backoffLimit", "ttlSecondsAfterFinished"):
        if key in spec and (type(spec[key]) is not int or spec[key] < 0):
            raise FieldError(f"spec.{key}", f"Invalid value: {spec[key]!r}: must be an integer from 0 up")
    template = spec.get("template") or EMPTY
    metadata = {**(template.get("metadata") or EMPTY), "name": "template"}
    try:
        _check_tags(metadata, "metadata")
        pod = _pod({"metadata": metadata, "spec": template.get("spec")}, None)
    except FieldError as error:
        raise FieldError(f"spec.template.{error.field}", str(error)) from None
    if pod["spec"]["restartPolicy"] not in ("Never", "OnFailure"):
        raise FieldError("spec.template.spec.restartPolicy", 'Required value: valid values: "OnFailure", "Never"')
    return {**job, "spec": spec, "status": old["status"] if old else {}}


# Each takes the object as sent and the stored one, if any, and returns the object to store.
RULES: dict[str, Callable[[Obj, Obj | None], Obj]] = {
    PODS: _pod,
    NODES: _node,
    NAMESPACES: _namespace,
    JOBS: _job,
}
