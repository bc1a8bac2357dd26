"""The rules of Karpenter's CustomResourceDefinitions that parsing does not need. They apply when a spec is written."""

from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from apiserver.model.values.names import key_fault, label_value_fault
from emulator.addons.autoscaling.karpenter.api.kinds import parse_node_claim, parse_node_pool, spec_of
from emulator.addons.autoscaling.karpenter.api.requirements import BOUNDS, NODE_POOL_LABEL, is_restricted
from emulator.scenario.sections.nodes import MAX_NODES


def check_node_pool(raw: Obj, old: Obj | None) -> None:
    if old and old.get("spec") == raw.get("spec"):
        return
    pool, spec = parse_node_pool(raw), spec_of(raw)
    spec["weight"].integer(1, least=1, most=100)
    spec["replicas"].integer(0, most=MAX_NODES)
    _check_node_spec(spec["template"]["spec"], NODE_POOL_LABEL)
    for key, value in spec["template"]["metadata"]["labels"].items():
        _check_label(value, key, [value], NODE_POOL_LABEL)
    if old and spec_of(old)["replicas"].given != spec["replicas"].given:
        spec["replicas"].fail("cannot be added or removed, as a NodePool stays either static or dynamic")
    if pool.replicas is not None and spec["weight"].given:
        spec["weight"].fail("is not supported on a static NodePool")
    if pool.replicas is not None and pool.limits.keys() - {"nodes"}:
        spec["limits"].fail("may have only `nodes` on a static NodePool")


def check_node_claim(raw: Obj, old: Obj | None) -> None:
    if old is None:
        parse_node_claim(raw)
        _check_node_spec(spec_of(raw))
    elif old.get("spec") != raw.get("spec"):
        spec_of(raw).fail("is immutable")


def _check_node_spec(spec: Field, *reserved: str) -> None:
    for each in spec["requirements"].entries():
        operator, values = each["operator"].text(), each["values"].entries()
        _check_label(each["key"], each["key"].text(), values, *reserved)
        if operator in BOUNDS and len(values) != 1:
            each["values"].fail(f"must be a single integer for the operator {operator}")
        if operator == "In" and len(values) < each["minValues"].integer(0):
            each["values"].fail("must have at least as many values as minValues")
    seen = set()
    for taint in (*spec["taints"].entries(), *spec["startupTaints"].entries()):
        if fault := key_fault(taint["key"].text()) or label_value_fault(taint["value"].text("")):
            taint.fail(fault)
        if (pair := (taint["key"].text(), taint["effect"].text())) in seen:
            taint.fail("has the key and the effect of another taint")
        seen.add(pair)


def _check_label(place: Field, key: str, values: list[Field], *reserved: str) -> None:
    if is_restricted(key) or key in reserved:
        place.fail(f"the label {key} is restricted")
    if fault := key_fault(key):
        place.fail(fault)
    for value in values:
        if fault := label_value_fault(value.text()):
            value.fail(fault)
