"""What readers and watchers see: the durable state, and a window of its history."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import takewhile

from apiserver.client.transports.in_process import Subscriber
from apiserver.model.change import Change
from apiserver.model.errors import expired
from apiserver.model.objects import Obj, key_of
from apiserver.registry.read.filters import Filter

HISTORY = 10_000  # changes kept for each kind


class _Shelf:
    """One kind."""

    def __init__(self, oldest: int) -> None:
        self.objects: dict[str, Obj] = {}
        self.history: deque[Change] = deque()
        self.oldest = oldest  # the earliest version that a watch can start from
        self.subscribers: dict[Subscriber, Filter | None] = {}  # never changed in place: one may leave as it is told


class WatchCache:
    def __init__(self, history: int = HISTORY) -> None:
        self.version = 0
        self._history = history
        self._loaded_at = 0
        self._shelves: dict[str, _Shelf] = defaultdict(lambda: _Shelf(self._loaded_at))

    def load(self, version: int, objects: Iterable[tuple[str, Obj]], now: float) -> list[Change]:
        """Start over from these objects. Returns how they differ from those held until now."""
        before = {(resource, key_of(obj)): obj for resource, obj in self.everything()}
        self.disconnect_all()
        self._shelves.clear()
        self.version = self._loaded_at = version
        for resource, obj in objects:
            self._shelves[resource].objects[key_of(obj)] = obj
        return list(self._differences(before, now))

    def as_additions(self, now: float) -> list[Change]:
        return list(self._differences({}, now))

    def _differences(self, before: dict[tuple[str, str], Obj], now: float) -> Iterable[Change]:
        for (resource, key), old in list(before.items()):
            new = self.objects(resource).get(key)
            if new is None or new["metadata"]["uid"] != old["metadata"]["uid"]:
                yield Change("DELETED", resource, key, before.pop((resource, key)), self.version, now)
        for resource, obj in self.everything():
            if (was := before.get((resource, key_of(obj)))) != obj:
                yield Change("MODIFIED" if was else "ADDED", resource, key_of(obj), obj, self.version, now, was)

    def objects(self, resource: str) -> dict[str, Obj]:
        return self._shelves[resource].objects

    def is_watched(self, resource: str) -> bool:
        return bool(self._shelves[resource].subscribers)

    def objects_at(self, resource: str, version: int) -> dict[str, Obj] | None:
        """A copy of the kind as it was. None if its history does not reach so far."""
        shelf = self._shelves[resource]
        if not shelf.oldest <= version <= self.version:
            return None
        objects = dict(shelf.objects)
        for change in takewhile(lambda change: change.version > version, reversed(shelf.history)):
            if change.previous is None:
                del objects[change.key]
            else:
                objects[change.key] = change.previous
        return objects

    def everything(self) -> Iterable[tuple[str, Obj]]:
        for resource, shelf in sorted(self._shelves.items()):
            yield from ((resource, shelf.objects[key]) for key in sorted(shelf.objects))

    def publish(self, changes: list[Change]) -> None:
        self.version = changes[-1].version
        if len(changes) == 1:
            self._publish(self._shelves[changes[0].resource], changes)
            return
        by_resource: dict[str, list[Change]] = defaultdict(list)
        for change in changes:
            by_resource[change.resource].append(change)
        for resource, of_kind in by_resource.items():
            self._publish(self._shelves[resource], of_kind)

    def _publish(self, shelf: _Shelf, changes: list[Change]) -> None:
        objects, history = shelf.objects, shelf.history
        for change in changes:
            if change.type == "DELETED":
                del objects[change.key]
            else:
                objects[change.key] = change.object
        history += changes
        while len(history) > self._history:
            shelf.oldest = history.popleft().version
        for subscriber, filter_ in shelf.subscribers.items():
            if filter_ is None:
                subscriber.deliver(changes)
            else:
                _send(subscriber, filter_, changes)

    def subscribe(
        self, resource: str, version: int, filter_: Filter | None, subscriber: Subscriber
    ) -> Callable[[], None]:
        """Returns what ends the subscription."""
        shelf = self._shelves[resource]
        if not shelf.oldest <= version <= self.version:
            raise expired(version, shelf.oldest)
        missed = list(takewhile(lambda change: change.version > version, reversed(shelf.history)))
        shelf.subscribers = shelf.subscribers | {subscriber: filter_}
        _send(subscriber, filter_, missed[::-1])

        def unsubscribe() -> None:
            shelf.subscribers = shelf.subscribers.copy()
            shelf.subscribers.pop(subscriber, None)

        return unsubscribe

    def disconnect_all(self) -> None:
        for shelf in self._shelves.values():
            subscribers, shelf.subscribers = shelf.subscribers, {}
            for subscriber in subscribers:
                subscriber.disconnect()

    def forget_history(self) -> None:
        for shelf in self._shelves.values():
            shelf.history.clear()
            shelf.oldest = self.version


def _send(subscriber: Subscriber, filter_: Filter | None, changes: list[Change]) -> None:
    if filter_ is not None:
        changes = filter_.narrow(changes)
    if changes:
        subscriber.deliver(changes)
