"""Faults on nodes. They are written into the Node object, which the fleet of kubelets obeys."""

import asyncio
import json

from apiserver.client.client import Client
from apiserver.model import requests
from apiserver.model.core.gpus.values import FAILED_GPUS, GPU_RESOURCES, WHOLE
from apiserver.model.core.node import parse_node
from apiserver.model.emulation.fault import NODE_KINDS, Fault, Target
from apiserver.model.emulation.node_fault import FAULT, KUBELET_DOWN, NODE_DOWN, PARTITIONED
from apiserver.model.kinds import CONFIG_MAPS, NODES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.values.duration import format_duration
from apiserver.model.values.quantity import GPU, Resources, format_amount, parse_resources
from emulator.chaos.targets import node_groups
from emulator.spec import lost_zones

STRUCK = "schedlab/struck"  # marks a node that chaos has changed, and holds its original sizes

_SIZES = ("capacity", "allocatable")


class NodeFaults:
    """Writes each node's current faults into its Node object."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = asyncio.Lock()  # each change reads the node first
        self._lost_zones: list[str] = []

    async def lift_leftovers(self, still_struck: list[Target]) -> None:
        """Lift the node faults that an earlier run on the same data has left, which nothing else would end."""
        lost = self._client.send(Request("get", CONFIG_MAPS, lost_zones.NAMESPACE, lost_zones.NAME))
        nodes = (await self._client.call(Request("list", NODES)))["items"]
        groups = {kind: node_groups(kind, nodes) for kind in {each.kind for each in still_struck} & {*NODE_KINDS}}
        kept = {node for kind, name in still_struck for node in groups.get(kind, EMPTY).get(name, ())}
        struck = (node["metadata"]["name"] for node in nodes if STRUCK in _annotations(node))
        await self.put({name: [] for name in struck if name not in kept})
        if (listed := await lost).ok:
            self._lost_zones = lost_zones.zones_in(listed.body)
            await self._list([zone for zone in self._lost_zones if Target("zone", zone) in still_struck])

    async def list_lost_zones(self, faults_by_zone: dict[str, list[Fault]]) -> None:
        """Tell the autoscalers in which zones no node can start."""
        killed = (zone for zone, faults in faults_by_zone.items() if any(fault.verb == "kill" for fault in faults))
        await self._list(sorted(killed))

    async def _list(self, zones: list[str]) -> None:
        before, self._lost_zones, config_map = self._lost_zones, zones, lost_zones.listing(zones)
        if zones == before:
            return
        if not before:
            await self._client.send(requests.create(CONFIG_MAPS, config_map))
        elif zones:
            await self._client.send(Request("patch", CONFIG_MAPS, lost_zones.NAMESPACE, lost_zones.NAME, config_map))
        else:
            await self._client.send(Request("delete", CONFIG_MAPS, lost_zones.NAMESPACE, lost_zones.NAME))

    async def put(self, faults_by_node: dict[str, list[Fault]]) -> None:
        async with self._lock:
            found = await asyncio.gather(*(self._client.send(Request("get", NODES, "", n)) for n in faults_by_node))
            writes = [
                write
                for reply, faults in zip(found, faults_by_node.values(), strict=True)
                if reply.ok  # the node may have been deleted since it was struck
                for write in _writes(reply.body, faults)
            ]
            for reply in await asyncio.gather(*map(self._client.send, writes)):
                if reply.code not in (404, 409):
                    reply.result()


def _writes(node: Obj, faults: list[Fault]) -> list[Request]:
    shrinks = [fault for fault in faults if fault.verb == "shrink"]
    original = json.loads(_annotations(node).get(STRUCK, "{}"))
    failed = sorted({fault.target.device for fault in faults if fault.target.kind == "gpu"})
    resizes = bool(shrinks or failed)
    if resizes and not original:
        original = {size: node["status"].get(size) or {} for size in _SIZES}
    annotations = {FAULT: _annotation(faults), STRUCK: json.dumps(original if resizes else {}) if faults else None}
    if original:
        annotations[FAILED_GPUS] = ",".join(map(str, failed)) or None
    marking = requests.patch(NODES, node, {"metadata": {"annotations": annotations}})
    if not original:
        return [marking]
    sizes = _shrunk(original, shrinks)
    if failed:
        sizes["allocatable"] |= _without_gpus(node | {"status": original}, sizes["allocatable"], len(failed))
    resizing = requests.patch_status(NODES, node, sizes)
    # In this order, a crash between the two writes cannot lose the original sizes.
    return [marking, resizing] if resizes else [resizing, marking]


def _annotation(faults: list[Fault]) -> str | None:
    """Return the value of the fault annotation for the most severe of these faults."""
    killed = {fault.target.kind for fault in faults if fault.verb == "kill"} - {"gpu"}
    if killed:
        return KUBELET_DOWN if killed == {"kubelet"} else NODE_DOWN
    if any(fault.verb in ("pause", "partition") for fault in faults):
        return PARTITIONED
    delay = sum(fault.delay for fault in faults)
    return f"delay={format_duration(delay)}" if delay else None


def _shrunk(original: Obj, shrinks: list[Fault]) -> Obj:
    """Return the node's reduced sizes. What the kubelet reserves stays, so allocatable falls by as much as capacity."""
    capacity, allocatable = (parse_resources(original[size]) for size in _SIZES)
    sizes = {size: dict(original[size]) for size in _SIZES}
    for resource, amount in (allocatable | capacity).items():
        if (left := _left(resource, amount, shrinks)) < amount:
            reserved = amount - allocatable.get(resource, amount)
            sizes["capacity"][resource] = format_amount(resource, left)
            sizes["allocatable"][resource] = format_amount(resource, max(0, left - reserved))
    return sizes


def _without_gpus(node: Obj, allocatable: Obj, failed: int) -> Obj:
    """Return the GPU resources that a device plugin advertises once some devices are unhealthy. Capacity stays."""
    gpus, sizes = parse_node(node).gpus, parse_resources(node["status"]["capacity"])
    devices = len(gpus.healthy) if gpus else 0
    return {
        name: format_amount(name, min(amount, sizes.get(name, amount) * max(0, devices - failed) // devices))
        for name, amount in parse_resources(allocatable).items()
        if name in GPU_RESOURCES and devices
    }


def _left(resource: str, amount: int, shrinks: list[Fault]) -> int:
    left = amount
    for fault in shrinks:
        stated: Resources = dict(fault.amounts)
        left = min(left, stated.get(resource, amount if resource == "pods" else int(amount * fault.share)))
    return left - left % WHOLE if resource == GPU else left


def _annotations(node: Obj) -> Obj:
    return node["metadata"].get("annotations") or EMPTY
