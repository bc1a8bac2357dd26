"""Checks of the fields that say where a pod may run: tolerations, affinity and topology spread."""

from apiserver.model.core.node import TAINT_EFFECTS
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.names import dns_label_fault, key_fault, label_value_fault
from apiserver.registry.validation.problems import (
    Problems,
    check_choice,
    check_labels,
    check_requirement,
    check_selector,
    check_text,
    duplicate,
    each,
    forbidden,
    invalid,
    required,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
POD_AFFINITIES = ("podAffinity", "podAntiAffinity")


def check_placement(spec: Obj, path: str) -> Problems:
    yield from check_labels(spec.get("nodeSelector", EMPTY), f"{path}.nodeSelector")
    yield from check_tolerations(spec, path)
    affinity = spec.get("affinity", EMPTY)
    yield from _check_node_affinity(affinity.get("nodeAffinity", EMPTY), f"{path}.affinity.nodeAffinity")
    for key in POD_AFFINITIES:
        yield from _check_pod_affinity(affinity.get(key, EMPTY), f"{path}.affinity.{key}")
    seen = set()
    for constraint, place in each(spec, "topologySpreadConstraints", path):
        yield from _check_spread(constraint, place)
        if (pair := f"{{{constraint.get('topologyKey')}, {constraint.get('whenUnsatisfiable')}}}") in seen:
            yield duplicate(f"{place}.{{topologyKey, whenUnsatisfiable}}", pair)
        seen.add(pair)


def check_tolerations(holder: Obj, path: str) -> Problems:
    for toleration, place in each(holder, "tolerations", path):
        key, operator, value = (toleration.get(part, "") for part in ("key", "operator", "value"))
        if key:
            yield from check_text(f"{place}.key", key, key_fault(key))
        elif operator != "Exists":
            why = 'operator must be Exists when `key` is empty, which means "match all values and all keys"'
            yield invalid(f"{place}.operator", operator, why)
        if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
            why = "effect must be 'NoExecute' when `tolerationSeconds` is set"
            yield invalid(f"{place}.effect", toleration.get("effect", ""), why)
        if operator == "Exists" and value:
            yield invalid(f"{place}.operator", value, "value must be empty when `operator` is 'Exists'")
        else:
            yield from check_text(f"{place}.operator", value, label_value_fault(value))
        yield from check_choice(toleration, "operator", place, ("Equal", "Exists"))
        yield from check_choice(toleration, "effect", place, TAINT_EFFECTS)


def check_node_selector(selector: Obj, path: str) -> Problems:
    if not selector.get("nodeSelectorTerms"):
        yield required(f"{path}.nodeSelectorTerms", "must have at least one node selector term")
    for term, place in each(selector, "nodeSelectorTerms", path):
        yield from _check_node_term(term, place)


def _check_node_affinity(affinity: Obj, path: str) -> Problems:
    if REQUIRED in affinity:
        yield from check_node_selector(affinity[REQUIRED], f"{path}.{REQUIRED}")
    for weighted, place in each(affinity, PREFERRED, path):
        yield from _check_weight(weighted, place)
        yield from _check_node_term(weighted.get("preference", EMPTY), f"{place}.preference")


def _check_node_term(term: Obj, path: str) -> Problems:
    for expression, place in each(term, "matchExpressions", path):
        yield from check_requirement(expression, place, on_nodes=True)
    for expression, place in each(term, "matchFields", path):
        if expression.get("operator") not in ("In", "NotIn"):
            yield invalid(f"{place}.operator", expression.get("operator", ""), "not a valid selector operator")
        elif len(expression.get("values", ())) != 1:
            yield required(f"{place}.values", "must be only one value when `operator` is 'In' or 'NotIn'")
        if expression.get("key") != "metadata.name":
            yield invalid(f"{place}.key", expression.get("key", ""), "not a valid field selector key")


def _check_pod_affinity(affinity: Obj, path: str) -> Problems:
    for term, place in each(affinity, REQUIRED, path):
        yield from _check_pod_term(term, place)
    for weighted, place in each(affinity, PREFERRED, path):
        yield from _check_weight(weighted, place)
        yield from _check_pod_term(weighted.get("podAffinityTerm", EMPTY), f"{place}.podAffinityTerm")


def _check_weight(weighted: Obj, path: str) -> Problems:
    if not 1 <= weighted.get("weight", 0) <= 100:
        yield invalid(f"{path}.weight", weighted.get("weight", 0), "must be in the range 1-100")


def _check_pod_term(term: Obj, path: str) -> Problems:
    for key in ("labelSelector", "namespaceSelector"):
        yield from check_selector(term.get(key), f"{path}.{key}")
    for name in term.get("namespaces", ()):
        yield from check_text(f"{path}.namespace", name, dns_label_fault(name))
    for key in ("matchLabelKeys", "mismatchLabelKeys"):
        if key in term and "labelSelector" not in term:
            yield forbidden(f"{path}.{key}", "must not be specified when labelSelector is not set")
    if not (topology := term.get("topologyKey", "")):
        yield required(f"{path}.topologyKey", "can not be empty")
    yield from check_text(f"{path}.topologyKey", topology, key_fault(topology))


def _check_spread(constraint: Obj, path: str) -> Problems:
    yield from _check_pod_term(constraint, path)
    if constraint.get("maxSkew", 0) <= 0:
        yield invalid(f"{path}.maxSkew", constraint.get("maxSkew", 0), "must be greater than zero")
    action = {"whenUnsatisfiable": constraint.get("whenUnsatisfiable", "")}
    yield from check_choice(action, "whenUnsatisfiable", path, ("DoNotSchedule", "ScheduleAnyway"))
    if (domains := constraint.get("minDomains")) is not None:
        if domains <= 0:
            yield invalid(f"{path}.minDomains", domains, "must be greater than zero")
        if action["whenUnsatisfiable"] != "DoNotSchedule":
            yield invalid(f"{path}.minDomains", domains, "can only use minDomains if whenUnsatisfiable=DoNotSchedule")
    for key in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
        yield from check_choice(constraint, key, path, ("Honor", "Ignore"))
