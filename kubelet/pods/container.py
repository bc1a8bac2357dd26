"""One container's state, across its restarts."""

from enum import Enum
from typing import NamedTuple

from msgspec import Struct

from apiserver.client.clocks.clock import Clock, Timer
from apiserver.model.emulation.behaviour import Script
from apiserver.model.objects import Obj
from apiserver.model.use import Use
from kubelet.pods.spec import ContainerSpec

SIGKILL_EXIT_CODE = 137
SIGTERM_EXIT_CODE = 143
INITIAL_BACKOFF_SECONDS = 10.0
BACKOFF_RESET_SECONDS = 600.0


class State(Enum):
    """A container's state, spelt as in its status."""

    WAITING = "waiting"
    RUNNING = "running"
    TERMINATED = "terminated"


WAITING, RUNNING, TERMINATED = State


class Files(NamedTuple):
    """The disk space and inodes that a container's files take."""

    size: float = 0.0  # bytes
    inodes: float = 0.0


NO_FILES = Files()


class Container(Struct, eq=False):
    """One container of a pod: its state, its timers and its restart backoff."""

    spec: ContainerSpec
    allocated: ContainerSpec  # the size that is allocated, which `spec` lags while a resize is in progress
    script: Script
    image: str
    state: State = WAITING
    detail: Obj | None = None  # the fields of the state, as the status shows them
    last: Obj | None = None  # how the previous run ended
    ready: bool = False
    restarts: int = 0
    exit_code: int = 0
    started_at: float = 0.0  # shifted later by the time spent suspended
    finished_at: float = 0.0
    backoff: float = 0.0  # seconds before the next restart
    must_restart: bool = False  # regardless of the restart policy, after a resize or a change of image
    signalled_at: float | None = None
    timer: Timer | None = None  # the exit of a running container, or the end of a waiting container's backoff
    ready_timer: Timer | None = None
    kill_timer: Timer | None = None
    recorded_use: Use | None = None  # the use that was last sent to the recorder
    started: bool = False  # running, and past the startup probe
    has_started: bool = False  # `started` in any run since the node booted
    stuck: bool = False  # stays waiting, or unready, as it was in a dump
    files: Files = NO_FILES  # this container's files in its emptyDir, as of the machine's latest plan

    def start(self, now: float, timestamp: str) -> None:
        self.restarts += self.last is not None
        self.state, self.detail, self.started_at = RUNNING, {"startedAt": timestamp}, now
        self.spec = self.allocated
        self.ready = not self.spec.ready_after
        if not self.spec.started_after:
            self.started = self.has_started = True

    def pass_probe(self) -> None:
        """Pass the next probe. The readiness probe passes with the startup probe, unless its delay is longer."""
        self.ready = self.started or self.spec.ready_after <= self.spec.started_after
        self.started = self.has_started = True

    def terminate(self, code: int, reason: str, clock: Clock) -> None:
        assert self.detail
        self.cancel_timers()
        self.state, self.exit_code, self.finished_at, self.ready = TERMINATED, code, clock.now(), False
        self.signalled_at = self.recorded_use = None
        self.started = self.stuck = False
        started = self.detail["startedAt"]
        self.detail = {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": clock.timestamp()}

    def await_restart(self, longest: float) -> float:
        """Move to Waiting, and return the backoff, counted from the exit. The first restart has no backoff."""
        if self.must_restart or self.finished_at - self.started_at > BACKOFF_RESET_SECONDS:
            self.backoff = 0.0
        delay, self.backoff = self.backoff, min(max(2 * self.backoff, INITIAL_BACKOFF_SECONDS), longest)
        self.state, self.last, self.detail, self.must_restart = WAITING, self.detail, None, False
        return delay

    def abandon(self) -> None:
        """Mark a waiting container as terminated, because its pod is ending."""
        self.cancel_timers()
        never_ran: Obj = {
            "exitCode": SIGKILL_EXIT_CODE,
            "reason": "ContainerStatusUnknown",
            "message": "The container could not be located when the pod was terminated",
        }
        self.state, self.detail, self.last = TERMINATED, self.last or never_ran, None
        self.exit_code = self.detail.get("exitCode", 0)

    def cancel_timers(self) -> None:
        for timer in (self.timer, self.ready_timer, self.kill_timer):
            if timer:
                timer.cancel()
        self.timer = self.ready_timer = self.kill_timer = None
