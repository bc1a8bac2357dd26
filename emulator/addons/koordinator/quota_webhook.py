"""What Koordinator's validating webhook asks of an ElasticQuota, by itself and as part of the tree."""

from collections.abc import Iterable

from msgspec import MsgspecError

from apiserver.model.apis.koordinator.quota import (
    NAMESPACES,
    PARENT,
    PREFIX,
    ROOT,
    SHARED_WEIGHT,
    Quota,
    bound_namespaces,
    parse_quota,
    shared_weight,
)
from apiserver.model.apis.quota_kinds import KOORDINATOR_QUOTAS
from apiserver.model.objects import Obj, key_of
from apiserver.model.values.quantity import Resources, add_resources
from apiserver.registry.extension import Attributes
from apiserver.registry.state.head import Head
from apiserver.registry.validation.problems import Problems, forbidden, invalid
from emulator.addons.base.elastic_quota import check_quota
from emulator.addons.base.fields import annotations_of, labels_of

_FORMS = (
    (SHARED_WEIGHT, shared_weight, 'must be JSON, such as {"cpu": 4}'),
    (NAMESPACES, bound_namespaces, 'must be JSON, such as ["team-a"]'),
)


def check_own_fields(obj: Obj, old: Obj | None) -> Problems:
    problems = list(check_quota(obj, old))
    for key, parse, form in _FORMS:
        try:
            parse(annotations_of(obj).get(key))
        except (MsgspecError, ValueError):
            problems.append(invalid(f"metadata.annotations[{key}]", annotations_of(obj)[key], form))
    yield from problems
    if not problems:
        quota = parse_quota(obj)
        for name, least in quota.min.items():
            if least > quota.max.get(name, -1):
                yield invalid(f"spec.min[{name}]", obj["spec"]["min"][name], "must be in spec.max too, and no larger")


def check_place_in_tree(head: Head, write: Attributes) -> Problems:
    quota, stored = parse_quota(write.new), head.tables[KOORDINATOR_QUOTAS]
    if write.was_admitted or (write.old and parse_quota(write.old)[:-1] == quota[:-1]):
        return
    others = {each.name: each for each in (parse_quota(raw) for key, raw in stored.items() if key != key_of(write.new))}
    if quota.name in others:
        yield invalid("metadata.name", quota.name, "another namespace has a quota of this name")
    for other in others.values():
        if shared := sorted(set(quota.namespaces) & set(other.namespaces)):
            yield forbidden(f"metadata.annotations[{NAMESPACES}]", f"{shared[0]} is bound to {other.name} already")
    is_forced = labels_of(write.new).get(PREFIX + "allow-force-update") == "true"
    if children := [each for each in others.values() if each.parent == quota.name != ROOT]:
        yield from _check_family(quota, children, is_forced)
    if quota.parent != ROOT:
        if _is_below(quota.name, quota.parent, others) or (parent := others.get(quota.parent)) is None:
            yield invalid(f"metadata.labels[{PARENT}]", quota.parent, "must name an existing quota outside this one")
        else:
            siblings = [each for each in others.values() if each.parent == parent.name]
            yield from _check_family(parent, [*siblings, quota], is_forced)


def _is_below(ancestor: str, name: str, quotas: dict[str, Quota]) -> bool:
    for _ in quotas:
        if name != ancestor and name in quotas:
            name = quotas[name].parent
    return name == ancestor


def _check_family(parent: Quota, children: Iterable[Quota], is_forced: bool) -> Problems:
    if not parent.is_parent:
        yield forbidden("metadata.labels", f'{parent.name} needs the label {PREFIX}is-parent: "true" to have children')
    promised: Resources = {}
    for child in children:
        add_resources(promised, child.min)
        if child.max.keys() != parent.max.keys():
            yield forbidden("spec.max", f"{child.name} and its parent {parent.name} must limit the same resources")
    for name, amount in promised.items():
        if name not in parent.min or (amount > parent.min[name] and not is_forced):
            yield forbidden(f"spec.min[{name}]", f"the children of {parent.name} would have more than its min")
