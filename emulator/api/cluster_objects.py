"""Builds the objects that a test adds to a `Cluster`, and reads its pods and nodes as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.objects import Obj, merge_patch

_GPU = "nvidia.com/gpu"


class PodSettings(TypedDict, total=False):
    """What a test may say about a pod. Amounts and times are written as in a scenario."""

    cpu: Any
    memory: Any
    gpu: Any
    duration: Any  # without it, the pod runs for good
    labels: Mapping[str, Any]
    annotations: Mapping[str, Any]
    namespace: str
    scheduler: str
    priority: Any  # a number, for which a PriorityClass is made
    node: str  # the pod is bound from the start
    spec: Mapping[str, Any]  # merged into the pod's spec


@dataclass(frozen=True)
class PodView:
    """A pod at one instant."""

    name: str
    namespace: str
    node: str | None
    phase: str
    message: str  # why the scheduler refused it, while it has no node, or why it failed
    raw: Obj = field(repr=False, compare=False)

    @classmethod
    def of(cls, obj: Obj) -> "PodView":
        metadata, status, node = obj["metadata"], obj["status"], obj["spec"].get("nodeName")
        refusals = (each.get("message") for each in status.get("conditions") or () if each["type"] == "PodScheduled")
        message = status.get("message") or (None if node else next(refusals, None)) or ""
        return cls(metadata["name"], metadata["namespace"], node or None, status["phase"], message, obj)

    @property
    def key(self) -> str:
        """The pod's name, after its namespace unless that is `default`."""
        return self.name if self.namespace == "default" else f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class NodeView:
    """A node at one instant. Amounts are in the units that a plugin sees: millicores, bytes, thousandths of a GPU."""

    name: str
    pods: list[str]  # those that are bound to it, and have not finished
    allocatable: dict[str, int]
    requested: dict[str, int]
    raw: Obj = field(repr=False, compare=False)

    @classmethod
    def of(cls, obj: Obj, all_pods: Sequence[PodView]) -> "NodeView":
        node = parse_node(obj)
        here = {view.key: parse_pod(view.raw) for view in all_pods if view.node == node.name}
        held = {key: pod.shape.requests for key, pod in here.items() if not pod.finished}
        requested = {name: sum(each.get(name, 0) for each in held.values()) for name in node.allocatable}
        return cls(node.name, list(held), dict(node.allocatable), requested | {"pods": len(held)}, obj)


def node_object(name: str, capacity: Obj, labels: Obj | None, taints: list[Obj]) -> Obj:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": _texts({"kubernetes.io/hostname": name, **(labels or {})})},
        "spec": {"taints": taints} if taints else {},
        "status": {"capacity": _texts({_GPU if key == "gpu" else key: each for key, each in capacity.items()})},
    }


def pod_objects(name: str, settings: Obj, scheduler: str | None) -> list[Obj]:
    """Return the pod, after the PriorityClass that it needs, if any."""
    get, gpus = settings.get, _texts({_GPU: settings.get("gpu")})
    resources = {"requests": _texts({"cpu": get("cpu"), "memory": get("memory")}) | gpus, "limits": gpus}
    duration, priority = get("duration"), get("priority")
    annotations = {"schedlab/duration": f"{duration}s" if isinstance(duration, int | float) else duration}
    class_name = None if priority is None else f"priority-{priority}"
    spec = {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "task", "resources": resources}],
        **_texts(
            {"schedulerName": get("scheduler", scheduler), "nodeName": get("node"), "priorityClassName": class_name}
        ),
    }
    metadata = {
        "name": name,
        "namespace": get("namespace", "default"),
        "labels": _texts(get("labels") or {}),
        "annotations": _texts(annotations | (get("annotations") or {})),
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": merge_patch(spec, get("spec") or {})}
    priority_class = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": class_name}}
    return [priority_class | {"value": priority}, pod] if class_name else [pod]


def job_of(pod: Obj, tasks: int, is_gang: bool) -> Obj:
    """Return a Job that runs `tasks` copies of the pod at once."""
    metadata = pod["metadata"]
    annotations = metadata["annotations"] | ({"schedlab/gang": "true"} if is_gang else {})
    template = {"metadata": {"labels": metadata["labels"], "annotations": annotations}, "spec": pod["spec"]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {key: metadata[key] for key in ("name", "namespace", "labels")},
        "spec": {"parallelism": tasks, "completions": tasks, "template": template},
    }


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    known = {key: value for key, value in values.items() if value is not None}
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in known.items()}
