"""The ResourceSlices and ResourceClaims of an autoscaler's snapshot, where they differ from the cluster's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import AllocationError, consumer, held_devices, parse_claim, parse_slice
from apiserver.model.devices.pod_claims import allocation_of, claim_keys, claim_name, consumers_of, entries_of
from apiserver.model.emulation.node_devices import DEVICES, slices_for
from apiserver.model.kinds import RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, RESOURCE_SLICES
from apiserver.model.objects import Obj, key_of, object_key
from apiserver.model.schema.conformance import conform
from schedulers.cell import Cell
from schedulers.engines.kube.state.catalog import Catalog

if TYPE_CHECKING:
    from schedulers.engines.kube.state.devices import Devices

ClaimChange = tuple[str, Obj | None]  # a claim's key, and the claim as it is to be


class SnapshotDevices:
    """Gives a node its template's slices until it has published its own, and moves a pod's claims with the pod."""

    def __init__(self, cell: Cell, catalog: Catalog) -> None:
        self._cell, self._catalog = cell, catalog
        self._published: set[str] = set()  # the nodes of which a real slice has been seen
        self._from_template: dict[str, list[str]] = {}  # the keys of the slices that stand in for real ones, by node

    @cached_property
    def _devices(self) -> "Devices":
        from schedulers.engines.kube.state.devices import Devices  # it loads CEL, which few runs need

        return self._cell.follower(Devices).follow(self._catalog)

    def set_node(self, name: str, node: Node | None) -> None:
        for key in self._from_template.pop(name, ()):
            self._catalog.put(RESOURCE_SLICES, key, None)
        if node and DEVICES in node.annotations and name not in self._published:
            for each in _template_slices(node):
                self._from_template.setdefault(name, []).append(key := f"template/{key_of(each)}")
                self._catalog.put(RESOURCE_SLICES, key, each)

    def slice_published(self, node: str) -> None:
        self._published.add(node)
        self.set_node(node, None)

    def node_deleted(self, node: str) -> None:
        self._published.discard(node)

    def leaving(self, pod: Pod) -> Iterator[ClaimChange]:
        """Yield the changes that take the pod out of its claims. A claim is deallocated with its last pod."""
        for key, claim in self._claims_of(pod):
            others = [each for each in consumers_of(claim) if each["uid"] != pod.uid]
            if "uid" not in claim["metadata"]:  # it was made up for a DaemonSet's future pod
                yield key, None
            elif len(others) < len(consumers_of(claim)):
                yield key, claim | {"status": claim["status"] | {"reservedFor": others} if others else {}}

    def arriving(self, pod: Pod, node: Node) -> Iterator[ClaimChange]:
        """Yield the changes that allocate the pod's claims on the node, and reserve them for the pod."""
        claims = dict(self._claims_of(pod)) | dict(self._future_claims(pod))
        unallocated = {key: parse_claim(claim) for key, claim in claims.items() if allocation_of(claim) is None}
        wanted, found = list(unallocated.values()), None
        with suppress(AllocationError):
            if self._devices.fit(wanted, self._devices.demand(wanted), node):
                found = self._devices.allocate(wanted, node)
        if found is None:
            return
        allocations = dict(zip(unallocated, found, strict=True))
        for key, claim in claims.items():
            status = {"allocation": allocations.get(key, allocation_of(claim))}
            yield key, claim | {"status": status | {"reservedFor": [*consumers_of(claim), consumer(pod)]}}

    def utilization(self, node: Node, pods: list[Pod]) -> tuple[float, str] | None:
        """Return the highest share that the pods hold of one of the node's own pools, and that pool's name."""
        if node.name not in self._published and node.name not in self._from_template:
            return None
        held = {
            each for pod in pods for _, claim in self._claims_of(pod) for each in held_devices(allocation_of(claim))
        }
        own = [device.id for pool in self._devices.pools(node) for device in pool.devices if device.node]
        sizes = Counter(f"{each.driver}/{each.pool}" for each in own)
        used = Counter(f"{each.driver}/{each.pool}" for each in own if each in held)
        return max(((used[name] / size, name) for name, size in sizes.items()), default=None)

    def _claims_of(self, pod: Pod) -> Iterator[tuple[str, Obj]]:
        return ((key, claim) for key in claim_keys(pod.raw) if (claim := self._catalog.get(RESOURCE_CLAIMS, key)))

    def _future_claims(self, pod: Pod) -> Iterator[tuple[str, Obj]]:
        for entry in () if "uid" in pod.raw["metadata"] else entries_of(pod.raw):
            wanted = object_key(pod.namespace, entry.get("resourceClaimTemplateName", ""))
            if template := self._catalog.get(RESOURCE_CLAIM_TEMPLATES, wanted):
                metadata = {"namespace": pod.namespace, "name": claim_name(pod.raw, entry)}
                yield key_of(claim := {"metadata": metadata, "spec": template["spec"]["spec"]}), claim


def with_future_claims(pod: Pod) -> Pod:
    """Return a DaemonSet's future pod with the names of the claims that it would get from its templates."""
    statuses = [
        {"name": entry["name"], "resourceClaimName": f"{pod.name}/{entry['name']}"}
        for entry in entries_of(pod.raw)
        if "resourceClaimTemplateName" in entry
    ]
    return replace(pod, raw=pod.raw | {"status": {"resourceClaimStatuses": statuses}}) if statuses else pod


def _template_slices(node: Node) -> list[Obj]:
    """Return no slices if the annotation cannot be used. The node's kubelet reports that."""
    try:
        slices = [conform(each, "resource/v1.ResourceSlice").value for each in slices_for(node.raw)]
        return [parse_slice(each).raw for each in slices]
    except (KeyError, StopIteration, ValueError):
        return []
