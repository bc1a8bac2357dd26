"""The engine that takes one pod at a time from the queue and passes it through the framework."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS, NATIVE_WORKLOADS
from apiserver.model.apis.gangs import COSCHEDULING_LABEL
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from schedulers.columns import Column
from schedulers.engine import ConfigSource, Engine, Host
from schedulers.engines.kube import reports, steps
from schedulers.engines.kube.binding import Binder, Binding, Group
from schedulers.engines.kube.config.configuration import Configuration, default_configuration, read_configuration
from schedulers.engines.kube.framework import events
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.runtime.calls import call
from schedulers.engines.kube.framework.runtime.search import Filtered
from schedulers.engines.kube.framework.status import AttemptError
from schedulers.engines.kube.outcomes import Outcomes
from schedulers.engines.kube.plugins import BUILT_IN, WITH_OWN_CELL
from schedulers.engines.kube.profiles import Profiles, watched_by
from schedulers.engines.kube.queue.queue import SchedulingQueue
from schedulers.engines.kube.queue.queued_pod import QueuedPod
from schedulers.proposal import Place, Proposal
from schedulers.view import View


@dataclass(slots=True)
class _Attempt(Proposal):
    """A proposal, with the work that remains once its commit is settled."""

    queued: QueuedPod | None = None  # None if a Binding has taken the pod over
    errored: bool = False
    committed: Sequence[Binding] = ()
    to_prepare: Group | None = None


class KubeEngine(Engine):
    """Emulates kube-scheduler. Each call of `decide` is one scheduling cycle, or the commit of prepared pods."""

    waits_for_reports = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.config = self.config or default_configuration(host.replica.scheduler.name)
        self._handle = Handle(host.cell, host.random, context=host.limited_context(), activate=self._activate)
        traits = host.replica.scheduler.concurrency.traits
        self._handle.activates_pods = self._handle.fails_attempts = True
        self._handle.commits_claims = traits.checks_bindings or traits.uses_offers
        self._nominations = self._handle.index.nominations
        self._profiles = self._set_up(self.config)
        self._queue = SchedulingQueue(self.clock, self._profiles, host.wake)
        raced = host.replica.of > 1 and not host.replica.scheduler.sharded
        self._outcomes = Outcomes(host.context, self._handle, self._queue, raced)
        self._binder = Binder(self.clock, self._outcomes, self._handle.waiting, host.wake)
        self._handle.index.on_unwatched_change.append(self.placed_pod_changed)

    @classmethod
    def configure(cls, source: ConfigSource) -> Configuration:
        return read_configuration(source)

    @classmethod
    def configure_swap(cls, source: ConfigSource, running: Configuration) -> Configuration:
        config = read_configuration(source)
        if set(config.profiles) != set(running.profiles):
            source.config.fail(f"must have the profiles of the one that it replaces: {', '.join(running.profiles)}")
        return config

    @classmethod
    def names_under(cls, scheduler: str, config: Configuration | None) -> list[str]:
        return list(config.profiles) if config else [scheduler]

    @classmethod
    def gang_resource(cls, name: str, config: Configuration | None) -> str | None:
        permits = (config or default_configuration(name)).profiles[name].enabled["permit"]
        if "Coscheduling" in permits:
            return COSCHEDULING_GROUPS
        return NATIVE_WORKLOADS if "GangScheduling" in permits else None

    @classmethod
    def shares_history(cls, config: Configuration | None) -> bool:
        sources = (
            source for each in (config.profiles.values() if config else ()) for source, _ in each.plugins.values()
        )
        sharing = {source for name, source in BUILT_IN.items() if name not in WITH_OWN_CELL}
        return not (config and config.extenders) and all(source in sharing for source in sources)

    async def start(self) -> None:
        await self._watch_for(self.config)
        for plugin in self._profiles.plugins:
            plugin.start()

    def reconfigure(self, config: Configuration) -> None:
        if config is not self.config:
            self.config = config
            self.clock.spawn(self._swap_to(config))

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        gangs = self._handle.gangs
        if gangs.by_gang or (new and (COSCHEDULING_LABEL in new.labels or "workloadRef" in new.shape.spec)):
            gangs.pod_changed(old, new)
        if new is None or new.node or new.finished or new.terminating:
            if old and not old.node:
                self._drop(old, is_bound=bool(new and new.node))
        elif queued := self._queue.get(new.uid):
            self._queue.update(queued, new)
        else:
            self._queue.add(new)
            for listener in self._handle.on_queued:
                listener(new)
            if nominated := (new.raw.get("status") or {}).get("nominatedNodeName"):
                self._nominations.nominate(new, nominated)

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self._queue.pool.notify(events.pod_event(old, new), old, new)
        for listener in self._handle.on_cell_change:
            listener()

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        self._queue.pool.notify(events.node_event(old, new), old, new)
        for listener in self._handle.on_cell_change:
            listener()

    def waiting_for_room(self) -> tuple[Sized, ...]:
        return self._binder.held, self._queue.pool.entries

    def room_freed(self) -> None:
        self._queue.pool.notify(events.OFFER_ANSWERED, None, None)

    def oldest_work(self) -> float | None:
        if self._binder.ready:
            return self._binder.ready_since
        queued = self._queue.peek()
        return queued.since if queued else None

    async def decide(self, view: View) -> Proposal:
        if self._binder.ready:
            return self._commit(_Attempt(view), self._binder.ready.pop(0))
        queued = self._queue.pop()
        pod = queued.pod
        attempt, cycle = _Attempt(view, [pod.job], 1, pod=pod.key, queued=queued), Cycle(pod, view)
        framework = self._profiles.frameworks[pod.shape.scheduler]
        for transformer in framework.transformers:
            transformer.before_cycle(cycle)
        try:
            found = framework.find(cycle)
            if framework.handle.extenders:
                found, row = await self._choose_with_extenders(framework, cycle, found)
            elif found.rows.size > 1:
                row = self._select(cycle, found, framework.totals(cycle, found))
            else:
                row = found.rows.item(0) if found.rows.size else None
            if row is None:
                await self._reject(attempt, queued, framework, cycle, found)
            elif not queued.gone:
                self._assume(attempt, queued, framework, cycle, found, row)
        except AttemptError as error:
            attempt.errored = True
            attempt.writes += self._outcomes.report(queued, reports.SCHEDULER_ERROR, str(error), "")
        for transformer in framework.transformers:
            transformer.after_cycle(cycle)
        attempt.writes += cycle.writes
        return attempt

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        assert isinstance(proposal, _Attempt)
        queued, landed = proposal.queued, proposal.groups[0] if proposal.groups else []
        if lost:
            self._lose(proposal, lost)
        elif queued and landed:
            self._outcomes.placed(*landed[0])
        elif queued and proposal.errored:
            self._queue.retry_after_error(queued, may_recur=True)
        elif queued:
            self._queue.attempt_ended(queued)
        for binding, place in zip(proposal.committed, landed, strict=False) if proposal.committed else ():
            self._binder.succeed(binding, place.node)
        if proposal.to_prepare:
            self._binder.prepare(proposal.to_prepare)

    def _set_up(self, config: Configuration) -> Profiles:
        return Profiles(config, self._handle, self.clock.offload, lambda *error: self._outcomes.report_error(*error))

    async def _watch_for(self, config: Configuration) -> None:
        await self._handle.catalog.follow(self.host.context, watched_by(config), self._queue.pool.notify)

    async def _swap_to(self, config: Configuration) -> None:
        await self._watch_for(config)
        if config is self.config:
            for plugin in self._profiles.plugins:
                plugin.stop()
            self._profiles = self._set_up(config)
            self._queue.change_policy(self._profiles)
            for plugin in self._profiles.plugins:
                plugin.start()

    def _activate(self, pod: Pod) -> None:
        self._queue.activate(pod)

    def _drop(self, pod: Pod, is_bound: bool) -> None:
        self._queue.remove(pod.uid)
        if pod.uid in self._nominations.node_of:
            self._outcomes.nominate(pod, "")
        # The watch may show a binding before the call that made the binding has returned.
        if (binding := self._binder.held.get(pod.uid)) and (binding.waits or not is_bound):
            self._binder.give_up(binding)

    async def _choose_with_extenders(
        self, framework: Framework, cycle: Cycle, found: Filtered
    ) -> tuple[Filtered, int | None]:
        width = len(cycle.cell.rows)
        found = await steps.filter_by_extenders(framework, cycle, found)
        if len(cycle.cell.rows) != width:
            raise AttemptError("nodes were added while an extender was being asked")
        if len(found.rows) < 2:
            return found, found.rows.item(0) if found.rows.size else None
        totals = framework.totals(cycle, found)
        for scores in (await steps.scores_by_extenders(framework, cycle, found.rows)).values():
            totals += scores
        return found, self._select(cycle, found, totals)

    def _select(self, cycle: Cycle, found: Filtered, totals: Column) -> int:
        """Return the row with the highest total score, and by default break ties at random, as upstream does."""
        rows = found.rows
        # With a picker the commit may fall back to another node, and a Reserve plugin's reservation would not follow.
        if cycle.view.picker and not found.profile.reserves:
            return cycle.view.picker.pick(cycle.pod, rows, totals)
        best = (totals == totals[totals.argmax(), ...]).nonzero()[0]  # an array compares faster than a scalar
        for plugin in found.profile.tie_breakers:
            tied = Nodes(cycle.cell, rows[best])
            if (ranks := call(plugin, "Score", plugin.tie_ranks, tied)) is not None:
                return int(tied.rows[ranks.argmin()])
        row: int = rows.item(best.item(int(self.host.random.random() * len(best))))
        return row

    async def _reject(
        self, attempt: _Attempt, queued: QueuedPod, framework: Framework, cycle: Cycle, found: Filtered
    ) -> None:
        """Handle a pod that fits no node: run PostFilter, requeue the pod and report why."""
        diagnosis = found.diagnosis
        assert diagnosis
        if cycle.view.withheld and framework.offered_room.name in diagnosis.plugins:
            # The pod needs only another offer, so it is not reported as unschedulable.
            self._queue.reject(queued, (framework.offered_room,))
            return
        nomination = await steps.post_filter(framework, cycle, found, diagnosis)
        self._queue.reject(queued, framework.plugins_in(diagnosis), diagnosis.is_pending)
        if nomination.node and not queued.gone:
            attempt.writes += self._outcomes.preempt(cycle.pod, nomination.node, nomination.victims)
        message = _spaced(diagnosis.message, nomination.message)
        is_new_message = message != (queued.unreported or queued.message)
        attempt.writes += (writes := self._outcomes.report(queued, reports.UNSCHEDULABLE, message, nomination.node))
        attempt.unsent_writes += is_new_message and not writes

    def _assume(
        self, attempt: _Attempt, queued: QueuedPod, framework: Framework, cycle: Cycle, found: Filtered, row: int
    ) -> None:
        """Take the node's room for the pod, and start the binding cycle."""
        pod, extenders = cycle.pod, framework.handle.extenders
        gpus = framework.shares_for(cycle, row) if cycle.shape.gpu else None
        if self._nominations.node_of:
            self._nominations.nominate(pod, "")
        extender = next((each for each in extenders if each.takes("bind", pod)), None) if extenders else None
        if found.profile.binds_at_once and not extender:
            attempt.place(pod, row, gpus)
            return
        attempt.hold(pod, row, gpus)
        attempt.queued = None
        binding = Binding(self._binder, queued, cycle, cycle.cell.rows[row], found.profile)
        binding.extender = extender
        group = self._binder.admit(binding)
        if any(each.needs_preparing for each in group):
            attempt.to_prepare = group
        else:
            self._commit(attempt, group)

    def _commit(self, attempt: _Attempt, group: Group) -> _Attempt:
        attempt.committed = [binding for binding in group if not binding.ended]
        if attempt.committed:
            attempt.groups.append([Place(binding.pod, binding.node.name) for binding in attempt.committed])
        return attempt

    def _lose(self, attempt: _Attempt, lost: list[Place]) -> None:
        """Requeue the pods of a commit that lost a conflict, as after a failed Bind."""
        held = [binding.queued for binding in attempt.committed if self._binder.give_up(binding)]
        for queued in [attempt.queued] if attempt.queued else held:
            self._queue.retry_after_error(queued, may_recur=bool(attempt.refused))
        for pod, node in lost:
            self._handle.index.announce(replace(pod, node=node), None)


@lru_cache(maxsize=1024)
def _spaced(message: str, tail: str) -> str:
    """Join the two messages. The cache returns one object for equal texts, which makes them quick to compare."""
    return f"{message} {tail}" if tail else message
