"""DeviceClasses, ResourceSlices and ResourceClaims, parsed, and the claims that a pod names."""

from typing import NamedTuple

from msgspec import Struct, msgpack

from apiserver.model.core.node import Node, NodeTerm, parse_node_term
from apiserver.model.core.pod import Pod
from apiserver.model.devices.pod_claims import claim_name, entries_of
from apiserver.model.objects import EMPTY, Obj, controller_of, key_of

CLAIM_FINALIZER = "resource.kubernetes.io/delete-protection"
MAX_DEVICES_PER_CLAIM = 32
MAX_CONSUMERS = 256  # the entries of a claim's `status.reservedFor`


class AllocationError(Exception):
    """The claims cannot be judged, as when a selector fails or a pool is invalid. The message is upstream's."""


class DeviceId(NamedTuple):
    """What names a device throughout the cluster."""

    driver: str
    pool: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class Device(Struct, eq=False, gc=False):
    """One device of a slice."""

    id: DeviceId
    attributes: dict[str, tuple[str, object]]  # the type and value, by `domain/name`
    described: bytes  # the driver, attributes and capacities in msgpack; equal bytes get equal answers from a selector
    node: str  # set if only this node reaches the device
    node_selector: Obj | None


class Slice(Struct, eq=False, gc=False):
    """A ResourceSlice: some of the devices of one pool, and the nodes that reach them."""

    name: str
    driver: str
    pool: str
    generation: int
    slice_count: int  # how many slices the pool has in this generation
    node: str
    all_nodes: bool
    terms: tuple[NodeTerm, ...]
    devices: tuple[Device, ...]
    raw: Obj

    def reaches(self, node: Node) -> bool:
        if self.node:
            return self.node == node.name
        return self.all_nodes or any(term.matches(node) for term in self.terms)


class DeviceClass(Struct, eq=False, gc=False):
    """The selectors and configuration that every request for the class gets."""

    name: str
    selectors: tuple[str, ...]
    config: tuple[Obj, ...]


class Option(NamedTuple):
    """One way to satisfy a request: its `exactly`, or an entry of its `firstAvailable`."""

    name: str  # `request` or `request/subrequest`, as an allocation names it
    device_class: str
    selectors: tuple[str, ...]
    wanted: int | None  # None asks for all the devices that match
    admin_access: bool


class Constraint(NamedTuple):
    """A `matchAttribute`: the devices of some requests must agree in one attribute."""

    attribute: str
    requests: tuple[str, ...]  # empty for all of the claim's requests

    def covers(self, option: Option) -> bool:
        return not self.requests or option.name in self.requests or option.name.partition("/")[0] in self.requests


class Claim(Struct, eq=False, gc=False):
    """A ResourceClaim, with the whole object in `raw`."""

    key: str
    uid: str
    requests: tuple[tuple[Option, ...], ...]  # each request's options, in order of preference
    constraints: tuple[Constraint, ...]
    allocation: Obj | None
    held: tuple[DeviceId, ...]  # the allocated devices that no other claim may have
    terms: tuple[NodeTerm, ...] | None  # where the allocation can be used; None is everywhere
    reserved_for: tuple[str, ...]  # UIDs
    terminating: bool
    raw: Obj

    def available_on(self, node: Node) -> bool:
        return self.terms is None or any(term.matches(node) for term in self.terms)


class ClaimUse(NamedTuple):
    """One entry of a pod's `spec.resourceClaims`, with the claim that it stands for."""

    entry: str
    key: str  # namespace/name of the claim; empty until the claim is made from its template
    from_template: bool


