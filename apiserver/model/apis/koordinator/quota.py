"""Koordinator's ElasticQuota, whose place in the tree and whose weights are in its labels and annotations."""

from typing import NamedTuple

from msgspec import json

from apiserver.model.apis.gangs import Quantities
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import Resources, parse_resources

PREFIX = "quota.scheduling.koordinator.sh/"
NAME, PARENT, IS_PARENT, PREEMPTIBLE = (PREFIX + each for each in ("name", "parent", "is-parent", "preemptible"))
SHARED_WEIGHT, NAMESPACES = PREFIX + "shared-weight", PREFIX + "namespaces"
ROOT, SYSTEM, DEFAULT = (f"koordinator-{each}-quota" for each in ("root", "system", "default"))


class Quota(NamedTuple):
    """An ElasticQuota, parsed. Its name is unique over all namespaces."""

    name: str
    min: Resources
    max: Resources  # only these resources are limited and counted
    weight: Resources
    parent: str = ROOT
    is_parent: bool = False
    lends: bool = True
    namespaces: tuple[str, ...] = ()  # pods in these that name no quota belong to this one
    raw: Obj = EMPTY


def parse_quota(raw: Obj) -> Quota:
    metadata, spec = raw["metadata"], raw.get("spec") or EMPTY
    labels, annotations = metadata.get("labels") or EMPTY, metadata.get("annotations") or EMPTY
    most, weight = parse_resources(spec.get("max")), shared_weight(annotations.get(SHARED_WEIGHT))
    return Quota(
        metadata["name"],
        parse_resources(spec.get("min")),
        most,
        weight if any(weight.values()) else most,
        labels.get(PARENT) or ROOT,
        labels.get(IS_PARENT) == "true",
        labels.get(PREFIX + "allow-lent-resource") != "false",
        bound_namespaces(annotations.get(NAMESPACES)),
        raw,
    )


def shared_weight(annotation: str | None) -> Resources:
    return parse_resources(json.decode(annotation or "{}", type=Quantities))


def bound_namespaces(annotation: str | None) -> tuple[str, ...]:
    return json.decode(annotation or "[]", type=tuple[str, ...])
