"""The engine that runs a session on each tick of the period, if anything has changed since the last session."""

from dataclasses import replace
from math import floor, inf
from pathlib import Path

from apiserver.client.informer import Informer, unparsed
from apiserver.model import requests
from apiserver.model.apis.volcano import DEFAULT_QUEUE, ROOT_QUEUE
from apiserver.model.apis.volcano_kinds import VOLCANO_CONFIG_MAP, VOLCANO_GROUPS, VOLCANO_QUEUES
from apiserver.model.core.pod import Pod
from apiserver.model.devices.objects import claim_uses
from apiserver.model.input.fields import Field, InputError
from apiserver.model.kinds import CONFIG_MAPS, PRIORITY_CLASSES
from apiserver.model.objects import Obj
from schedulers.engine import ConfigSource, Engine, Host
from schedulers.engines.kube.claims import Claims
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.status import AttemptError
from schedulers.engines.kube.plugins.resources.dynamic_resources import DynamicResources
from schedulers.engines.volcano import actions, implicit, jobs
from schedulers.engines.volcano.actions.enqueue import enqueue_all
from schedulers.engines.volcano.cache import SchedulerCache
from schedulers.engines.volcano.config import CONFIG_KEY, Configuration, document_in, read_configuration, read_document
from schedulers.engines.volcano.jobs import Task
from schedulers.engines.volcano.nodes import Frameworks
from schedulers.engines.volcano.reports import Reports
from schedulers.engines.volcano.session import Session
from schedulers.engines.volcano.tiers import Tiers
from schedulers.extensions import load
from schedulers.proposal import Place, Proposal
from schedulers.view import View

_CONFIG_MAP = {"fieldSelector": f"metadata.namespace=volcano-system,metadata.name={VOLCANO_CONFIG_MAP}"}
_EVICTION_TIMEOUT_SECONDS = 30.0  # an eviction that the watch does not show within this time counts as refused


