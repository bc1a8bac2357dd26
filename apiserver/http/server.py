"""The API server's routes, and listening for requests."""

import resource
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import Metric

from apiserver.client.clocks.real import RealClock
from apiserver.http.dispatch import Dispatcher, Middleware
from apiserver.http.emulator_routes import EmulatorRoutes
from apiserver.http.kubernetes.routes import KubernetesRoutes
from apiserver.http.overload import Seats
from apiserver.http.protocol import HttpRequest, HttpResponse, accepting
from apiserver.http.relayed_calls import RelayedCalls
from apiserver.http.request_metrics import RequestMetrics
from apiserver.http.responses import TEXT
from apiserver.http.routing import ANY, Routes
from apiserver.model import errors
from apiserver.model.objects import EMPTY
from apiserver.model.values.addresses import is_loopback
from apiserver.model.wire import framing
from apiserver.registry.registry import Registry

_OPEN_FILES = 65_536


class _Families(NamedTuple):
    """Metrics that have been collected already."""

    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


@asynccontextmanager
async def serving(
    registry: Registry,
    clock: RealClock,
    listener: socket.socket,
    more_routes: Routes = EMPTY,
    middleware: Middleware | None = None,
    more_metrics: Callable[[], Awaitable[Iterable[Metric]]] | None = None,
    *,
    tls: ssl.SSLContext | None = None,
    token: str | None = None,
    takes_standard_calls: Callable[[], bool] = lambda: False,
) -> AsyncIterator[None]:
    """Serve for the length of the block. Standard calls are trusted, so take them only where none but fronts get in."""
    seats, metrics = Seats(), CollectorRegistry()
    ProcessCollector(registry=metrics)

    async def scrape(_: HttpRequest) -> HttpResponse:
        families = _Families([*(await more_metrics() if more_metrics else ()), *metrics.collect()])
        return HttpResponse(generate_latest(families), CONTENT_TYPE_PLAIN_0_0_4)

    async def ready(_: HttpRequest) -> HttpResponse:
        if registry.outage:
            raise errors.unavailable(registry.outage)
        return HttpResponse(b"ok", TEXT)

    async def alive(_: HttpRequest) -> HttpResponse:
        return HttpResponse(b"ok", TEXT)

    requests, own = RequestMetrics(seats, metrics), EmulatorRoutes(registry, clock)
    relayed = RelayedCalls(registry, seats, requests, own.perform, takes_standard_calls)
    routes: Routes = {
        "GET /readyz": ready,
        "GET /healthz": ready,
        "GET /livez": alive,
        "GET /metrics": scrape,
        f"POST {framing.CALLS}": relayed.respond,
        **own.routes(),
        **more_routes,
        ANY: KubernetesRoutes(registry).handle,
    }
    dispatcher = Dispatcher(routes, token, seats, requests, middleware)
    async with listening(dispatcher, listener, registry.cache.disconnect_all, tls):
        yield


@asynccontextmanager
async def listening(
    dispatcher: Dispatcher, listener: socket.socket, end_watches: Callable[[], None], tls: ssl.SSLContext | None
) -> AsyncIterator[None]:
    if not is_loopback(listener.getsockname()[0]) and not (tls and dispatcher.token):
        raise ValueError("any address but loopback needs TLS and a token")
    _allow_many_connections()
    async with accepting(dispatcher.handle, listener, tls):
        try:
            yield
        finally:
            end_watches()


def _allow_many_connections() -> None:
    """Raise the limit on open files. With the usual 1,024, a flood would get resets in place of 429."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 < soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
