"""Starts Kueue's controllers when an object first needs them, so that other clusters pay nothing for them."""

from dataclasses import replace

from apiserver.model.core.pod import Pod
from apiserver.model.emulation.control_plane import RateLimit, with_client_connection
from apiserver.model.input.fields import Field
from apiserver.model.kinds import CLUSTER_SETTINGS, JOBS
from apiserver.model.objects import EMPTY, Obj
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.integrations import Integrations
from emulator.controllers.base.controller_context import ControllerContext


def own_limit(limit: RateLimit | None, configuration: Obj | None) -> RateLimit | None:
    """Return the limit after the `clientConnection` of Kueue's Configuration."""
    return with_client_connection(limit, Field.of(configuration, "kueue")["clientConnection"])


class KueueStarter:
    """Watches for the first queue, Workload, or job or pod that names a queue."""

    def __init__(self, shared: ControllerContext) -> None:
        self._context = replace(shared, limit=own_limit(shared.limit, shared.settings["kueue"])).limited()
        self._caches, self._is_started = (caches := shared.caches), False
        self._integrations = Integrations(shared.job_kinds)
        jobs = (JOBS, *(each.kind.resource for each in shared.job_kinds))
        own = (names.CLUSTER_QUEUES, names.LOCAL_QUEUES, names.WORKLOADS, names.ADMISSION_CHECKS)
        for resource in (*jobs, CLUSTER_SETTINGS, *own):
            caches.watch(resource, self._changed)
        caches.added_handlers.append(self._pod_added)

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is None or self._is_started:
            return
        is_configured = isinstance(spec := new.get("spec"), dict) and "kueue" in spec
        if (
            is_configured
            or new["apiVersion"] == names.API_VERSION
            or names.QUEUE_NAME in new["metadata"].get("labels", EMPTY)
        ):
            self._start()

    def _pod_added(self, pod: Pod) -> None:
        if names.MANAGED in pod.labels and not self._is_started:
            self._start()

    def _start(self) -> None:
        self._is_started = True
        self._context.clock.spawn(self._build())

    async def _build(self) -> None:
        from emulator.addons.kueue.controllers import batch_jobs, group_owners, jobs, lifecycle, pods
        from emulator.addons.kueue.provisioning.controllers import CheckActivator, ProvisioningController

        context, caches, integrations = self._context, self._caches, self._integrations
        await caches.synced.wait()
        workloads = lifecycle.Lifecycle(context, caches)
        batch_jobs.BatchJobFramework(context, caches, workloads, batch_jobs.BATCH_JOB, integrations)
        pod_framework = pods.PodFramework(context, caches, workloads)
        for job_kind in integrations.job_kinds:
            if job_kind.groups:
                group_owners.GroupFramework(context, caches, workloads, job_kind, integrations, pod_framework)
            else:
                jobs.JobFramework(context, caches, workloads, job_kind, integrations)
        workloads.start()
        CheckActivator(context, caches)
        ProvisioningController(context, caches)
