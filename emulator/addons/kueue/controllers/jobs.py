"""Kueue's integration of the kinds of job that can be suspended."""

from collections.abc import Iterable

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.objects import EMPTY, Obj, controller_reference, merge_patch
from apiserver.model.requests import Request
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.integrations import Integrations
from emulator.addons.kueue.controllers import framework
from emulator.addons.kueue.controllers.lifecycle import Lifecycle
from emulator.addons.kueue.controllers.owners import WorkloadOwner
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.job_kind import JobKind, PodSet, value_at, with_value
from emulator.controllers.base.reconciler import is_deleted

# The fields of a template that an admission changes, and that are restored after it.
_INJECTED = (
    *(("metadata", key) for key in ("annotations", "labels")),
    *(("spec", key) for key in ("nodeSelector", "tolerations", "schedulingGates")),
)


class JobFramework(WorkloadOwner):
    """Gives each managed job of one kind a Workload, and keeps the job suspended unless that Workload is admitted."""

    def __init__(
        self, context: Context, caches: Caches, lifecycle: Lifecycle, job_kind: JobKind, integrations: Integrations
    ) -> None:
        self._workloads: dict[str, Workload] = {}  # by the job's UID
        self._deleted: dict[str, Workload] = {}  # by the job's UID: a deleted Workload, which has the original pod sets
        super().__init__(context, caches, lifecycle, job_kind, integrations)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        job = new or old
        assert job
        workload, state = self._workloads.get(job["metadata"]["uid"]), self.job_kind.state(job)
        if workload and state.succeeded is not None:
            self.lifecycle.finish(workload, "Succeeded" if state.succeeded else "Failed", state.message)
        if new is None:
            self._workloads.pop(job["metadata"]["uid"], None)
            self._deleted.pop(job["metadata"]["uid"], None)
            if workload and not workload.holds("Finished"):  # an orphan would hold its quota for ever
                self.context.client.submit(requests.delete(names.WORKLOADS, workload.raw))
        if old and new and workload and self.is_routine(old, new, workload):
            return
        if new is None or (state.succeeded is None and self.is_managed(new)):
            super().changed(old, new)

    async def sync(self, job: Obj) -> None:
        workload, state = self._workloads.get(job["metadata"]["uid"]), self.job_kind.state(job)
        if state.succeeded is not None:
            self.changed(job, job)
        elif is_deleted(job) or (workload and workload.holds("Finished")):
            return
        elif workload and workload.is_admitted and self._fits(job, workload):
            if self.job_kind.is_suspended(job):
                await self._start(job, workload)
            else:
                done = [{"name": name, "count": count} for name, count in state.finished_pods.items() if count]
                self.lifecycle.report_pods(workload, state.is_ready, done)
        elif not self.job_kind.is_suspended(job):
            await self.change(job, requests.patch(self.resource, job, with_value({}, self.job_kind.suspend, True)))
            evicted = workload.conditions.get("Evicted", EMPTY) if workload else EMPTY
            self.event(job, "Stopped", evicted.get("message", "Not admitted by cluster queue"))
        elif not state.is_active:
            await self._hold(job, workload)

    def is_routine(self, old: Obj, new: Obj, workload: Workload) -> bool:
        """Whether a change of a job is known to leave nothing to do."""
        return False

    def resized(self, job: Obj, sizes: dict[str, int]) -> Obj:
        """Return the job with these sizes of its pod sets, if it allows partial admission."""
        return job

    def rewrite(self, job: Obj, changes: Obj) -> list[Request]:
        """Return the requests that apply a merge patch to a job's templates."""
        return [requests.patch(self.resource, job, changes)]

    def workload_changed(self, workload: Workload, owner: Obj) -> None:
        if self.admission.workloads.get(workload.key) is workload:
            self._workloads[owner["uid"]] = workload
        elif self._workloads.pop(owner["uid"], None) and f"{workload.namespace}/{owner['name']}" in self.objects:
            self._deleted[owner["uid"]] = workload

    def _fits(self, job: Obj, workload: Workload) -> bool:
        """Whether the job has the sizes that were admitted or, while it is suspended, those that it asked for."""
        pod_sets = workload.spec["podSets"]
        sizes, asked = {each.name: each.size for each in self.job_kind.pod_sets(job)}, _sizes(pod_sets)
        if not any("minCount" in each for each in pod_sets):
            return sizes == asked
        return sizes == _admitted_sizes(workload) or (sizes == asked and self.job_kind.is_suspended(job))

    def _was_shrunk(self, job: Obj, workload: Workload) -> bool:
        sizes = {each.name: each.size for each in self.job_kind.pod_sets(job)}
        return "admission" in workload.status and sizes == _admitted_sizes(workload)

    async def _start(self, job: Obj, workload: Workload) -> None:
        assert workload.reservation
        queue, hierarchy = workload.reservation.queue, self.admission.cache.hierarchy
        try:
            templates = {
                each["name"]: framework.admitted_template(each["template"], workload, each["name"], hierarchy)
                for each in workload.spec["podSets"]
            }
        except framework.ConflictingUpdateError as error:
            self.lifecycle.finish(workload, "FailedToStart", str(error))
            return
        started = self.resized(_injected(job, self.job_kind.pod_sets(job), templates), _admitted_sizes(workload))
        started = with_value(started, self.job_kind.suspend, False)
        await self.change(job, *self.rewrite(job, framework.difference(job, started)))
        self.announce(job, "Started", f"Admitted by clusterQueue {queue}")

    async def _hold(self, job: Obj, workload: Workload | None) -> None:
        """For a suspended job without pods, restore what admission changed and bring its Workload up to date."""
        last = workload or self._deleted.get(job["metadata"]["uid"])
        originals = last.spec["podSets"] if last else ()
        changed = [each for each in self.job_kind.pod_sets(job) if _was_injected(each)]
        restored = _injected(job, changed, {each["name"]: each["template"] for each in originals})
        if last and self._was_shrunk(job, last) and (workload is None or workload.holds("Evicted")):
            restored = self.resized(restored, _sizes(originals))
        if restored is not job and (changes := framework.difference(job, restored)):
            await self.change(job, *self.rewrite(job, changes))
            return
        if workload and workload.keeps_quota:
            if not self._fits(job, workload):  # it has quota for another number of pods
                await self.change(job, requests.delete(names.WORKLOADS, workload.raw))
            return
        if workload:
            self.lifecycle.release(workload)
        if wanted := self.wanted_workload(job, framework.workload_name(job), controller_reference(job)):
            await (self.update(job, workload, wanted) if workload else self.create(job, wanted))


def _sizes(pod_sets: Iterable[Obj]) -> dict[str, int]:
    return {each["name"]: each["count"] for each in pod_sets}


def _admitted_sizes(workload: Workload) -> dict[str, int]:
    asked = _sizes(workload.spec["podSets"])
    return {name: workload.assignment(name).get("count") or size for name, size in asked.items()}


def _was_injected(pod_set: PodSet) -> bool:
    return names.WORKLOAD in (pod_set.template.get("metadata") or EMPTY).get("annotations", EMPTY)


def _injected(job: Obj, pod_sets: list[PodSet], templates: dict[str, Obj]) -> Obj:
    """Return the job with the placement of `templates`, which are by pod set, in the templates of these pod sets."""
    for pod_set in pod_sets:
        wanted, changes = templates.get(pod_set.name), {}
        for path in _INJECTED if wanted else ():
            if (value_at(pod_set.template, path) or None) != (value := value_at(wanted, path) or None):
                changes[path] = value
        if changes:
            template = value_at(job, pod_set.path) or pod_set.template
            for path, value in changes.items():
                template = merge_patch(merge_patch(template, with_value({}, path, None)), with_value({}, path, value))
            job = with_value(job, pod_set.path, template)
    return job
