"""What a template's pods will request once they have their defaults, and whether they could be created at all."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec import json, msgpack

from apiserver.model.core.shape import Shape, container_resources, effective_requests, shape_of
from apiserver.model.kinds import LIMIT_RANGES, RUNTIME_CLASSES
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.values.quantity import Resources, parse_resources
from emulator.controllers.base.caches import Caches

_MAX_KNOWN = 16384
_ABOVE_LIMITS = "resources validation failed"
_OUT_OF_RANGE = "resources didn't satisfy LimitRange constraints"

_Fault = tuple[str, str, list[str], str]  # its kind, the place in the spec, the resources, and the rule


class Shapes:
    """Works out templates' requests, and remembers them until a LimitRange or a RuntimeClass changes."""

    def __init__(self, caches: Caches, on_change: Callable[[], None]) -> None:
        self._parse, self._on_change = lru_cache(_MAX_KNOWN)(self._read), on_change
        self._ranges = caches.watch(LIMIT_RANGES, self._forget)
        self._runtimes = caches.watch(RUNTIME_CLASSES, self._forget)

    def of(self, namespace: str, pod_sets: list[Obj]) -> tuple[list[Shape], str]:
        """Return each pod set's shape, and why the workload is inadmissible or an empty string."""
        read = [self._parse(namespace, msgpack.encode(each["template"]["spec"])) for each in pod_sets]
        faults: dict[str, list[str]] = {}
        for index, (_, found) in enumerate(read):
            for kind, place, resources, rule in found:
                path, listed = f"spec.podSets[{index}].template.spec{place}", json.encode(resources).decode()
                faults.setdefault(kind, []).append(f"{path}: Invalid value: {listed}: {rule}")
        kind = _ABOVE_LIMITS if _ABOVE_LIMITS in faults else _OUT_OF_RANGE
        return [shape for shape, _ in read], f"{kind}: {', '.join(faults[kind])}" if faults else ""

    def _read(self, namespace: str, encoded: bytes) -> tuple[Shape, list[_Fault]]:
        spec = msgpack.decode(encoded)
        ranges = [each for _, each in sorted(self._ranges.items()) if each["metadata"]["namespace"] == namespace]
        items = [item for each in ranges for item in each["spec"].get("limits", ())]
        for _, type_, holder in _holders(spec):
            # Kueue applies a default request even beside a limit, where the pod itself will request its limit.
            given = holder["resources"] = dict(holder.get("resources") or EMPTY)
            for item in (each for each in items if each["type"] == type_):
                given["limits"] = item.get("default", {}) | given.get("limits", {})
                given["requests"] = item.get("defaultRequest", {}) | given.get("requests", {})
        spec = with_requests(spec)
        if runtime := self._runtimes.get(spec.get("runtimeClassName", "")):
            spec.setdefault("overhead", runtime.get("overhead", EMPTY).get("podFixed"))
        return shape_of(spec), [fault for fault in _faults(spec, items) if fault[2]]

    def _forget(self, old: Obj | None, new: Obj | None) -> None:
        self._parse.cache_clear()
        self._on_change()


def with_requests(spec: Obj) -> Obj:
    """Return a copy of a pod's spec in which each limit without a request is the request too."""
    copy: Obj = msgpack.decode(msgpack.encode(spec))
    for _, _, holder in _holders(copy):
        if limits := (given := holder.get("resources") or EMPTY).get("limits"):
            given["requests"] = limits | given.get("requests", {})
    return copy


def _holders(spec: Obj) -> Iterator[tuple[str, str, Obj]]:
    """Yield each part of the spec that may have `resources`, with its place and the type of its LimitRange items."""
    for key in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(key, ())):
            yield f".{key}[{index}]", "Container", container
    if spec.get("resources"):
        yield ".resources", "Pod", spec


def _faults(spec: Obj, items: list[Obj]) -> Iterator[_Fault]:
    for place, type_, holder in _holders(spec):
        requests, limits = container_resources(holder), container_resources(holder, "limits")
        yield _ABOVE_LIMITS, place, _greater(requests, limits), "requests must not exceed its limits"
        if type_ == "Container":
            yield from _range_faults(place, requests, requests | limits, [e for e in items if e["type"] == type_])
    total = effective_requests(spec)
    yield from _range_faults("", total, total, [each for each in items if each["type"] == "Pod"])


def _range_faults(place: str, least: Resources, most: Resources, items: list[Obj]) -> Iterator[_Fault]:
    above = {name for item in items for name in _greater(most, parse_resources(item.get("max")))}
    below = {name for item in items for name in _greater(parse_resources(item.get("min")), least)}
    yield _OUT_OF_RANGE, place, sorted(above), "requests must not be above the limitRange max"
    yield _OUT_OF_RANGE, place, sorted(below), "requests must not be below the limitRange min"


def _greater(amounts: Resources, bounds: Resources) -> list[str]:
    return sorted(name for name, amount in amounts.items() if amount > bounds.get(name, amount))
