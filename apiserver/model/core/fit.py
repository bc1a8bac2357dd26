"""Whether a pod fits a node, as the kubelet decides it. The API server's checked commit uses the same rules."""

import re
from typing import NamedTuple

from apiserver.model.core.gpu_allocation import GpuLoad, allot, overdrawn
from apiserver.model.core.gpus.values import WHOLE, NodeGpus, device_name
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held, needed
from apiserver.model.core.rejections import MISFIT_REASONS, OUT_OF, UNEXPECTED_ADMISSION_ERROR
from apiserver.model.core.shape import HostPort
from apiserver.model.values.quantity import GPU, Resources, is_extended

NODE_AFFINITY_REASON = "node(s) didn't match Pod's node affinity/selector"
NODE_PORTS_REASON = "node(s) didn't have free ports for the requested pod ports"
REJECTED_PREFIX = "Pod was rejected: "

_TAKEN_DEVICE = re.compile(r"Allocate failed due to device (\S+) ")
_REPORTED_FIRST = ("pods", "cpu", "memory", "ephemeral-storage")


class Rejection(NamedTuple):
    """Why a kubelet refuses a pod, as the pod's `status.reason` and `status.message` give it."""

    reason: str
    message: str


class NodeLoad:
    """The sum of what some pods hold on one node."""

    __slots__ = ("gpus", "ports", "used")

    def __init__(self) -> None:
        self.used: Resources = {}
        self.ports: tuple[HostPort, ...] = ()
        self.gpus: GpuLoad | None = None  # made for the first pod that asks for a GPU

    def copy(self) -> "NodeLoad":
        clone = NodeLoad.__new__(NodeLoad)
        clone.used, clone.ports, clone.gpus = self.used.copy(), self.ports, self.gpus and self.gpus.copy()
        return clone

    def add(self, pod: Pod) -> None:
        used = self.used
        for name, amount in held(pod).items():
            used[name] = used.get(name, 0) + amount
        if pod.shape.ports:
            self.ports += pod.shape.ports
        if pod.shape.gpu and not pod.finished:
            self.gpus = self.gpus or GpuLoad()
            self.gpus.count(pod, 1)

    def remove(self, pod: Pod) -> None:
        used = self.used
        for name, amount in held(pod).items():
            used[name] -= amount
        for port in pod.shape.ports:
            index = self.ports.index(port)
            self.ports = self.ports[:index] + self.ports[index + 1 :]
        if self.gpus and pod.shape.gpu and not pod.finished:
            self.gpus.count(pod, -1)

    def free_gpus(self, gpus: NodeGpus) -> tuple[int, ...]:
        """Return the free thousandths of each of the node's devices."""
        return (self.gpus or GpuLoad()).free(gpus)

    def has_ports_for(self, wanted: tuple[HostPort, ...]) -> bool:
        return not any(port.clashes(taken) for port in wanted for taken in self.ports)


def misfit(pod: Pod, node: Node, load: NodeLoad) -> Rejection | None:
    """Return the first check that fails, in upstream's order. Anti-affinity and spread are not checked."""
    shape, used, allocatable = pod.shape, load.used, node.allocatable
    if shape.gpu and node.gpus and (lacking := _lacks_devices(pod, node.gpus, load)):
        return lacking
    for name, amount in shape.requests.items():
        if used.get(name, 0) + amount > allocatable.get(name, 0) and (short := shortfall(pod, node, load)):
            name = min(short, key=_report_order)
            return _shortage(name, shape.requests[name], used.get(name, 0), allocatable.get(name, 0))
    if not shape.node_affinity.matches(node):
        return _predicate("NodeAffinity", NODE_AFFINITY_REASON)
    if shape.ports and not load.has_ports_for(shape.ports):
        return _predicate("NodePorts", NODE_PORTS_REASON)
    if node.taints and node.untolerated(shape.tolerations, "NoExecute"):
        return _predicate("TaintToleration", "node(s) had taints that the pod didn't tolerate")
    return None


def shortfall(pod: Pod, node: Node, load: NodeLoad) -> Resources:
    """Return by how much the node is short of each resource that keeps the pod out."""
    over = {
        name: load.used.get(name, 0) + amount - node.allocatable.get(name, 0)
        for name, amount in needed(pod).items()
        if name in node.allocatable or not is_extended(name)  # a kubelet ignores an unknown extended resource
    }
    return {name: amount for name, amount in over.items() if amount > 0}


def taken_device(message: str) -> str:
    """Return the device that a rejection's message names as taken or failed, or "" if it names none."""
    return found[1] if (found := _TAKEN_DEVICE.search(message)) else ""


def was_rejected(pod: Pod) -> bool:
    """Whether the pod's kubelet refused to admit it, for whatever reason."""
    return pod.phase == "Failed" and str(pod.raw["status"].get("message")).startswith(REJECTED_PREFIX)


def is_misfit_reason(reason: str) -> bool:
    """Whether a pod's `status.reason` says that its kubelet found no room or no match for it."""
    return reason.startswith(OUT_OF) or reason in MISFIT_REASONS


def _lacks_devices(pod: Pod, gpus: NodeGpus, load: NodeLoad) -> Rejection | None:
    request, free = pod.shape.gpu, load.free_gpus(gpus)
    assert request
    if not (shares := allot(pod, gpus, free)):
        if request.is_whole and request.mebibytes <= gpus.memory:
            healthy = sum(gpus.healthy) * WHOLE
            return _shortage(GPU, request.least, healthy - free.count(WHOLE) * WHOLE, healthy)
        most = max(free, default=0)
        return _allocate_failed(
            f"too few devices with room. Requested: {request.share_of(gpus.memory)}m, Most: {most}m"
        )
    if (device := overdrawn(shares, free)) is None:
        return None
    state = f"being too full. Requested: {dict(shares)[device]}m, Available: {free[device]}m"
    return _allocate_failed(f"device {device_name(device)} {state if gpus.healthy[device] else 'being unhealthy'}")


def _has_device_plugin(resource: str) -> bool:
    return resource.endswith("/gpu")


def _report_order(resource: str) -> tuple[bool, int, str]:
    rank = _REPORTED_FIRST.index(resource) if resource in _REPORTED_FIRST else len(_REPORTED_FIRST)
    return not _has_device_plugin(resource), rank, resource


def _shortage(resource: str, requested: int, used: int, capacity: int) -> Rejection:
    if not _has_device_plugin(resource):
        return Rejection(
            OUT_OF + resource,
            f"Node didn't have enough resource: {resource}, requested: {requested}, used: {used}, capacity: {capacity}",
        )
    unit = WHOLE if resource == GPU else 1
    return _allocate_failed(
        f"requested number of devices unavailable for {resource}. "
        f"Requested: {-(-requested // unit)}, Available: {max(0, capacity - used) // unit}"
        if capacity
        else f"no healthy devices present; cannot allocate unhealthy devices {resource}"
    )


def _allocate_failed(cause: str) -> Rejection:
    return Rejection(UNEXPECTED_ADMISSION_ERROR, f"Allocate failed due to {cause}, which is unexpected")


def _predicate(name: str, reason: str) -> Rejection:
    return Rejection(name, f"Predicate {name} failed: {reason}")
