"""What a pod asks of a node, from all that it prefers down to what it requires."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from apiserver.model.core.affinity import node_preferences, pod_terms
from apiserver.model.core.node import Toleration
from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import PodTerm, Shape, Spread
from apiserver.model.objects import EMPTY
from apiserver.model.values.selectors import Requirement, Selector
from emulator.addons.autoscaling.karpenter.api.requirements import (
    CAPACITY_TYPE,
    ON_DEMAND,
    SPOT,
    Requirements,
    is_restricted,
    requirements_of,
)

ANY_SOFT_TAINT = Toleration("", "Exists", "", "PreferNoSchedule", None)


@dataclass(eq=False, slots=True)
class Rules:
    """A pod's rules at one step of relaxing. The preferences that are left count as requirements."""

    requirements: Requirements
    strict: Requirements  # without the preferred node affinity
    alternatives: tuple[Selector, ...]  # the node selector, joined with each required term that is left
    tolerations: tuple[Toleration, ...]
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    spread: tuple[Spread, ...]


def relaxations(pod: Pod, respects_preferences: bool, has_soft_taints: bool) -> list[Rules]:
    """Return the rules to try in turn. `has_soft_taints` says whether any NodePool has a PreferNoSchedule taint."""
    constraints = pod.shape.spec.get("topologySpreadConstraints") or ()
    own_labels = tuple(
        tuple(Requirement(k, "In", (pod.labels[k],)) for k in each.get("matchLabelKeys") or () if k in pod.labels)
        for each in constraints
    )
    return _relaxations(pod.shape, pod.namespace, own_labels, respects_preferences, has_soft_taints)


@lru_cache(maxsize=4096)
def _relaxations(
    shape: Shape, namespace: str, own_labels: tuple[Selector, ...], respects: bool, has_soft_taints: bool
) -> list[Rules]:
    terms, tolerations = pod_terms(shape, namespace), shape.tolerations
    alternatives = list(alternatives_of(shape))
    weighted = sorted(terms.preferred if respects else (), key=lambda each: -abs(each[1]))
    attracting, repelling = ([term for term, weight in weighted if sign * weight > 0] for sign in (1, -1))
    of_nodes = node_preferences((shape.spec.get("affinity") or EMPTY).get("nodeAffinity")) if respects else ()
    preferred = [term.labels for term, _ in sorted(of_nodes, key=lambda each: -each[1])]
    spread = [
        each._replace(term=each.term.seen_from(namespace)._replace(selector=each.term.selector + own))
        for each, own in zip(shape.spread, own_labels, strict=True)
        if each.required or respects
    ]
    steps = []
    while True:
        steps.append(
            Rules(
                requirements_of(alternatives[0] + (preferred[0] if preferred else ())),
                requirements_of(alternatives[0]),
                tuple(alternatives),
                tolerations,
                (*terms.affinity, *attracting),
                (*terms.anti_affinity, *repelling),
                tuple(spread),
            )
        )
        if len(alternatives) > 1:
            del alternatives[0]
        elif heaviest_first := attracting or repelling or preferred:
            del heaviest_first[0]
        elif soft := [index for index, each in enumerate(spread) if not each.required]:
            spread[soft[0]] = spread[-1]
            del spread[-1]
        elif has_soft_taints and ANY_SOFT_TAINT not in tolerations:
            tolerations += (ANY_SOFT_TAINT,)
        else:
            return steps


def alternatives_of(shape: Shape) -> Iterator[Selector]:
    selector, terms = shape.node_affinity
    return (selector + term.labels for term in terms) if terms else iter([selector])


@lru_cache(maxsize=4096)
def refusal(shape: Shape) -> str:
    """Return why Karpenter ignores a waiting pod of this shape, or ""."""
    if any(term.fields for term in shape.node_affinity.terms or ()):
        return "node selector term with matchFields is not supported"
    for key, operator, values in (each for selector in alternatives_of(shape) for each in selector):
        if is_restricted(key):
            return f"using label {key} is not allowed"
        if (key, operator) == (CAPACITY_TYPE, "In") and {SPOT, ON_DEMAND, "reserved"}.isdisjoint(values):
            return f"no valid values found for {key}"
    return ""


def has_claims(pod: Pod) -> bool:
    """Whether the pod has ResourceClaims. By default, upstream's Karpenter finds no place for such a pod."""
    return bool(pod.shape.spec.get("resourceClaims"))
