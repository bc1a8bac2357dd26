"""Carries faults out: picks each strike's targets, lifts the strike in time, and reports both to the recorder."""

import asyncio
import dataclasses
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
from emulator.chaos.targets import RefusedError, ResolvedTarget, Targets
from emulator.spec.process_names import API_SERVER, ETCD

Announce = Callable[[list[ResolvedTarget]], Awaitable[None]]
# Gets the strike's number and its targets; a refused strike has none.
OnStrike = Callable[[int, list[ResolvedTarget]], None]


class FaultInjector:
    """Applies faults to processes and nodes. Faults that overlap on one target are combined."""

    def __init__(self, context: Context, stage: Stage, targets: Targets) -> None:
        self._context, self._clock, self._stage, self._targets = context.named("chaos"), context.clock, stage, targets
        self.nodes = NodeFaults(context.client)
        self.strikes: list[Struck] = []
        self._on_process: dict[str, list[Fault]] = defaultdict(list)
        self._on_node: dict[str, list[Fault]] = defaultdict(list)
        self._on_zone: dict[str, list[Fault]] = defaultdict(list)

    async def play(
        self,
        name: str,
        fault: Fault,
        called_off: asyncio.Future[None],
        announce: Announce | None = None,
        first: int = 0,
        on_strike: OnStrike | None = None,
    ) -> None:
        """Make the fault's strikes, and return when the last is over. Raises RefusedError if the first cannot be made.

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
                targets = await self._targets.resolve(fault, random)
                self._check(fault, targets)
            except RefusedError as error:
                self._context.log("refused %s %s (%s): %s", fault.verb, fault.target, name, error)
                self._report(self._new_strike(name, fault.verb, str(fault.target)), refused=str(error))
                if on_strike:
                    on_strike(number, [])
                if number == 0:
                    raise
                continue
            if on_strike:
                on_strike(number, targets)
            if announce:
                await announce(targets)
            under_way = [task for task in under_way if not task.done()]
            under_way += [self._clock.spawn(self._strike(name, fault, resolved, called_off)) for resolved in targets]
        await asyncio.gather(*under_way)

    def _new_strike(self, name: str, verb: str, target: str) -> int:
        self.strikes.append(Struck(len(self.strikes), name, verb, target, self._clock.now()))
        return len(self.strikes) - 1

    def _report(self, number: int, **fields: object) -> None:
        self.strikes[number] = replace(self.strikes[number], **fields)
        self._context.client.record(self.strikes[number])

    def report_all_again(self) -> None:
        """Send every strike to the recorder again, as it may have missed some while the API server was down."""
        for struck in self.strikes:
            self._context.client.record(struck)

    async def note_death(self, victim: str) -> None:
        """Record as a strike the death of a process that was killed from outside, and wait for its restart."""
        self._context.log("%s was killed from outside, and is being restarted", victim)
        number = self._new_strike("outside", "kill", victim)
        self._report(number, end=self._clock.now(), processes=[victim], lost_samples=victim not in (API_SERVER, ETCD))
        await self._stage.working(victim)
        self._context.log("%s is back", victim)
        self._report(number, back=self._clock.now())

    def _check(self, fault: Fault, targets: list[ResolvedTarget]) -> None:
        for process in (process for resolved in targets for process in resolved.processes):
            if reason := self._stage.refusal(fault.verb, process):
                raise RefusedError(reason)

    async def _strike(
        self, name: str, fault: Fault, resolved: ResolvedTarget, called_off: asyncio.Future[None]
    ) -> None:
        clock, number = self._clock, self._new_strike(name, fault.verb, str(resolved.target))
        self._report(number, nodes=resolved.nodes, processes=resolved.processes)
        await self._stage.flush_samples()
        self._context.log("struck with %s %s (%s)", fault.verb, resolved.target, name)
        if fault.verb in ("dropWatches", "compact"):
            await self._stage.drop_watches(compact=fault.verb == "compact")
            self._report(number, end=clock.now(), back=clock.now())
            return
        fault = dataclasses.replace(fault, target=resolved.target)
        await self._change(resolved, lambda faults: faults.append(fault))
        if resolved.handover:  # a standby waits in the background, and the run must not end before it steps in
            clock.call_later(resolved.handover, lambda: None)
        await self._wait(None if fault.length is None else self.strikes[number].start + fault.length, called_off)
        self._report(number, end=clock.now())
        await self._stage.flush_samples()
        self._context.log("lifted %s %s (%s)", fault.verb, resolved.target, name)
        await self._change(resolved, lambda faults: faults.remove(fault))
        for process in resolved.processes:
            await self._stage.working(process)
            self._context.log("%s is back", process)
        self._report(number, back=clock.now())

    async def _change(self, resolved: ResolvedTarget, change: Callable[[list[Fault]], None]) -> None:
        """Apply `change` to the list of faults on each of the target's processes and nodes, and put the lists into
        effect.
        """
        for process in resolved.processes:
            change(self._on_process[process])
            await self._stage.put(process, condition_under(self._on_process[process]))
        for node in resolved.nodes:
            change(self._on_node[node])
        if resolved.target.kind == "zone":
            change(self._on_zone[resolved.target.name])
            await self.nodes.list_lost_zones(self._on_zone)
        if resolved.nodes:
            await self.nodes.put({node: list(self._on_node[node]) for node in resolved.nodes})

    async def _wait(self, until: float | None, called_off: asyncio.Future[None], background: bool = False) -> None:
        """Wait until the time `until`, or for ever if that is None. Calling the fault off ends the wait."""
        due: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        timer = None if until is None else self._clock.call_at(until, resolve, due, None, background=background)

        def cut_short(_: object) -> None:
            resolve(due, None)

        called_off.add_done_callback(cut_short)
        await due
        called_off.remove_done_callback(cut_short)
        if timer:
            timer.cancel()
