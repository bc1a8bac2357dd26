"""Requests, counted and timed under upstream's metric names."""

import asyncio
import re
import time
from collections.abc import Iterator
from functools import cache

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from apiserver.http.overload import Lane, Seats, lane_of

_SECONDS = (
    *(0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5),
    *(2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60),
)
_LABELS = ("verb", "group", "version", "resource", "subresource", "scope")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_RESOURCE_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)(?:/watch(?=/.))?"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/(?:status|finalize)/?$)(?=/.))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+))?)?/?"
)
_MAX_PATHS = 2000  # each path's series take memory that is never freed

Labels = tuple[str, ...]


class RequestMetrics:
    """A middleware that counts and times requests, and a Prometheus collector of the seats in use."""

    def __init__(self, seats: Seats, metrics: CollectorRegistry) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._seats = seats
        self._served: set[Labels] = set()
        total = Counter("apiserver_request", "HTTP requests that have ended.", (*_LABELS, "code"), registry=metrics)
        seconds = Histogram(
            "apiserver_request_duration_seconds", "Time to answer.", _LABELS, buckets=_SECONDS, registry=metrics
        )
        self._total, self._seconds = cache(total.labels), cache(seconds.labels)
        metrics.register(self)

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        began, code = time.perf_counter(), 500
        try:
            response = await handler(request)
            code = response.status
            return response
        except asyncio.CancelledError:  # the client has left, which is how most watches end
            code = 200 if lane_of(request) is Lane.WATCH else 504
            raise
        finally:
            self.observe(labels_of(request), code, began)

    def observe(self, labels: Labels, code: int, began: float) -> None:
        """Count a request that has ended. `began` is a time of `perf_counter`."""
        labels = self._bounded(labels, code)
        self._total(*labels, code).inc()
        self._seconds(*labels).observe(time.perf_counter() - began)

    def collect(self) -> Iterator[Metric]:
        taken, refused = self._seats.taken, self._seats.refused
        in_flight = GaugeMetricFamily(
            "apiserver_current_inflight_requests", "Requests being answered.", labels=["request_kind"]
        )
        dropped = CounterMetricFamily(
            "apiserver_flowcontrol_rejected_requests", "Requests answered 429.", labels=["priority_level", "reason"]
        )
        for lane in Lane:
            dropped.add_metric([lane, "concurrency-limit"], refused[lane])
            if lane is not Lane.WATCH:
                in_flight.add_metric([lane], taken[lane])
        yield from (in_flight, dropped)
        yield GaugeMetricFamily("apiserver_longrunning_requests", "Open watches.", taken[Lane.WATCH])

    def _bounded(self, labels: Labels, code: int) -> Labels:
        """Return the labels to count under. A path gets labels of its own only once it has proved to exist."""
        path = labels[1:5]
        if (code < 400 or code in (409, 422)) and len(self._served) < _MAX_PATHS:
            self._served.add(path)
        return labels if path in self._served else (labels[0], "", "", "", "", "")


def labels_of(request: web.Request) -> Labels:
    verb = request.method if request.method in _METHODS else "other"
    if lane_of(request) is Lane.WATCH:
        verb = "WATCH"
    match = _RESOURCE_PATH.fullmatch(request.path)
    if match is None:
        return verb, "", "", "", request.path, ""
    if verb == "GET" and not match["name"]:
        verb = "LIST"
    scope = "resource" if match["name"] or verb == "POST" else "namespace" if match["namespace"] else "cluster"
    return verb, match["group"] or "", match["version"], match["resource"], match["subresource"] or "", scope
