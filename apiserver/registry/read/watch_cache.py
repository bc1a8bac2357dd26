"""The watch cache, from which all reads and watches are served."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import takewhile

from apiserver.client.transports.in_process import Subscriber
from apiserver.model.change import Change
from apiserver.model.errors import expired
from apiserver.model.objects import Obj, key_of
from apiserver.registry.read.filters import Filter

HISTORY = 10_000  # changes kept for each kind


class _KindCache:
    """One kind's objects, recent changes and watchers."""

    def __init__(self, oldest: int) -> None:
        self.objects: dict[str, Obj] = {}
        self.history: deque[Change] = deque()
        self.oldest = oldest  # the earliest version that a watch can start from
        # This dict is replaced and never changed, because a subscriber may leave while changes are delivered.
        self.subscribers: dict[Subscriber, Filter | None] = {}


class WatchCache:
    """Holds the durable objects and a window of their history, and delivers changes to watchers."""

    def __init__(self, history: int = HISTORY) -> None:
        self.version = 0
        self._history = history
        self._loaded_at = 0
        self._by_resource: dict[str, _KindCache] = defaultdict(lambda: _KindCache(self._loaded_at))

    def load(self, version: int, objects: Iterable[tuple[str, Obj]], now: float) -> list[Change]:
        """Start over from these objects, and return how they differ from those held until now."""
        before = {(resource, key_of(obj)): obj for resource, obj in self.everything()}
        self.disconnect_all()
        self._by_resource.clear()
        self.version = self._loaded_at = version
        for resource, obj in objects:
            self._by_resource[resource].objects[key_of(obj)] = obj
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
        return self._by_resource[resource].objects

    def is_watched(self, resource: str) -> bool:
        return bool(self._by_resource[resource].subscribers)

    def objects_at(self, resource: str, version: int) -> dict[str, Obj] | None:
        """Return a kind's objects as they were at `version`, or None if the history does not reach so far."""
        cached = self._by_resource[resource]
        if not cached.oldest <= version <= self.version:
            return None
        objects = dict(cached.objects)
        for change in takewhile(lambda change: change.version > version, reversed(cached.history)):
            if change.previous is None:
                del objects[change.key]
            else:
                objects[change.key] = change.previous
        return objects

    def everything(self) -> Iterable[tuple[str, Obj]]:
        for resource, cached in sorted(self._by_resource.items()):
            yield from ((resource, cached.objects[key]) for key in sorted(cached.objects))

    def publish(self, changes: list[Change]) -> None:
        self.version = changes[-1].version
        resource = changes[0].resource
        for change in changes:
            if change.resource != resource:
                break
        else:
            self._publish(self._by_resource[resource], changes)
            return
        by_resource: dict[str, list[Change]] = defaultdict(list)
        for change in changes:
            by_resource[change.resource].append(change)
        for resource, of_kind in by_resource.items():
            self._publish(self._by_resource[resource], of_kind)

    def _publish(self, cached: _KindCache, changes: list[Change]) -> None:
        objects, history = cached.objects, cached.history
        for change in changes:
            if change.type == "DELETED":
                del objects[change.key]
            else:
                objects[change.key] = change.object
        history += changes
        while len(history) > self._history:
            cached.oldest = history.popleft().version
        for subscriber, filter_ in cached.subscribers.items():
            if filter_ is None:
                subscriber.deliver(changes)
            else:
                _send(subscriber, filter_, changes)

    def subscribe(
        self, resource: str, version: int, filter_: Filter | None, subscriber: Subscriber
    ) -> Callable[[], None]:
        """Deliver the changes after `version` and all later ones. Return the function that unsubscribes."""
        cached = self._by_resource[resource]
        if not cached.oldest <= version <= self.version:
            raise expired(version, cached.oldest)
        missed = list(takewhile(lambda change: change.version > version, reversed(cached.history)))
        cached.subscribers = cached.subscribers | {subscriber: filter_}
        _send(subscriber, filter_, missed[::-1])

        def unsubscribe() -> None:
            cached.subscribers = cached.subscribers.copy()
            cached.subscribers.pop(subscriber, None)

        return unsubscribe

    def disconnect_all(self) -> None:
        for cached in self._by_resource.values():
            subscribers, cached.subscribers = cached.subscribers, {}
            for subscriber in subscribers:
                subscriber.disconnect()

    def forget_history(self) -> None:
        for cached in self._by_resource.values():
            cached.history.clear()
            cached.oldest = self.version


def _send(subscriber: Subscriber, filter_: Filter | None, changes: list[Change]) -> None:
    if filter_ is not None:
        changes = filter_.narrow(changes)
    if changes:
        subscriber.deliver(changes)
