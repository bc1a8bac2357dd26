"""Shares jobs among a scheduler's replicas.

A kube-scheduler takes all the pods that name it, so each replica gets a scheduler name of its own.
"""

from dataclasses import replace

from apiserver.model.core.pod import parse_pod
from apiserver.model.core.shape import DEFAULT_SCHEDULER
from apiserver.model.kinds import PODS
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.requests import Request
from emulator.scenario.sections.schedulers import names_under
from emulator.spec.scenario import Scenario
from schedulers.process.deployment import replicas_of
from schedulers.settings import Replica


def name_for(replica: Replica, scheduler_name: str) -> str:
    """Return the `spec.schedulerName` under which this replica answers to the scenario's `scheduler_name`."""
    return scheduler_name if replica.of == 1 else f"{scheduler_name}.replica-{replica.index}"


class ReplicaNames:
    """Translates `spec.schedulerName` between the scenario and the real cluster."""

    def __init__(self, scenario: Scenario) -> None:
        self._replicas = {
            name: [replace(replica, seed=scenario.seed) for replica in replicas_of(spec)]
            for spec in scenario.schedulers
            for name in names_under(spec)
        }
        self._by_real_name = {
            name_for(replica, name): (replica, name) for name, all_ in self._replicas.items() for replica in all_
        }

    def assigned(self, request: Request) -> Obj | None:
        """Return the request's body with its pods assigned to the replica that takes their job, or None if it is
        unchanged.
        """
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
        """Return the name of the replica that binds this pod of the real cluster."""
        name: str = pod["spec"]["schedulerName"]
        return self._by_real_name[name][0].name if name in self._by_real_name else name

    def as_in_scenario(self, resource: str, obj: Obj) -> Obj:
        """Return the object with the scheduler name that the scenario gave it."""
        name = ((obj if resource == PODS else _template_of(obj)).get("spec") or EMPTY).get("schedulerName")
        if name not in self._by_real_name or self._by_real_name[name][1] == name:
            return obj
        choice = {"spec": {"schedulerName": self._by_real_name[name][1]}}
        restored: Obj = merge_patch(obj, choice if resource == PODS else {"spec": {"template": choice}})
        return restored


def _template_of(obj: Obj) -> Obj:
    return (obj.get("spec") or EMPTY).get("template") or EMPTY
