"""During a resize a container has three sizes: desired (its spec), allocated and applied (its status)."""

from collections.abc import Callable

from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.model.values.quantity import format_resources, parse_resources

RESIZE_PENDING = "PodResizePending"
RESIZE_IN_PROGRESS = "PodResizeInProgress"

_PLACES = (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses"))


def is_resizing(spec: Obj, status: Obj) -> bool:
    """Whether a container's three sizes differ.

    This quick check counts equal quantities with two spellings as different.
    """
    for containers, statuses in _PLACES:
        if statuses in status:
            for container, reported in zip(spec.get(containers) or (), status[statuses] or (), strict=False):
                if applied := reported.get("resources"):
                    allocated = reported.get("allocatedResources")
                    if applied != container.get("resources") or allocated != applied.get("requests"):
                        return True
    return False


def spec_as_held(pod: Obj) -> Obj:
    """Return the spec with the requests that a scheduler counts: the largest of the three sizes.

    A desired size that is infeasible does not count.
    """
    infeasible = (condition_of(pod, RESIZE_PENDING) or EMPTY).get("reason") == "Infeasible"

    def largest(desired: Obj, reported: Obj) -> Obj:
        sizes = [reported.get("allocatedResources"), reported["resources"].get("requests")]
        requests: dict[str, int] = {}
        for size in sizes if infeasible else (desired.get("requests"), *sizes):
            for name, amount in parse_resources(size).items():
                requests[name] = max(amount, requests.get(name, 0))
        return {**desired, "requests": format_resources(requests)}

    return _with_resources(pod, largest)


def spec_as_allocated(pod: Obj) -> Obj:
    """Return the spec with the resources that the kubelet has admitted."""

    def allocated(desired: Obj, reported: Obj) -> Obj:
        requests = reported.get("allocatedResources")
        return {**reported["resources"], "requests": requests} if requests else reported["resources"]

    return _with_resources(pod, allocated)


def _with_resources(pod: Obj, choose: Callable[[Obj, Obj], Obj]) -> Obj:
    spec, status = dict(pod["spec"]), pod.get("status") or EMPTY
    for containers, statuses in _PLACES:
        reported = {each.get("name"): each for each in status.get(statuses) or () if each.get("resources")}
        if reported and spec.get(containers):
            spec[containers] = [
                {**each, "resources": choose(each.get("resources") or EMPTY, reported[each["name"]])}
                if each["name"] in reported
                else each
                for each in spec[containers]
            ]
    return spec
