"""A Client that calls the registry directly, with latency taken from the clock."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Protocol

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.clocks.clock import Clock
from apiserver.client.transports.delays import Delays
from apiserver.client.transports.server_queue import ServerQueue
from apiserver.model.change import Change
from apiserver.model.emulation.timings import Latency
from apiserver.model.errors import ApiError
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample

_RETRY_SECONDS = 0.1

_Batch = tuple[list[Request], list[OnReply]]
_NOTHING: _Batch = [], []


class Subscriber(Protocol):
    """The server's handle on one watch, through which it delivers changes."""

    def deliver(self, changes: list[Change]) -> None: ...

    def disconnect(self) -> None:
        """The server has ended the watch."""


class Server(Protocol):
    """What an InProcessClient needs of the registry."""

    def serve(self, requests: list[Request], done: Callable[[list[Reply]], None]) -> None: ...

    def subscribe(
        self, resource: str, version: int, options: dict[str, str], subscriber: Subscriber
    ) -> Callable[[], None]: ...

    def record(self, sample: Sample) -> None: ...


class InProcessClient(Client):
    """A Client in the API server's own process. It retries requests and watches while the server is down."""

    def __init__(self, server: Server, clock: Clock, latency: Latency, random: Random | None = None) -> None:
        """`random` draws the latencies that vary."""
        self.server, self.clock, self._random = server, clock, random or Random(0)
        self.set_latency(latency)
        self.watches: dict[_Watch, None] = {}
        self._broken: list[_Watch] = []
        self._batch = _NOTHING
        self._batch_time = -1.0
        self._refused: _Batch | None = None  # requests that got a 503, and all that were sent after them

    def set_latency(self, latency: Latency, queue: ServerQueue | None = None) -> None:
        self._queue = queue
        # Requests and watches have separate streams, so that watch traffic does not shift when requests arrive.
        self._requests = Delays(latency.request, Random(self._random.random()))
        self.watch_delays = Delays(latency.watch, Random(self._random.random()))

    def _enqueue(self, request: Request, then: OnReply) -> None:
        now = self.clock.now() if self._queue is None else self._queue.turn(request, self.clock.now())
        if now == self._batch_time:  # what is sent at one instant travels together
            self._batch[0].append(request)
            self._batch[1].append(then)
        else:
            self._batch, self._batch_time = ([request], [then]), now
            self.clock.call_at(self._requests.arrival(now), self._arrive, self._batch)

    def count_unsent(self, writes: int) -> None:
        if self._queue:
            self._queue.add_writes(writes, self.clock.now())

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        watch = _Watch(self, resource, version, options, watcher)
        self.watches[watch] = None
        watch.connect()

    def reconnect_later(self, watch: "_Watch") -> None:
        if not self._broken:
            self.clock.call_later(_RETRY_SECONDS, self._reconnect)
        self._broken.append(watch)

    def _reconnect(self) -> None:
        """Reconnect the broken watches. Once the server refuses one, the rest wait for the next attempt."""
        waiting, self._broken = self._broken, []
        for index, watch in enumerate(waiting):
            watch.connect()
            if self._broken:
                self._broken += waiting[index + 1 :]
                return

    def close(self) -> None:
        for watch in self.watches:
            watch.unsubscribe()

    def record(self, sample: Sample) -> None:
        self.server.record(sample)

    def _arrive(self, batch: _Batch) -> None:
        if batch is self._batch:
            self._batch, self._batch_time = _NOTHING, -1.0  # the requests are freed while the CPU's cache has them
        if self._refused:
            self._hold(batch)
        else:
            self.server.serve(batch[0], partial(self._answered, batch))

    def _answered(self, batch: _Batch, replies: list[Reply]) -> None:
        if replies[0].code == 503:
            self._resend_later(batch)
        elif self.clock.stopped:
            self.clock.call_later(0.0, self._answered, batch, replies)
        else:
            for index, then in enumerate(batch[1]):
                then(replies[index])

    def _resend_later(self, batch: _Batch) -> None:
        if not self._refused:
            self.clock.call_later(_RETRY_SECONDS, self._resend)
        for request in batch[0]:
            request.resent = True
        self._hold(batch)

    def _hold(self, batch: _Batch) -> None:
        self._refused = self._refused or ([], [])
        self._refused[0].extend(batch[0])
        self._refused[1].extend(batch[1])

    def _resend(self) -> None:
        batch, self._refused = self._refused, None
        assert batch
        self._arrive(batch)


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
        self.unsubscribe: Callable[[], None] = lambda: None

    def connect(self) -> None:
        client = self._client
        try:
            self.unsubscribe = client.server.subscribe(self._resource, self._version, self._options, self)
        except ApiError as error:
            if error.code == 503:
                self.disconnect()
            elif error.code in (404, 410):  # 404: its CustomResourceDefinition is gone
                del client.watches[self]
                client.clock.call_at(client.watch_delays.arrival(client.clock.now()), self._watcher.on_expired)
            else:
                raise

    def deliver(self, changes: list[Change]) -> None:
        self._version = changes[-1].version
        clock = self._client.clock
        clock.call_at(self._client.watch_delays.arrival(clock.now()), self._watcher.on_changes, changes)

    def disconnect(self) -> None:
        self._client.reconnect_later(self)
