"""metrics.k8s.io, as metrics-server serves it."""

from collections.abc import Iterable

from apiserver.model import errors
from apiserver.model.core.node import parse_node
from apiserver.model.kinds import KINDS, NODES, PODS
from apiserver.model.objects import Obj, key_of, object_key
from apiserver.model.requests import Request
from apiserver.registry.read.filters import Filter
from emulator.readouts.sources import Reading, Sources, config_and_hardware, kept_by_system

_API_VERSION = "metrics.k8s.io/v1beta1"
_WINDOW = "15s"


def pod_metrics(sources: Sources, request: Request) -> Obj:
    items = []
    for pod in _selected(sources, PODS, request):
        readings = sources.readings(pod["metadata"]["uid"]) if pod["status"].get("phase") == "Running" else None
        if readings and sources.answers(pod["spec"].get("nodeName", "")):
            containers = [{"name": name, "usage": _usage([reading])} for name, reading in readings.items()]
            items.append(_item(sources, "PodMetrics", pod) | {"containers": containers})
    return _reply(request, "PodMetrics", items)


def node_metrics(sources: Sources, request: Request) -> Obj:
    items, pods = [], sources.pods_by_node()
    for node in map(parse_node, _selected(sources, NODES, request)):
        if sources.answers(node.name):
            readings = [each for pod in pods.get(node.name, ()) for each in sources.readings(pod.uid).values()]
            usage = _usage(readings, kept_by_system(config_and_hardware(node)[1], "memory"))
            items.append(_item(sources, "NodeMetrics", node.raw) | {"usage": usage})
    return _reply(request, "NodeMetrics", items)


def _selected(sources: Sources, resource: str, request: Request) -> Iterable[Obj]:
    objects, namespace = sources.cache.objects(resource), request.namespace if resource == PODS else ""
    if request.name:
        return filter(None, [objects.get(object_key(namespace, request.name))])
    wanted = Filter.parse(KINDS[resource], request.options, namespace)
    return sorted((obj for obj in objects.values() if wanted is None or wanted.matches(obj)), key=key_of)


def _usage(readings: list[Reading], more_memory: int = 0) -> Obj:
    cores, memory = sum(each.use.cpu.value for each in readings), sum(each.use.working_set.value for each in readings)
    return {"cpu": f"{round(cores * 1e9)}n", "memory": f"{round(memory + more_memory) // 1024}Ki"}


def _item(sources: Sources, kind: str, obj: Obj) -> Obj:
    now = sources.clock.timestamp()
    metadata = {key: obj["metadata"][key] for key in ("name", "namespace", "labels") if key in obj["metadata"]}
    metadata["creationTimestamp"] = now
    return {"kind": kind, "apiVersion": _API_VERSION, "metadata": metadata, "timestamp": now, "window": _WINDOW}


def _reply(request: Request, kind: str, items: list[Obj]) -> Obj:
    if not request.name:
        return {"kind": f"{kind}List", "apiVersion": _API_VERSION, "metadata": {}, "items": items}
    if not items:
        raise errors.not_found(f"{kind.lower()}.metrics.k8s.io", object_key(request.namespace, request.name))
    return items[0]
