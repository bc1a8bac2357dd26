"""The kinds that exist, built in or custom, for the controllers that deal with objects of every kind."""

from collections.abc import Callable
from functools import partial

from apiserver.client.context import Context
from apiserver.model.core.node import Node
from apiserver.model.kinds import DEFINITIONS, EVENTS, NODES, PODS, Kind, defined_kind
from apiserver.model.objects import Obj
from emulator.controllers.base.caches import Caches

OnAnyObject = Callable[[str, Obj | None, Obj | None], None]


class Catalog:
    """Knows every stored kind, and watches each, including the kinds that CustomResourceDefinitions add later."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._clock, self._caches = context.clock, caches
        self.kinds: dict[tuple[str, str], Kind] = {}  # by group and name
        self._handlers: list[OnAnyObject] = []
        self._watched = {PODS, NODES, EVENTS}
        for kind in caches.kinds.values():
            if kind.durable and not kind.view_of:
                self._add(kind)
        caches.watch(DEFINITIONS, self._definition_changed)
        caches.node_handlers.append(self._node_changed)

    def watch_all(self, handler: OnAnyObject) -> None:
        """Call the handler for each change of an object of any kind but pods and events."""
        self._handlers.append(handler)

    def kind_of(self, reference: Obj) -> Kind | None:
        return self.kinds.get((reference.get("apiVersion", "").rpartition("/")[0], reference["kind"]))

    def _add(self, kind: Kind) -> None:
        self.kinds[kind.group, kind.name] = kind
        if kind.resource not in self._watched:
            self._watched.add(kind.resource)
            self._caches.watch(kind.resource, partial(self._changed, kind.resource))

    def _definition_changed(self, old: Obj | None, new: Obj | None) -> None:
        """Add a new custom kind. A removed kind stays listed, so that its objects' dependents are still collected."""
        if new is not None and old is None and new["metadata"]["name"] not in self._caches.kinds:
            self._add(kind := defined_kind(new))
            self._clock.spawn(self._caches.start_late(kind.resource))

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        self._changed(NODES, old.raw if old else None, new.raw if new else None)

    def _changed(self, resource: str, old: Obj | None, new: Obj | None) -> None:
        for handler in self._handlers:
            handler(resource, old, new)
