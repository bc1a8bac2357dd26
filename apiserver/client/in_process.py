"""A Client that calls the registry directly, with latency taken from the clock."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from apiserver.client.client import Client, Latency, OnReply, Watcher
from apiserver.client.clock import Clock
from apiserver.model.change import Change
from apiserver.model.errors import ApiError
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample

_RECONNECT_DELAY = 0.1


class Subscriber(Protocol):
    def deliver(self, changes: list[Change]) -> None: ...

    def disconnect(self) -> None:
        """The server has ended the watch."""


class Server(Protocol):
    def serve(self, requests: list[Request], done: Callable[[list[Reply]], None]) -> None: ...

    def subscribe(
        self, resource: str, version: int, options: dict[str, str], subscriber: Subscriber
    ) -> Callable[[], None]: ...

    def record(self, sample: Sample) -> None: ...


class InProcessClient(Client):
    def __init__(self, server: Server, clock: Clock, latency: Latency) -> None:
        self.server, self.clock, self.latency = server, clock, latency
        self._batch: list[tuple[Request, OnReply]] = []
        self._batch_time = -1.0

    def _enqueue(self, request: Request, then: OnReply) -> None:
        now = self.clock.now()
        if now != self._batch_time:  # what is sent at one instant travels together
            self._batch, self._batch_time = [], now
            self.clock.call_at(now + self.latency.request, self._arrive, self._batch)
        self._batch.append((request, then))

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        _Watch(self, resource, version, options, watcher).connect()

    def record(self, sample: Sample) -> None:
        self.server.record(sample)

    def _arrive(self, batch: list[tuple[Request, OnReply]]) -> None:
        if batch is self._batch:
            self._batch_time = -1.0
        self.server.serve([request for request, _ in batch], partial(self._answered, batch))

    def _answered(self, batch: list[tuple[Request, OnReply]], replies: list[Reply]) -> None:
        if not self.clock.closed:
            for (_, then), reply in zip(batch, replies, strict=True):
                then(reply)


class _Watch:
    def __init__(
        self,
        client: InProcessClient,
        resource: str,
        version: int,
        options: dict[str, str],
        watcher: Watcher,
    ) -> None:
        self._client, self._watcher = client, watcher
        self._resource, self._version, self._options = resource, version, options

    def connect(self) -> None:
        client = self._client
        try:
            client.server.subscribe(self._resource, self._version, self._options, self)
        except ApiError as error:
            if error.code != 410:
                raise
            client.clock.call_later(client.latency.watch, self._watcher.on_expired)

    def deliver(self, changes: list[Change]) -> None:
        clock = self._client.clock
        self._version = changes[-1].version
        clock.call_at(clock.now() + self._client.latency.watch, self._watcher.on_changes, changes)

    def disconnect(self) -> None:
        self._client.clock.call_later(_RECONNECT_DELAY, self.connect)
