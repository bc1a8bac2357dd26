"""The aiohttp application, on loopback."""

import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from apiserver.client.real_clock import RealClock
from apiserver.http.emulator_routes import EmulatorRoutes
from apiserver.http.kubernetes_routes import KubernetesRoutes
from apiserver.http.responses import error_response
from apiserver.model import errors, wire
from apiserver.model.errors import ApiError
from apiserver.registry.registry import Registry


@web.middleware
async def _errors_as_status(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return error_response(error)


@asynccontextmanager
async def serving(
    registry: Registry, clock: RealClock, listener: socket.socket, more_routes: Iterable[web.RouteDef] = ()
) -> AsyncIterator[None]:
    async def ready(_: web.Request) -> web.Response:
        if registry.outage:
            raise errors.unavailable(registry.outage)
        return web.Response(text="ok")

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = web.Application(middlewares=[_errors_as_status], client_max_size=wire.MAX_BODY_BYTES)
    app.add_routes([web.get("/readyz", ready), web.get("/healthz", ready), web.get("/livez", alive)])
    app.add_routes([*EmulatorRoutes(registry, clock).routes(), *more_routes])
    app.router.add_route("*", "/{path:.*}", KubernetesRoutes(registry).handle)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        yield
    finally:
        registry.cache.disconnect_all()
        await runner.cleanup()
