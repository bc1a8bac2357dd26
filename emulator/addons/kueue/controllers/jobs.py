"""Kueue's integration of Jobs."""

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.kinds import JOBS, NAMESPACES, PRIORITY_CLASSES
from apiserver.model.objects import EMPTY, Obj, condition_of, controller_reference, key_of
from apiserver.model.requests import Request
from apiserver.model.values.selectors import matches
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.configuration import JOB_FRAMEWORK
from emulator.addons.kueue.controllers import framework
from emulator.addons.kueue.controllers.lifecycle import Lifecycle, in_order
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.reconciler import Reconciler, count_of, is_deleted
from emulator.controllers.workloads.job.rules import is_finished


class JobFramework(Reconciler):
    """Gives each managed Job a Workload, and keeps the Job suspended unless that Workload is admitted."""

    resource = JOBS
    source = "batch/job-kueue-controller"

    def __init__(self, context: Context, caches: Caches, lifecycle: Lifecycle) -> None:
        super().__init__(context, caches)
        self._lifecycle, self._admission, self._namespaces = lifecycle, lifecycle.admission, caches.watch(NAMESPACES)
        self._workloads: dict[str, Workload] = {}  # by the Job's UID
        self._originals: dict[str, Obj] = {}  # by the Job's UID: the templates of deleted Workloads
        self._lacking_class: dict[str, None] = {}
        lifecycle.owners["Job"] = self._workload_changed
        for resource in (PRIORITY_CLASSES, names.WORKLOAD_PRIORITY_CLASSES):
            caches.watch(resource, self._class_changed)
        for job in in_order(self.objects):
            self.changed(None, job)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        job = new or old
        assert job
        if (workload := self._workloads.get(job["metadata"]["uid"])) and is_finished(job):
            end = condition_of(job, "Complete") or condition_of(job, "Failed") or EMPTY
            self._lifecycle.finish(workload, holds(job, "Complete"), end.get("message", ""))
        if new is None:
            self._workloads.pop(job["metadata"]["uid"], None)
            self._originals.pop(job["metadata"]["uid"], None)
            if workload and not workload.holds("Finished"):  # an orphan would hold its quota for ever
                self.context.client.submit(requests.delete(names.WORKLOADS, workload.raw))
        if old and new and workload and self._is_routine(old, new, workload):
            return
        if new is None or (self._is_managed(new) and not is_finished(new)):
            super().changed(old, new)

    async def sync(self, job: Obj) -> None:
        workload, is_suspended = self._workloads.get(job["metadata"]["uid"]), job["spec"]["suspend"]
        if is_finished(job):
            self.changed(job, job)
        elif is_deleted(job) or (workload and workload.holds("Finished")):
            return
        elif workload and workload.is_admitted and _size(job) == workload.spec["podSets"][0]["count"]:
            await self._run(job, workload)
        elif not is_suspended:
            await self.change(job, requests.patch(JOBS, job, {"spec": {"suspend": True}}))
            evicted = workload.conditions.get("Evicted", EMPTY) if workload else EMPTY
            self.event(job, "Stopped", evicted.get("message", "Not admitted by cluster queue"))
        elif not count_of(job, "active"):
            await self._hold(job, workload)

    async def _run(self, job: Obj, workload: Workload) -> None:
        assert workload.reservation
        if job["spec"]["suspend"]:
            queue, (own,) = workload.reservation.queue, workload.spec["podSets"]
            template = framework.admitted_template(
                own["template"], workload, own["name"], self._admission.cache.hierarchy
            )
            await self.change(job, *_rewrite(job, template, suspend=False))
            self._announce(job, "Started", f"Admitted by clusterQueue {queue}")
            return
        succeeded, size = count_of(job, "succeeded"), _size(job)
        spare = size - (job["spec"].get("completions", size) - succeeded)
        reclaimable = [{"name": names.MAIN_POD_SET, "count": spare}] if succeeded and 0 < spare < size else []
        self._lifecycle.report_pods(workload, count_of(job, "ready") + succeeded >= size, reclaimable)

    async def _hold(self, job: Obj, workload: Workload | None) -> None:
        """For a suspended Job without pods, restore its template and bring its Workload up to date."""
        template = job["spec"]["template"]
        if names.WORKLOAD in template["metadata"].get("annotations", EMPTY):
            original = (
                workload.spec["podSets"][0]["template"] if workload else self._originals.get(job["metadata"]["uid"])
            )
            if original and original != template:
                await self.change(job, *_rewrite(job, original, suspend=True))
                return
        if workload and workload.is_admitted:  # it was admitted for another number of pods
            await self.change(job, requests.delete(names.WORKLOADS, workload.raw))
            return
        if workload:
            self._lifecycle.release(workload)
        try:
            pod_sets = [framework.pod_set(names.MAIN_POD_SET, template, _size(job))]
            name = framework.workload_name(job)
            wanted = framework.workload_for(job, name, pod_sets, [controller_reference(job)], self.caches)
        except framework.MissingClassError as error:
            if key_of(job) not in self._lacking_class:
                self._lacking_class[key_of(job)] = None
                self.event(job, "FailedCreate", f"Cannot create a Workload: {error}", "Warning")
            return
        if workload is None:
            await self.change(job, requests.create_own(names.WORKLOADS, wanted))
            self._announce(job, "CreatedWorkload", f"Created Workload: {key_of(wanted)}")
        elif changes := _outdated(workload.spec, wanted["spec"]):
            await self.change(job, requests.patch(names.WORKLOADS, workload.raw, {"spec": changes}))

    def _announce(self, job: Obj, reason: str, message: str) -> None:
        if not framework.is_generated(job):
            self.event(job, reason, message)

    def _is_routine(self, old: Obj, new: Obj, workload: Workload) -> bool:
        """Whether a change of a Job leaves nothing to do, as most changes of its status do."""
        if old["metadata"].get("labels") != new["metadata"].get("labels"):
            return False
        if new["spec"]["suspend"]:
            return old["spec"] == new["spec"] and not workload.reservation and "startTime" not in new["status"]
        is_single = _size(new) == workload.spec["podSets"][0]["count"] == 1
        return is_single and workload.is_admitted and not self._admission.configuration.wait_for_pods_ready

    def _is_managed(self, job: Obj) -> bool:
        configuration, metadata = self._admission.configuration, job["metadata"]
        if not metadata.get("labels", EMPTY).get(names.QUEUE_NAME):
            is_wanted = JOB_FRAMEWORK in configuration.unlabelled
        else:
            is_wanted = JOB_FRAMEWORK in configuration.frameworks
        namespace = self._namespaces.get(metadata["namespace"])
        labels = namespace["metadata"]["labels"] if namespace else {}
        return is_wanted and matches(configuration.namespaces, labels)

    def _workload_changed(self, workload: Workload) -> None:
        owner = workload.raw["metadata"]["ownerReferences"][0]
        key = f"{workload.namespace}/{owner['name']}"
        if self._admission.workloads.get(workload.key) is workload:
            self._workloads[owner["uid"]] = workload
        elif self._workloads.pop(owner["uid"], None) and key in self.objects:
            self._originals[owner["uid"]] = workload.spec["podSets"][0]["template"]
        self.enqueue(key)

    def _class_changed(self, old: Obj | None, new: Obj | None) -> None:
        waiting, self._lacking_class = self._lacking_class, {}
        for key in waiting:
            self.enqueue(key)


def _size(job: Obj) -> int:
    spec = job["spec"]
    return int(min(spec["parallelism"], spec.get("completions", spec["parallelism"])))


def _outdated(spec: Obj, wanted: Obj) -> Obj:
    """Return the fields of a Workload's spec to change. An edited priority stays as long as its class does."""
    keys = ["podSets", "queueName"]
    if spec.get("priorityClassRef") != wanted.get("priorityClassRef"):
        keys += ["priorityClassRef", "priority"]
    return {key: wanted.get(key) for key in keys if wanted.get(key) != spec.get(key)}


def _rewrite(job: Obj, template: Obj, suspend: bool) -> list[Request]:
    """Return the requests that replace a Job's template, which may change only while the Job has no start time."""
    changes = framework.difference(job["spec"]["template"], template)
    patch = requests.patch(JOBS, job, {"spec": {"suspend": suspend, "template": changes}})
    has_started = changes and "startTime" in job.get("status", EMPTY)
    return [requests.patch_status(JOBS, job, {"startTime": None}), patch] if has_started else [patch]
