"""Applies faults to the real programs. A kill is SIGKILL, and a pause is SIGSTOP."""

import asyncio
import signal
import time
from collections import defaultdict

from apiserver.client.transports.link import Condition
from apiserver.model.emulation.fault import RESTART_SECONDS
from apiserver.model.run_errors import RunError
from emulator.runtime.upstream.backend.programs import Program
from emulator.runtime.upstream.backend.refusals import SIGNALS

_POLL_SECONDS = 0.05


class UpstreamStage:
    """The run's programs, by the names under which faults strike them."""

    def __init__(self) -> None:
        self.programs: dict[str, Program] = {}
        self._conditions: dict[str, Condition] = defaultdict(Condition)
        self._has_struck = False
        self._next_restart: dict[str, float] = defaultdict(float)

    def is_up(self, victim: str) -> bool:
        return not (self._conditions[victim].dead or self._conditions[victim].paused)

    def check_programs(self) -> None:
        """Raise RunError if a program has died.

        After a fault, a program may exit by design, as on losing its Lease. It is then restarted, as in a cluster.
        """
        for victim, program in self.programs.items():
            if self.is_up(victim) and (failure := program.child.failure()):
                if not self._has_struck or program.child.process.returncode < 0:
                    raise RunError(failure)
                if time.monotonic() >= self._next_restart[victim]:
                    self._next_restart[victim] = time.monotonic() + RESTART_SECONDS
                    program.child.start()

    def refusal(self, verb: str, victim: str) -> str | None:
        return None if verb in SIGNALS else "a real program can only be killed or paused"

    async def flush_samples(self) -> None:
        """Do nothing, because the recorder is in this process and has the samples already."""

    async def put(self, victim: str, condition: Condition) -> None:
        child, self._has_struck = self.programs[victim].child, True
        before, self._conditions[victim] = self._conditions[victim], condition
        if condition.dead:
            child.kill()
            return
        if before.dead:
            child.start()
        child.process.send_signal(signal.SIGSTOP if condition.paused else signal.SIGCONT)

    async def working(self, victim: str) -> None:
        while not (self.is_up(victim) and await asyncio.to_thread(self.programs[victim].child.answers)):
            await asyncio.sleep(_POLL_SECONDS)

    async def drop_watches(self, compact: bool) -> None:
        raise RunError("the upstream backend cannot drop watches")
