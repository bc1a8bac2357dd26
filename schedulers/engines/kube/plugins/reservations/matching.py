"""Which Reservations a pod may use, by their owners and by the pod's reservation affinity."""

from functools import lru_cache

from msgspec import MsgspecError, Struct, json

from apiserver.model.apis.koordinator.reservation import PREFIX, Reservation
from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Toleration, tolerated
from apiserver.model.core.pod import Pod
from apiserver.model.objects import Labels
from apiserver.model.values.selectors import Selector, equalities, expressions, matches
from schedulers.engines.kube.api import AttemptError

AFFINITY = PREFIX + "reservation-affinity"


class _Expression(Struct):
    key: str
    operator: str
    values: list[str] = []


class _Term(Struct, rename="camel"):
    match_expressions: list[_Expression] = []
    match_fields: list[_Expression] = []


class _Terms(Struct, rename="camel"):
    reservation_selector_terms: list[_Term] = []


class _Toleration(Struct):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class _Affinity(Struct, rename="camel"):
    name: str = ""
    reservation_selector: dict[str, str] = {}
    required_during_scheduling_ignored_during_execution: _Terms | None = None
    tolerations: list[_Toleration] = []


class _ExactMatch(Struct, rename="camel"):
    resource_names: list[str] = []


def is_matched(pod: Pod, reservation: Reservation, node_labels: Labels) -> bool:
    """Return upstream's checkReservationMatchedOrIgnored for a pod that does not ignore Reservations."""
    affinity, exact = _wishes(pod.annotations.get(AFFINITY), pod.annotations.get(PREFIX + "exact-match-reservation"))
    if not reservation.is_for(pod):
        return False
    if any(pod.shape.requests.get(name) != reservation.allocatable.get(name) for name in exact.resource_names):
        return False
    if affinity.name:
        return affinity.name == reservation.name
    tolerations = tuple(
        Toleration(each.key, each.operator, each.value, each.effect, None) for each in affinity.tolerations
    )
    taints = reservation.taints + [UNSCHEDULABLE_TAINT] * reservation.spec.unschedulable
    labels, required = (
        {**node_labels, **reservation.labels},
        affinity.required_during_scheduling_ignored_during_execution,
    )
    return (
        all(tolerated(taint, tolerations) for taint in taints)
        and matches(equalities(affinity.reservation_selector), labels)
        and (not required or any(_selects(term, labels, reservation) for term in required.reservation_selector_terms))
    )


def _selects(term: _Term, labels: Labels, reservation: Reservation) -> bool:
    return (
        bool(term.match_expressions or term.match_fields)
        and matches(_selector(term.match_expressions), labels)
        and matches(_selector(term.match_fields), {"metadata.name": reservation.name})
    )


def _selector(listed: list[_Expression]) -> Selector:
    return expressions([{"key": each.key, "operator": each.operator, "values": each.values} for each in listed])


@lru_cache(maxsize=1024)
def _wishes(affinity: str | None, exact: str | None) -> tuple[_Affinity, _ExactMatch]:
    try:
        return json.decode(affinity or "{}", type=_Affinity), json.decode(exact or "{}", type=_ExactMatch)
    except MsgspecError as error:
        raise AttemptError(f"the pod's reservation-affinity or exact-match-reservation is invalid: {error}") from None
