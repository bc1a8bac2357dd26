"""A pod, from when the scheduler first sees it until it is bound."""

from collections.abc import Hashable

from apiserver.model.core.pod import Pod


class QueuedPod:
    __slots__ = (
        *("errors", "gone", "in_flight", "likeness", "message", "pod", "popped_at"),
        *("rejections", "reports", "since", "ticket", "unreported", "woken"),
    )

    def __init__(self, pod: Pod, since: float) -> None:
        self.pod = pod
        self.since = since  # its arrival, or the end of its last attempt
        self.rejections = self.errors = 0  # errors count only while they come in a row
        self.message = ""  # the last that was written about it
        self.likeness: Hashable = None  # to other pods in the pool, once it has been there
        self.reports = 0
        self.unreported: str | None = None  # a later one that differs only in its counts, and waits to be written
        self.ticket = 0  # of its one valid entry in a heap or timer, if it has one
        self.popped_at = 0  # on the pool's count of changes
        self.in_flight = self.gone = False
        self.woken: bool | None = None  # news came during its attempt; True: so that it serves no backoff
