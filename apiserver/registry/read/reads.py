"""Get, list and watch, on the durable state."""

from collections.abc import Callable

from apiserver.client.clocks.clock import Clock
from apiserver.client.transports.in_process import Subscriber
from apiserver.model import errors
from apiserver.model.change import Change
from apiserver.model.core.heartbeats import NODE_LEASE_NAMESPACE, heartbeat_of, last_renewal
from apiserver.model.errors import ApiError, Problem
from apiserver.model.kinds import LEASES, Kind
from apiserver.model.objects import Obj, object_key
from apiserver.model.requests import Request
from apiserver.registry.read.filters import Filter
from apiserver.registry.read.paging import Pager
from apiserver.registry.read.views import View, stored_resource, view_for
from apiserver.registry.read.watch_cache import WatchCache


class Reads:
    """Serves get, list and watch from the watch cache."""

    def __init__(self, cache: WatchCache, clock: Clock) -> None:
        self._cache, self._pager, self._clock = cache, Pager(cache), clock

    def get(self, kind: Kind, request: Request) -> Obj:
        obj = self._cache.objects(stored_resource(kind)).get(object_key(request.namespace, request.name))
        if obj is None:
            raise errors.not_found(kind.resource, request.name)
        view = view_for(kind, request.version, request.subresource)
        return view.outward(obj) if view else self._renewed(obj) if kind.resource == LEASES else obj

    def listing(self, kind: Kind, request: Request) -> Obj:
        items, metadata = self._items(kind, request)
        if view := view_for(kind, request.version):
            items, kind = [view.outward(obj) for obj in items], view.shown
        elif kind.resource == LEASES:
            items = [self._renewed(lease) for lease in items]
        return {"apiVersion": kind.api_version, "kind": f"{kind.name}List", "metadata": metadata, "items": items}

    def watch(self, kind: Kind, request: Request, subscriber: Subscriber, is_standard: bool) -> Callable[[], None]:
        """Start a watch. Without a resourceVersion, or with sendInitialEvents, it begins with the existing objects."""
        resource, version = stored_resource(kind), _number(request, "resourceVersion")
        wanted, view = Filter.parse(kind, request.options, request.namespace), view_for(kind, request.version)
        wanted = wanted and wanted._replace(shows_last_match=is_standard)
        subscriber = _Converting(subscriber, view) if view else subscriber
        initial = request.options.get("sendInitialEvents", "false" if version else "true").lower() == "true"
        if initial or not version:
            version = self._cache.version
        if initial:
            added = [Change("ADDED", resource, key, obj, version) for key, obj in self._cache.objects(resource).items()]
            subscriber.deliver(wanted.narrow(added) if wanted else added)
        return self._cache.subscribe(resource, version, wanted, subscriber)

    def _items(self, kind: Kind, request: Request) -> tuple[list[Obj], Obj]:
        resource, options, latest = stored_resource(kind), request.options, self._cache.version
        version, limit, token = (
            _number(request, "resourceVersion"),
            _number(request, "limit"),
            options.get("continue", ""),
        )
        _check_version(options, version, latest)
        exact = options.get("resourceVersionMatch") == "Exact"
        if limit or token or exact:
            wanted = Filter.parse(kind, options)
            return self._pager.page(resource, request.namespace, wanted, version if exact else latest, limit, token)
        wanted, objects = Filter.parse(kind, options, request.namespace), self._cache.objects(resource).values()
        return [obj for obj in objects if wanted is None or wanted.matches(obj)], {"resourceVersion": str(latest)}

    def _renewed(self, lease: Obj) -> Obj:
        """Give a node's Lease the renewTime of its fleet's heartbeat. A silent node keeps its own."""
        if lease["metadata"]["namespace"] != NODE_LEASE_NAMESPACE or "renewTime" in lease["spec"]:
            return lease
        heartbeat = heartbeat_of(lease["metadata"]["name"], self._cache.objects(LEASES))
        renewed = last_renewal(heartbeat, self._clock.unix_time())
        return {**lease, "spec": {**lease["spec"], "renewTime": renewed}} if renewed else lease


class _Converting:
    """A subscriber that sees objects through a view."""

    def __init__(self, subscriber: Subscriber, view: View) -> None:
        self._subscriber, self._outward = subscriber, view.outward

    def deliver(self, changes: list[Change]) -> None:
        self._subscriber.deliver([self._converted(change) for change in changes])

    def disconnect(self) -> None:
        self._subscriber.disconnect()

    def _converted(self, change: Change) -> Change:
        if (shown := self._outward(change.object)) is change.object:
            return change
        return Change(change.type, change.resource, change.key, shown, change.version, change.time)


def _number(request: Request, option: str) -> int:
    text = request.options.get(option) or "0"
    if not (text.isascii() and text.isdecimal() and len(text) < 20):
        raise errors.bad_request(f"{option} must be a whole number, not {text!r}")
    return int(text)


def _check_version(options: dict[str, str], version: int, latest: int) -> None:
    cause, match = "", options.get("resourceVersionMatch")
    if match and match not in ("Exact", "NotOlderThan"):
        cause = f'Unsupported value: "{match}": supported values: "Exact", "NotOlderThan", ""'
    elif match and not (version if match == "Exact" else options.get("resourceVersion")):
        cause = "Forbidden: resourceVersionMatch is forbidden unless resourceVersion is provided"
    if cause:
        raise errors.invalid_for("ListOptions", "meta.k8s.io", "", [Problem("resourceVersionMatch", cause)])
    if version and options.get("continue"):
        raise errors.bad_request("specifying resource version is not allowed when using continue")
    if version > latest:
        causes = [{"reason": "ResourceVersionTooLarge", "message": "Too large resource version"}]
        message = f"Timeout: Too large resource version: {version}, current: {latest}"
        raise ApiError(504, "Timeout", message, {"causes": causes, "retryAfterSeconds": 1})
