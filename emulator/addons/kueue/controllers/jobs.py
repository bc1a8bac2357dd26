"""Kueue's integration of the kinds of job that can be suspended."""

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
    ("metadata", "annotations"),
    *(("spec", key) for key in ("nodeSelector", "tolerations", "schedulingGates")),
)


class JobFramework(WorkloadOwner):
    """Gives each managed job of one kind a Workload, and keeps the job suspended unless that Workload is admitted."""

    def __init__(
        self, context: Context, caches: Caches, lifecycle: Lifecycle, job_kind: JobKind, integrations: Integrations
    ) -> None:
        self._workloads: dict[str, Workload] = {}  # by the job's UID
        self._originals: dict[str, list[Obj]] = {}  # by the job's UID: the pod sets of deleted Workloads
        super().__init__(context, caches, lifecycle, job_kind, integrations)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        job = new or old
        assert job
        workload, state = self._workloads.get(job["metadata"]["uid"]), self.job_kind.state(job)
        if workload and state.succeeded is not None:
            self.lifecycle.finish(workload, state.succeeded, state.message)
        if new is None:
            self._workloads.pop(job["metadata"]["uid"], None)
            self._originals.pop(job["metadata"]["uid"], None)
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

    def rewrite(self, job: Obj, changes: Obj) -> list[Request]:
        """Return the requests that apply a merge patch to a job's templates."""
        return [requests.patch(self.resource, job, changes)]

    def workload_changed(self, workload: Workload, owner: Obj) -> None:
        if self.admission.workloads.get(workload.key) is workload:
            self._workloads[owner["uid"]] = workload
        elif self._workloads.pop(owner["uid"], None) and f"{workload.namespace}/{owner['name']}" in self.objects:
            self._originals[owner["uid"]] = workload.spec["podSets"]

    def _fits(self, job: Obj, workload: Workload) -> bool:
        return [(each.name, each.size) for each in self.job_kind.pod_sets(job)] == [
            (each["name"], each["count"]) for each in workload.spec["podSets"]
        ]

    async def _start(self, job: Obj, workload: Workload) -> None:
        assert workload.reservation
        queue, hierarchy = workload.reservation.queue, self.admission.cache.hierarchy
        templates = {
            each["name"]: framework.admitted_template(each["template"], workload, each["name"], hierarchy)
            for each in workload.spec["podSets"]
        }
        started = with_value(_injected(job, self.job_kind.pod_sets(job), templates), self.job_kind.suspend, False)
        await self.change(job, *self.rewrite(job, framework.difference(job, started)))
        self.announce(job, "Started", f"Admitted by clusterQueue {queue}")

    async def _hold(self, job: Obj, workload: Workload | None) -> None:
        """For a suspended job without pods, restore its templates and bring its Workload up to date."""
        originals = workload.spec["podSets"] if workload else self._originals.get(job["metadata"]["uid"], ())
        changed = [each for each in self.job_kind.pod_sets(job) if _was_injected(each)]
        restored = _injected(job, changed, {each["name"]: each["template"] for each in originals})
        if restored is not job and (changes := framework.difference(job, restored)):
            await self.change(job, *self.rewrite(job, changes))
            return
        if workload and workload.is_admitted:  # it was admitted for another number of pods
            await self.change(job, requests.delete(names.WORKLOADS, workload.raw))
            return
        if workload:
            self.lifecycle.release(workload)
        if wanted := self.wanted_workload(job, framework.workload_name(job), controller_reference(job)):
            await (self.update(job, workload, wanted) if workload else self.create(job, wanted))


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
