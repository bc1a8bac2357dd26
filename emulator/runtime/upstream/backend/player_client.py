"""Adapts the scenario's workloads and timeline to a real API server."""

from collections.abc import Hashable
from functools import partial

from msgspec.structs import replace

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.model.core.pod import WORKLOAD
from apiserver.model.kinds import RESOURCE_QUOTAS
from apiserver.model.objects import EMPTY
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from emulator.runtime.upstream.api.client import StandardClient
from emulator.runtime.upstream.backend.job_sizes import with_sized_template
from emulator.runtime.upstream.backend.replica_names import ReplicaNames


class PlayerClient(Client):
    """A client that assigns each pod and pod template to a scheduler replica, and adds a job's size where needed.

    The submitter deletes bare pods as they finish, only to save the emulator's memory. On a real API server those
    deletions would be a quarter of the writes, and slow all the others. So they are dropped, unless a quota may count
    the pods.
    """

    def __init__(self, client: StandardClient, names: ReplicaNames) -> None:
        self._client, self._names, self._has_quota = client, names, False
        client.order_key = _order_key

    def _enqueue(self, request: Request, then: OnReply) -> None:
        self._has_quota |= request.resource == RESOURCE_QUOTAS
        if request.housekeeping and not self._has_quota:
            then(Reply(200))
            return
        sized = with_sized_template(request)
        if body := self._names.assigned(replace(request, body=sized) if sized else request) or sized:
            self._client._enqueue(sent := replace(request, body=body), partial(_answer, request, sent, then))
        else:
            self._client._enqueue(request, then)

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._client.watch(resource, version, options, watcher)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)


def _order_key(request: Request) -> Hashable:
    """Let a workload's jobs go in parallel, as if from many users. The timeline's steps keep their order."""
    is_job = request.verb == "create" and WORKLOAD in (request.body["metadata"].get("labels") or EMPTY)
    return id(request) if is_job or request.housekeeping else None


def _answer(request: Request, sent: Request, then: OnReply, reply: Reply) -> None:
    request.resent = sent.resent
    then(reply)
