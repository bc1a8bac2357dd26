"""Applies a live API server's faults to outside clients. The emulator's own components get them through their Link."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from apiserver.client.transports.fault_orders import ROUTE, Orders
from apiserver.client.transports.link import HEALTHY, Condition
from apiserver.http.responses import negotiated_response, read_body
from apiserver.model.wire import framing
from apiserver.registry.registry import Registry
from apiserver.storage.memory import MemoryStore

_OWN_ROUTES = framing.BATCH.rpartition("/")[0]


class Impairment:
    """Takes fault orders on a route, and has a middleware that blocks or delays requests or loses their replies."""

    def __init__(self, registry: Registry, speed: float, impair_store: Callable[[Condition], None]) -> None:
        self._registry, self._speed, self._impair_store = registry, speed, impair_store
        self._has_etcd = not isinstance(registry.store, MemoryStore)
        self._orders = Orders()
        self._reachable = asyncio.Event()
        self._reachable.set()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(ROUTE, self._apply_orders)]

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._orders.server == HEALTHY or request.path.startswith(_OWN_ROUTES):
            return await handler(request)
        await self._reachable.wait()
        await asyncio.sleep(self._orders.server.request_delay / self._speed)
        response = await handler(request)
        if self._orders.server.loses_replies and request.method != "GET" and request.transport:
            request.transport.abort()
        return response

    async def _apply_orders(self, request: web.Request) -> web.Response:
        before, orders = self._orders, await read_body(request, Orders)
        self._orders = orders
        if orders.store != before.store:
            self._impair_store(orders.store)
        self._reachable.clear() if orders.server.cut_off else self._reachable.set()
        if orders.compact:
            self._registry.cache.forget_history()
        if orders.drop_watches or (orders.server.cut_off and not before.server.cut_off):
            self._registry.cache.disconnect_all()
        return negotiated_response(request, {"etcd": self._has_etcd})
