"""The scheduling loop that every engine and model shares: take a view, decide, think, commit, learn."""

import asyncio
import logging
from collections.abc import Awaitable
from functools import partial

from apiserver.client.clocks.clock import Signal, resolve
from apiserver.client.context import LOG, Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Turn
from apiserver.model.transaction import Verdict, bound_node
from schedulers.engine import Host
from schedulers.engines import engine_class
from schedulers.feed import CellFeed, OnPod
from schedulers.model import ReplicaPolicy
from schedulers.process.request_limit import RequestLimit, requests_for
from schedulers.proposal import Place, Proposal, submit_advisory
from schedulers.settings import Replica
from schedulers.view import View

Learned = asyncio.Future[None] | None  # done once the engine has learnt of its commit; None if nothing waits for that

_NO_ANSWERS = Reply(200, ())


class SchedulingLoop:
    """Runs one replica's engine, in the turns that the concurrency model's policy gives it."""

    def __init__(self, context: Context, replica: Replica, feed: CellFeed, policy: ReplicaPolicy) -> None:
        context = context.named(f"scheduler/{replica.name}")
        self._logs = LOG.isEnabledFor(logging.INFO)  # asked once, as the loop is the hottest code of a run
        self._context, self._replica, self._cell, self._policy = context, replica, feed.cell, policy
        self._work = Signal()
        self._taken: set[str] = set()  # the UIDs of this replica's share of the pods
        random = context.random(f"scheduler/{replica.name}")
        self._limit = RequestLimit(context, limit) if (limit := replica.scheduler.limit) else None
        host = Host(context, replica, feed.cell, random, self._work.wake, self._limit.client if self._limit else None)
        self.engine = engine_class(replica.scheduler.engine)(host)
        if self._limit:
            self._limit.scheduler_names = self.engine.scheduler_names()
        self._think_random = context.random(f"thinkTime/{replica.name}")
        sees_all = replica.of == 1 or self.engine.shards_itself
        own: OnPod = self.engine.own_pod_changed if sees_all else self._sharded_pod_changed
        if policy.follows_own_pods:
            own = partial(self._tell_policy_too, own)
        feed.on_pod_of.update(dict.fromkeys(self.engine.scheduler_names(), own))
        feed.on_placed_pod.append(self.engine.placed_pod_changed)
        feed.on_node.append(self.engine.node_changed)
        feed.waiting_for_room += self.engine.waiting_for_room()

    async def run(self) -> None:
        engine, policy, clock = self.engine, self._policy, self._context.clock
        while True:
            while (queued_at := engine.oldest_work()) is None:
                await self._work.wait()
            async with policy.turn(queued_at) as view:
                seen = self._cell.version
                proposals = [] if engine.oldest_work() is None else [await engine.decide(view)]
                if view.serves_whole_queue:
                    await self._decide_the_rest(view, proposals)
                if self._logs:
                    self._log_decisions(proposals)
                await clock.sleep_until(view.time + self._think(view, proposals))
                waits = engine.waits_for_commit or view.serves_whole_queue
                if (answered := self._commit(view, seen, proposals, waits)) is not None:
                    sent_at = clock.now()
                    await answered
                    self._record_wait(sent_at, proposals)

    async def _decide_the_rest(self, view: View, proposals: list[Proposal]) -> None:
        """Decide more of the queue. One commit answers an offer, so stop at what the rate limit lets it carry."""
        count, next_offer = sum(map(requests_for, proposals)), self._replica.scheduler.concurrency.offers.interval
        while self.engine.oldest_work() is not None and not (self._limit and self._limit.ends_turn(count, next_offer)):
            proposals.append(await self.engine.decide(view))
            count += requests_for(proposals[-1])
        view.leaves_work = self.engine.oldest_work() is not None

    def _tell_policy_too(self, tell_engine: OnPod, old: Pod | None, new: Pod | None) -> None:
        self._policy.own_pod_changed(old, new)
        tell_engine(old, new)

    def _sharded_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Tell the engine only of this replica's share of the pods. A pod that changes shares comes or goes."""
        if old and new and old.labels is new.labels and old.annotations is new.annotations:
            if new.uid in self._taken:
                self.engine.own_pod_changed(old, new)
            return
        if old and old.uid not in self._taken:
            old = None
        if new and not self._replica.takes(new):
            new = None
        if new:
            self._taken.add(new.uid)
        elif old:
            self._taken.remove(old.uid)
        else:
            return
        self.engine.own_pod_changed(old, new)

    def _think(self, view: View, proposals: list[Proposal]) -> float:
        """Record the turn and return its length. Think time is a floor, as real deciding may take longer."""
        if not proposals:
            return 0.0
        rate, random = self._replica.scheduler.think_time, self._think_random
        planned = fruitful = 0.0
        jobs: list[str] = []
        without_room: list[str] = []
        refused: list[tuple[str, str]] = []
        placing = 0
        for each in proposals:
            planned += (cost := rate.job.total(len(each.jobs), random) + rate.task.total(each.tasks, random))
            jobs += each.jobs
            if each.tasks > each.held and len(each.jobs) == 1:
                refused.append((each.jobs[0], each.pod))
                if not view.withheld:  # a task for which an offer has no room only waits for another offer
                    without_room += each.jobs
            if each.groups:
                fruitful, placing = fruitful + cost, placing + 1
        if (total := self._context.clock.now() - view.time) > planned:
            fruitful += (total - planned) * placing / len(proposals)
        else:
            total = planned
        turn = Turn(self._replica.name, view.time, fruitful, total - fruitful, jobs, without_room, refused)
        self._context.client.record(turn)
        return total

    def _record_wait(self, sent_at: float, proposals: list[Proposal]) -> None:
        """Record the wait for a commit as busy time, as the replica can take no other work meanwhile."""
        if seconds := self._context.clock.now() - sent_at:
            fruitful = seconds if any(each.groups for each in proposals) else 0.0
            self._context.client.record(Turn(self._replica.name, sent_at, fruitful, seconds - fruitful, []))

    def _commit(self, view: View, seen: int, proposals: list[Proposal], waits: bool) -> Awaitable[None] | None:
        """Send the turn's commit, and return what the replica must wait for before its next turn, if anything."""
        commit: Request | None = None
        learned: Learned = None
        if view.serves_whole_queue or any(proposal.groups for proposal in proposals):  # an offer is always answered
            transaction = self._policy.transaction(proposals)
            transaction.view_version, transaction.view_time = seen, view.time
            commit = requests.commit(transaction)
            learned = asyncio.get_running_loop().create_future() if waits else None
        if self._limit is None or not (count := sum(map(requests_for, proposals))):
            self._send(view, proposals, commit, learned)
            return learned
        sent_at = self._limit.send(count, partial(self._send, view, proposals, commit, learned))
        if commit is None and self.engine.waits_for_reports:
            return self._context.clock.sleep_until(sent_at + self._replica.scheduler.round_trip)
        return learned

    def _send(self, view: View, proposals: list[Proposal], commit: Request | None, learned: Learned) -> None:
        client = self._context.client
        for proposal in proposals:
            for write in proposal.writes:
                submit_advisory(client, write)
        if commit is None:
            self._learn(view, proposals, None, _NO_ANSWERS)
        else:
            client.submit(commit, partial(self._learn, view, proposals, learned))

    def _learn(self, view: View, proposals: list[Proposal], learned: Learned, reply: Reply) -> None:
        """Apply the commit's reply to the cell, and tell the policy and the engine which placements were lost."""
        if self._logs:
            self._log_answers(proposals, reply)
        answers = iter(reply.result())
        freed = False
        for proposal in proposals:
            lost = []
            for group in proposal.groups:
                for index, place in enumerate(group):
                    node = bound_node(answer := next(answers), place.node)
                    if node is None:
                        lost.append(place)
                        if answer == Verdict.REFUSED:
                            proposal.refused += (place.pod.uid,)
                        freed |= self._cell.forget(place.pod.uid)
                    elif node != place.node:  # the pod was bound to a fallback node
                        group[index] = Place(place.pod, node)
                        if place.pod.uid in self._cell.assumed:
                            self._cell.assume(place.pod, node)
            if lost and self._limit:  # upstream writes to each pod that its Binding has failed
                self._limit.spend(len(lost))
            if lost:
                self._policy.learn(lost)
            self.engine.learn(proposal, lost)
        if freed:
            self.engine.room_freed()
        else:
            self._policy.retry_withheld(view, self.engine.room_freed)
        if learned is not None:
            resolve(learned, None)

    def _log_decisions(self, proposals: list[Proposal]) -> None:
        for each in proposals:
            if each.jobs or each.tasks:
                jobs = ", ".join(each.jobs) or "its queue"
                self._context.log("decided on %s: found room for %s of %s tasks", jobs, each.held, each.tasks)

    def _log_answers(self, proposals: list[Proposal], reply: Reply) -> None:
        placements = (place for proposal in proposals for place in proposal.placements())
        for (pod, proposed), answer in zip(placements, reply.result(), strict=True):
            if node := bound_node(answer, proposed):
                self._context.log("committed %s to %s", pod.key, node)
            else:
                self._context.log("lost %s on %s: %s", pod.key, proposed, answer)
