"""How many copies of a pod its namespace's ResourceQuotas allow."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import PODS, RESOURCE_CLAIMS, RESOURCE_QUOTAS, VOLUME_CLAIMS, kind_of
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.values.quantity import parse_quantity
from apiserver.registry.admission.quota import check_stated, exceeded
from apiserver.registry.admission.quota_usage import Usage, in_scope, usage_of
from apiserver.registry.admission.refusal import ForbiddenError
from apiserver.registry.kinds import strategies_with
from emulator.addons.built_in import BUILT_IN

Counted = tuple[str, Obj]  # a resource, and an object of it


class Allowance(NamedTuple):
    """The copies that the tightest quota allows, and admission's message for the next."""

    copies: int
    refusal: str


def allowance(pod: Obj, own_claims: list[Counted], objects: list[Obj]) -> Allowance | None:
    """Return None if no quota limits the copies."""
    neighbours = [
        (kind.resource, obj)
        for obj in objects
        if obj["metadata"].get("namespace") == pod["metadata"]["namespace"]
        and (kind := kind_of(obj["apiVersion"], obj["kind"], BUILT_IN.kinds))
    ]
    counted = [(resource, obj) for resource, obj in neighbours if resource in (PODS, VOLUME_CLAIMS, RESOURCE_CLAIMS)]
    copy = [(PODS, pod), *own_claims]
    quotas = (obj for resource, obj in neighbours if resource == RESOURCE_QUOTAS and obj.get("spec"))
    return min(filter(None, (_allowed_by(quota, copy, counted) for quota in quotas)), default=None)


def _allowed_by(quota: Obj, copy: list[Counted], existing: list[Counted]) -> Allowance | None:
    _validate(quota)
    try:
        if in_scope(quota, *copy[0]):
            check_stated(quota, copy[0][1]["spec"])
    except ForbiddenError as error:
        return Allowance(0, str(error))
    if not (asked := _usage(quota, copy)):
        return None
    # A dump may lack some of the namespace's pods, and a quota that was written by hand has no status.
    counted, reported = _usage(quota, existing), (quota.get("status") or EMPTY).get("used") or EMPTY
    used = {name: max(counted.get(name, 0), parse_quantity(reported.get(name, 0))) for name in asked}
    hard = {name: parse_quantity(quota["spec"]["hard"][name]) for name in asked}
    room = {name: max(0, (hard[name] - used[name]) // amount) for name, amount in asked.items()}
    copies = min(room.values())
    over = {name: amount for name, amount in asked.items() if room[name] == copies}
    after = {name: used[name] + copies * amount for name, amount in over.items()}
    return Allowance(copies, exceeded(quota, over, after))


def _validate(quota: Obj) -> None:
    """Check a quota as the API server would. Reading a dump leaves quotas out, so that they refuse none of its pods."""
    validate = strategies_with(BUILT_IN.extension)[RESOURCE_QUOTAS].validate
    for problem in validate(quota, None) if validate else ():
        raise InputError(f"the ResourceQuota {key_of(quota)} is invalid: {problem.field}: {problem.cause}")


def _usage(quota: Obj, objects: Iterable[Counted]) -> Usage:
    """Return the objects' use of each resource that the quota limits, leaving out zeros."""
    hard, total = quota["spec"].get("hard") or EMPTY, Counter[str]()
    for resource, obj in objects:
        if in_scope(quota, resource, obj):
            total.update({name: amount for name, amount in usage_of(resource, obj).items() if name in hard})
    return {name: Fraction(amount) for name, amount in total.items() if amount}
