"""Karpenter's kinds, parsed. A parser raises InputError, so it also validates."""

import math
import re
from typing import NamedTuple

from apiserver.model.apis.definitions import AGE, column, definition
from apiserver.model.input.fields import Field
from apiserver.model.objects import Labels, Obj
from apiserver.model.values.cron import Cron, parse_cron
from apiserver.model.values.quantity import Resources
from apiserver.model.values.selectors import Requirement, Selector

NODE_POOLS, NODE_CLAIMS = "nodepools.karpenter.sh", "nodeclaims.karpenter.sh"
NODE_POOL_LABEL = "karpenter.sh/nodepool"
_READY = column("Ready", '.status.conditions[?(@.type=="Ready")].status')
_CLAIM_COLUMNS = (
    column("Type", r".metadata.labels.node\.kubernetes\.io/instance-type"),
    column("Node", ".status.nodeName"),
    _READY,
    AGE,
)
DEFINITIONS = (
    definition(NODE_POOLS, "NodePool", "v1", (column("Nodes", ".status.resources.nodes"), _READY, AGE), cluster=True),
    definition(NODE_CLAIMS, "NodeClaim", "v1", _CLAIM_COLUMNS, cluster=True),
)


class Budget(NamedTuple):
    """A NodePool's disruption budget: how many nodes may be disrupted at once, for which reasons, and when."""

    nodes: int
    is_percent: bool
    reasons: tuple[str, ...]
    schedule: Cron | None = None
    duration: float = 0.0


class NodeSpec(NamedTuple):
    """A NodeClaim, or a NodePool's template for one."""

    labels: Labels
    annotations: Labels
    requirements: Selector
    taints: list[Obj]
    requests: Resources
    expire_after: float


class NodePool(NamedTuple):
    """The spec of a Karpenter NodePool."""

    template: NodeSpec
    weight: int
    limits: Resources
    only_empty: bool
    consolidate_after: float
    budgets: list[Budget]


def parse_node_pool(raw: Obj) -> NodePool:
    spec = _spec(raw)
    disruption, template = spec["disruption"], spec["template"].required()
    policy = disruption["consolidationPolicy"].choice(
        ("WhenEmpty", "WhenEmptyOrUnderutilized"), "WhenEmptyOrUnderutilized"
    )
    return NodePool(
        _node_spec(template["metadata"], template["spec"]),
        spec["weight"].integer(0, most=100),
        _amounts(spec["limits"]),
        policy == "WhenEmpty",
        _period(disruption["consolidateAfter"], 0.0),
        list(map(_budget, disruption["budgets"].entries())) if disruption["budgets"].given else [Budget(10, True, ())],
    )


def parse_node_claim(raw: Obj) -> NodeSpec:
    return _node_spec(Field.of(raw["metadata"], ""), _spec(raw))


def _period(field: Field, default: float) -> float:
    return math.inf if field.value == "Never" else field.duration(default)


def _budget(field: Field) -> Budget:
    if not re.fullmatch(r"(100|[0-9]{1,2})%|[0-9]{1,9}", nodes := field["nodes"].text("10%")):
        field["nodes"].fail("must be a number or a percentage")
    timed = field["schedule"].given or field["duration"].given
    schedule, duration = (field["schedule"].read(parse_cron), field["duration"].duration()) if timed else (None, 0.0)
    reasons = tuple(each.choice(("Empty", "Underutilized", "Drifted")) for each in field["reasons"].entries())
    return Budget(int(nodes.rstrip("%")), nodes.endswith("%"), reasons, schedule, duration)


def _node_spec(metadata: Field, spec: Field) -> NodeSpec:
    requirements = []
    for each in spec["requirements"].entries():
        operator = each["operator"].choice(("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
        values = tuple(str(v.integer()) if operator in ("Gt", "Lt") else v.text() for v in each["values"].entries())
        if operator in ("In", "Gt", "Lt") and not values:
            each["values"].fail("needs a value")
        requirements.append(Requirement(each["key"].text(), operator, values))
    effects = ("NoSchedule", "PreferNoSchedule", "NoExecute")
    taints = [
        {"key": each["key"].text(), "value": each["value"].text(""), "effect": each["effect"].choice(effects)}
        for each in spec["taints"].entries()
    ]
    requests, expiry = _amounts(spec["resources"]["requests"]), _period(spec["expireAfter"], 720 * 3600.0)
    return NodeSpec(
        metadata["labels"].labels(), metadata["annotations"].labels(), tuple(requirements), taints, requests, expiry
    )


def _spec(raw: Obj) -> Field:
    return Field.of({"spec": raw.get("spec")}, "")["spec"].required()


def _amounts(field: Field) -> Resources:
    return {name: amount.amount(name) for name, amount in field.items()}
