"""A slow network between one kubelet and the API server."""

from collections import deque
from collections.abc import Callable
from functools import partial

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.clocks.clock import Clock
from apiserver.model.requests import Request
from apiserver.model.samples import Sample


class DelayLine:
    """Delivers messages after a delay, and in order even when the delay is shortened."""

    def __init__(self, clock: Clock) -> None:
        self.seconds = 0.0
        self._clock = clock
        self._in_flight: deque[tuple[float, Callable[[], object]]] = deque()

    def send(self, arrive: Callable[[], object]) -> None:
        if not self.seconds and not self._in_flight:
            arrive()
            return
        self._in_flight.append((due := self._clock.now() + self.seconds, arrive))
        self._clock.call_at(due, self._deliver, due)

    def drop_all(self) -> None:
        self._in_flight.clear()

    def _deliver(self, due: float) -> None:
        while self._in_flight and self._in_flight[0][0] <= due:
            self._in_flight.popleft()[1]()


class DelayedClient(Client):
    """The client of a node with a network delay. The fleet passes that node's pod changes through `incoming`."""

    def __init__(self, client: Client, clock: Clock) -> None:
        self._client = client
        self.outgoing, self.incoming = DelayLine(clock), DelayLine(clock)

    def _enqueue(self, request: Request, then: OnReply) -> None:
        self.outgoing.send(partial(self._client.submit, request, then))

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._client.watch(resource, version, options, watcher)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)
