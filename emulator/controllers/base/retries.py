"""When to try again: after a request was refused, and after a pod has failed."""

from collections.abc import Callable
from functools import partial
from math import inf

from apiserver.client.client import Client
from apiserver.client.clocks.clock import Clock, Timer
from apiserver.client.context import Context
from apiserver.model.errors import is_refused_by_policy
from apiserver.model.kinds import (
    LIMIT_RANGES,
    MUTATING_WEBHOOKS,
    NAMESPACES,
    PRIORITY_CLASSES,
    RESOURCE_QUOTAS,
    RUNTIME_CLASSES,
    VALIDATING_WEBHOOKS,
)
from apiserver.model.objects import Obj
from apiserver.model.requests import Reply, Request
from emulator.controllers.base.caches import Caches

FIRST_RETRY_SECONDS = 0.005  # the backoff of upstream's default work queue
LONGEST_RETRY_SECONDS = 1000.0
KUBE_API_QPS = 20.0  # kube-controller-manager's limit on each controller's requests
KUBE_API_BURST = 30

_ADMISSION_INPUTS = (
    *(RESOURCE_QUOTAS, LIMIT_RANGES, PRIORITY_CLASSES, RUNTIME_CLASSES, NAMESPACES),
    *(MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS),
)


def send_once(client: Client, request: Request) -> None:
    """Send a request and ignore the reply. A user's webhook may refuse any request, and must not fail the run."""
    request.quiet = True
    client.submit(request, _ignore)


def _ignore(reply: Reply) -> None: ...


def next_pass(after: float, period: float) -> float:
    """Return the time of a periodic controller's next pass. Passes are offset by 1 s, to avoid ties at round times."""
    return ((after - 1.0) // period + 1) * period + 1.0


def doubling(first: float, most: float, failures: int) -> float:
    """Return the exponential backoff after a number of consecutive failures."""
    return min(first * 2.0 ** min(failures - 1, 30), most)


class Retries:
    """Retries keys with exponential backoff.

    A retry is a background timer, which does not keep the run going, until an object that admission reads changes.
    """

    def __init__(self, clock: Clock, caches: Caches, retry: Callable[[str], None], first: float, most: float) -> None:
        self._clock, self._retry, self._first, self._most = clock, retry, first, most
        self.failures: dict[str, int] = {}  # consecutive failures, by key
        self._timers: dict[str, Timer] = {}
        self._background: dict[str, float] = {}  # when each background retry is due
        self._rules_changed_at = -inf
        for resource in _ADMISSION_INPUTS:
            caches.watch(resource, self._rules_changed)

    def failed(self, key: str, since: float = inf) -> None:
        """Schedule a retry of the key.

        `since` is when the attempt began, if a rate limit may have drawn the attempt out. If an input of admission has
        changed since then, the retry may succeed, and so keeps the run going.
        """
        self.failures[key] = self.failures.get(key, 0) + 1
        if key not in self._timers:
            due = self._clock.now() + doubling(self._first, self._most, self.failures[key])
            if is_background := self._rules_changed_at <= since:
                self._background[key] = due
            self._timers[key] = self._clock.call_at(due, self._fire, key, background=is_background)

    def forget(self, key: str) -> None:
        if self.failures.pop(key, None) and key in self._timers:
            self._timers.pop(key).cancel()
            self._background.pop(key, None)

    def _fire(self, key: str) -> None:
        del self._timers[key]
        self._background.pop(key, None)
        self._retry(key)

    def _rules_changed(self, old: Obj | None, new: Obj | None) -> None:
        self.expect_success()

    def expect_success(self) -> None:
        """Let the pending retries keep the run going, because the cause of their failure may have gone."""
        self._rules_changed_at = self._clock.now()
        for key, due in self._background.items():
            self._timers[key].cancel()
            self._timers[key] = self._clock.call_at(due, self._fire, key)
        self._background.clear()


class Resender:
    """Sends a request again, with a backoff, for as long as admission refuses it."""

    def __init__(
        self,
        context: Context,
        caches: Caches,
        first: float = FIRST_RETRY_SECONDS,
        most: float = LONGEST_RETRY_SECONDS,
    ) -> None:
        self._client = context.client
        self._refused: dict[str, Request] = {}
        self._retries = Retries(context.clock, caches, lambda key: self.send(self._refused[key]), first, most)

    def send(self, request: Request) -> None:
        request.quiet = True
        self._client.submit(request, partial(self._answered, request))

    def _answered(self, request: Request, reply: Reply) -> None:
        if reply.code < 300 and not self._refused:
            return
        key = f"{request.verb}/{request.resource}/{request.namespace}/{request.name}"
        if not reply.ok and is_refused_by_policy(reply.body):
            self._refused[key] = request
            self._retries.failed(key)
        elif self._refused.pop(key, None):
            self._retries.forget(key)


class RequestBudget:
    """Paces the replacement of failing pods by a controller without a rate limit, which could swamp the run."""

    def __init__(self) -> None:
        self._last = float("-inf")

    def next_slot(self, now: float) -> float:
        self._last = max(self._last, now - KUBE_API_BURST / KUBE_API_QPS) + 1 / KUBE_API_QPS
        return max(self._last, now)
