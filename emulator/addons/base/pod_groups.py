"""The PodGroups through which operators ask Volcano or Coscheduling for a gang."""

from collections.abc import Iterable

from apiserver.model import requests
from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.apis.gangs import COSCHEDULING_LABEL, VOLCANO_ANNOTATION, amounts_of
from apiserver.model.apis.volcano import TASK_ANNOTATION
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.core.shape import container_resources, effective_requests
from apiserver.model.objects import Obj, key_of
from apiserver.model.values.quantity import Resources, add_resources
from emulator.addons.base.operator import Operator
from emulator.addons.base.templates import tagged

VOLCANO = "volcano"


def group_resource(gang_scheduler: str) -> str:
    """Return the PodGroup that a gang scheduler reads. Any but Volcano is taken to run Coscheduling."""
    return VOLCANO_GROUPS if gang_scheduler == VOLCANO else COSCHEDULING_GROUPS


def in_group(template: Obj, gang_scheduler: str, group: str, task: str) -> Obj:
    if gang_scheduler == VOLCANO:
        return tagged(template, annotations={VOLCANO_ANNOTATION: group, TASK_ANNOTATION: task})
    return tagged(template, labels={COSCHEDULING_LABEL: group})


def total_requests(pods: Iterable[tuple[Obj, int]], or_limits: bool = True) -> Resources:
    """Sum the requests of so many pods of each template. With `or_limits`, a limit stands for a missing request."""
    total, of_container = Resources(), _requests_or_limits if or_limits else container_resources
    for template, count in pods:
        add_resources(total, effective_requests(template["spec"], of_container), count)
    return {name: amount for name, amount in total.items() if amount}


async def ensure_group(operator: Operator, owner: Obj, resource: str, wanted: Obj) -> Obj | None:
    """Create a PodGroup, or bring its minimums up to date. Return the PodGroup if it existed already."""
    group, spec = operator.caches.watch(resource).get(key_of(wanted)), wanted["spec"]
    if group is None:
        await operator.create(owner, resource, wanted | {"spec": {key: each for key, each in spec.items() if each}})
    elif _minimums(group["spec"]) != _minimums(spec):
        amounts = dict.fromkeys(group["spec"].get("minResources", ())) | spec["minResources"]
        changes = {"spec": {"minMember": spec["minMember"], "minResources": amounts}}
        await operator.change(owner, requests.patch(resource, group, changes))
    return group


def _minimums(spec: Obj) -> object:
    return spec.get("minMember", 0), amounts_of(spec.get("minResources", {}))


def _requests_or_limits(container: Obj) -> Resources:
    return container_resources(container, "limits") | container_resources(container)
