"""A slow network between one kubelet and the API server."""

from collections import deque
from collections.abc import Callable
from functools import partial

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.clocks.clock import Clock
from apiserver.model.requests import Request
from apiserver.model.samples import Sample


class DelayLine:
    """Nothing overtakes, even when the delay is shortened."""

    def __init__(self, clock: Clock) -> None:
        self.seconds = 0.0
        self._clock = clock
        self._on_the_way: deque[tuple[float, Callable[[], object]]] = deque()

    def send(self, arrive: Callable[[], object]) -> None:
        if not self.seconds and not self._on_the_way:
            arrive()
            return
        self._on_the_way.append((due := self._clock.now() + self.seconds, arrive))
        self._clock.call_at(due, self._deliver, due)

    def lose_all(self) -> None:
        self._on_the_way.clear()

    def _deliver(self, due: float) -> None:
        while self._on_the_way and self._on_the_way[0][0] <= due:
            self._on_the_way.popleft()[1]()


class DelayedClient(Client):
    def __init__(self, client: Client, clock: Clock) -> None:
        self._client = client
        self.outgoing, self.incoming = DelayLine(clock), DelayLine(clock)

    def _enqueue(self, request: Request, then: OnReply) -> None:
        self.outgoing.send(partial(self._client.submit, request, then))

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._client.watch(resource, version, options, watcher)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)
