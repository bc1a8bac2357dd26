"""Plays the faults of the scenario's timeline. After a restart, each fault goes on from where it was."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from apiserver.client.clocks.clock import Clock
from apiserver.model.emulation.fault import Fault, Target
from emulator.chaos.injector import FaultInjector, OnStrike
from emulator.chaos.targets import RefusedError, ResolvedTarget
from emulator.checkpoints import Checkpoints
from emulator.spec.timeline import Step

_Strike = tuple[str, str, float | None]  # the target's kind and name, and its end in scenario time


class TimelineFaults:
    """Schedules the timeline's faults.

    A step's checkpoint holds the number of its strikes so far, and the strikes that were under way at the latest one.
    """

    def __init__(self, clock: Clock, injector: FaultInjector, checkpoints: Checkpoints, timeline: list[Step]) -> None:
        self._clock, self._injector, self._checkpoints = clock, injector, checkpoints
        self._steps = [(checkpoints.name_of_step(index), step) for index, step in enumerate(timeline) if step.fault]
        self._under_way = {
            key: self._unfinished([tuple(each) for each in checkpoints.get(key).get("underWay", ())])
            for key, _ in self._steps
        }

    def still_struck(self) -> list[Target]:
        """Return the targets of the strikes from before the restart that are not over."""
        return [Target(kind, name) for strikes in self._under_way.values() for kind, name, _ in strikes]

    def start(self) -> None:
        checkpoints = self._checkpoints
        for key, step in self._steps:
            fault, saved = step.fault, checkpoints.get(key)
            assert fault
            for kind, name, end in self._under_way[key]:
                length = None if end is None else checkpoints.on_clock(end)
                rest = replace(fault, target=Target(kind, name), length=length, every=None, times=1)
                self._play_at(0.0, step.name, rest)
            strikes = saved.get("strikes", 0)
            if not saved.get("refused") and (fault.times is None or strikes < fault.times):
                due = max(0.0, checkpoints.due(key, step.at + strikes * (fault.every or 0.0)))
                record = partial(self._record, key, fault) if checkpoints.are_kept else None
                self._play_at(due, step.name, fault, strikes, record)

    def _play_at(self, at: float, name: str, fault: Fault, first: int = 0, on_strike: OnStrike | None = None) -> None:
        async def play() -> None:
            never_called_off = asyncio.get_running_loop().create_future()
            with suppress(RefusedError):  # the result records the refusal
                await self._injector.play(name, fault, never_called_off, first=first, on_strike=on_strike)

        self._clock.call_at(at, lambda: self._clock.spawn(play()))

    def _record(self, key: str, fault: Fault, number: int, targets: list[ResolvedTarget]) -> None:
        end = None if fault.length is None else self._checkpoints.now() + fault.length
        self._under_way[key] = self._unfinished(
            [*self._under_way[key], *((*resolved.target, end) for resolved in targets)]
        )
        refused = number == 0 and not targets  # a refused first strike ends the fault
        under_way = list(map(list, self._under_way[key]))
        self._checkpoints.save(key, strikes=number + 1, underWay=under_way, refused=refused)

    def _unfinished(self, strikes: list[_Strike]) -> list[_Strike]:
        now = self._checkpoints.now()
        return list(dict.fromkeys(strike for strike in strikes if strike[2] is None or strike[2] > now))
