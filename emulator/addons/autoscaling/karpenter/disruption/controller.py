"""The disruption loop: it tries each method in turn, and starts over after any that finds a command."""

import math
from collections import Counter
from collections.abc import Callable

from emulator.addons.autoscaling.karpenter.api.kinds import DRIFTED, EMPTY_NODE, UNDERUTILIZED
from emulator.addons.autoscaling.karpenter.cluster import Cluster
from emulator.addons.autoscaling.karpenter.disruption.budgets import affordable, allowances, next_lapse
from emulator.addons.autoscaling.karpenter.disruption.candidates import Candidate, candidates_for
from emulator.addons.autoscaling.karpenter.disruption.consolidation import Consolidation
from emulator.addons.autoscaling.karpenter.disruption.queue import Queue
from emulator.addons.autoscaling.karpenter.disruption.simulation import Command, Simulator
from emulator.addons.autoscaling.karpenter.evictability import DISRUPTED, protected_until
from emulator.addons.autoscaling.karpenter.launching import unplanned
from emulator.addons.autoscaling.karpenter.scheduling.scheduler import Results
from emulator.addons.autoscaling.ticker import Ticker

_POLLING_SECONDS = 10.0
_VALIDATION_SECONDS = 15.0


class Disruption:
    """Removes empty nodes, then drifted ones, then several underused ones at once, then a single one."""

    def __init__(self, cluster: Cluster, queue: Queue) -> None:
        self._cluster, self._queue, self._clock = cluster, queue, cluster.clock
        self._ticker = Ticker(cluster.clock, cluster.caches, _POLLING_SECONDS, self._scan)
        self.wake = self._ticker.wake
        cluster.listeners.append(self.wake)

    async def _scan(self, now: float) -> None:
        await self._remove_stale_taints()
        while commands := (
            await self._emptiness()
            or self._static_drift()
            or self._drift()
            or await self._consolidation(Consolidation.of_several)
            or await self._consolidation(Consolidation.of_one)
        ):
            for command in commands:
                self._queue.start(command)
        self._plan_next_scan()

    async def _remove_stale_taints(self) -> None:
        """A restart forgets the commands that were waiting."""
        cluster = self._cluster
        for name, machine in list(cluster.machines.items()):
            if (node := cluster.caches.nodes.get(name)) and DISRUPTED in node.taints and not machine.is_deleting:
                await cluster.cloud.set_taint(name, DISRUPTED._asdict(), False)

    def _plan_next_scan(self) -> None:
        """Wake when time alone may lift a block."""
        cluster, now, unix_now = self._cluster, self._clock.now(), self._clock.unix_time()
        machines = cluster.machines.values()
        waits = (at for each in machines for at in (each.nominated_until, cluster.settled_at(each)) if at > now)
        self.wake(min(waits, default=math.inf))
        lapses = [next_lapse(pool, unix_now) for pool in cluster.pools.values()]
        lapses += (at for each in machines for at in map(protected_until, cluster.pods_on(each.name)) if at > unix_now)
        self.wake(cluster.clock_time(min(lapses, default=math.inf)), background=True)

    async def _still_valid(self, chosen: list[Candidate], reason: str) -> list[Candidate]:
        """Wait, and return those of the chosen that are still candidates and within their budgets."""
        await self._clock.sleep(_VALIDATION_SECONDS)
        self.wake()
        machines = {each.machine for each in chosen}
        again = (each for each in candidates_for(self._cluster, reason) if each.machine in machines)
        return list(affordable(self._cluster, again, reason))

    async def _emptiness(self) -> list[Command]:
        chosen = list(affordable(self._cluster, candidates_for(self._cluster, EMPTY_NODE), EMPTY_NODE))
        valid = await self._still_valid(chosen, EMPTY_NODE) if chosen else []
        return [Command(EMPTY_NODE, valid)] if valid else []

    def _static_drift(self) -> list[Command]:
        """Each node gets one replacement, whatever its pods are. None does while its pool has too many nodes."""
        cluster, commands, added = self._cluster, [], Counter[str]()
        if not cluster.options.static_capacity:
            return []
        for each in affordable(cluster, candidates_for(cluster, DRIFTED), DRIFTED):
            pool, template = each.pool, cluster.templates()[each.pool.name]
            if pool.replicas is None or not template.options:
                continue
            machines = cluster.machines_of(pool.name)
            is_within_limit = len(machines) + added[pool.name] < pool.limits.get("nodes", math.inf)
            if is_within_limit and sum(not machine.is_terminating for machine in machines) <= pool.replicas:
                added[pool.name] += 1
                commands.append(Command(DRIFTED, [each], Results([unplanned(template)], {})))
        return commands

    def _drift(self) -> list[Command]:
        cluster = self._cluster
        drifted = [each for each in candidates_for(cluster, DRIFTED) if each.pool.replicas is None]
        allowed, simulator = allowances(cluster, DRIFTED) if drifted else {}, None
        for each in (each for each in drifted if allowed[each.pool.name]):
            simulator = simulator or Simulator(cluster)
            if isinstance(results := simulator.without([each], consolidates=False), Results):
                return [Command(DRIFTED, [each], results)]
            cluster.event(each.node.raw, "DisruptionBlocked", results)
        return []

    async def _consolidation(self, search: Callable[[Consolidation], Command | None]) -> list[Command]:
        cluster = self._cluster
        if not (command := search(Consolidation(cluster, candidates_for(cluster, UNDERUTILIZED)))):
            return []
        if len(valid := await self._still_valid(command.candidates, UNDERUTILIZED)) < len(command.candidates):
            return []
        again, planned = Simulator(cluster).without(valid, consolidates=True), command.results.planned
        if isinstance(again, str) or len(again.planned) != len(planned):
            return []
        for before, after in zip(planned, again.planned, strict=True):
            is_same_pool = before.template.pool == after.template.pool
            if not (is_same_pool and {each.offer for each in before.options} <= {each.offer for each in after.options}):
                return []
            before.node = after.node  # another node may have taken the name meanwhile
        return [command._replace(results=again._replace(planned=planned))]
