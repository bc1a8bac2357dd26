"""Shares jobs among a scheduler's replicas. A kube-scheduler takes all pods with its name, so each has its own."""

import dataclasses
from functools import partial

from msgspec.structs import replace

from apiserver.client.client import Client, OnReply, Watcher
from apiserver.model.kinds import PODS
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.pod import parse_pod
from apiserver.model.requests import Reply, Request
from apiserver.model.samples import Sample
from apiserver.model.shape import DEFAULT_SCHEDULER
from emulator.scenario.scenario import Scenario
from emulator.scenario.schedulers import names_under
from emulator.upstream.job_sizes import with_sized_template
from schedulers.deployment import replicas_of
from schedulers.settings import Replica


def name_for(replica: Replica, scheduler_name: str) -> str:
    """The `spec.schedulerName` under which this replica answers to the scenario's `scheduler_name`."""
    return scheduler_name if replica.of == 1 else f"{scheduler_name}.replica-{replica.index}"


class ReplicaNames:
    """Translates `spec.schedulerName` between the scenario and the real cluster."""

    def __init__(self, scenario: Scenario) -> None:
        self._replicas = {
            name: [dataclasses.replace(replica, seed=scenario.seed) for replica in replicas_of(spec)]
            for spec in scenario.schedulers
            for name in names_under(spec)
        }
        self._meanings = {
            name_for(replica, name): (replica, name) for name, all_ in self._replicas.items() for replica in all_
        }

    def assigned(self, request: Request) -> Obj | None:
        """The request's body, with its pods given to the replica that takes their job. None if nothing changes."""
        body = request.body
        if request.verb not in ("create", "patch") or request.subresource or not isinstance(body, dict):
            return None
        pod = body if request.resource == PODS else _template_of(body)
        spec = pod.get("spec") or EMPTY
        name = spec.get("schedulerName") or (DEFAULT_SCHEDULER if spec and request.verb == "create" else "")
        if len(replicas := self._replicas.get(name, ())) < 2:
            return None
        own = body.get("metadata") or EMPTY
        identity = {"name": request.name or own.get("name") or own["generateName"], "namespace": request.namespace}
        like = parse_pod({"metadata": (pod.get("metadata") or {}) | identity, "spec": {"containers": []} | spec})
        choice = {"spec": {"schedulerName": name_for(next(each for each in replicas if each.takes(like)), name)}}
        assigned: Obj = merge_patch(body, choice if request.resource == PODS else {"spec": {"template": choice}})
        return assigned

    def replica_of(self, pod: Obj) -> str:
        """Who binds this pod of the real cluster."""
        name: str = pod["spec"]["schedulerName"]
        return self._meanings[name][0].name if name in self._meanings else name

    def as_in_scenario(self, resource: str, obj: Obj) -> Obj:
        name = ((obj if resource == PODS else _template_of(obj)).get("spec") or EMPTY).get("schedulerName")
        if name not in self._meanings or self._meanings[name][1] == name:
            return obj
        choice = {"spec": {"schedulerName": self._meanings[name][1]}}
        restored: Obj = merge_patch(obj, choice if resource == PODS else {"spec": {"template": choice}})
        return restored


class AssigningClient(Client):
    """Gives each pod and pod template that it sends to a replica, and a template its job's size if that is needed."""

    def __init__(self, client: Client, names: ReplicaNames) -> None:
        self._client, self._names = client, names

    def _enqueue(self, request: Request, then: OnReply) -> None:
        sized = with_sized_template(request)
        if body := self._names.assigned(replace(request, body=sized) if sized else request) or sized:
            self._client._enqueue(sent := replace(request, body=body), partial(_answer, request, sent, then))
        else:
            self._client._enqueue(request, then)

    def watch(self, resource: str, version: int, options: dict[str, str], watcher: Watcher) -> None:
        self._client.watch(resource, version, options, watcher)

    def record(self, sample: Sample) -> None:
        self._client.record(sample)


def _answer(request: Request, sent: Request, then: OnReply, reply: Reply) -> None:
    request.resent = sent.resent
    then(reply)


def _template_of(obj: Obj) -> Obj:
    return (obj.get("spec") or EMPTY).get("template") or EMPTY
