"""A Node, parsed, and the rules by which pods choose nodes or keep off them."""

from typing import NamedTuple

from msgspec import Struct

from apiserver.model.core.gpus.inventory import read_inventory
from apiserver.model.core.gpus.values import GPU_RESOURCES, NodeGpus
from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.values.quantity import Resources, parse_resources
from apiserver.model.values.selectors import Selector, equalities, expressions, matches

HOSTNAME_LABEL = "kubernetes.io/hostname"
ZONE_LABEL = "topology.kubernetes.io/zone"
POOL_LABEL = "schedlab/pool"
DEFAULT_MAX_PODS = 110
TAINT_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


class Taint(NamedTuple):
    """One entry of a node's `spec.taints`."""

    key: str
    value: str
    effect: str


UNSCHEDULABLE_TAINT = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Toleration(NamedTuple):
    """One entry of a pod's `spec.tolerations`."""

    key: str
    operator: str
    value: str
    effect: str
    seconds: int | None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class Node(Struct, gc=False):
    """The fields of a Node that placement reads, with the whole object in `raw`."""

    name: str
    labels: Labels
    taints: tuple[Taint, ...]
    unschedulable: bool
    allocatable: Resources
    annotations: Labels
    images: dict[str, int]  # bytes by image name, for the images whose size is known
    raw: Obj
    gpus: NodeGpus | None = None

    def untolerated(self, tolerations: tuple[Toleration, ...], *effects: str) -> list[Taint]:
        return [t for t in self.taints if t.effect in effects and not tolerated(t, tolerations)]


class NodeTerm(NamedTuple):
    """A NodeSelectorTerm: requirements on a node's labels and fields, all of which must hold."""

    labels: Selector
    fields: Selector

    def matches(self, node: Node) -> bool:
        """An empty term matches no node."""
        return (
            bool(self.labels or self.fields)
            and matches(self.labels, node.labels)
            and matches(self.fields, {"metadata.name": node.name})
        )


class NodeAffinity(NamedTuple):
    """A pod's nodeSelector together with its required node affinity."""

    selector: Selector
    terms: tuple[NodeTerm, ...] | None

    def matches(self, node: Node) -> bool:
        if self.selector and not matches(self.selector, node.labels):
            return False
        return self.terms is None or any(term.matches(node) for term in self.terms)


def tolerated(taint: Taint, tolerations: tuple[Toleration, ...]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)


def parse_node(raw: Obj) -> Node:
    spec, status = raw.get("spec") or EMPTY, raw.get("status") or EMPTY
    taints = spec.get("taints") or ()
    gpus, allocatable = None, parse_resources(status.get("allocatable"))
    if not GPU_RESOURCES.isdisjoint(allocatable):
        gpus, allocatable = read_inventory(raw, allocatable)
    return Node(
        name=raw["metadata"]["name"],
        labels=raw["metadata"].get("labels") or {},
        taints=tuple(Taint(t["key"], t.get("value") or "", t["effect"]) for t in taints),
        unschedulable=bool(spec.get("unschedulable")),
        allocatable=allocatable,
        annotations=raw["metadata"].get("annotations") or {},
        images={
            name: int(image["sizeBytes"])
            for image in status.get("images") or ()
            if image.get("sizeBytes")
            for name in image.get("names") or ()
        },
        raw=raw,
        gpus=gpus,
    )


def parse_node_term(raw: Obj) -> NodeTerm:
    return NodeTerm(expressions(raw.get("matchExpressions")), expressions(raw.get("matchFields")))


def parse_node_affinity(spec: Obj) -> NodeAffinity:
    affinity = (spec.get("affinity") or EMPTY).get("nodeAffinity") or EMPTY
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    selector = equalities(spec.get("nodeSelector"))
    if required is None:
        return NodeAffinity(selector, None)
    return NodeAffinity(selector, tuple(map(parse_node_term, required["nodeSelectorTerms"])))


def parse_tolerations(spec: Obj) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(
            raw.get("key") or "",
            raw.get("operator") or "Equal",
            raw.get("value") or "",
            raw.get("effect") or "",
            raw.get("tolerationSeconds"),
        )
        for raw in spec.get("tolerations") or ()
    )


def ready_condition(timestamp: str) -> Obj:
    return {
        "type": "Ready",
        "status": "True",
        "reason": "KubeletReady",
        "message": "kubelet is posting ready status",
        "lastHeartbeatTime": timestamp,
        "lastTransitionTime": timestamp,
    }
