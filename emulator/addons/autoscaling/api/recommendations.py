"""Applies a VPA's recommendation to a pod, for the VPA's admission controller and its updater."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor

from apiserver.model.core.shape import container_resources
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import Resources, format_resources, parse_resources
from emulator.addons.autoscaling.api.kinds import Vpa


def recommended(vpa: Obj, which: str = "target") -> dict[str, Resources]:
    """Return the recommended amounts by container name, or none if the status is malformed."""
    try:
        listed = vpa["status"]["recommendation"]["containerRecommendations"]
        return {each["containerName"]: parse_resources(each[which]) for each in listed}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def within_limit_ranges(
    amounts: dict[str, Resources], containers: list[Obj], vpa: Vpa, items: Sequence[Obj]
) -> dict[str, Resources]:
    """Adjust the recommended amounts so that the requests, and the limits that follow them, pass the LimitRanges."""
    if not items:
        return amounts
    capped = {each["name"]: dict(amounts[each["name"]]) for each in containers if each["name"] in amounts}
    for resource in ("cpu", "memory"):
        ratios = {each["name"]: _limit_ratio(each, resource, vpa) for each in containers}
        moved = {name: each[resource] for name, each in capped.items() if resource in each}
        fixed = {each["name"]: container_resources(each).get(resource, 0) for each in containers}
        fixed = {name: amount for name, amount in fixed.items() if name not in moved}
        for least, most in _bounds(items, "Pod", resource):
            left = most and most - sum(amount * ratios[name] for name, amount in fixed.items())
            moved = _scaled_into(moved, ratios, least - sum(fixed.values()), left)
        for least, most in _bounds(items, "Container", resource):
            moved = {name: _scaled_into({name: n}, ratios, least, most)[name] for name, n in moved.items()}
        for name, amount in moved.items():
            capped[name][resource] = amount
    return capped


def resized(containers: list[Obj], vpa: Vpa, targets: dict[str, Resources]) -> list[Obj]:
    return [_resized(each, vpa, targets[each["name"]]) if each["name"] in targets else each for each in containers]


def _bounds(items: Sequence[Obj], type_: str, resource: str) -> list[tuple[int, int]]:
    """Return the `min` and `max` of each LimitRange item of this type, with 0 for a missing bound."""
    return [
        (parse_resources(item.get("min")).get(resource, 0), parse_resources(item.get("max")).get(resource, 0))
        for item in items
        if item["type"] == type_
    ]


def _limit_ratio(container: Obj, resource: str, vpa: Vpa) -> Fraction:
    """Return a container's limit divided by its request, or 1 if the VPA does not scale the limit."""
    request, limit = (container_resources(container, which).get(resource) for which in ("requests", "limits"))
    return (
        Fraction(limit, request) if request and limit and vpa.policy(container["name"]).scales_limits else Fraction(1)
    )


def _scaled_into(
    requests: dict[str, int], ratios: dict[str, Fraction], least: int, most: int | Fraction
) -> dict[str, int]:
    """Scale the requests in proportion, so that they total at least `least` and their limits at most `most`."""
    total, limits = sum(requests.values()), sum(amount * ratios[name] for name, amount in requests.items())
    if 0 < total < least:
        return {name: ceil(Fraction(amount * least, total)) for name, amount in requests.items()}
    if 0 < most < limits:
        return {name: floor(Fraction(amount * most) / limits) for name, amount in requests.items()}
    return requests


def _resized(container: Obj, vpa: Vpa, target: Resources) -> Obj:
    policy, resources = vpa.policy(container["name"]), container.get("resources") or EMPTY
    requests, limits = container_resources(container), container_resources(container, "limits")
    new_requests, new_limits = {name: target[name] for name in policy.resources if name in target}, {}
    for name, amount in new_requests.items():
        if name in limits and policy.scales_limits:
            new_limits[name] = limits[name] * amount // (requests.get(name) or limits[name] or 1)
        elif name in limits:
            new_requests[name] = min(amount, limits[name])
    changed = {"requests": new_requests, "limits": new_limits}
    merged = {key: {**resources.get(key, EMPTY), **format_resources(new)} for key, new in changed.items() if new}
    return {**container, "resources": {**resources, **merged}}