def parse_slice(raw: Obj) -> Slice:
    spec = raw["spec"]
    driver, pool, node, selector = spec["driver"], spec["pool"], spec.get("nodeName") or "", spec.get("nodeSelector")

    def device(each: Obj) -> Device:
        attributes = {
            _qualified(name, driver): next(iter(value.items()))
            for name, value in (each.get("attributes") or EMPTY).items()
        }
        capacity = {_qualified(name, driver): value["value"] for name, value in (each.get("capacity") or EMPTY).items()}
        described = msgpack.encode((driver, attributes, capacity))
        return Device(DeviceId(driver, pool["name"], each["name"]), attributes, described, node, selector)

    return Slice(
        name=raw["metadata"].get("name", ""),
        driver=driver,
        pool=pool["name"],
        generation=pool.get("generation") or 0,
        slice_count=pool.get("resourceSliceCount") or 0,
        node=node,
        all_nodes=bool(spec.get("allNodes")),
        terms=_terms(selector) or (),
        devices=tuple(map(device, spec.get("devices") or ())),
        raw=raw,
    )


def parse_class(raw: Obj) -> DeviceClass:
    spec = raw.get("spec") or EMPTY
    return DeviceClass(raw["metadata"]["name"], _expressions(spec), tuple(spec.get("config") or ()))


def parse_claim(raw: Obj) -> Claim:
    devices, status = (raw.get("spec") or EMPTY).get("devices") or EMPTY, raw.get("status") or EMPTY
    allocation = status.get("allocation")
    return Claim(
        key=key_of(raw),
        uid=raw["metadata"].get("uid", ""),
        requests=tuple(map(_options, devices.get("requests") or ())),
        constraints=tuple(
            Constraint(each.get("matchAttribute") or "", tuple(each.get("requests") or ()))
            for each in devices.get("constraints") or ()
        ),
        allocation=allocation,
        held=held_devices(allocation),
        terms=_terms((allocation or EMPTY).get("nodeSelector")),
        reserved_for=tuple(each["uid"] for each in status.get("reservedFor") or ()),
        terminating="deletionTimestamp" in raw["metadata"],
        raw=raw,
    )


def held_devices(allocation: Obj | None) -> tuple[DeviceId, ...]:
    """Return the devices that an allocation keeps from other claims. Admin access keeps none."""
    results = ((allocation or EMPTY).get("devices") or EMPTY).get("results") or ()
    return tuple(DeviceId(r["driver"], r["pool"], r["device"]) for r in results if not r.get("adminAccess"))


def claim_uses(pod: Pod) -> list[ClaimUse]:
    """Return the pod's claims. An entry whose status says that it needs no claim is left out."""
    uses = []
    for entry in entries_of(pod.raw):
        if (name := claim_name(pod.raw, entry)) != "":
            key = f"{pod.namespace}/{name}" if name else ""
            uses.append(ClaimUse(entry["name"], key, "resourceClaimTemplateName" in entry))
    return uses


def consumer(pod: Pod) -> Obj:
    """Return the pod as an entry of a claim's `status.reservedFor`."""
    return {"resource": "pods", "name": pod.name, "uid": pod.uid}


def is_made_for(claim: Obj, pod: Pod) -> bool:
    owner = controller_of(claim)
    return owner is not None and owner["uid"] == pod.uid


def _qualified(name: str, driver: str) -> str:
    return name if "/" in name else f"{driver}/{name}"


def _terms(node_selector: Obj | None) -> tuple[NodeTerm, ...] | None:
    return None if node_selector is None else tuple(map(parse_node_term, node_selector["nodeSelectorTerms"]))


def _expressions(holder: Obj) -> tuple[str, ...]:
    return tuple(each["cel"]["expression"] for each in holder.get("selectors") or ())


def _options(request: Obj) -> tuple[Option, ...]:
    def option(name: str, raw: Obj) -> Option:
        count = None if raw.get("allocationMode") == "All" else raw.get("count") or 1
        return Option(name, raw.get("deviceClassName", ""), _expressions(raw), count, bool(raw.get("adminAccess")))

    name = request["name"]
    listed = tuple(option(f"{name}/{each['name']}", each) for each in request.get("firstAvailable") or ())
    return listed or (option(name, request.get("exactly") or EMPTY),)
