"""What components tell the recorder that the API server cannot see for itself."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from apiserver.model.use import UseSample

# The parts of a round trip: from sending a request to its effect, and from there to the sender or to a watcher.
Leg = Literal["requests", "replies", "watches"]


class Turn(Struct, tag=True, array_like=True, gc=False):
    """The time that a scheduler spends thinking about one view, or waiting for the answer to its commit."""

    replica: str
    start: float
    fruitful: float  # seconds spent on attempts that found room
    fruitless: float  # seconds spent on attempts that found no room
    jobs: list[str]  # the jobs attempted; empty in a wait for a commit
    without_room: Sequence[str] = ()  # the jobs with a task for which the scheduler found no room
    refused: Sequence[tuple[str, str]] = ()  # the job and the `Proposal.pod` of each attempt that left a task unplaced


class Throttled(Struct, tag=True, array_like=True, gc=False):
    """A scheduler waits for its own limit on requests."""

    schedulers: list[str]  # the scheduler names that it serves
    time: float
    until: float


class Abandoned(Struct, tag=True, array_like=True, gc=False):
    """A scheduler has given up on a job."""

    job: str


class Refused(Struct, tag=True, array_like=True, gc=False):
    """The API server has refused a workload's job."""

    job: str
    workload: str
    time: float


class QuotaRefusal(Struct, tag=True, array_like=True, gc=False):
    """A ResourceQuota has refused an owner a pod, and the spam filter has dropped the Event that says so."""

    uid: str  # this field and the next two are the owner's
    kind: str
    key: str
    source: str
    message: str
    time: float


class Unsubmitted(Struct, tag=True, array_like=True, gc=False):
    """A workload's job was due, and an outage has kept it from the API server until the end."""

    job: str
    workload: str
    time: float


class Hold(Struct, tag=True, array_like=True, gc=False):
    """A pod reserves room at Permit until it is bound, or `until` at the latest.

    A later Hold of the pod replaces this one.
    """

    uid: str
    time: float
    until: float
    node: str = ""


class Lag(Struct, tag=True, array_like=True, gc=False):
    """How late one process's timers ran, in emulated seconds."""

    timers: int
    total: float
    worst: float


class Backlog(Struct, tag=True, array_like=True, gc=False):
    """How much longer than their set latency messages took between one client and the server, in emulated seconds."""

    of: Leg
    count: int
    total: float
    worst: float
    since: float  # all the messages were under way between `since` and `until`
    until: float


class Struck(Struct, tag=True, array_like=True):
    """A fault has hit one target. The whole sample is sent again each time that more is known."""

    number: int
    name: str
    verb: str
    target: str
    start: float
    end: float | None = None  # when the fault was lifted
    back: float | None = None  # when the target worked again
    nodes: list[str] = []
    processes: list[str] = []
    refused: str | None = None
    lost_samples: bool = False


class Draining(Struct, tag=True, array_like=True):
    """How far a `drain` or `replace` step has come. The whole sample is sent again after each node."""

    number: int
    name: str
    verb: str
    target: str
    start: float = 0.0
    nodes: int = 0
    drained: int = 0
    end: float | None = None
    failure: str | None = None  # why the first node that failed did so


class Evicted(Struct, tag=True, array_like=True, gc=False):
    """A drain has evicted a pod that had not ended."""

    drain: int  # the number of its Draining
    pod: str  # namespace/name
    has_controller: bool


class Blocked(Struct, tag=True, array_like=True, gc=False):
    """From `time` on, a disruption budget refuses to let a drain evict a pod."""

    drain: int
    pod: str
    budget: str  # namespace/name; empty once the pod is no longer blocked
    time: float


class NotReplayed(Struct, tag=True, array_like=True, gc=False):
    """An act of a recording could not be repeated."""

    place: str
    why: str


DrainSample = Draining | Evicted | Blocked
PlayerSample = Refused | Unsubmitted | NotReplayed | DrainSample
Sample = UseSample | Turn | Throttled | Abandoned | Hold | QuotaRefusal | Lag | Backlog | Struck | PlayerSample
