"""Mesos' hierarchical DRF allocator. A scheduler is a role, a replica a framework, and a node an agent."""

from collections import Counter, defaultdict
from math import floor

import numpy as np

from apiserver.client.clocks.clock import Timer
from apiserver.client.context import Context
from apiserver.model.apis.offer import terms_of
from apiserver.model.core.gpu_allocation import demand
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held
from apiserver.model.objects import Obj
from apiserver.model.values.quantity import Resources, add_resources
from apiserver.model.values.randomness import stable_hash
from schedulers.cell import Mask, Rows
from schedulers.concurrency.offers import drf
from schedulers.concurrency.offers.allocator import Allocator, Amounts, Lock
from schedulers.concurrency.offers.offer_filters import OfferFilters
from schedulers.settings import Offers, Replica, job_or_gang


class MesosAllocator(Allocator):
    """Allocates on each multiple of the interval, and at once after a revive or a change to an agent.

    A framework without an ask is suppressed. Rounds in which nothing could be offered are left out.
    """

    def __init__(self, context: Context, settings: Offers, replicas: list[Replica]) -> None:
        super().__init__(context, settings, replicas)
        self._shuffler = np.random.default_rng(self.random.getrandbits(64))
        self._filters: dict[str, OfferFilters] = defaultdict(lambda: OfferFilters(settings.interval))  # by replica
        self._used_by_replica: dict[str, Resources] = defaultdict(dict)
        self._allocations: Counter[str] = Counter()  # by replica
        self._role_allocations: Counter[str] = Counter()
        self._round: tuple[float, Timer] | None = None
        self._candidates: set[int] | None = set()  # the rows of the allocation that is due now; None for all
        self._is_due = False
        # The last offer of all the room, kept until an ordinary allocation has followed its answer.
        self._last_whole: Lock | None = None

    def plan_round(self) -> None:
        if self.asks:
            self._plan_round_after(self.context.clock.now())

    def asked(self, ask: Obj) -> None:
        terms = terms_of(ask)
        self._filters[ask["spec"]["replica"]].follow(terms)
        if terms.revive or terms.whole:
            self._allocate_now()
        else:
            self.plan_round()

    def unlocked(self, name: str, lock: Lock) -> None:
        if not (lock.is_reservation or lock.timed_out):
            self._decline_the_rest(name, lock)
        if self._asks_for_all():
            self._allocate_now()
        else:
            self.plan_round()

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        if new:
            row = self.cell.by_name[new.name].row
            for filters in self._filters.values():
                filters.clear_agent(row)
            if self.asks:
                self._allocate_now(row)
                self.plan_round()

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        super().placed_pod_changed(old, new)
        if new and not old and (replicas := self.replicas_under.get(new.shape.scheduler)):
            for lock in self.locks.values():
                if lock.scheduler == replicas[0].scheduler.name and not lock.is_reservation:
                    lock.launched.append(new)

    def charge(self, pod: Pod, times: int) -> None:
        super().charge(pod, times)
        replicas = self.replicas_under.get(pod.shape.scheduler, [])
        if len(replicas) > 1 and replicas[0].scheduler.sharded:
            owner = replicas[replicas[0].shard_of(job_or_gang(pod))]
            add_resources(self._used_by_replica[owner.name], held(pod), times)

    def _decline_the_rest(self, name: str, lock: Lock) -> None:
        """Add a filter for the room that the answer to an offer has left unused."""
        for pod in lock.launched:
            row = self.cell.by_name[pod.node].row
            index = int(lock.rows.searchsorted(row))
            if index < len(lock.rows) and lock.rows[index] == row:
                for resource, amount in demand(pod).items():
                    if resource in lock.amounts:
                        lock.amounts[resource][index] -= amount
        filters, now = self._filters[lock.replica], self.context.clock.now()
        filters.expire(now)
        filters.add(name, lock.rows, lock.amounts, now)
        for terms in (terms_of(ask) for ask in self.asks.values() if ask["spec"]["replica"] == lock.replica):
            filters.follow(terms)  # the next ask has arrived before the answer's pods did

    def _plan_round_after(self, time: float) -> None:
        interval = self.settings.interval
        when = (floor(time / interval + 1e-9) + 1) * interval if interval else time
        if self._round is None or when < self._round[0]:
            if self._round:
                self._round[1].cancel()
            self._round = when, self.context.clock.call_at(when, self._run_round)

    def _run_round(self) -> None:
        self._round = None
        self._allocate_now()

    def _allocate_now(self, row: int | None = None) -> None:
        """Allocate the row, or all rows, at this instant. All calls of one instant share one allocation."""
        if row is None:
            self._candidates = None
        elif self._candidates is not None:
            self._candidates.add(row)
        if not self._is_due:
            self._is_due = True
            self.context.clock.spawn(self._allocate_once_settled())

    async def _allocate_once_settled(self) -> None:
        await self.context.clock.settle()
        candidates, self._candidates, self._is_due = self._candidates, set(), False
        now = self.context.clock.now()
        for filters in self._filters.values():
            filters.expire(now)
        if self.asks and (free := self.offerable()):
            self._allocate(free, candidates)
        waiting = (self._filters[ask["spec"]["replica"]] for ask in self.asks.values())
        if expiries := [time for filters in waiting for time in filters.expiries()]:
            self._plan_round_after(min(expiries))

    def _asks_for_all(self) -> list[str]:
        return [name for name, ask in self.asks.items() if terms_of(ask).whole]

    def _allocate(self, free: Amounts, candidates: set[int] | None) -> None:
        """Fill the asks. Asks for all the room alternate with ordinary ones, so that neither kind starves."""
        whole = self._asks_for_all()
        ordinary = [name for name in self.asks if name not in whole]
        agents = free["pods"].nonzero()[0]
        if whole and not (self._last_whole and ordinary):
            if all(lock.is_reservation for lock in self.locks.values()):
                first = min(whole, key=lambda name: self.dominant_share(self.asks[name]["spec"]["scheduler"]))
                self._last_whole = self._offer(first, agents, free)
            return
        if candidates is not None:
            agents = agents[np.isin(agents, list(candidates))]
        elif self._last_whole not in self.locks.values():
            self._last_whole = None
        for name, rows in self._divide(ordinary, agents, free).items():
            if len(rows):
                self._offer(name, rows, free)
        if whole and not self._last_whole:
            self._allocate_now()

    def _offer(self, name: str, rows: Rows, free: Amounts) -> Lock:
        lock = self.grant(name, rows, free)
        self._allocations[lock.replica] += len(rows)
        self._role_allocations[lock.scheduler] += len(rows)
        return lock

    def _divide(self, asks: list[str], agents: Rows, free: Amounts) -> dict[str, Rows]:
        """Divide the agents among the asks by DRF, and return each ask's rows in ascending order."""
        filtered = {name: self._filters[self.asks[name]["spec"]["replica"]].filtered(free) for name in asks}
        filtered = {name: mask for name, mask in filtered.items() if not mask[agents].all()}
        if len(filtered) < 2:
            return {name: agents[~mask[agents]] for name, mask in filtered.items()}
        capacity = self.capacity()
        roles, frameworks = self._sorters(filtered, capacity)
        agents = self._shuffler.permutation(agents[~np.logical_and.reduce(list(filtered.values()))[agents]])
        shares = np.zeros((len(agents), len(capacity)))
        for index, (resource, total) in enumerate(capacity.items()):
            shares[:, index] = free[resource][agents] / total
        drf.allocate(roles, zip(agents.tolist(), shares.tolist(), strict=True))
        return {name: np.sort(np.array(framework.offered, np.intp)) for name, framework in frameworks.items()}

    def _sorters(
        self, filtered: dict[str, Mask], capacity: Resources
    ) -> tuple[list[drf.Role], dict[str, drf.Framework]]:
        def shares(amounts: Resources) -> list[float]:
            return [amounts.get(resource, 0) / total for resource, total in capacity.items()]

        roles: dict[str, drf.Role] = {}
        frameworks: dict[str, drf.Framework] = {}
        for name, mask in filtered.items():
            role, replica = self.asks[name]["spec"]["scheduler"], self.asks[name]["spec"]["replica"]
            if role not in roles:
                roles[role] = drf.Role(shares(self.held_by(role)), self._role_allocations[role], self._rank(role))
            amounts = dict(self._used_by_replica[replica])
            for lock in self.locks.values():
                if lock.replica == replica:
                    add_resources(amounts, lock.totals())
            framework = drf.Framework(shares(amounts), self._allocations[replica], self._rank(replica), mask.tolist())
            roles[role].frameworks.append(framework)
            frameworks[name] = framework
        return list(roles.values()), frameworks

    def _rank(self, name: str) -> int:
        """Return the last tie-breaker. Mesos uses the name, but names are arbitrary here, so the seed decides."""
        return stable_hash(f"{self.context.seed}/rank/{name}")
