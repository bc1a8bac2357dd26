"""Keeps one component running in a Ray actor, and applies faults to it. Import this only inside `ray_cluster`."""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
import ray
from ray.exceptions import (
    ActorUnavailableError,
    ActorUnschedulableError,
    LocalRayletDiedError,
    RayActorError,
    RayError,
    RayTaskError,
    RuntimeEnvSetupError,
)
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from apiserver.client.context import LOG
from apiserver.client.transports.link import HEALTHY, Condition
from apiserver.model.emulation.fault import RESTART_SECONDS
from apiserver.model.pid_namespace import machine
from apiserver.model.run_errors import RunError
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.log import is_verbose
from emulator.runtime.ray.host import Connection
from emulator.runtime.ray.host_actor import Place
from emulator.runtime.ray.relays import Relays
from emulator.runtime.ray.start import one_line
from schedulers.model import Make

RETRY_SECONDS = 0.05
_LOG_SECONDS = 0.1  # between fetches of an actor's log
_ANSWER_SECONDS = 2.0
_STOP_SECONDS = 20.0
GIVE_UP_SECONDS = 180.0  # on an actor that Ray does not bring back, or that dies at every start

_signal_there: Any = ray.remote(num_cpus=0, max_retries=0)(lambda pid, number: os.kill(pid, number))


