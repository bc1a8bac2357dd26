"""The LimitRanger plugin: a namespace's default requests and limits, and its bounds on them."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from apiserver.model.core.shape import effective_requests
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import format_resources, parse_quantity
from apiserver.registry.admission.quota_usage import effective_limits
from apiserver.registry.admission.refusal import ForbiddenError

ANNOTATION = "kubernetes.io/limit-ranger"

_CONTAINERS = {"containers": "container", "initContainers": "init container"}


def fill_in_resources(spec: Obj, items: Sequence[Obj]) -> str:
    """Add the default requests and limits to `spec`. Return the annotation that lists them, or "" if none was added."""
    notes = []
    for item in (item for item in items if item["type"] == "Container"):
        for key, noun in _CONTAINERS.items():
            for container in spec.get(key, ()):
                resources = container["resources"]
                for which, source in (("requests", "defaultRequest"), ("limits", "default")):
                    if missing := sorted(item.get(source, EMPTY).keys() - resources.get(which, EMPTY).keys()):
                        resources[which] = item[source] | resources.get(which, {})
                        notes.append(f"{', '.join(missing)} {which[:-1]} for {noun} {container.get('name')}")
    return f"LimitRanger plugin set: {'; '.join(notes)}" if notes else ""


def check_pod_bounds(spec: Obj, items: Sequence[Obj]) -> None:
    if items:
        whole = {"requests": effective_requests(spec), "limits": effective_limits(spec)}
        bounded = {
            "Container": [container["resources"] for key in _CONTAINERS for container in spec.get(key, ())],
            "Pod": [{which: format_resources(amounts) for which, amounts in whole.items()}],
        }
        _refuse([text for item in items for each in bounded.get(item["type"], ()) for text in _breaches(item, each)])


def check_claim_bounds(spec: Obj, items: Sequence[Obj]) -> None:
    size = dict.fromkeys(("requests", "limits"), spec["resources"]["requests"])
    _refuse([text for item in items if item["type"] == "PersistentVolumeClaim" for text in _breaches(item, size)])


def _refuse(breaches: list[str]) -> None:
    if breaches := list(dict.fromkeys(breaches)):
        raise ForbiddenError(breaches[0] if len(breaches) == 1 else f"[{', '.join(breaches)}]")


def _breaches(item: Obj, resources: Obj) -> Iterator[str]:
    given = {"request": resources.get("requests", EMPTY), "limit": resources.get("limits", EMPTY)}
    for key, word, needed, sign in (("min", "minimum", "request", -1), ("max", "maximum", "limit", 1)):
        for name, bound in item.get(key, EMPTY).items():
            rule = f"{word} {name} usage per {item['type']} is {bound}"
            if name not in given[needed]:
                yield f"{rule}.  No {needed} is specified"
                continue
            for which in dict.fromkeys((needed, *given)):
                if sign * (parse_quantity(given[which].get(name, bound)) - parse_quantity(bound)) > 0:
                    yield f"{rule}, but {which} is {given[which][name]}"
                    break
    for name, bound in item.get("maxLimitRequestRatio", EMPTY).items():
        rule = f"{name} max limit to request ratio per {item['type']} is {bound}"
        request, limit = (parse_quantity(amounts.get(name, 0)) for amounts in given.values())
        if not (request and limit):
            which = "limit" if request else "request"
            yield f"{rule}, but no {which} is specified or {which} is 0"
        elif Fraction(limit, request) > parse_quantity(bound):
            yield f"{rule}, but provided ratio is {float(limit / request):f}"
