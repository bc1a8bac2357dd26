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
    WAITING = "waiting"
    RUNNING = "running"
    TERMINATED = "terminated"


WAITING, RUNNING, TERMINATED = State


class Files(NamedTuple):
    size: float = 0.0  # bytes
    inodes: float = 0.0


NO_FILES = Files()


class Container(Struct, eq=False):
    spec: ContainerSpec
    allocated: ContainerSpec  # ahead of `spec` while a resize is in progress
    script: Script
    image: str
    state: State = WAITING
    detail: Obj | None = None  # of the state, as the status shows it
    last: Obj | None = None  # how its previous run ended
    ready: bool = False
    restarts: int = 0
    exit_code: int = 0
    started_at: float = 0.0  # moved on by the time spent suspended
    finished_at: float = 0.0
    backoff: float = 0.0  # before its next restart
    must_restart: bool = False  # whatever the policy: it was resized or given a new image
    signalled_at: float | None = None
    timer: Timer | None = None  # its exit while it runs, and the end of its backoff while it waits
    ready_timer: Timer | None = None
    kill_timer: Timer | None = None
    told: Use | None = None  # what the recorder holds its use to be
    started: bool = False  # it runs, and has passed its startup probe
    has_started: bool = False  # in any run since the node booted
    files: Files = NO_FILES  # its own in its emptyDir, as of the machine's latest plan

    def start(self, now: float, timestamp: str) -> None:
        self.restarts += self.last is not None
        self.state, self.detail, self.started_at = RUNNING, {"startedAt": timestamp}, now
        self.spec = self.allocated
        self.ready = not self.spec.ready_after
        if not self.spec.started_after:
            self.started = self.has_started = True

    def pass_probe(self) -> None:
        """The startup probe first, and the readiness probe with it unless that waits longer."""
        self.ready = self.started or self.spec.ready_after <= self.spec.started_after
        self.started = self.has_started = True

    def terminate(self, code: int, reason: str, clock: Clock) -> None:
        assert self.detail
        self.cancel_timers()
        self.state, self.exit_code, self.finished_at, self.ready = TERMINATED, code, clock.now(), False
        self.signalled_at = self.told = None
        self.started = False
        started = self.detail["startedAt"]
        self.detail = {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": clock.timestamp()}

    def await_restart(self, longest: float) -> float:
        """The backoff, which counts from its exit. The first restart has none."""
        if self.must_restart or self.finished_at - self.started_at > BACKOFF_RESET_SECONDS:
            self.backoff = 0.0
        delay, self.backoff = self.backoff, min(max(2 * self.backoff, INITIAL_BACKOFF_SECONDS), longest)
        self.state, self.last, self.detail, self.must_restart = WAITING, self.detail, None, False
        return delay

    def give_up(self) -> None:
        """It was waiting, and its pod ends."""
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
