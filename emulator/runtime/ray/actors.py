"""Runs each component in a Ray actor, which is a process of its own. Import this module only inside `ray_cluster`."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any, NamedTuple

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
from emulator.runtime.layout import relayed_nodes
from emulator.runtime.log import is_verbose
from emulator.runtime.options import LiveOptions
from emulator.runtime.ray.cluster import own_node_check
from emulator.runtime.ray.host import Connection, Host
from emulator.runtime.ray.relays import Relays
from emulator.runtime.ray.start import one_line
from emulator.runtime.system.children import die_with_parent
from schedulers.model import Make, Processes

_RETRY_SECONDS = 0.05
_LOG_SECONDS = 0.1  # between fetches of an actor's log
_ANSWER_SECONDS = 2.0
_STOP_SECONDS = 20.0
_GIVE_UP_SECONDS = 180.0  # on an actor that Ray does not bring back, or that dies at every start


class _Place(NamedTuple):
    """Where an actor's process runs."""

    pid: int
    machine: str
    ray_node: str


class HostActor(Host):
    """The Host inside a Ray actor's process. It keeps its component's log until the command's process fetches it."""

    def __init__(self) -> None:
        super().__init__()
        self._records: SimpleQueue[logging.LogRecord] = SimpleQueue()
        LOG.addHandler(QueueHandler(self._records))
        LOG.propagate = False

    async def set_verbose(self, verbose: bool) -> None:
        LOG.setLevel(logging.INFO if verbose else logging.WARNING)

    async def take_log(self) -> list[str]:
        """Return the lines that have been logged since the last call."""
        return [self._records.get().getMessage() for _ in range(self._records.qsize())]

    async def locate(self) -> _Place:
        return _Place(os.getpid(), machine(), ray.get_runtime_context().get_node_id())

    async def signal_itself(self, number: int) -> None:
        os.kill(os.getpid(), number)

    async def tie_to_parent(self) -> None:
        """Make this process die with its parent. A paused actor could not notice by itself that Ray has gone."""
        die_with_parent()


# If actors asked for CPUs, those beyond the number of cores would never start.
# Ray places an actor that asks for no resource at random, whatever its soft affinity, so each asks for one byte.
_RemoteHost: Any = ray.remote(num_cpus=0, memory=1, max_restarts=-1)(HostActor)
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
        self._place: _Place | None = None  # set while a process holds the component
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
            elif time.monotonic() - self._failing_since > _GIVE_UP_SECONDS:
                raise RunError(f"the process of {self.name} has died, and does not come back")
            self._place = None
            self.ready.clear()
            await asyncio.sleep(_RETRY_SECONDS)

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
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while self._place and not answer.done() and time.monotonic() < deadline:
            await asyncio.wait([answer], timeout=_ANSWER_SECONDS)
            if self._condition.paused:
                deadline = time.monotonic() + _GIVE_UP_SECONDS
        return answer.done() and answer.result() == self._place

    def _failure(self, error: RayTaskError) -> RunError:
        if isinstance(error.cause, RunError):
            return RunError(str(error.cause))
        return RunError(f"{self.name} failed: {error.cause!r}")


class Actors:
    """The session's pool of Ray actors, which serve one run after another."""

    def __init__(self, options: LiveOptions) -> None:
        self.options, self.cores = options, int(ray.cluster_resources().get("CPU", 0))
        self._pool: list[Any] = []
        self._placements: list[str] = []  # the Ray node of each actor in the pool
        self._relays = Relays(self._relay_started)
        self._check_own_node = own_node_check() if options.ray_address else lambda: None
        self.by_name: dict[str, Actor] = {}

    def prepare(self, count: int) -> None:
        """Grow the pool to `count` actors. This returns at once, though their processes take seconds to start."""
        nodes = _nodes_for_actors()
        for index in range(len(self._pool), count):  # round robin, as Ray's SPREAD may put all actors on one node
            self._placements.append(nodes[index % len(nodes)])
            there = NodeAffinitySchedulingStrategy(self._placements[-1], soft=True)
            self._pool.append(_RemoteHost.options(scheduling_strategy=there).remote())

    async def start(self, processes: Processes, connection: Connection, on_death: Callable[[str], None]) -> None:
        """Start each component in an actor, and return once all of them are ready."""
        self.prepare(len(processes))
        relayed = relayed_nodes(self.options.relays, self._placements[: len(processes)], self.cores)
        await self._relays.start(relayed, connection.server)
        self.by_name = {
            name: Actor(name, handle, make, connection, on_death, self._relays)
            for (name, make), handle in zip(processes.items(), self._pool, strict=False)
        }
        located, deadline = 0, time.monotonic() + _GIVE_UP_SECONDS
        while not all(actor.ready.is_set() for actor in self.by_name.values()):
            waiting = [name for name, actor in self.by_name.items() if not actor.has_process]
            if len(processes) - len(waiting) > located:
                located, deadline = len(processes) - len(waiting), time.monotonic() + _GIVE_UP_SECONDS
            elif waiting and time.monotonic() > deadline:
                raise RunError(f"Ray has not started a process for {waiting[0]} within {_GIVE_UP_SECONDS:g} s")
            done, _ = await asyncio.wait(
                [actor.task for actor in self.by_name.values()], timeout=_RETRY_SECONDS, return_when="FIRST_COMPLETED"
            )
            for task in done:
                task.result()

    def begin(self, epoch: float) -> None:
        """Note when the run began, so that a component that is restarted later finds its clock running."""
        for actor in self.by_name.values():
            actor.connection = actor.connection._replace(epoch=epoch)

    def pids(self) -> dict[str, int]:
        """Return, by component, the process IDs of the actors that run on this machine now."""
        return {name: actor.pid for name, actor in self.by_name.items() if actor.pid}

    async def any_busy(self) -> bool:
        self._check_own_node()
        return any(await asyncio.gather(*(actor.is_busy() for actor in self.by_name.values())))

    async def stop(self) -> None:
        stopping, self.by_name = self.by_name.values(), {}
        await asyncio.gather(*(actor.stop() for actor in stopping))
        await self._relays.stop()

    def _relay_started(self, ray_node: str, relay: Endpoint) -> None:
        for actor in self.by_name.values():
            actor.use_relay(ray_node, relay)


def _nodes_for_actors() -> list[str]:
    """Return the IDs of the live Ray nodes that offer CPUs, or of all that take actors if none does."""
    alive = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("memory")]  # type: ignore[no-untyped-call]
    return [node["NodeID"] for node in [node for node in alive if node["Resources"].get("CPU")] or alive]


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


async def _send(place: _Place | None, number: int) -> None:
    """Send a signal to an actor's process, on whichever machine it runs."""
    if place is None:
        return
    with suppress(ProcessLookupError, RayError):  # the process has just died
        if place.machine == machine():
            os.kill(place.pid, number)
        else:
            same_node = NodeAffinitySchedulingStrategy(place.ray_node, soft=False)
            await _signal_there.options(scheduling_strategy=same_node).remote(place.pid, int(number))
