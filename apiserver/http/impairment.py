"""Applies a live API server's faults to outside clients. The emulator's own components get them through their Link."""

import asyncio
from collections.abc import Awaitable, Callable

from apiserver.client.transports.link import HEALTHY, Condition
from apiserver.client.transports.server_faults import ROUTE, ServerFaults
from apiserver.http.protocol import HttpRequest, HttpResponse
from apiserver.http.responses import negotiated_response, read_body
from apiserver.http.routing import Handler, Routes
from apiserver.model.wire import framing
from apiserver.registry.registry import Registry
from apiserver.storage.memory import MemoryStore

_OWN_ROUTES = framing.BATCH.rpartition("/")[0]


class Impairment:
    """A route that sets the current faults, and a middleware that blocks or delays requests or loses their replies."""

    def __init__(self, registry: Registry, speed: float, impair_store: Callable[[Condition], None]) -> None:
        self._registry, self._speed, self._impair_store = registry, speed, impair_store
        self._has_etcd = not isinstance(registry.store, MemoryStore)
        self._faults = ServerFaults()
        self._reachable = asyncio.Event()
        self._reachable.set()

    def routes(self) -> Routes:
        return {f"POST {ROUTE}": self._apply_faults}

    def spares_outsiders(self) -> bool:
        return self._faults.server == HEALTHY

    def middleware(self, request: HttpRequest, handler: Handler) -> Awaitable[HttpResponse]:
        is_spared = self.spares_outsiders() or request.path.startswith(_OWN_ROUTES)
        return handler(request) if is_spared else self._impair(request, handler)

    async def _impair(self, request: HttpRequest, handler: Handler) -> HttpResponse:
        await self._reachable.wait()
        await asyncio.sleep(self._faults.server.request_delay / self._speed)
        response = await handler(request)
        if self._faults.server.loses_replies and request.method != "GET":
            request.abort()
        return response

    async def _apply_faults(self, request: HttpRequest) -> HttpResponse:
        before, faults = self._faults, await read_body(request, ServerFaults)
        self._faults = faults
        if faults.store != before.store:
            self._impair_store(faults.store)
        self._reachable.clear() if faults.server.cut_off else self._reachable.set()
        if faults.compact:
            self._registry.cache.forget_history()
        if faults.drop_watches or (faults.server.cut_off and not before.server.cut_off):
            self._registry.cache.disconnect_all()
        return negotiated_response(request, {"etcd": self._has_etcd})
