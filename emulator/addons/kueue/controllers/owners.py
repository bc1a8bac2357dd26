"""What the integrations of all kinds of job share: which objects they manage, and how they write Workloads."""

from abc import abstractmethod

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.kinds import PRIORITY_CLASSES
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Request
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.integrations import Integrations, framework_of
from emulator.addons.kueue.controllers import framework
from emulator.addons.kueue.controllers.lifecycle import Lifecycle, in_order
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.job_kind import JobKind, PodSet, value_at
from emulator.controllers.base.reconciler import Reconciler


class WorkloadOwner(Reconciler):
    """The base of a controller that makes Workloads for the objects of one kind."""

    def __init__(
        self, context: Context, caches: Caches, lifecycle: Lifecycle, job_kind: JobKind, integrations: Integrations
    ) -> None:
        self._framework = framework_of(job_kind)
        self.resource, self.source = job_kind.kind.resource, f"{self._framework}-kueue-controller"
        super().__init__(context, caches)
        self.lifecycle, self.admission = lifecycle, lifecycle.admission
        self.job_kind, self._integrations = job_kind, integrations
        self._lacking_class: dict[str, None] = {}
        lifecycle.owners[job_kind.kind.api_version, job_kind.kind.name] = self._workload_changed
        for resource in (PRIORITY_CLASSES, names.WORKLOAD_PRIORITY_CLASSES):
            caches.watch(resource, self._class_changed)
        for job in in_order(self.objects):
            self.changed(None, job)

    @abstractmethod
    def workload_changed(self, workload: Workload, owner: Obj) -> None:
        """Note a Workload that is new, changed or deleted. `owner` is its first owner reference."""

    def is_managed(self, job: Obj) -> bool:
        labels, configuration = job["metadata"].get("labels", EMPTY), self.admission.configuration
        is_wanted = self._integrations.manages(self._framework, job, labels, configuration, self.caches.raw)
        return is_wanted and bool(self.job_kind.pod_sets(job))

    def pod_sets(self, job: Obj) -> list[Obj]:
        """Return the job's pod sets as a Workload has them."""
        return list(map(_pod_set, self.job_kind.pod_sets(job)))

    def wanted_workload(self, job: Obj, name: str, reference: Obj) -> Obj | None:
        """Return the Workload that stands for the job, or None while its priority class is missing."""
        pod_sets, path = self.pod_sets(job), self.job_kind.priority_class
        try:
            named = str(value_at(job, path) or "") if path else ""
            return framework.workload_for(job, name, pod_sets, [reference], self.caches, named)
        except framework.MissingClassError as error:
            if key_of(job) not in self._lacking_class:
                self._lacking_class[key_of(job)] = None
                self.event(job, "FailedCreate", f"Cannot create a Workload: {error}", "Warning")
            return None

    def creation(self, workload: Obj) -> Request:
        return requests.create(names.WORKLOADS, workload)

    async def create(self, job: Obj, wanted: Obj) -> None:
        (reply,) = await self.write(job, self.creation(wanted))
        if reply.code == 422:
            self.event(job, "FailedCreate", f"Cannot create a Workload: {reply.body['message']}", "Warning")
        if reply.code != 404:
            reply.result()
        self.announce(job, "CreatedWorkload", f"Created Workload: {key_of(wanted)}")

    async def update(self, job: Obj, workload: Workload, wanted: Obj) -> None:
        """Bring a Workload's spec up to date. An edited priority stays as long as its class does."""
        spec, new, keys = workload.spec, wanted["spec"], ["podSets", "queueName"]
        if spec.get("priorityClassRef") != new.get("priorityClassRef"):
            keys += ["priorityClassRef", "priority"]
        changes = {key: new.get(key) for key in keys if new.get(key) != spec.get(key)}
        tags = framework.difference(framework.passed_annotations(workload.raw), framework.passed_annotations(wanted))
        if changes or tags:
            patch = {"spec": changes} | ({"metadata": {"annotations": tags}} if tags else {})
            await self.change(job, requests.patch(names.WORKLOADS, workload.raw, patch))

    def announce(self, job: Obj, reason: str, message: str) -> None:
        if not framework.is_generated(job):
            self.event(job, reason, message)

    def _workload_changed(self, workload: Workload) -> None:
        self.workload_changed(workload, owner := workload.raw["metadata"]["ownerReferences"][0])
        self.enqueue(f"{workload.namespace}/{owner['name']}")

    def _class_changed(self, old: Obj | None, new: Obj | None) -> None:
        waiting, self._lacking_class = self._lacking_class, {}
        for key in waiting:
            self.enqueue(key)


def _pod_set(given: PodSet) -> Obj:
    template = given.template if "metadata" in given.template else {"metadata": {}, **given.template}
    pod_set = framework.pod_set(given.name, template, given.size)
    if given.index_label and "topologyRequest" in pod_set:
        pod_set["topologyRequest"]["podIndexLabel"] = given.index_label
        if given.subgroup_label:
            pod_set["topologyRequest"] |= {"subGroupIndexLabel": given.subgroup_label, "subGroupCount": given.subgroups}
    return pod_set
