"""A pod's terms about other pods, and its preferences among nodes."""

from functools import lru_cache
from typing import NamedTuple

from apiserver.model.core.node import NodeTerm, parse_node_term
from apiserver.model.core.shape import PodTerm, Shape, parse_pod_term
from apiserver.model.objects import EMPTY, Obj

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class PodTerms(NamedTuple):
    """A pod's required and preferred inter-pod affinity terms."""

    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    preferred: tuple[tuple[PodTerm, int], ...] = ()  # anti-affinity has a negative weight


@lru_cache(maxsize=16384)
def pod_terms(shape: Shape, namespace: str) -> PodTerms:
    affinity = shape.spec.get("affinity") or EMPTY
    attracted, repelled = affinity.get("podAffinity") or EMPTY, affinity.get("podAntiAffinity") or EMPTY

    def term(raw: Obj) -> PodTerm:
        return parse_pod_term(raw).seen_from(namespace)

    return PodTerms(
        tuple(map(term, attracted.get(REQUIRED) or ())),
        tuple(map(term, repelled.get(REQUIRED) or ())),
        tuple(
            (term(raw["podAffinityTerm"]), sign * int(raw["weight"]))
            for sign, rules in ((1, attracted), (-1, repelled))
            for raw in rules.get(PREFERRED) or ()
        ),
    )


def node_preferences(node_affinity: Obj | None) -> tuple[tuple[NodeTerm, int], ...]:
    preferred = (node_affinity or EMPTY).get(PREFERRED) or ()
    return tuple((parse_node_term(raw.get("preference") or EMPTY), int(raw["weight"])) for raw in preferred)
