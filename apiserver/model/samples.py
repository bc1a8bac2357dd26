"""What components tell the recorder that the API server cannot see for itself."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from apiserver.model.use import UseSample

Leg = Literal["requests", "replies", "watches"]  # up to a request's effect; from there to its sender, or to a watcher


class Turn(Struct, tag=True, array_like=True, gc=False):
    """A scheduler took a view and thinks about it, or has waited for the answer to its commit."""

    replica: str
    start: float
    fruitful: float  # seconds spent on attempts that found room
    fruitless: float
    jobs: list[str]  # those attempted; none in a wait for a commit
    without_room: Sequence[str] = ()  # those of the jobs for some of whose tasks it found no room


class Throttled(Struct, tag=True, array_like=True, gc=False):
    """A scheduler waits for its own limit on requests."""

    schedulers: list[str]  # the names that it answers to
    time: float
    until: float


class Abandoned(Struct, tag=True, array_like=True, gc=False):
    job: str


class Refused(Struct, tag=True, array_like=True, gc=False):
    """The API server would not take a workload's job."""

    job: str
    workload: str
    time: float


class Unsubmitted(Struct, tag=True, array_like=True, gc=False):
    """A workload's job was due, and an outage has kept it from the API server until the end."""

    job: str
    workload: str
    time: float


class Hold(Struct, tag=True, array_like=True, gc=False):
    """A pod keeps room at Permit, until it is bound or `until` at the latest. A later one replaces this."""

    uid: str
    time: float
    until: float


class Lag(Struct, tag=True, array_like=True, gc=False):
    """How late one process's timers ran, in emulated seconds."""

    timers: int
    total: float
    worst: float


class Backlog(Struct, tag=True, array_like=True, gc=False):
    """How far past their latency things travelled between one client and the server, in emulated seconds."""

    of: Leg
    count: int
    total: float
    worst: float
    since: float  # all of them were under way between these two times
    until: float


class Struck(Struct, tag=True, array_like=True):
    """A fault has struck one target. It is sent again, whole, as more is known."""

    number: int
    name: str
    verb: str
    target: str
    start: float
    end: float | None = None  # when it was lifted
    back: float | None = None  # when the target worked again
    nodes: list[str] = []
    processes: list[str] = []
    refused: str | None = None
    lost_samples: bool = False


Sample = UseSample | Turn | Throttled | Abandoned | Refused | Unsubmitted | Hold | Lag | Backlog | Struck
