"""The controller of ScaledJobs. At each poll, it creates Jobs for what waits."""

import math
from collections import defaultdict

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import JOBS
from apiserver.model.objects import EMPTY, Obj, condition_of, object_key
from apiserver.model.values.selectors import label_selector
from emulator.addons.autoscaling.keda.children import GENERATION, JOB_LABEL, job_of
from emulator.addons.autoscaling.keda.decisions import jobs_to_add
from emulator.addons.autoscaling.keda.kinds import SCALED_JOBS
from emulator.addons.autoscaling.keda.pollers import SOURCE, Poller, Pollers
from emulator.addons.autoscaling.keda.specs import parse_scaled_job
from emulator.addons.autoscaling.pods.workloads import Workloads
from emulator.addons.base.fields import MAX_PODS
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds


class ScaledJobs:
    """Keeps each ScaledJob's poller, and the Jobs that have its label."""

    def __init__(self, context: Context, caches: Caches, workloads: Workloads) -> None:
        own = context.named(SOURCE)
        self._jobs: dict[str, dict[str, Obj]] = defaultdict(dict)  # by the ScaledJob's key, and then by name
        self._pollers = Pollers(
            own, workloads, SCALED_JOBS, lambda obj, _: _JobPoller(own, caches, workloads, obj, self._jobs)
        )
        self.changed = self._pollers.changed
        for job in caches.watch(JOBS, self._job_changed).values():
            self._job_changed(None, job)

    def _job_changed(self, old: Obj | None, new: Obj | None) -> None:
        metadata = (new or old or EMPTY)["metadata"]
        if name := (metadata.get("labels") or EMPTY).get(JOB_LABEL):
            jobs = self._jobs[key := object_key(metadata["namespace"], name)]
            if new:
                jobs[metadata["name"]] = new
            else:
                jobs.pop(metadata["name"], None)
            if isinstance(poller := self._pollers.by_key.get(key), _JobPoller):
                poller.job_changed()


class _JobPoller(Poller):
    resource = SCALED_JOBS

    def __init__(
        self, context: Context, caches: Caches, workloads: Workloads, obj: Obj, jobs: dict[str, dict[str, Obj]]
    ) -> None:
        self._spec = parse_scaled_job(obj)
        super().__init__(context, caches, workloads, obj, self._spec.triggers, self._spec.polling)
        self._jobs = jobs[object_key(self._namespace, obj["metadata"]["name"])]
        self._selector = label_selector({"matchLabels": {JOB_LABEL: obj["metadata"]["name"]}})
        self._values: list[tuple[float | None, float]] | None = None  # of the triggers, when Jobs were last created
        # Jobs that change no metric are replaced for ever, so their polls do not keep a run going.
        self._is_endless = False

    def input_changed(self) -> None:
        self._ticker.wake()

    def job_changed(self) -> None:
        self._ticker.wake(background=self._is_endless)

    async def _poll(self, now: float) -> Obj:
        spec = self._spec
        self._workloads.forget(self)
        self._show_pause(spec.is_paused)
        if spec.is_paused:
            return {}
        for job in [] if spec.is_gradual else list(filter(self._is_outdated, self._jobs.values())):
            await self._delete(job, spec.propagation)
        readings = [self._sources.read(trigger, now) for trigger in spec.triggers]
        values = [each.at(now) for each in readings]
        active = [
            (value, trigger.target)
            for trigger, each, value in zip(spec.triggers, readings, values, strict=True)
            if each.activates(trigger, now)
        ]
        is_active = bool(active or spec.least)
        error = ("PartialTriggerError" if is_active else "TriggerError") * any(each.error for each in readings)
        self._show_activity("ScalerActive" if is_active else "ScalerNotActive", error, readings)
        self._wake_for(readings, now if any(each.moves for each in readings) else math.inf)
        running = [name for name, job in self._jobs.items() if not any(holds(job, end) for end in spec.history)]
        seen = [(each.uncapped, value) for each, value in zip(readings, values, strict=True)]
        self._is_endless &= seen == self._values
        if count := min(jobs_to_add(spec, active, len(running), self._pending(running)), MAX_PODS):
            self._is_endless, self._values = seen == self._values, seen
            await self._create(count)
        await self._trim_history()
        return {"lastActiveTime": self._clock.timestamp()} if is_active else {}

    def _is_outdated(self, job: Obj) -> bool:
        generation = (job["metadata"].get("annotations") or EMPTY).get(GENERATION)
        return generation != str(self.obj["metadata"]["generation"]) and "deletionTimestamp" not in job["metadata"]

    def _pending(self, running: list[str]) -> int:
        pods = self._workloads.select(self._namespace, self._selector, self, self.job_changed).pods.values()
        started = {pod.labels.get("job-name") for pod in pods if self._has_started(pod)}
        return sum(name not in started for name in running)

    def _has_started(self, pod: Pod) -> bool:
        if conditions := self._spec.strategy.pending_conditions:
            return all(holds(pod.raw, type_) for type_ in conditions)
        return pod.phase in ("Running", "Succeeded")

    async def _create(self, count: int) -> None:
        for _ in range(count):
            reply = await self._context.client.send(requests.create(JOBS, job_of(self.obj, self._spec)))
            if not reply.ok:
                self._ticker.wake(background=True)
                return self._event("Warning", "KEDAJobCreateFailed", f"Failed to create job: {reply.body['message']}")
            self._jobs.setdefault(reply.body["metadata"]["name"], reply.body)  # the watch may be behind
        self._event("Normal", "KEDAJobsCreated", f"Created {count} jobs")

    async def _trim_history(self) -> None:
        for end, limit in self._spec.history.items():
            ended = [job for job in self._jobs.values() if holds(job, end)]
            ended.sort(key=lambda job: (condition_of(job, end) or EMPTY).get("lastTransitionTime") or "")
            for job in ended[: max(0, len(ended) - limit)]:
                await self._delete(job, "Background")

    async def _delete(self, job: Obj, propagation: str) -> None:
        reply = await self._context.client.send(requests.delete(JOBS, job, propagation=propagation))
        if reply.ok and propagation == "Background":
            self._jobs.pop(job["metadata"]["name"], None)
