"""Manages the PodGroup or Workload of a generated job, which is created before its pods and deleted with the job."""

from apiserver.client.client import Client
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj, controller_reference
from apiserver.model.requests import Reply, Request
from emulator.controllers.base.retries import send_once
from emulator.scenario.generation import DrawnJob
from emulator.scenario.sections.gangs import declaration
from emulator.scenario.sections.timeline import deletion
from emulator.spec.workload import Workload


class GangDeclarations:
    """Creates each declaration, and deletes those that no Job or Deployment owns."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._ownerless: dict[str, tuple[str, int]] = {}  # by job: the resource, and the job's objects that are left

    def declare(self, workload: Workload, job: DrawnJob) -> None:
        assert workload.gang_resource
        namespace, resource = job.pod["metadata"].get("namespace", "default"), workload.gang_resource
        minimum = min(job.parallelism, job.tasks)
        send_once(self._client, requests.create(resource, declaration(resource, namespace, job.name, minimum)))
        self._ownerless[f"{namespace}/{job.name}"] = resource, job.tasks if workload.kind == "Pod" else 1

    def answered(self, creation: Request, job: DrawnJob, reply: Reply) -> None:
        """Make a created Job or Deployment its declaration's owner, so that the garbage collector deletes both."""
        key = f"{creation.namespace}/{job.name}"
        if not reply.ok and reply.code != 409:
            self._count_down(key)
        elif creation.resource != PODS and (found := self._ownerless.pop(key, None)) and reply.ok:
            self._hand_over(found[0], reply.body)

    def adopt(self, workload: Workload, key: str, owner: Obj | None, pods: int) -> None:
        """Take over a declaration that a restart has found without an owner. `pods` counts the job's bare pods."""
        assert workload.gang_resource
        if owner:
            self._hand_over(workload.gang_resource, owner)
        else:
            self._ownerless[key] = workload.gang_resource, pods + 1
            self._count_down(key)

    def pod_deleted(self, pod: Pod) -> None:
        if self._ownerless and pod.owner is None:
            self._count_down(pod.job)

    def _hand_over(self, resource: str, owner: Obj) -> None:
        owned, metadata = {"metadata": {"ownerReferences": [controller_reference(owner)]}}, owner["metadata"]
        send_once(self._client, Request("patch", resource, metadata["namespace"], metadata["name"], owned))

    def _count_down(self, key: str) -> None:
        resource, left = self._ownerless.pop(key, ("", 0))
        if left > 1:
            self._ownerless[key] = resource, left - 1
        elif left:
            namespace, _, name = key.partition("/")
            send_once(self._client, deletion(resource, namespace, name))
