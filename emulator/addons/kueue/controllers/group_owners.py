"""Kueue's integration of the kinds whose pods are admitted in groups, and cannot be suspended."""

from collections import defaultdict

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.objects import Obj, controller_reference
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.integrations import Integrations, group_workload_name
from emulator.addons.kueue.controllers.lifecycle import Lifecycle
from emulator.addons.kueue.controllers.owners import WorkloadOwner
from emulator.addons.kueue.controllers.pods import PodFramework
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.job_kind import JobKind
from emulator.controllers.base.reconciler import is_deleted


class GroupFramework(WorkloadOwner):
    """Keeps one Workload for each group of an object. The PodFramework starts and stops the group's pods."""

    def __init__(
        self,
        context: Context,
        caches: Caches,
        lifecycle: Lifecycle,
        job_kind: JobKind,
        integrations: Integrations,
        pods: PodFramework,
    ) -> None:
        self._pods = pods
        self._workloads: dict[str, dict[str, Workload]] = defaultdict(dict)  # by the owner's UID, and then by name
        super().__init__(context, caches, lifecycle, job_kind, integrations)
        pods.serve(job_kind.kind, on_empty=self.enqueue)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is None or self.is_managed(new):
            super().changed(old, new)

    def workload_changed(self, workload: Workload, owner: Obj) -> None:
        siblings, name = self._workloads[owner["uid"]], workload.raw["metadata"]["name"]
        if self.admission.workloads.get(workload.key) is workload:
            siblings[name] = workload
        elif siblings.pop(name, None) and not siblings:
            del self._workloads[owner["uid"]]
        self._pods.workload_changed(workload)

    async def sync(self, obj: Obj) -> None:
        assert self.job_kind.groups
        if is_deleted(obj) or not self.is_managed(obj):
            return
        present = dict(self._workloads.get(obj["metadata"]["uid"], {}))
        groups = [group_workload_name(self.job_kind, obj, group) for group in range(self.job_kind.groups.number(obj))]
        spare = [present[name] for name in sorted(present.keys() - groups)]
        await self.change(
            obj, *(requests.delete(names.WORKLOADS, each.raw) for each in spare if not self._pods.has_pods(each))
        )
        # A spare Workload that still has pods counts as a group's, as it is if a dump's objects have been renamed.
        room = len(groups) - len(present)
        for name in groups:
            workload = present.get(name)
            if workload.reservation if workload else (room := room - 1) < 0:
                continue
            if wanted := self.wanted_workload(obj, name, controller_reference(obj) | {"controller": False}):
                await (self.update(obj, workload, wanted) if workload else self.create(obj, wanted))
