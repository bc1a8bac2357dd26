"""The network between a component and the API server, which chaos can cut, slow down or make lose replies."""

from collections import deque
from copy import copy
from functools import partial
from typing import Any

from msgspec import Struct

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.clocks.clock import Callback, Clock, Timer
from apiserver.model.change import Change
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample

RESEND_SECONDS = 0.1


class Condition(Struct, frozen=True):
    """The combined effect of all the faults on one target."""

    dead: bool = False
    paused: bool = False
    cut_off: bool = False
    request_delay: float = 0.0
    watch_delay: float = 0.0
    loses_replies: bool = False


HEALTHY = Condition()


class Link(Client):
    """A Client behind a network that faults can impair.

    During a cut, messages wait in order, as they would in a client's retries.
    """

    def __init__(self, client: Client, clock: Clock) -> None:
        self._client, self._condition = client, HEALTHY
        self._requests, self._replies, self._changes = _Lane(clock), _Lane(clock), _Lane(clock)
        self._watchers: list[_LinkedWatcher] = []
        self._is_bypassed = True
        # Until the first fault, calls go straight to the client. Replies in flight at that moment still arrive.
        self._enqueue, self.record = client._enqueue, client.record  # type: ignore[method-assign]
        self.count_unsent = client.count_unsent  # type: ignore[method-assign]

    def put(self, condition: Condition) -> None:
        if condition == self._condition:
            return
        self._condition, self._is_bypassed = condition, False
        vars(self).pop("_enqueue", None)
        for watcher in self._watchers:
            watcher.divert()
        self._requests.set(condition.cut_off, condition.request_delay)
        self._replies.set(condition.cut_off, RESEND_SECONDS if condition.loses_replies else 0.0)
        self._changes.set(condition.cut_off, condition.watch_delay)

    def _enqueue(self, request: Request, then: OnReply) -> None:
        self._requests.carry(self._send, request, then)

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._watchers = [each for each in self._watchers if not each.expired]
        self._watchers.append(linked := _LinkedWatcher(watcher, self._changes))
        if not self._is_bypassed:
            linked.divert()
        self._client.watch(resource, version, options, linked)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)

    def _send(self, request: Request, then: OnReply) -> None:
        if self._condition.loses_replies and request.verb not in ("get", "list"):
            self._client._enqueue(copy(request), _lose)
            request.resent = True
        self._client._enqueue(request, partial(self._replies.carry, then))


def _lose(_: Reply) -> None:
    pass


class _LinkedWatcher:
    """A watcher behind a Link. Until `divert` is called, changes go straight to the watcher and cost nothing."""

    def __init__(self, watcher: Watcher, lane: "_Lane") -> None:
        self._watcher, self._lane = watcher, lane
        self.on_changes: Any = watcher.on_changes
        self.expired = False

    def divert(self) -> None:
        self.on_changes = self._carry

    def on_expired(self) -> None:
        self.expired = True
        self._lane.carry(self._watcher.on_expired)

    def _carry(self, changes: list[Change]) -> None:
        self._lane.carry(self._watcher.on_changes, changes)


class _Lane:
    """One direction of a Link: a first-in, first-out queue that can be cut or delayed."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._cut, self._delay = False, 0.0
        self._waiting: deque[tuple[float, Callback, tuple[Any, ...]]] = deque()
        self._timer: Timer | None = None

    def set(self, cut: bool, delay: float) -> None:
        self._cut, self._delay = cut, delay
        if self._timer:
            self._timer.cancel()
        self._plan()

    def carry(self, arrive: Callback, *args: Any) -> None:
        if not (self._cut or self._delay or self._waiting):
            arrive(*args)
            return
        self._waiting.append((self._clock.now(), arrive, args))
        if self._timer is None:
            self._plan()

    def _plan(self) -> None:
        self._timer = None
        if self._waiting and not self._cut:
            sent = self._waiting[0][0]
            self._timer = self._clock.call_at(max(sent + self._delay, self._clock.now()), self._release, sent)

    def _release(self, sent: float) -> None:
        latest = max(sent, self._clock.now() - self._delay)
        while self._waiting and self._waiting[0][0] <= latest:
            _, arrive, args = self._waiting.popleft()
            arrive(*args)
        self._plan()
