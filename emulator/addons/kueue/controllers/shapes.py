"""What a template's pods will request, once the API server has filled in their defaults."""

from msgspec import msgpack

from apiserver.model.core.shape import Shape, shape_of
from apiserver.model.kinds import LIMIT_RANGES, RUNTIME_CLASSES
from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.base.caches import Caches

_MAX_KNOWN = 16384


class Shapes:
    def __init__(self, caches: Caches) -> None:
        self._known: dict[tuple[str, bytes], Shape] = {}
        self._ranges = caches.watch(LIMIT_RANGES, self._forget)
        self._runtimes = caches.watch(RUNTIME_CLASSES, self._forget)

    def of(self, namespace: str, spec: Obj) -> Shape:
        if (key := (namespace, msgpack.encode(spec))) not in self._known:
            if len(self._known) > _MAX_KNOWN:
                self._known.clear()
            self._known[key] = shape_of(self._filled_in(namespace, msgpack.decode(key[1])))
        return self._known[key]

    def _forget(self, old: Obj | None, new: Obj | None) -> None:
        self._known.clear()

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
