"""A VPA's recommendation, applied to a pod. Admission and the updater both use it."""

from apiserver.model.add_ons.autoscalers import Vpa
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.quantity import Resources, format_resources, parse_resources
from apiserver.model.shape import container_resources


def recommended(vpa: Obj, which: str = "target") -> dict[str, Resources]:
    """By container. A status that somebody has mangled recommends nothing."""
    try:
        listed = vpa["status"]["recommendation"]["containerRecommendations"]
        return {each["containerName"]: parse_resources(each[which]) for each in listed}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def resized(containers: list[Obj], vpa: Vpa, targets: dict[str, Resources]) -> list[Obj]:
    return [_resized(each, vpa, targets[each["name"]]) if each["name"] in targets else each for each in containers]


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
