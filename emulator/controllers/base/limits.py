"""Each controller's own client, which holds the controller to the rate limit of its upstream counterpart."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf

from cachetools import FIFOCache

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.context import Context
from apiserver.client.rate_limit import TokenBucket
from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.emulation.control_plane import ControlPlane, RateLimit
from apiserver.model.kinds import EVENTS
from apiserver.model.objects import EMPTY, Obj, object_key
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from emulator.controllers.base.caches import Caches

# Upstream's spam filter lets a burst of events about one object through, and then one in each refill period.
EVENT_BURST = 25
EVENT_REFILL_SECONDS = 300.0

_EVENT_QUEUE_LENGTH = 1000  # client-go drops the events that do not fit
_FILTERED_OBJECTS = 4096  # how many objects the spam filter remembers

Costs = Mapping[str, int]  # by verb: how many requests upstream makes where one is sent here


class EventBudget:
    """The spam filter's token bucket for the events about one object."""

    _spent_until = -inf  # when the bucket was, or will be, empty

    def take(self, now: float) -> bool:
        """Spend a token on an event. Return False if the filter drops the event."""
        spent_until = max(self._spent_until, now - EVENT_BURST * EVENT_REFILL_SECONDS) + EVENT_REFILL_SECONDS
        if spent_until > now + 1e-3:
            return False
        self._spent_until = spent_until
        return True


@dataclass(frozen=True)
class Limits:
    """What a scenario tells the controllers about their clients."""

    control_plane: ControlPlane
    exempt: frozenset[str]  # the names of the schedulers whose pods are not subject to the controllers' limits
    round_trip: float  # of a request, in seconds

    def context_for(self, context: Context, caches: Caches, limit: RateLimit | None, costs: Costs = EMPTY) -> Context:
        """Return a context whose client has its own token bucket, or `context` itself if there is no limit."""
        if limit is None:
            return context
        bucket = TokenBucket(context.clock, limit, self.round_trip)
        return replace(context, client=LimitedClient(context, caches, bucket, self.exempt, costs))


class LimitedClient(Client):
    """A client whose requests wait for tokens, in order. Events are sent at once, and spend their tokens later."""

    def __init__(
        self, context: Context, caches: Caches, bucket: TokenBucket, exempt: frozenset[str], costs: Costs
    ) -> None:
        self.unlimited, self.bucket, self.clock = context.client, bucket, context.clock
        self._caches, self._exempt, self._costs = caches, exempt, costs
        self._held: dict[tuple[str, str, str], tuple[Request, list[OnReply]]] = {}  # each object's last waiting request
        self._event_budgets: FIFOCache[str, EventBudget] = FIFOCache(_FILTERED_OBJECTS)  # by the object's UID

    def is_exempt(self, obj: Obj) -> bool:
        """Return whether a pod, or an object that stands for pods, belongs to an exempt scheduler."""
        return bool(self._exempt) and _scheduler_of(obj) in self._exempt

    def spend_on_event(self, uid: str, is_sent: bool = False) -> None:
        """Spend a token on an event that upstream would record about an object, unless the spam filter drops it."""
        try:
            budget = self._event_budgets[uid]
        except KeyError:
            budget = self._event_budgets[uid] = EventBudget()
        if budget.take(self.clock.now()):
            self.bucket.spend_in_background()
            if self.bucket.backlog > _EVENT_QUEUE_LENGTH:
                self.bucket.backlog -= 1
            elif not is_sent:
                self.unlimited.count_unsent(1)

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self.unlimited.watch(resource, version, options, watcher)

    def record(self, sample: Sample) -> None:
        self.unlimited.record(sample)

    def _enqueue(self, request: Request, then: OnReply) -> None:
        if request.resource == EVENTS and request.verb == "create":
            about = request.body["involvedObject"]
            if not (self._exempt and self.is_exempt(self._caches.referred_to(about) or EMPTY)):
                self.spend_on_event(about.get("uid", ""), is_sent=True)
            self.unlimited.submit(request, then)
        elif self._exempt and self.is_exempt(self._subject_of(request) or EMPTY):
            self.unlimited.submit(request, then)
        else:
            self._hold(request, then)

    def _hold(self, request: Request, then: OnReply) -> None:
        """Queue a request for its tokens. A duplicate of a waiting request is not sent, and shares that one's reply."""
        name = request.name or (request.body["metadata"].get("name", "") if request.verb == "create" else "")
        target, listeners = (request.resource, request.namespace, name), [then]
        is_unique = request.verb == "create" and not name  # each create with a `generateName` makes another object
        if not is_unique and (last := self._held.get(target)) and last[0] == request:
            last[1].append(then)
        elif not self.bucket.call(self._costs.get(request.verb, 1), self._release, target, request, listeners):
            self._held[target] = request, listeners

    def _release(self, target: tuple[str, str, str], request: Request, listeners: list[OnReply]) -> None:
        if (last := self._held.get(target)) and last[0] is request:
            del self._held[target]
        then = listeners[0] if len(listeners) == 1 else partial(_notify, listeners)
        self.unlimited.submit(request, then)

    def _subject_of(self, request: Request) -> Obj | None:
        if request.verb == "create" and not request.subresource:
            body: Obj = request.body
            return body
        return self._caches.raw(request.resource, object_key(request.namespace, request.name))


def limited_client(context: Context) -> LimitedClient | None:
    """Return the context's client, if it has a limit."""
    return context.client if isinstance(context.client, LimitedClient) else None


def without_limit(context: Context) -> Context:
    """Return an unlimited context, for requests that the controller pays for itself or upstream would not make."""
    return replace(context, client=limited.unlimited) if (limited := limited_client(context)) else context


def _notify(listeners: list[OnReply], reply: Reply) -> None:
    for listener in listeners:
        listener(reply)


def _scheduler_of(obj: Obj) -> str | None:
    """Return the scheduler name of a pod or of an object's template. Of several templates, the first counts."""
    try:
        spec = obj["spec"]
        if not spec.get("schedulerName") and "containers" not in spec:
            spec = (spec.get("podSets") or spec.get("tasks") or [spec])[0]["template"]["spec"]
        return str(spec.get("schedulerName") or DEFAULT_SCHEDULER)
    except (KeyError, TypeError, AttributeError):  # a custom object may have any form
        return None
