"""One sync of a Job under a rate limit: the requests that upstream's worker makes, in upstream's order."""

from collections.abc import Callable, Iterator
from functools import partial

from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj
from apiserver.model.requests import Reply, Request
from emulator.controllers.base.limits import LimitedClient
from emulator.controllers.base.retries import Resender, send_once
from emulator.controllers.workloads.job.tally import Tally
from emulator.controllers.workloads.pod_owner import slow_start

MAX_UNCOUNTED_PODS = 500  # finalizers that one sync removes

_JOB_GONE = Reply(410, {"message": "its Job has been deleted"})


class JobSync:
    """The requests of one sync. The controller fills them in, and `run` sends each step once its tokens are due."""

    def __init__(
        self,
        client: LimitedClient,
        resender: Resender,
        tally: Tally,
        since: float,
        answered: Callable[[Tally, str, Reply], None],
    ) -> None:
        """`since` is when the sync became due. `answered` gets the reply to each pod's creation, with the pod name."""
        self._client, self._clock, self._bucket, self._resender = client, client.clock, client.bucket, resender
        self._tally, self.since, self._answered = tally, since, answered
        self.marks: list[Request] = []  # patches that add the DISMISSED annotation, sent before the deletions
        self.deletions: list[Request] = []
        self.creations: list[Obj] = []
        self.status: Obj = {}
        self.is_refused = self.was_held = self.has_flushed = self.is_abandoned = False
        self._unanswered = 0
        self._ended = min(tally.uncounted, MAX_UNCOUNTED_PODS)  # pods whose finalizers this sync removes
        tally.uncounted -= self._ended

    def run(self, then: Callable[[Tally], None]) -> None:
        if self._tally.finished is not None:
            self._ended += self._tally.uncounted
        self._steps, self._then = self._requests(), then
        self._resume()

    def _resume(self) -> None:
        if next(self._steps, True):
            self._then(self._tally)

    def _requests(self) -> Iterator[bool]:
        """Send the requests. The generator yields whenever it must wait, after arranging to be resumed."""
        if self.deletions:
            yield from self._delete()
        if self.creations:
            yield from self._create()
        for step, count in enumerate(self._flushes()):
            if self._must_wait_for(count):
                yield False
            if step:  # the controller sends one status write in place of them all
                self._client.unlimited.count_unsent(count)

    def _must_wait_for(self, count: int) -> bool:
        """Reserve tokens for concurrent requests. If they are not due yet, schedule `_resume` and return True."""
        if (due := self._bucket.reserve(count)) <= self._clock.now():
            return False
        self._clock.call_at(due, self._resume)
        self.was_held = True
        return True

    def _delete(self) -> Iterator[bool]:
        """Delete pods. Upstream removes their finalizers first, or afterwards if the Job has ended."""
        if self._tally.verdict:
            self._ended += len(self.deletions)
        else:
            if self._must_wait_for(len(self.deletions)):
                yield False
            self._client.unlimited.count_unsent(len(self.deletions) - len(self.marks))  # the finalizers
        for mark in self.marks:
            send_once(self._client.unlimited, mark)
        for deletion in self.deletions[:-1]:
            self._bucket.call(1, self._send_deletion, deletion)
        if self._must_wait_for(1):
            yield False
        self._send_deletion(self.deletions[-1])

    def _send_deletion(self, deletion: Request) -> None:
        self._resender.send(deletion)
        self._client.spend_on_event(self._tally.uid)

    def _create(self) -> Iterator[bool]:
        tally = self._tally
        for batch in slow_start(self.creations):
            if self.is_refused:
                for pod in batch:
                    del tally.active[pod["metadata"]["name"]], tally.unobserved[pod["metadata"]["name"]]
                self.status["active"] = (self.status["active"] or 0) - len(batch) or None
                continue
            self._unanswered = len(batch)
            self.was_held = self._bucket.has_run_out(self.since, len(batch))
            for pod in batch:
                self._bucket.call(1, self._send_creation, pod)
            yield False

    def _send_creation(self, pod: Obj) -> None:
        name = pod["metadata"]["name"]
        if self.is_abandoned:
            self._clock.call_later(0.0, self._created, name, _JOB_GONE)
        else:
            request = Request("create", PODS, pod["metadata"]["namespace"], "", pod, quiet=True)
            self._client.unlimited.submit(request, partial(self._created, name))

    def _created(self, name: str, reply: Reply) -> None:
        self._client.spend_on_event(self._tally.uid, is_sent=self._tally.create_events_left > 0)
        if not self.is_abandoned:
            self._answered(self._tally, name, reply)
            if reply.code >= 300 and reply.code != 409:
                self.is_refused = True
                self.status["active"] = (self.status["active"] or 0) - 1 or None
        self._unanswered -= 1
        if not self._unanswered:
            self._resume()

    def _flushes(self) -> tuple[int, ...]:
        """Return the number of requests in each step of upstream's status flush.

        Upstream lists the ended pods in the status, removes their finalizers, and writes the status again.
        """
        tally, status, before = self._tally, self.status, self._tally.flushed
        if not self._ended and (status == before or _is_same(status, before)):
            return ()
        tally.flushed, self.has_flushed = status, True
        if not self._ended:
            return (1,) if tally.finished is None else (1, 1)
        # The successes of an Indexed Job are not listed, so only a failure or the Job's end needs the second write.
        if tally.indexes and tally.finished is None and status["failed"] == before.get("failed"):
            return 1, self._ended
        return 1, self._ended, 1


def _is_same(status: Obj, stored: Obj) -> bool:
    """Compare two statuses, allowing for the zeros that a stored status leaves out."""
    return all((value or None) == (stored.get(key) or None) for key, value in status.items())
