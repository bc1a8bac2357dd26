"""The Client: requests in order, watches, and samples for the recorder."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from apiserver.client.clocks.clock import resolve
from apiserver.model.change import Change
from apiserver.model.errors import is_refused_by_policy
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample

OnReply = Callable[[Reply], object]


class Watcher(Protocol):
    """Receives the changes of one watch."""

    def on_changes(self, changes: list[Change]) -> None: ...

    def on_expired(self) -> None:
        """The server no longer has the changes that were asked for. The watch is over."""


class Client(ABC):
    """A component's connection to the API server.

    Requests take effect in the order sent, and are resent until the server answers.
    """

    @abstractmethod
    def _enqueue(self, request: Request, then: OnReply) -> None: ...

    @abstractmethod
    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        """Deliver each change after `version` once, in order, across broken connections."""

    @abstractmethod
    def record(self, sample: Sample) -> None: ...

    def count_unsent(self, writes: int) -> None:  # noqa: B027 - only an emulated `capacity` has any use for them
        """Load the control plane with writes that the real component would make now, and that are not sent here."""

    def submit(self, request: Request, then: OnReply | None = None) -> None:
        """Send without waiting. With no `then`, a refusal other than a lost race fails the run."""
        if then is None:
            request.quiet = True
        self._enqueue(request, then or _ignore_lost_race)

    def send(self, request: Request) -> asyncio.Future[Reply]:
        future: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._enqueue(request, partial(resolve, future))
        return future

    async def call(self, request: Request) -> Any:
        """Send a request and return the reply's body. Raises ApiError."""
        return (await self.send(request)).result()


def _ignore_lost_race(reply: Reply) -> None:
    if reply.code >= 300 and reply.code not in (404, 409) and not is_refused_by_policy(reply.body):
        reply.result()
