"""What a template's pods will request, once the API server has filled in their defaults."""

from functools import lru_cache

from msgspec import msgpack

from apiserver.model.core.shape import Shape, shape_of
from apiserver.model.kinds import LIMIT_RANGES, RUNTIME_CLASSES
from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.base.caches import Caches

_MAX_KNOWN = 16384


class Shapes:
    """Works out templates' requests, and remembers them until a LimitRange or a RuntimeClass changes."""

    def __init__(self, caches: Caches) -> None:
        self._parse = lru_cache(_MAX_KNOWN)(self._shape_of)
        self._ranges = caches.watch(LIMIT_RANGES, self._forget)
        self._runtimes = caches.watch(RUNTIME_CLASSES, self._forget)

    def of(self, namespace: str, spec: Obj) -> Shape:
        return self._parse(namespace, msgpack.encode(spec))

    def _shape_of(self, namespace: str, encoded: bytes) -> Shape:
        return shape_of(self._filled_in(namespace, msgpack.decode(encoded)))

    def _forget(self, old: Obj | None, new: Obj | None) -> None:
        self._parse.cache_clear()

    def _filled_in(self, namespace: str, spec: Obj) -> Obj:
        defaults: Obj = {}
        for each in self._ranges.values():
            for item in each["spec"].get("limits", ()) if each["metadata"]["namespace"] == namespace else ():
                defaults = item.get("defaultRequest", {}) | defaults if item["type"] == "Container" else defaults
        for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
            given = container.get("resources") or EMPTY
            container["resources"] = {"requests": defaults | given.get("limits", {}) | given.get("requests", {})}
        if runtime := self._runtimes.get(spec.get("runtimeClassName", "")):
            spec.setdefault("overhead", runtime.get("overhead", EMPTY).get("podFixed"))
        return spec
