"""A watch as Kubernetes clients ask for it: with initial events, bookmarks and a time limit."""

import asyncio

from apiserver.http.kubernetes.paths import is_set, whole_number
from apiserver.http.kubernetes.presentation import Presenter
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import JSON
from apiserver.http.watches import WatchStream, json_line, json_lines
from apiserver.model import errors
from apiserver.model.change import Change
from apiserver.model.errors import ApiError
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.registry.registry import Registry

BOOKMARK_SECONDS = 5.0
INITIAL_EVENTS_END = "k8s.io/initial-events-end"


class StandardWatch:
    """Serves one watch request as a stream of JSON lines."""

    def __init__(self, registry: Registry, request: Request, presenter: Presenter) -> None:
        self._registry, self._request, self._presenter = registry, request, presenter
        self._stream = WatchStream(json_lines if presenter.is_plain else self._presented_lines)
        self._wants_bookmarks = is_set(request, "allowWatchBookmarks")
        self._bookmarked = -1

    async def respond(self, http: HttpRequest) -> HttpResponse:
        request = self._request
        seconds = whole_number(request, "timeoutSeconds")
        whole_number(request, "resourceVersion")
        _check_initial_events(request)
        if self._registry.outage:
            raise errors.unavailable(self._registry.outage)
        try:
            unsubscribe = self._registry.watch(request, self._stream)
        except ApiError as error:
            if error.code != 410:
                raise
            return HttpResponse(json_line("ERROR", error.status()), JSON)  # inside a 200, as upstream
        if is_set(request, "sendInitialEvents"):
            self._bookmark({"annotations": {INITIAL_EVENTS_END: "true"}})
        timers = asyncio.create_task(self._send_bookmarks_until_timeout(seconds or None))
        try:
            return await self._stream.respond(http, JSON)
        finally:
            timers.cancel()
            unsubscribe()

    async def _send_bookmarks_until_timeout(self, seconds: float | None) -> None:
        try:
            async with asyncio.timeout(seconds):
                while self._wants_bookmarks:
                    await asyncio.sleep(BOOKMARK_SECONDS)
                    if self._registry.cache.version != self._bookmarked:
                        self._bookmark({})
                await asyncio.Event().wait()
        except TimeoutError:
            self._bookmark({})
            self._stream.disconnect()

    def _bookmark(self, more_metadata: Obj) -> None:
        """Send a bookmark at the cache's version. Changes are queued as they are published, so none is skipped."""
        if self._wants_bookmarks:
            self._bookmarked = self._registry.cache.version
            metadata = {"resourceVersion": str(self._bookmarked), **more_metadata}
            self._stream.send([json_line("BOOKMARK", self._presenter.bookmark(metadata))])

    def _presented_lines(self, changes: list[Change]) -> list[bytes]:
        return [json_line(change.type, self._presenter.one(change.object)) for change in changes]


def _check_initial_events(request: Request) -> None:
    match = request.options.get("resourceVersionMatch")
    if "sendInitialEvents" in request.options:
        request.options["sendInitialEvents"] = str(is_set(request, "sendInitialEvents")).lower()
        if match == "NotOlderThan":
            return
        cause = "Forbidden: sendInitialEvents requires setting resourceVersionMatch to NotOlderThan"
    elif match:
        cause = "Forbidden: resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided"
    else:
        return
    raise errors.invalid("ListOptions.meta.k8s.io", "", "resourceVersionMatch", cause)
