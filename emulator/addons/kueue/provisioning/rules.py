"""The ProvisioningRequest that a Workload needs, and the state that its conditions give the admission check."""

import hashlib
from typing import NamedTuple

from apiserver.model.objects import EMPTY, Obj, condition_of, controller_reference
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.roles import role_of
from emulator.addons.kueue.api.specs import ProvisioningConfigSpec
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.retries import doubling

_CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"
_CLASS_NAME = "autoscaling.x-k8s.io/provisioning-class-name"
_LONGEST_NAME = 247


class Demand(NamedTuple):
    """Pods of one template that need room."""

    template: Obj
    pod_sets: list[str]  # several, if the config merges them
    pods: int


def demands_of(workload: Obj, config: ProvisioningConfigSpec) -> list[Demand]:
    """Return the admitted pod sets that use a managed resource."""
    assignments = workload["status"]["admission"]["podSetAssignments"]
    counts = {each.get("name", names.MAIN_POD_SET): each.get("count") for each in assignments}
    demands: list[Demand] = []
    for pod_set in workload["spec"]["podSets"]:
        name, template = pod_set["name"], pod_set["template"]
        pods = pod_set["count"] if (count := counts.get(name)) is None else count
        if not pods or (config.managed_resources and _resources(template["spec"]).isdisjoint(config.managed_resources)):
            continue
        for index, other in enumerate(demands):
            if _may_merge(template, other.template, config.pod_set_merge_policy):
                demands[index] = Demand(other.template, [*other.pod_sets, name], other.pods + pods)
                break
        else:
            demands.append(Demand(template, [name], pods))
    return demands


def attempt_of(state: Obj) -> int:
    return int(state.get("retryCount", 0)) + 1


def request_name(workload: Obj, state: Obj) -> str:
    return _shortened(f"{workload['metadata']['name']}-{state['name']}-{attempt_of(state)}")


def template_name(request: str, demand: Demand) -> str:
    return _shortened(f"ppt-{request}-{demand.pod_sets[0]}")


def owned_metadata(name: str, owner: Obj) -> Obj:
    place = {"name": name, "namespace": owner["metadata"]["namespace"]}
    return place | {"labels": {names.MANAGED: "true"}, "ownerReferences": [controller_reference(owner)]}


def new_request(name: str, workload: Obj, config: ProvisioningConfigSpec, demands: list[Demand]) -> Obj:
    passed = {
        key.removeprefix(names.PROVISIONING_PARAMETER): value
        for key, value in workload["metadata"].get("annotations", EMPTY).items()
        if key.startswith(names.PROVISIONING_PARAMETER)
    }
    spec = {
        "provisioningClassName": config.provisioning_class_name,
        "parameters": config.parameters | passed,
        "podSets": [{"podTemplateRef": {"name": template_name(name, each)}, "count": each.pods} for each in demands],
    }
    return {"metadata": owned_metadata(name, workload), "spec": spec}


def follows(request: Obj, wanted: Obj) -> bool:
    """Whether a request still has the class and the parameters that a new one would get."""
    spec, wanted = request["spec"], wanted["spec"]
    has_parameters = wanted["parameters"].items() <= (spec.get("parameters") or EMPTY).items()
    return bool(has_parameters and spec["provisioningClassName"] == wanted["provisioningClassName"])


def _failure(request: Obj, workload: Obj) -> Obj | None:
    """Return the condition that calls for a new request. A booking may expire once the workload is admitted."""
    ends = ("Failed",) if holds(workload, "Admitted") else ("Failed", "BookingExpired")
    return next((condition_of(request, each) for each in ends if holds(request, each)), None)


def verdict(state: Obj, request: Obj, workload: Obj, config: ProvisioningConfigSpec, demands: list[Demand]) -> Obj:
    """Return the fields that the request's conditions change in the check's state."""
    attempt, strategy = attempt_of(state), config.retry_strategy
    if holds(request, "CapacityRevoked") and not holds(request, "Failed"):
        return {"state": "Rejected", "message": _message(request, "CapacityRevoked")}
    if failure := _failure(request, workload):
        cause = failure.get("message", "")
        if attempt > strategy.backoff_limit_count:
            return {"state": "Rejected", "message": cause}
        delay = int(doubling(strategy.backoff_base_seconds, strategy.backoff_max_seconds, attempt))
        after = "failure" if failure["type"] == "Failed" else "booking expired"
        return {"state": "Retry", "message": f"Retrying after {after}: {cause}", "requeueAfterSeconds": delay}
    if holds(request, "BookingExpired") or (holds(request, "Provisioned") and state["state"] == "Ready"):
        return {}
    if holds(request, "Provisioned"):
        updates = [{"name": name} | _pod_set_update(request, config) for each in demands for name in each.pod_sets]
        return {"state": "Ready", "message": _message(request, "Provisioned"), "podSetUpdates": updates}
    return {"state": "Pending", "message": _message(request, "Provisioned")}


def _pod_set_update(request: Obj, config: ProvisioningConfigSpec) -> Obj:
    update = {"annotations": {_CONSUMES: request["metadata"]["name"], _CLASS_NAME: config.provisioning_class_name}}
    details = request["status"].get("provisioningClassDetails") or EMPTY
    selector = {
        each.key: str(details[each.value_from_provisioning_class_detail])
        for each in (config.pod_set_updates.node_selector if config.pod_set_updates else ())
        if each.value_from_provisioning_class_detail in details
    }
    return update | ({"nodeSelector": selector} if selector else {})


def _message(request: Obj, type_: str) -> str:
    return str((condition_of(request, type_) or EMPTY).get("message", ""))


def _resources(spec: Obj) -> set[str]:
    containers = (*spec.get("initContainers", ()), *spec["containers"])
    given = [each.get("resources") or EMPTY for each in containers]
    return {name for each in given for which in ("requests", "limits") for name in each.get(which) or ()}


def _may_merge(template: Obj, other: Obj, policy: str | None) -> bool:
    if policy == "IdenticalWorkloadSchedulingRequirements":
        return role_of(template["spec"]) == role_of(other["spec"])
    return policy is not None and template == other


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:_LONGEST_NAME]}-{hashlib.sha1(name.encode()).hexdigest()[:5]}"