class VolcanoEngine(Engine):
    """Emulates Volcano's scheduler. Each call of `decide` is one session."""

    waits_for_commit = True
    reads_gangs = True
    shards_itself = True  # a queue's share depends on every replica's pods

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.config = self.config or read_configuration(self._no_source())
        self.cache = SchedulerCache(host.replica)
        self._handle = Handle(host.cell, host.random)
        self._claims = Claims(host, catalog=self._handle.catalog)
        self._reports = Reports(self.cache, host.replica, self.clock)
        self._evicted: dict[str, Task] = {}
        self._due: float | None = None  # when the next session is due; may be in the past
        self._is_due = False
        self._alarm = inf  # the earliest Unix time for which a plugin has asked for a session
        self._set_up()
        self._handle.index.on_unwatched_change.append(self.placed_pod_changed)

    @classmethod
    def configure(cls, source: ConfigSource) -> Configuration:
        return read_configuration(source)

    @classmethod
    def configure_swap(cls, source: ConfigSource, running: Configuration) -> Configuration:
        return read_configuration(source)

    async def start(self) -> None:
        context = self.host.context
        for name, spec in ((ROOT_QUEUE, {"reclaimable": False}), (DEFAULT_QUEUE, {})):
            await context.client.send(requests.create(VOLCANO_QUEUES, {"metadata": {"name": name}, "spec": spec}))
        if not self.config.is_given:
            await Informer(context, CONFIG_MAPS, unparsed, self._config_map_changed, _CONFIG_MAP).start()
        await self._watch_for(self.config)

    def reconfigure(self, config: Configuration) -> None:
        if config is not self.config:
            self.config = config
            self.clock.spawn(self._swap_to(config))

    def own_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        task = self.cache.tasks.get(pod.uid)
        before = task and (task.state, pod.shape is task.pod.shape and pod.labels == task.pod.labels)
        if task and "resourceClaims" in pod.shape.spec and claim_uses(task.pod) != claim_uses(pod):
            self._plan_session()
        self.cache.pod_changed(pod.uid, new)
        if not (task and self.cache.tasks.get(pod.uid) is task and before == (task.state, True)):
            self._plan_session()

    def placed_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self.room_freed()

    def room_freed(self) -> None:
        if self.cache.open_jobs:
            self._plan_session()

    def oldest_work(self) -> float | None:
        return self._due if self._is_due else None

    async def decide(self, view: View) -> Proposal:
        self._due, self._is_due = None, False
        proposal, cache = Proposal(view), self.cache
        evicted = (task.pod for task in self._evicted.values())
        cache.declare_implicit_groups(self._handle.catalog.get)
        log = self.host.context.log
        session = Session(cache, self._in_force, self._tiers, self._frameworks, proposal, evicted, self._claims, log)
        try:
            invalid = self._run(session)
        except AttemptError as error:  # a plugin has given up on this session
            self.host.context.log("discarded the session: %s", error)
            session.discard(0)
            invalid = {}
            for job in cache.open_jobs.values():
                job.why, job.would_fit = str(error), {}
        proposal.writes += self._reports.implicit_groups()
        for task, _, action, _ in session.steps:
            proposal.writes += self._reports.eviction(task, action)
            self.host.context.log("evicting %s from %s (%s)", task.pod.key, task.node, action)
            self._evicted[task.pod.uid] = task
            self.clock.call_later(_EVICTION_TIMEOUT_SECONDS, self._check_eviction, task, background=True)
            self._plan_session()  # the eviction changes the shares that the next session starts from
        for job in cache.open_jobs.values():
            if job.is_own:
                before = job.phase
                proposal.writes += self._reports.job(job, invalid.get(job.key))
                if job.phase != before and (job.phase == "Pending" or (before == "Inqueue" and job.min_resources)):
                    self._plan_session()  # enqueue has yet to see the job, or what it no longer reserves
        proposal.writes += self._reports.queues()
        cache.open_jobs = {
            k: job for k, job in cache.open_jobs.items() if job.pending or job.phase in ("Pending", "Inqueue")
        }
        return proposal

    def learn(self, proposal: Proposal, lost: list[Place]) -> None:
        self._claims.settle(proposal, lost)
        context, lost_uids = self.host.context, {place.pod.uid for place in lost}
        for pod, node in proposal.placements():
            if pod.uid not in lost_uids:
                message = f"Successfully assigned {pod.key} to {node}"
                context.emit_event(pod.raw, "Normal", "Scheduled", message, pod.shape.scheduler)
            elif task := self.cache.tasks.get(pod.uid):
                self.cache.reset(task)
                self._plan_session()

    def _run(self, session: Session) -> dict[str, str | None]:
        """Run the actions. Return, for each job that still has pending tasks, why it is invalid or else None."""
        session.open(self.clock.unix_time(), self._wake_at, self._handle.catalog)
        if "enqueue" not in self._in_force.actions:
            enqueue_all(session)
        for name in self._in_force.actions:
            actions.BY_NAME[name](session)
        invalid = {job.key: self._tiers.why_invalid(job) for job in session.jobs if job.pending}
        session.close()
        return invalid

    def _plan_session(self) -> None:
        if self._due is None:
            period = self.config.period
            self._due = (floor(self.clock.now() / period + 1e-9) + 1) * period
            self.clock.call_at(self._due, self._begin_session)

    def _wake_at(self, unix_time: float) -> None:
        now = self.clock.unix_time()
        if self._alarm <= now or unix_time < self._alarm:
            self._alarm = unix_time
            self.clock.call_later(unix_time - now, self.room_freed)

    def _begin_session(self) -> None:
        self._is_due = True
        self.host.wake()

    def _check_eviction(self, task: Task) -> None:
        self._evicted.pop(task.pod.uid, None)
        if task.state is jobs.RELEASING and not task.pod.terminating:
            self.cache.reset(task)

    def _set_up(self) -> None:
        self._in_force, self._tiers = self.config, Tiers(self.config)
        self._frameworks = Frameworks(self.config.node_plugins(), self._handle)

    async def _watch_for(self, config: Configuration) -> None:
        watched = [resource for each in config.node_plugins() for resource in load(each.source).watches]
        resources = [PRIORITY_CLASSES, VOLCANO_QUEUES, VOLCANO_GROUPS, *watched, *DynamicResources.watches]
        resources += (each for tier in config.tiers for plugin in tier for each in plugin.make().watches)
        resources += implicit.OWNERS.values()
        await self._handle.catalog.follow(self.host.context, resources, self._object_changed)

    async def _swap_to(self, config: Configuration) -> None:
        await self._watch_for(config)
        self._set_up()
        self._plan_session()

    def _object_changed(self, resource: str, old: Obj | None, new: Obj | None) -> None:
        if resource == PRIORITY_CLASSES:
            self.cache.set_priorities(list(self._handle.catalog.all(resource)))
        if resource == VOLCANO_GROUPS:
            if self.cache.group_changed(old, new):
                self._plan_session()
        elif resource in implicit.OWNERS.values():
            if self.cache.owner_changed(resource, old, new):
                self._plan_session()
        elif resource != VOLCANO_QUEUES or self.cache.queue_changed(old, new):
            self.room_freed()

    def _config_map_changed(self, old: Obj | None, new: Obj | None) -> None:
        """Apply Volcano's ConfigMap. As upstream, a faulty configuration leaves the previous one in force.

        The ConfigMap can name only built-in plugins, because write access to it must not allow loading code.
        """
        if new is None or CONFIG_KEY not in new.get("data", ()):
            return

        def warn(message: str) -> None:
            self.host.context.emit_event(new, "Warning", "BadConfiguration", message, self.host.replica.scheduler.name)

        source = replace(self._no_source(), warn=lambda field, cause: warn(f"{field.place}: {cause}"))
        try:
            self.reconfigure(read_document(document_in(new["data"][CONFIG_KEY], CONFIG_KEY), source, loads_code=False))
        except InputError as error:
            warn(str(error))

    def _no_source(self) -> ConfigSource:
        return ConfigSource(self.host.replica.scheduler.name, Field(None, ""), Path(), lambda *_: None)
