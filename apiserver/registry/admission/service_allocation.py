"""Gives Services their cluster IPs and node ports, in a cluster that has only IPv4."""

from collections.abc import Callable, Container, Iterator
from itertools import chain

from apiserver.model import errors
from apiserver.model.errors import Problem
from apiserver.model.kinds import SERVICES
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Request
from apiserver.model.values.randomness import stable_hash
from apiserver.model.values.service_ranges import CLUSTER_IPS, NODE_PORTS
from apiserver.registry.state.head import Head
from apiserver.registry.state.service_usage import HEADLESS
from apiserver.registry.validation.problems import Problems, invalid
from apiserver.registry.validation.services import family_of, has_health_check, has_node_ports, is_bare

# As upstream, the start of each range is kept for Services that ask for a certain value, while the rest has room.
_KEPT_IPS, _KEPT_PORTS = 256, 86


def admit_service(head: Head, request: Request, service: Obj, old: Obj | None) -> Obj:
    """Refuse values that this cluster cannot give. A dumped Service keeps its own, unless another Service has them."""
    spec = service["spec"]
    if request.restore:
        return service | {"spec": _without_taken(spec, head.services.is_free)}
    if problems := list(_check_families(spec, old["spec"] if old else EMPTY)):
        raise errors.invalid_for("Service", "", service["metadata"].get("name", ""), problems)
    return service


def with_allocations(head: Head, service: Obj) -> Obj:
    """Fill in the addresses and ports that a valid Service lacks, or raise ApiError if one that it names is taken."""
    key, spec, seed = key_of(service), dict(service["spec"]), stable_hash(service["metadata"]["uid"])

    def is_free(value: str | int) -> bool:
        return head.services.is_free(value, key)

    if problems := list(_check_free(spec, is_free)):
        raise errors.invalid_for("Service", "", service["metadata"]["name"], problems)
    if spec["type"] != "ExternalName" and "clusterIP" not in spec:
        addresses = (str(CLUSTER_IPS[i]) for i in _offsets(1, _KEPT_IPS + 1, CLUSTER_IPS.num_addresses - 1, seed))
        if not (address := next(filter(is_free, addresses), None)):
            raise errors.internal("failed to allocate a serviceIP: range is full")
        spec |= {"clusterIP": address, "clusterIPs": [address], "ipFamilies": ["IPv4"]}
    taken = {spec.get("healthCheckNodePort"), *(port.get("nodePort") for port in spec.get("ports", ()))}

    def new_port() -> int:
        taken.add(port := _free_port(seed, taken, is_free))
        return port

    if has_node_ports(spec) and spec.get("allocateLoadBalancerNodePorts", True) and "ports" in spec:
        # A port that is served over two protocols gets one node port for both.
        given = {port["port"]: port["nodePort"] for port in reversed(spec["ports"]) if "nodePort" in port}
        for port in spec["ports"]:
            given[port["port"]] = given.get(port["port"]) or new_port()
        spec["ports"] = [port | {"nodePort": port.get("nodePort") or given[port["port"]]} for port in spec["ports"]]
    if has_health_check(spec) and "healthCheckNodePort" not in spec:
        spec["healthCheckNodePort"] = new_port()
    return service | {"spec": spec}


def missing_allocations(head: Head) -> list[Request]:
    """Return an empty patch for each stored Service that has no cluster IP yet. Writing a Service gives it one."""
    return [
        Request("patch", SERVICES, service["metadata"]["namespace"], service["metadata"]["name"], {})
        for service in head.tables[SERVICES].values()
        if service["spec"]["type"] != "ExternalName" and "ipFamilies" not in service["spec"]
    ]


def _free_port(seed: int, taken: Container[object], is_free: Callable[[int], bool]) -> int:
    for port in _offsets(NODE_PORTS.start, NODE_PORTS.start + _KEPT_PORTS, NODE_PORTS.stop, seed):
        if port not in taken and is_free(port):
            return port
    raise errors.internal("failed to allocate a nodePort: range is full")


def _offsets(first: int, first_shared: int, end: int, seed: int) -> Iterator[int]:
    start = first_shared + seed % (end - first_shared)
    return chain(range(start, end), range(first_shared, start), range(first, first_shared))


def _addresses(spec: Obj) -> list[str]:
    return [each for each in spec.get("clusterIPs") or [spec.get("clusterIP")] if each and each != HEADLESS]


def _node_ports(spec: Obj) -> Iterator[tuple[str, int]]:
    for index, port in enumerate(spec.get("ports", ())):
        if "nodePort" in port:
            yield f"spec.ports[{index}].nodePort", port["nodePort"]
    if "healthCheckNodePort" in spec:
        yield "spec.healthCheckNodePort", spec["healthCheckNodePort"]


def _check_free(spec: Obj, is_free: Callable[[str | int], bool]) -> Problems:
    for address in _addresses(spec):
        if not is_free(address):
            yield _unallocated(address, "provided IP is already allocated")
    for field, port in _node_ports(spec):
        if not is_free(port):
            yield invalid(field, port, "provided port is already allocated")


def _check_families(spec: Obj, old: Obj) -> Problems:
    """Refuse IPv6 where a write brings it. Any IPv4 address or port is taken, as the user's ranges are not known."""
    if spec["type"] == "ExternalName":
        return
    if not is_bare(spec if "clusterIP" in spec else {**old, **spec}):
        if (policy := spec.get("ipFamilyPolicy")) == "RequireDualStack" != old.get("ipFamilyPolicy"):
            yield invalid("spec.ipFamilyPolicy", policy, "this cluster is not configured for dual-stack services")
        for index, family in enumerate(spec.get("ipFamilies", ())):
            if family == "IPv6" and family not in old.get("ipFamilies", ()):
                yield invalid(f"spec.ipFamilies[{index}]", family, "not configured on this cluster")
    for index, address in enumerate(() if _addresses(old) else _addresses(spec)):
        if family_of(address) == "IPv6":
            yield invalid(f"spec.clusterIPs[{index}]", [address], "IPv6 is not configured on this cluster")


def _unallocated(address: str, why: str) -> Problem:
    return invalid("spec.clusterIPs", [address], f"failed to allocate IP {address}: {why}")


def _without_taken(spec: Obj, is_free: Callable[[str | int], bool]) -> Obj:
    def kept(holder: Obj, key: str) -> Obj:
        return {name: value for name, value in holder.items() if name != key or is_free(value)}

    if not all(map(is_free, _addresses(spec))):
        spec = {key: value for key, value in spec.items() if not key.startswith(("clusterIP", "ipFamil"))}
    ports = {"ports": [kept(port, "nodePort") for port in spec["ports"]]} if "ports" in spec else {}
    return kept(spec, "healthCheckNodePort") | ports
