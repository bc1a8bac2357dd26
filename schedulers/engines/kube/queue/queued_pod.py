"""The queue's record of one pod."""

from collections.abc import Hashable

from apiserver.model.core.pod import Pod


class QueuedPod:
    """A pod and the history of its attempts, from when the scheduler first sees it until it is bound."""

    __slots__ = (
        *("equivalence_key", "errors", "gone", "in_flight", "message", "pod", "popped_at"),
        *("rejections", "reports", "since", "ticket", "unreported", "woken"),
    )

    def __init__(self, pod: Pod, since: float) -> None:
        self.pod = pod
        self.since = since  # when the pod arrived, or when its last attempt ended
        self.rejections = self.errors = 0  # `errors` counts only consecutive errors
        self.message = ""  # the last message that was written to the pod's condition
        self.equivalence_key: Hashable = None  # computed when the pod first enters the pool
        self.reports = 0
        self.unreported: str | None = None  # a newer message that differs only in its counts, and is written later
        self.ticket = 0  # identifies the pod's one valid heap entry or timer; 0 if it has none
        self.popped_at = 0  # the pool's count of events when the pod was last popped
        self.in_flight = self.gone = False
        # Not None if an event during the attempt calls for a retry. True if that retry skips the backoff.
        self.woken: bool | None = None
