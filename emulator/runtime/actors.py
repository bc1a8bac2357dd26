"""Hosts as Ray actors, each in a process of its own. Import this only inside `ray_cluster`."""

import asyncio
from typing import Any

import ray

from emulator.runtime.errors import RunError
from emulator.runtime.host import Connection, Host
from schedulers.deployment import Processes

# With any CPU asked for, more actors than cores would never start.
_HostActor: Any = ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(Host)


class Actors:
    def __init__(self) -> None:
        self._pool: list[Any] = []
        self._by_name: dict[str, Any] = {}

    async def start(self, processes: Processes, connection: Connection) -> None:
        self._pool += [_HostActor.remote() for _ in range(len(processes) - len(self._pool))]
        self._by_name = dict(zip(processes, self._pool, strict=False))
        await self._all({name: self._by_name[name].start.remote(make, connection) for name, make in processes.items()})

    async def any_busy(self) -> bool:
        return any(await self._all({name: actor.is_busy.remote() for name, actor in self._by_name.items()}))

    async def stop(self) -> None:
        stopping, self._by_name = [actor.stop.remote() for actor in self._by_name.values()], {}
        await asyncio.gather(*stopping, return_exceptions=True)

    @staticmethod
    async def _all(calls: dict[str, Any]) -> list[Any]:
        answers = await asyncio.gather(*calls.values(), return_exceptions=True)
        for name, answer in zip(calls, answers, strict=True):
            if isinstance(answer, ray.exceptions.RayTaskError):
                raise RunError(f"{name} failed: {answer.cause!r}") from answer
            if isinstance(answer, BaseException):
                raise RunError(f"the process of {name} has died") from answer
        return answers
