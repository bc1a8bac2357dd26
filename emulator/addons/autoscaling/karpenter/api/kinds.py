"""Karpenter's kinds, parsed. A parser raises InputError, so it also validates."""

import math
import re
from typing import NamedTuple

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.core.node import TAINT_EFFECTS, Taint
from apiserver.model.input.fields import Field
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.cron import Cron, parse_cron
from apiserver.model.values.quantity import Resources
from apiserver.model.values.selectors import Requirement
from emulator.addons.autoscaling.karpenter.api.requirements import (
    BOUNDS,
    OLD_NAMES,
    OPERATORS,
    Requirements,
    requirements_of,
)

NODE_POOLS, NODE_CLAIMS = "nodepools.karpenter.sh", "nodeclaims.karpenter.sh"
CLAIM = "schedlab/node-claim"  # on a Node: the NodeClaim that it belongs to
EMPTY_NODE, UNDERUTILIZED, DRIFTED = REASONS = "Empty", "Underutilized", "Drifted"
_POLICIES = ("WhenEmptyOrUnderutilized", "WhenEmpty", "Balanced")

_READY = column("Ready", '.status.conditions[?(@.type=="Ready")].status')
_POOL_COLUMNS = (column("Nodes", ".status.resources.nodes"), _READY, AGE)
_CLAIM_COLUMNS = (
    column("Type", r".metadata.labels.node\.kubernetes\.io/instance-type"),
    column("Capacity", r".metadata.labels.karpenter\.sh/capacity-type"),
    column("Zone", r".metadata.labels.topology\.kubernetes\.io/zone"),
    *(column("Node", ".status.nodeName"), _READY, AGE),
)
_SCALE = (".spec.replicas", ".status.nodes", ".status.selector")
DEFINITIONS = (
    definition(NODE_POOLS, "NodePool", "v1", _POOL_COLUMNS, cluster=True, scale=_SCALE),
    definition(NODE_CLAIMS, "NodeClaim", "v1", _CLAIM_COLUMNS, cluster=True),
)
# AWS's NodePools come in one file with their class, which is only stored.
NODE_CLASS = definition("ec2nodeclasses.karpenter.k8s.aws", "EC2NodeClass", "v1", (AGE,), "ec2nc ec2ncs", cluster=True)


class Budget(NamedTuple):
    """A NodePool's disruption budget: how many nodes may be disrupted at once, for which reasons, and when."""

    nodes: int
    is_percent: bool
    reasons: tuple[str, ...]
    schedule: Cron | None = None
    duration: float = 0.0


class NodeSpec(NamedTuple):
    """A NodeClaim, or a NodePool's template for one. A period that never ends is infinite."""

    labels: Labels = {}
    annotations: Labels = {}
    requirements: Requirements = {}
    min_values: dict[str, int] = {}
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    requests: Resources = {}
    expire_after: float = math.inf
    grace_period: float = math.inf
    node_class: str = ""


class NodePool(NamedTuple):
    """A NodePool. It is static if it has `replicas`."""

    name: str
    template: NodeSpec
    weight: int
    limits: Resources
    replicas: int | None
    policy: str
    consolidate_after: float
    budgets: list[Budget]


def parse_node_pool(raw: Obj) -> NodePool:
    spec = spec_of(raw)
    disruption, template = spec["disruption"], spec["template"].required()
    return NodePool(
        raw["metadata"].get("name", ""),
        _node_spec(template["metadata"], template["spec"]),
        spec["weight"].integer(0, most=100),
        _amounts(spec["limits"]),
        spec["replicas"].integer() if spec["replicas"].given else None,
        disruption["consolidationPolicy"].choice(_POLICIES, _POLICIES[0]),
        _period(disruption["consolidateAfter"], 0.0),
        list(map(_budget, disruption["budgets"].entries())) if disruption["budgets"].given else [Budget(10, True, ())],
    )


def parse_node_claim(raw: Obj) -> NodeSpec:
    return _node_spec(Field.of(raw["metadata"], ""), spec_of(raw))


def spec_of(raw: Obj) -> Field:
    return Field.of({"spec": raw.get("spec")}, "")["spec"].required()


def _amounts(field: Field) -> Resources:
    return {name: amount.amount(name) for name, amount in field.items()}


def _period(field: Field, default: float) -> float:
    return math.inf if field.value == "Never" else field.duration(default)


def _budget(field: Field) -> Budget:
    if not re.fullmatch(r"(100|[0-9]{1,2})%|[0-9]{1,9}", nodes := field["nodes"].text("10%")):
        field["nodes"].fail("must be a number or a percentage")
    timed = field["schedule"].given or field["duration"].given
    schedule, duration = (field["schedule"].read(parse_cron), field["duration"].duration()) if timed else (None, 0.0)
    reasons = tuple(each.choice(REASONS) for each in field["reasons"].entries())
    return Budget(int(nodes.rstrip("%")), nodes.endswith("%"), reasons, schedule, duration)


def _requirement(field: Field) -> Requirement:
    operator = field["operator"].choice(OPERATORS)
    values = tuple(str(each.integer()) if operator in BOUNDS else each.text() for each in field["values"].entries())
    if operator in ("In", *BOUNDS) and not values:
        field["values"].fail("needs a value")
    return Requirement(OLD_NAMES.get(key := field["key"].text(), key), operator, values)


def _taints(field: Field) -> tuple[Taint, ...]:
    return tuple(
        Taint(each["key"].text(), each["value"].text(""), each["effect"].choice(TAINT_EFFECTS))
        for each in field.entries()
    )


def _node_spec(metadata: Field, spec: Field) -> NodeSpec:
    entries, min_values = spec["requirements"].entries(), dict[str, int]()
    selector = tuple(map(_requirement, entries))
    for (key, _, _), entry in zip(selector, entries, strict=True):
        if entry["minValues"].given:
            min_values[key] = max(min_values.get(key, 0), entry["minValues"].integer(least=1, most=50))
    return NodeSpec(
        metadata["labels"].labels(),
        metadata["annotations"].labels(),
        requirements_of(selector),
        min_values,
        _taints(spec["taints"]),
        _taints(spec["startupTaints"]),
        _amounts(spec["resources"]["requests"]),
        _period(spec["expireAfter"], 720 * 3600.0),
        spec["terminationGracePeriod"].duration(math.inf),
        spec["nodeClassRef"]["name"].text(""),
    )