class Actor:
    """Keeps one component running.

    Ray restarts an actor's process after its death, and this class then starts the component in the new process.
    """

    def __init__(
        self,
        name: str,
        handle: Any,
        make: Make,
        connection: Connection,
        on_death: Callable[[str], None],
        relays: Relays,
    ):
        self.name, self.connection, self.ready = name, connection, asyncio.Event()
        self._handle, self._make, self._on_death, self._relays = handle, make, on_death, relays
        self._condition = self._link = HEALTHY
        self._place: Place | None = None  # set while a process holds the component
        self._allowed = asyncio.Event()
        self._allowed.set()
        self._asked: asyncio.Future[bool] | None = None
        self._signalling = asyncio.Lock()
        self._failing_since: float | None = None
        self.task = asyncio.create_task(self._keep_running())
        self._following = asyncio.create_task(self._follow_log()) if is_verbose() else None

    @property
    def pid(self) -> int | None:
        return self._place.pid if self._place and self._place.machine == machine() else None

    @property
    def has_process(self) -> bool:
        return self._place is not None

    async def put(self, condition: Condition) -> None:
        """Kill, pause, resume or restart the actor's process, as `condition` requires."""
        async with self._signalling:
            before, self._condition, self._failing_since = self._condition, condition, None
            self._allowed.clear() if condition.dead else self._allowed.set()
            if condition.dead or (condition.paused and not before.paused):
                if self._place and not before.paused:
                    await _briefly(self._handle.tie_to_parent.remote(), self._handle.prepare_for_signal.remote())
                    await self._relay_log()  # a kill would lose the last lines, and a pause would hold them back
                place = self._place
                if condition.dead:
                    self._place = None
                    self.ready.clear()
                number = signal.SIGKILL if condition.dead else signal.SIGSTOP
                if place and place.machine != machine() and not before.paused:
                    # A Ray task on that machine would take seconds to start.
                    _in_background(self._handle.signal_itself.remote(int(number)))
                else:
                    await _send(place, number)
            elif before.paused and not condition.paused:
                await _send(self._place, signal.SIGCONT)
                self.impair(self._link)
                _in_background(self._handle.resume.remote())

    def impair(self, link: Condition) -> None:
        """Apply faults to the component's link to the API server."""
        self._link = link
        if self._place:
            _in_background(self._handle.impair.remote(link))

    def use_relay(self, ray_node: str, relay: Endpoint) -> None:
        if self._place and self._place.ray_node == ray_node:
            _in_background(self._handle.use_relay.remote(relay))

    async def is_busy(self) -> bool:
        """Return whether the component has work left. Raises RunError if the component has failed."""
        if self.task.done():
            self.task.result()
        if self._condition.dead or self._condition.paused:
            return False
        if not self.ready.is_set():
            return not self._link.cut_off
        asked = self._asked = self._asked or _in_background(self._handle.is_busy.remote())
        await asyncio.wait([asked], timeout=_ANSWER_SECONDS)
        if not asked.done():
            return True
        self._asked = None
        if isinstance(error := asked.exception(), RayTaskError):
            raise self._failure(error)
        return bool(error) or asked.result()

    async def stop(self) -> None:
        self.task.cancel()
        if self._following:
            self._following.cancel()
        if self._condition.paused:
            await _send(self._place, signal.SIGCONT)
        if self._place:
            await asyncio.wait([_in_background(self._handle.stop.remote())], timeout=_STOP_SECONDS)
            await self._relay_log()

    async def _follow_log(self) -> None:
        while True:
            await asyncio.sleep(_LOG_SECONDS)
            if self._place and not self._condition.paused:
                await self._relay_log()

    async def _relay_log(self) -> None:
        """Fetch the actor's new log lines and log them in this process, even if the wait for them is cut short."""
        if self._following:
            fetching = _in_background(self._handle.take_log.remote())
            fetching.add_done_callback(_log_lines)
            await asyncio.wait([fetching], timeout=_ANSWER_SECONDS)

    async def _keep_running(self) -> None:
        """Start the component again each time that its process dies. Raises RunError if that does not help."""
        while True:
            try:
                await self._host()
            except RayTaskError as error:
                raise self._failure(error) from error
            except (ActorUnschedulableError, LocalRayletDiedError, RuntimeEnvSetupError) as error:
                raise RunError(f"Ray cannot start a process for {self.name}: {one_line(str(error))}") from None
            except RayActorError:
                if self._place:
                    self._on_death(self.name)
            if self.ready.is_set() or self._failing_since is None:
                self._failing_since = time.monotonic()
            elif time.monotonic() - self._failing_since > GIVE_UP_SECONDS:
                raise RunError(f"the process of {self.name} has died, and does not come back")
            self._place = None
            self.ready.clear()
            await asyncio.sleep(RETRY_SECONDS)

    async def _host(self) -> None:
        """Run the component in the actor's current process, until that process dies."""
        while True:
            await self._allowed.wait()
            place = await self._handle.locate.remote()
            async with self._signalling:
                if self._condition.dead:
                    continue
                self._place = place
                if self._condition.paused:
                    await self._handle.tie_to_parent.remote()
                    await _send(place, signal.SIGSTOP)
            await self._call(self._handle.set_verbose, is_verbose())
            await self._call(self._handle.use_relay, self._relays.endpoints.get(place.ray_node))
            await self._call(self._handle.start, self.name, self._make, self.connection, self._link)
            if self._place:
                self.ready.set()
            await self._call(self._handle.until_ended)
            self.ready.clear()
            await asyncio.sleep(RESTART_SECONDS / self.connection.speed)

    async def _call(self, method: Any, *arguments: object) -> None:
        """Call the actor's process until it answers or is dead.

        Ray raises the same error for a death as for a connection that a long pause or a cut link has broken.
        """
        while True:
            try:
                await method.remote(*arguments)
                return
            except ActorUnavailableError:
                if not await self._has_survived():
                    raise
            self.impair(self._link)  # these calls may have been lost with the connection
            if not self._condition.paused:
                _in_background(self._handle.resume.remote())

    async def _has_survived(self) -> bool:
        """Return whether the next process to answer for the actor is the one that holds the component."""
        if self._place is None or (self.pid and not psutil.pid_exists(self.pid)):
            return False
        answer = _in_background(self._handle.locate.options(max_task_retries=-1).remote())
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while self._place and not answer.done() and time.monotonic() < deadline:
            await asyncio.wait([answer], timeout=_ANSWER_SECONDS)
            if self._condition.paused:
                deadline = time.monotonic() + GIVE_UP_SECONDS
        return answer.done() and answer.result() == self._place

    def _failure(self, error: RayTaskError) -> RunError:
        if isinstance(error.cause, RunError):
            return RunError(str(error.cause))
        return RunError(f"{self.name} failed: {error.cause!r}")


def _in_background(call: Any) -> asyncio.Future[Any]:
    """Return a future for a call to an actor. Its error may go unread, as the Actor handles a process's death."""
    future: asyncio.Future[Any] = asyncio.wrap_future(call.future())
    future.add_done_callback(lambda done: done.cancelled() or done.exception())
    return future


def _log_lines(fetched: asyncio.Future[list[str]]) -> None:
    if not (fetched.cancelled() or fetched.exception()):
        for line in fetched.result():
            LOG.info("%s", line)


async def _briefly(*calls: Any) -> None:
    """Wait a short while for these calls to an actor."""
    await asyncio.wait([_in_background(call) for call in calls], timeout=_ANSWER_SECONDS)


async def _send(place: Place | None, number: int) -> None:
    """Send a signal to an actor's process, on whichever machine it runs."""
    if place is None:
        return
    with suppress(ProcessLookupError, RayError):  # the process has just died
        if place.machine == machine():
            os.kill(place.pid, number)
        else:
            same_node = NodeAffinitySchedulingStrategy(place.ray_node, soft=False)
            await _signal_there.options(scheduling_strategy=same_node).remote(place.pid, int(number))
