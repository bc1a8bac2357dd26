"""Applies faults to the processes of a live run."""

import asyncio
import logging
import signal
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from apiserver.client.transports.http import HttpClient
from apiserver.client.transports.link import HEALTHY, Condition
from apiserver.client.transports.server_faults import ROUTE, ServerFaults
from apiserver.model.errors import ApiError
from apiserver.model.kinds import NAMESPACES
from apiserver.model.requests import Request
from apiserver.model.run_errors import RunError
from apiserver.storage.store import ONLY_DELETES, WAITING, WARNING
from emulator.chaos.stage import seen_through
from emulator.runtime.ray.host import Host
from emulator.runtime.system.children import Child
from emulator.spec.process_names import API_SERVER, ETCD

if TYPE_CHECKING:
    from emulator.runtime.ray.actors import Actors

_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 1.0
_NEED_THE_PROCESS = ("kill", "pause", "partition", "delay")


class LiveStage:
    """The processes of a live run. A kill is SIGKILL and a pause is SIGSTOP, so the run must own the process."""

    def __init__(self, client: HttpClient, actors: "Actors", player: Host, children: list[Child]) -> None:
        self._client, self._actors, self._player = client, actors, player
        self._children = {ETCD if child.name == ETCD else API_SERVER: child for child in children}
        self._conditions: dict[str, Condition] = defaultdict(Condition)
        self._has_etcd = False
        self._ordering = asyncio.Lock()
        self.on_death: Callable[[str], None] | None = None  # set once the run has begun

    @property
    def owns_server(self) -> bool:
        return API_SERVER in self._children

    @property
    def server_answers(self) -> bool:
        server, condition = self._children.get(API_SERVER), self._conditions[API_SERVER]
        return not (condition.dead or condition.paused or (server and server.process.poll() is not None))

    def waiting_notice(self) -> str | None:
        """Return the API server's notice that it is waiting for another server to leave etcd, if it has written one."""
        server = self._children.get(API_SERVER)
        return said if server and (said := server.last_line()).endswith(WAITING) else None

    async def start(self) -> None:
        self._has_etcd = (await self._client.ask("POST", ROUTE, ServerFaults()))["etcd"]

    def refusal(self, verb: str, victim: str) -> str | None:
        if victim not in (API_SERVER, ETCD):
            return None if victim in self._actors.by_name else f"{victim} is not a process that this run started"
        if verb not in _NEED_THE_PROCESS:
            return None
        if victim == ETCD and not self._has_etcd:
            return "there is no etcd: this cluster keeps its objects in memory"
        if victim not in self._children:
            return f"this run does not own {'etcd' if victim == ETCD else 'the API server'}: somebody else started it"
        if verb == "kill" and not self._has_etcd:
            return "the API server keeps its objects in memory, and would lose them all. Use --store etcd"
        return None

    async def flush_samples(self) -> None:
        if self.server_answers:  # the flush is not cancelled when it is late, or the samples would be lost
            await asyncio.wait([self._client.clock.spawn(self._client.flush_samples())], timeout=_ANSWER_SECONDS)

    async def put(self, victim: str, condition: Condition) -> None:
        before, self._conditions[victim] = self._conditions[victim], condition
        if actor := self._actors.by_name.get(victim):
            actor.impair(seen_through(condition, self._conditions[API_SERVER]))
            return await actor.put(condition)
        if child := self._children.get(victim):
            _signal(child, before, condition)
        if victim == API_SERVER and (link := seen_through(HEALTHY, condition)) != seen_through(HEALTHY, before):
            await self._player.impair(link)
            for name, actor in self._actors.by_name.items():
                actor.impair(seen_through(self._conditions[name], condition))
        return await self._order_briefly()

    async def working(self, victim: str) -> None:
        while self._conditions[victim].dead or self._conditions[victim].paused:
            await asyncio.sleep(_POLL_SECONDS)
        if actor := self._actors.by_name.get(victim):
            await actor.ready.wait()
            return
        while (child := self._children.get(victim)) and not await asyncio.to_thread(child.answers):
            await asyncio.sleep(_POLL_SECONDS)
        await self._client.send(Request("get", NAMESPACES, "", "default"))

    async def drop_watches(self, compact: bool) -> None:
        await self._order_briefly(drop_watches=True, compact=compact)

    async def heal_servers(self) -> None:
        """Lift all faults on etcd and the API server, so that the result can be fetched at the end of a run."""
        for victim in (ETCD, API_SERVER):
            if self._conditions[victim] != HEALTHY:
                await self.put(victim, HEALTHY)

    def check_children(self) -> None:
        """Restart etcd or the API server if it was killed from outside. Raise RunError if it ended in any other way."""
        self._relay_warnings()
        for victim, child in self._children.items():
            if (failure := child.failure()) and not self._conditions[victim].dead:
                if child.process.returncode != -signal.SIGKILL or not self._has_etcd or not self.on_death:
                    raise RunError(failure)
                _signal(child, Condition(dead=True), self._conditions[victim])
                self._client.clock.spawn(self._order())
                self.on_death(victim)

    def _relay_warnings(self) -> None:
        """Show the user the API server's warnings about the store. The rest of its output stays in its log file."""
        if self._has_etcd and (server := self._children.get(API_SERVER)):
            for line in server.new_lines():
                if ONLY_DELETES in line and not self.on_death:  # there is no kubeconfig until the cluster is up
                    line += f". The start may have to wait for that. The API is at {self._client.url} meanwhile"
                if line.startswith(WARNING):
                    logging.getLogger(__name__).warning(line)

    async def _order_briefly(self, drop_watches: bool = False, compact: bool = False) -> None:
        """Start sending the orders, and wait a short while for the server to accept them."""
        ordering = self._client.clock.spawn(self._order(drop_watches, compact))
        if self.server_answers:
            await asyncio.wait([ordering], timeout=_ANSWER_SECONDS)

    async def _order(self, drop_watches: bool = False, compact: bool = False) -> None:
        """Tell the API server which faults to emulate, as soon as it listens. Kills and pauses are left to signals."""
        async with self._ordering:
            while True:
                server, store = (seen_through(self._conditions[victim], HEALTHY) for victim in (API_SERVER, ETCD))
                with suppress(ConnectionError, ApiError):
                    if self.server_answers:
                        await self._client.ask("POST", ROUTE, ServerFaults(server, store, drop_watches, compact))
                        return
                await asyncio.sleep(_POLL_SECONDS)


def _signal(child: Child, before: Condition, now: Condition) -> None:
    """Kill, restart, pause or resume the child, as the change in its condition requires."""
    if now.dead:
        return child.kill()
    if before.dead:
        child.start()
    if now.paused or before.paused:
        child.process.send_signal(signal.SIGSTOP if now.paused else signal.SIGCONT)
    return None
