"""One scenario's cluster on the real clock: its API server, its actors, and the scenario's own part."""

import asyncio
from collections.abc import Awaitable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec import convert
from msgspec.structs import replace

from apiserver.client.client import Latency
from apiserver.client.http import HttpClient
from apiserver.client.real_clock import RealClock
from apiserver.model import wire
from emulator.measure.recorder import Progress
from emulator.measure.result import Result
from emulator.runtime.cast import Player, plan_of, processes_of
from emulator.runtime.children import Child
from emulator.runtime.errors import RunError
from emulator.runtime.host import Connection, Host
from emulator.runtime.referee import Referee
from emulator.runtime.virtual import OnProgress
from emulator.scenario.scenario import Scenario

if TYPE_CHECKING:
    from emulator.runtime.actors import Actors

T = TypeVar("T")

_POLL_SECONDS = 0.25


class LiveCluster:
    def __init__(self, scenario: Scenario, url: str, speed: float, actors: "Actors", children: list[Child]) -> None:
        self._scenario, self._actors, self._children = scenario, actors, children
        self._connection = Connection(url, scenario.seed, speed, scenario.latency)
        self._client = HttpClient(url, RealClock(lambda _: None, speed), Latency(0.0, 0.0))
        self._player, self._referee = Host(), Referee(scenario)
        self._ends_by_itself = True

    async def start(self, ends_by_itself: bool) -> None:
        self._ends_by_itself = ends_by_itself
        await self._while_all_live(self._set_up())

    async def play(self, on_progress: OnProgress) -> Result:
        """To the scenario's end or, if the cluster does not end by itself, until cancelled."""
        ended_by = await self._while_all_live(self._follow(on_progress))
        return await self.conclude(ended_by)

    async def conclude(self, ended_by: str) -> Result:
        await self._stop_components()  # first, so that their last samples count
        result = await self._while_all_live(self._result("?idle" if ended_by == "idle" else ""))
        return self._referee.conclude(result, ended_by)

    async def close(self) -> None:
        await self._stop_components()
        self._client.clock.close()
        await self._client.close()

    async def _set_up(self) -> None:
        scenario, client = self._scenario, self._client
        plan = plan_of(scenario, "real")
        await client.ask("POST", wire.PLAN, plan if self._ends_by_itself else replace(plan, until=None))
        for reply in await asyncio.gather(*map(client.send, scenario.setup)):
            if not reply.ok and reply.code != 409:  # it is there from an earlier start on the same data
                raise RunError(reply.body["message"])
        await self._actors.start(processes_of(scenario), self._connection)
        await self._player.start(partial(Player, scenario=scenario), self._connection)
        client.clock.start((await client.ask("POST", wire.CLOCK))["epoch"])

    async def _follow(self, on_progress: OnProgress) -> str:
        clock, referee = self._client.clock, self._referee
        until = self._scenario.duration if self._ends_by_itself else None
        quiet_since: Progress | None = None
        while True:
            look = referee.next_look()
            due = min((time for time in (look, until) if time is not None), default=float("inf"))
            await asyncio.sleep(min(_POLL_SECONDS, (due - clock.now()) / clock.speed + 0.001))
            if look is not None and clock.now() >= look:
                referee.look(look, await self._result(""))
                continue
            playing = await self._player.is_busy()
            busy = await self._actors.any_busy() or playing
            on_progress(progress := convert(await self._client.ask("GET", wire.PROGRESS), Progress))
            if until is not None and progress.now >= until:
                return "duration"
            if until is None and self._ends_by_itself:
                referee.check_progress(progress, not playing)
                # News may be on its way to a component that looks idle, so it takes two quiet looks.
                if not busy and look is None and quiet_since and quiet_since.last_change == progress.last_change:
                    return "idle"
                quiet_since = None if busy else progress

    async def _result(self, query: str) -> Result:
        return Result(**await self._client.ask("GET", wire.RESULT + query))

    async def _stop_components(self) -> None:
        await asyncio.gather(self._player.stop(), self._actors.stop())

    async def _while_all_live(self, work: Awaitable[T]) -> T:
        """Clients retry for ever, so the death of etcd or the API server has to be looked for."""
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                await asyncio.wait([task], timeout=_POLL_SECONDS)
                if task.done() and isinstance(task.exception(), ConnectionError):
                    await asyncio.sleep(_POLL_SECONDS)  # a process closes its sockets before it ends
                if failure := next(filter(None, (child.failure() for child in self._children)), None):
                    raise RunError(failure)
            return await task
        except ConnectionError as error:
            raise RunError(str(error)) from None
        finally:
            task.cancel()
