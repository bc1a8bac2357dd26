"""Requests, counted and timed under upstream's metric names."""

import re
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from apiserver.http.kubernetes.paths import LONGEST_CACHED_PATH
from apiserver.http.overload import Lane, Seats
from apiserver.http.protocol import HttpRequest

_SECONDS = (
    *(0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5),
    *(2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60),
)
_BOUNDS = (*(str(float(seconds)) for seconds in _SECONDS), "+Inf")
_LABELS = ("verb", "group", "version", "resource", "subresource", "scope")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_RESOURCE_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)(?:/watch(?=/.))?"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/(?:status|finalize)/?$)(?=/.))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+))?)?/?"
)
_MAX_PATHS = 2000  # each path's series take memory that is never freed

Labels = tuple[str, ...]


class _Series:
    """The requests with one set of labels. Prometheus's own counters take a lock, which one thread does not need."""

    def __init__(self) -> None:
        self.codes: dict[int, int] = defaultdict(int)
        self.buckets = [0] * len(_BOUNDS)
        self.seconds = 0.0


class RequestMetrics:
    """A Prometheus collector of the requests that have ended, and of the seats in use."""

    def __init__(self, seats: Seats, metrics: CollectorRegistry) -> None:
        self._seats = seats
        self._served: set[Labels] = set()
        self._series: dict[Labels, _Series] = defaultdict(_Series)
        metrics.register(self)

    def observe(self, labels: Labels, code: int, began: float) -> None:
        """Count a request that has ended. `began` is a time of `perf_counter`."""
        series, seconds = self._series[self._bounded(labels, code)], time.perf_counter() - began
        series.codes[code] += 1
        series.buckets[bisect_left(_SECONDS, seconds)] += 1
        series.seconds += seconds

    def collect(self) -> Iterator[Metric]:
        total = CounterMetricFamily("apiserver_request", "HTTP requests that have ended.", labels=(*_LABELS, "code"))
        durations = HistogramMetricFamily("apiserver_request_duration_seconds", "Time to answer.", labels=_LABELS)
        for labels, series in self._series.items():
            for code, count in series.codes.items():
                total.add_metric((*labels, str(code)), count)
            durations.add_metric(labels, list(zip(_BOUNDS, accumulate(series.buckets), strict=True)), series.seconds)
        yield from (total, durations)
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
        if path not in self._served and (code < 400 or code in (409, 422)) and len(self._served) < _MAX_PATHS:
            self._served.add(path)
        return labels if path in self._served else (labels[0], "", "", "", "", "")


def labels_of(request: HttpRequest, lane: Lane) -> Labels:
    parse = _labels if len(request.path) <= LONGEST_CACHED_PATH else _labels.__wrapped__
    return parse(request.method, request.path, lane)


@lru_cache(256)
def _labels(method: str, path: str, lane: Lane) -> Labels:
    verb = "WATCH" if lane is Lane.WATCH else method if method in _METHODS else "other"
    match = _RESOURCE_PATH.fullmatch(path)
    if match is None:
        return verb, "", "", "", path, ""
    if verb == "GET" and not match["name"]:
        verb = "LIST"
    scope = "resource" if match["name"] or verb == "POST" else "namespace" if match["namespace"] else "cluster"
    return verb, match["group"] or "", match["version"], match["resource"], match["subresource"] or "", scope
