"""What a pod's spec asks of a node. Equal specs share one parsed Shape."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, msgpack

from apiserver.model.core.gpus.requests import pod_request
from apiserver.model.core.gpus.values import GPU_RESOURCES, GpuRequest
from apiserver.model.core.node import NodeAffinity, Toleration, parse_node_affinity, parse_tolerations
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import GPU, Resources, add_resources, parse_resources
from apiserver.model.values.selectors import Selector, label_selector

DEFAULT_SCHEDULER = "default-scheduler"

# What scoring assumes of a container that leaves a request out.
_NON_ZERO_REQUESTS = {"cpu": 100, "memory": 200 * 2**20}
_ANY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    """A port that a pod takes on its node."""

    address: str
    protocol: str
    port: int

    def clashes(self, other: "HostPort") -> bool:
        return (self.port, self.protocol) == (other.port, other.protocol) and (
            self.address == other.address or _ANY_ADDRESS in (self.address, other.address)
        )


class PodTerm(NamedTuple):
    """A set of pods, and the node label by which they are grouped into domains."""

    selector: Selector
    topology_key: str
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None

    def seen_from(self, namespace: str) -> "PodTerm":
        """Return the term as it applies to a pod in `namespace`, which is the default if the term names none."""
        if self.namespaces or self.namespace_selector is not None:
            return self
        return PodTerm(self.selector, self.topology_key, (namespace,))


class Spread(NamedTuple):
    """One of a pod's topology spread constraints."""

    term: PodTerm
    max_skew: int
    min_domains: int
    required: bool
    honors_affinity: bool
    honors_taints: bool


class Shape(Struct, eq=False, gc=False):
    """The parsed scheduling fields of a pod spec.

    A Shape is compared and hashed by identity, so it is a cheap cache key.
    """

    scheduler: str
    priority: int
    gated: bool
    requests: Resources  # without zeros; the pod's own slot is `pods: 1`
    non_zero_cpu: int
    non_zero_memory: int
    node_affinity: NodeAffinity
    tolerations: tuple[Toleration, ...]
    ports: tuple[HostPort, ...]
    anti_affinity: tuple[PodTerm, ...]
    spread: tuple[Spread, ...]
    spec: Obj
    gpu: GpuRequest | None = None  # `requests` has its least total, in thousandths of `nvidia.com/gpu`
    may_have_claims: bool = False  # the spec has volumes or resourceClaims


def shape_of(spec: Obj) -> Shape:
    if "nodeName" in spec:
        spec = spec.copy()
        del spec["nodeName"]
    return shape_of_encoded(msgpack.encode(spec))


def is_sidecar(init_container: Obj) -> bool:
    return init_container.get("restartPolicy") == "Always"


def container_resources(container: Obj, which: str = "requests") -> Resources:
    return parse_resources((container.get("resources") or EMPTY).get(which))


def effective_requests(spec: Obj, of_container: Callable[[Obj], Resources] = container_resources) -> Resources:
    """Return the larger of the running pod's requests and those of its largest init step, plus overhead."""
    total: Resources = {}
    init_steps = []
    for container in spec.get("initContainers") or ():
        if is_sidecar(container):
            add_resources(total, of_container(container))
        else:
            init_steps.append(step := dict(total))
            add_resources(step, of_container(container))
    for container in spec.get("containers") or ():
        add_resources(total, of_container(container))
    for step in init_steps:
        for name, amount in step.items():
            total[name] = max(total.get(name, 0), amount)
    total.update(container_resources(spec))  # pod-level requests replace the containers'
    add_resources(total, parse_resources(spec.get("overhead")))
    return total


def gpu_request(spec: Obj) -> GpuRequest | None:
    """Return what the pod asks of GPUs while it runs, or in an init step if that is more."""
    sidecars: list[Resources] = []
    init_steps = []
    for container in spec.get("initContainers") or ():
        if is_sidecar(container):
            sidecars.append(container_resources(container))
        else:
            init_steps.append([*sidecars, container_resources(container)])
    return pod_request([[*sidecars, *map(container_resources, spec.get("containers") or ())], *init_steps])


def qos_class(spec: Obj) -> str:
    holders = [*(spec.get("initContainers") or ()), *spec["containers"]]
    pairs = [
        (container_resources(holder).get(name), container_resources(holder, "limits").get(name))
        for holder in ([spec] if spec.get("resources") else holders)
        for name in ("cpu", "memory")
    ]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in pairs) else "Burstable"


def parse_pod_term(raw: Obj) -> PodTerm:
    by_label = raw.get("namespaceSelector")
    return PodTerm(
        label_selector(raw.get("labelSelector")),
        raw["topologyKey"],
        tuple(raw.get("namespaces") or ()),
        None if by_label is None else label_selector(by_label),
    )


def parse_spread(raw: Obj) -> Spread:
    return Spread(
        term=parse_pod_term(raw),
        max_skew=int(raw["maxSkew"]),
        min_domains=int(raw.get("minDomains") or 1),
        required=raw.get("whenUnsatisfiable") != "ScheduleAnyway",
        honors_affinity=raw.get("nodeAffinityPolicy") != "Ignore",
        honors_taints=raw.get("nodeTaintsPolicy") == "Honor",
    )


@lru_cache(maxsize=16384)
def shape_of_encoded(encoded: bytes) -> Shape:
    """Parse a spec that is given as msgpack, and has no `nodeName`."""
    spec: Obj = msgpack.decode(encoded)
    requests = {name: amount for name, amount in effective_requests(spec).items() if amount}
    gpu = None if GPU_RESOURCES.isdisjoint(requests) else gpu_request(spec)
    if gpu:
        requests = {GPU if name in GPU_RESOURCES else name: amount for name, amount in requests.items()}
        requests[GPU] = gpu.least
    non_zero = effective_requests(spec, lambda each: _NON_ZERO_REQUESTS | container_resources(each))
    repelled = (spec.get("affinity") or EMPTY).get("podAntiAffinity") or EMPTY
    terms = repelled.get("requiredDuringSchedulingIgnoredDuringExecution") or ()
    return Shape(
        scheduler=spec.get("schedulerName") or DEFAULT_SCHEDULER,
        priority=int(spec.get("priority") or 0),
        gated=bool(spec.get("schedulingGates")),
        requests={"pods": 1, **requests},
        non_zero_cpu=non_zero.get("cpu", 0),
        non_zero_memory=non_zero.get("memory", 0),
        node_affinity=parse_node_affinity(spec),
        tolerations=parse_tolerations(spec),
        ports=_host_ports(spec),
        anti_affinity=tuple(map(parse_pod_term, terms)),
        spread=tuple(map(parse_spread, spec.get("topologySpreadConstraints") or ())),
        spec=spec,
        gpu=gpu,
        may_have_claims="volumes" in spec or "resourceClaims" in spec,
    )


def _host_ports(spec: Obj) -> tuple[HostPort, ...]:
    sidecars = filter(is_sidecar, spec.get("initContainers") or ())
    return tuple(
        HostPort(port.get("hostIP") or _ANY_ADDRESS, port.get("protocol") or "TCP", int(port["hostPort"]))
        for container in (*sidecars, *(spec.get("containers") or ()))
        for port in container.get("ports") or ()
        if port.get("hostPort")
    )
