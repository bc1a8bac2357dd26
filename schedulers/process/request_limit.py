"""A scheduler replica's limit on its own requests."""

from collections.abc import Callable

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.client.context import Context
from apiserver.client.rate_limit import TokenBucket
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.kinds import EVENTS
from apiserver.model.requests import Request
from apiserver.model.samples import Sample, Throttled
from schedulers.proposal import Proposal


def requests_for(proposal: Proposal) -> int:
    """Count the real scheduler's requests: one for each Binding and each write. Events go through another client."""
    count = proposal.unsent_writes
    for group in proposal.groups:
        count += len(group)
    for write in proposal.writes:
        count += write.resource != EVENTS
    if claims := proposal.view.cell.claims_to_write:  # a status update for each, and a finalizer for each new one
        writes = (each for place in proposal.placements() for each in claims.get(place.pod.uid, ()))
        count += sum(1 + (each.allocation is not None) for each in writes)
    return count


class RequestLimit:
    """Holds a replica's commits back until their tokens are there, and tells the recorder when it does."""

    def __init__(self, context: Context, limit: RateLimit) -> None:
        self._context, self._bucket = context, TokenBucket(context.clock, limit)
        self.client: Client = _SharingClient(context.client, self._bucket)
        self.scheduler_names: list[str] = []  # whose pods the limit holds up

    def send(self, count: int, send: Callable[[], None]) -> float:
        """Call `send` once `count` requests may be made, and return that time."""
        if self._bucket.call(count, send):
            return self._context.clock.now()
        self._report(self._bucket.last_wait_ends)
        return self._bucket.last_wait_ends

    def spend(self, count: int) -> None:
        """Take tokens for requests that nothing waits for."""
        self._bucket.reserve(count)

    def ends_turn(self, count: int, next_turn: float) -> bool:
        """Return whether a turn that has `count` requests to make should leave the rest of its queue for the next."""
        now = self._context.clock.now()
        if has_run_out := self._bucket.has_run_out(now, count + 1):
            self._report(now + next_turn)
        return has_run_out

    def _report(self, until: float) -> None:
        self._context.client.record(Throttled(self.scheduler_names, self._context.clock.now(), until))


class _SharingClient(Client):
    """A client for requests outside commits, such as a plugin's, which take their tokens from the same bucket."""

    def __init__(self, client: Client, bucket: TokenBucket) -> None:
        self._client, self._bucket = client, bucket

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._client.watch(resource, version, options, watcher)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)

    def _enqueue(self, request: Request, then: OnReply) -> None:
        if request.resource == EVENTS:
            self._client.submit(request, then)
        else:
            self._bucket.call(1, self._client.submit, request, then)
