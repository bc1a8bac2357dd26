"""Carries faults out: aims each strike, lifts it in time, and tells the recorder."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from itertools import count

from msgspec.structs import replace

from apiserver.client.clocks.clock import resolve
from apiserver.client.context import Context
from apiserver.model.emulation.fault import Fault
from apiserver.model.samples import Struck
from emulator.chaos.nodes import NodeFaults
from emulator.chaos.stage import Stage, condition_under
from emulator.chaos.targets import Aim, RefusedError, Targets
from emulator.spec.process_names import API_SERVER, ETCD

Announce = Callable[[list[Aim]], Awaitable[None]]
OnStrike = Callable[[int, list[Aim]], None]  # with the strike's number. One that was refused has no aims


class Director:
    def __init__(self, context: Context, stage: Stage, targets: Targets) -> None:
        self._context, self._clock, self._stage, self._targets = context.named("chaos"), context.clock, stage, targets
        self.nodes = NodeFaults(context.client)
        self.strikes: list[Struck] = []
        self._on_process: dict[str, list[Fault]] = defaultdict(list)
        self._on_node: dict[str, list[Fault]] = defaultdict(list)

    async def play(
        self,
        name: str,
        fault: Fault,
        called_off: asyncio.Future[None],
        announce: Announce | None = None,
        first: int = 0,
        on_strike: OnStrike | None = None,
    ) -> None:
        """Until its last strike is over. Raises RefusedError if its first cannot be made.

        `first` is the number of strikes that were made before a restart.
        """
        random, due = self._context.random(f"chaos/{name}/{first}" if first else f"chaos/{name}"), self._clock.now()
        under_way: list[asyncio.Task[None]] = []
        for number in count(first) if fault.times is None else range(first, fault.times):
            if number > first and fault.every:
                due = max(due + fault.every, self._clock.now())
                await self._wait(due, called_off, background=fault.times is None)
            if called_off.done():
                break
            try:
                aims = await self._targets.aim(fault, random)
                self._check(fault, aims)
            except RefusedError as error:
                self._context.log("refused %s %s (%s): %s", fault.verb, fault.target, name, error)
                self.tell(self.new_strike(name, fault.verb, str(fault.target)), refused=str(error))
                if on_strike:
                    on_strike(number, [])
                if number == 0:
                    raise
                continue
            if on_strike:
                on_strike(number, aims)
            if announce:
                await announce(aims)
            under_way = [task for task in under_way if not task.done()]
            under_way += [self._clock.spawn(self._strike(name, fault, aim, called_off)) for aim in aims]
        await asyncio.gather(*under_way)

    def new_strike(self, name: str, verb: str, target: str) -> int:
        self.strikes.append(Struck(len(self.strikes), name, verb, target, self._clock.now()))
        return len(self.strikes) - 1

    def tell(self, number: int, **news: object) -> None:
        self.strikes[number] = replace(self.strikes[number], **news)
        self._context.client.record(self.strikes[number])

    def tell_all_again(self) -> None:
        """For a recorder that may have missed some of it."""
        for struck in self.strikes:
            self._context.client.record(struck)

    async def note_death(self, victim: str) -> None:
        """Of a process that something else has killed, and that is being restarted."""
        self._context.log("%s was killed from outside, and is being restarted", victim)
        number = self.new_strike("outside", "kill", victim)
        self.tell(number, end=self._clock.now(), processes=[victim], lost_samples=victim not in (API_SERVER, ETCD))
        await self._stage.working(victim)
        self._context.log("%s is back", victim)
        self.tell(number, back=self._clock.now())

    def _check(self, fault: Fault, aims: list[Aim]) -> None:
        for process in (process for aim in aims for process in aim.processes):
            if reason := self._stage.refusal(fault.verb, process):
                raise RefusedError(reason)

    async def _strike(self, name: str, fault: Fault, aim: Aim, called_off: asyncio.Future[None]) -> None:
        clock, number = self._clock, self.new_strike(name, fault.verb, str(aim.target))
        self.tell(number, nodes=aim.nodes, processes=aim.processes)
        await self._stage.flush_samples()
        self._context.log("struck with %s %s (%s)", fault.verb, aim.target, name)
        if fault.verb in ("dropWatches", "compact"):
            await self._stage.drop_watches(compact=fault.verb == "compact")
            self.tell(number, end=clock.now(), back=clock.now())
            return
        await self._change(aim, lambda faults: faults.append(fault))
        if aim.handover:  # a standby waits in the background, and the run must not end before it steps in
            clock.call_later(aim.handover, lambda: None)
        await self._wait(None if fault.length is None else self.strikes[number].start + fault.length, called_off)
        self.tell(number, end=clock.now())
        await self._stage.flush_samples()
        self._context.log("lifted %s %s (%s)", fault.verb, aim.target, name)
        await self._change(aim, lambda faults: faults.remove(fault))
        for process in aim.processes:
            await self._stage.working(process)
            self._context.log("%s is back", process)
        self.tell(number, back=clock.now())

    async def _change(self, aim: Aim, change: Callable[[list[Fault]], None]) -> None:
        for process in aim.processes:
            change(self._on_process[process])
            await self._stage.put(process, condition_under(self._on_process[process]))
        for node in aim.nodes:
            change(self._on_node[node])
        if aim.nodes:
            await self.nodes.put({node: list(self._on_node[node]) for node in aim.nodes})

    async def _wait(self, until: float | None, called_off: asyncio.Future[None], background: bool = False) -> None:
        due: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        timer = None if until is None else self._clock.call_at(until, resolve, due, None, background=background)

        def cut_short(_: object) -> None:
            resolve(due, None)

        called_off.add_done_callback(cut_short)
        await due
        called_off.remove_done_callback(cut_short)
        if timer:
            timer.cancel()
