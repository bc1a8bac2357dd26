"""What keeps the Cluster Autoscaler from removing a node."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held
from apiserver.model.objects import EMPTY, Obj, key_of, parse_timestamp
from apiserver.model.values.quantity import GPU
from apiserver.model.values.selectors import label_selector, matches
from emulator.addons.autoscaling.nodes.cluster_snapshot import must_move
from emulator.addons.autoscaling.supply import ScalingRules

PREFIX = "cluster-autoscaler.kubernetes.io/"
SYSTEM_POD_SECONDS = 3600
EXPENDABLE_BELOW = -10
_REPLICATING = ("ReplicaSet", "ReplicationController", "Job", "StatefulSet")


class Blocker(NamedTuple):
    """One cause that keeps a node, under upstream's name for it."""

    reason: str
    message: str
    lasts: float | None = None  # the seconds until it lapses, if it does so by itself


def node_blockers(
    node: Node, pods: list[Pod], rules: ScalingRules, of_devices: tuple[float, str] | None = None
) -> Iterator[Blocker]:
    """`of_devices` is the use of the node's fullest pool of devices, which counts in place of CPU and memory."""
    if node.annotations.get(key := f"{PREFIX}scale-down-disabled") == "true":
        yield Blocker("ScaleDownDisabledAnnotation", f"it has the annotation {key}")
    counted = [held(pod) if pod.gpus else pod.shape.requests for pod in pods if pod.shape.priority >= EXPENDABLE_BELOW]
    share, resource = max(
        (sum(requests.get(name, 0) for requests in counted) / (node.allocatable.get(name) or 1), name)
        for name in ((GPU,) if node.allocatable.get(GPU) else ("cpu", "memory"))
    )
    if of_devices and not node.allocatable.get(GPU):
        share, resource = of_devices
    if share >= rules.threshold:
        yield Blocker(
            "NotUnderutilized",
            f"{share:.0%} of its {resource} is requested, and the threshold is {rules.threshold:.0%}",
        )


def budgets_of(pod: Pod, budgets: Iterable[Obj]) -> list[Obj]:
    near = (each for each in budgets if each["metadata"]["namespace"] == pod.namespace)
    return [each for each in near if matches(label_selector(each["spec"].get("selector")), pod.labels)]


def allowed_by(budget: Obj) -> int:
    return int((budget.get("status") or EMPTY).get("disruptionsAllowed") or 0)


def pod_blockers(
    pods: list[Pod], budgets: list[Obj], has_owner: Callable[[Pod], bool], rules: ScalingRules, unix_now: float
) -> Iterator[Blocker]:
    """Yield, for each pod, the first of upstream's rules that keeps it from being moved."""
    for pod in (pod for pod in pods if must_move(pod) and pod.shape.priority >= EXPENDABLE_BELOW):
        safe, covering, named = (
            pod.annotations.get(f"{PREFIX}safe-to-evict"),
            budgets_of(pod, budgets),
            f"pod {pod.key}",
        )
        is_replicated = pod.owner is not None and pod.owner["kind"] in _REPLICATING
        created = pod.raw["metadata"].get("creationTimestamp")
        young = (parse_timestamp(created) if created else unix_now) + SYSTEM_POD_SECONDS - unix_now
        if is_replicated and not has_owner(pod):
            yield Blocker("ControllerNotFound", f"the controller of {named} is gone")
        elif safe == "true" or pod.annotations.get(f"{PREFIX}daemonset-pod") == "true":
            continue
        elif pod.owner and pod.owner["kind"] == "ProvisioningRequest":
            yield Blocker("NotReplicated", f"it is booked for the ProvisioningRequest {pod.owner['name']}")
        elif not is_replicated:
            yield Blocker("NotReplicated", f"{named} has no controller that would replace it")
        elif pod.namespace == "kube-system" and rules.spares_system_pods and not covering and young >= 0:
            message = f"{named} is in kube-system, has no PodDisruptionBudget, and is under an hour old"
            yield Blocker("UnmovableKubeSystemPod", message, young + 1)
        elif safe == "false":
            yield Blocker("NotSafeToEvictAnnotation", f"{named} has the annotation {PREFIX}safe-to-evict: false")
        elif rules.spares_local_storage and (volume := next(_local_volumes(pod), None)):
            yield Blocker("LocalStorageRequested", f"{named} has local storage: {volume}")
        elif spent := [each for each in covering if allowed_by(each) < 1]:
            yield Blocker(
                "NotEnoughPdb", f"the PodDisruptionBudget (PDB) {key_of(spent[0])} allows no disruption of {named}"
            )


def no_place(pod: Pod) -> Blocker:
    return Blocker("NoPlaceToMovePods", f"pod {pod.key} fits on no other node")


def at_minimum(group: str, least: int) -> Blocker:
    return Blocker("NodeGroupMinSizeReached", f"the pool {group} is at its minimum of {least}")


def at_cluster_minimum(resource: str) -> Blocker:
    return Blocker("MinimalResourceLimitExceeded", f"the cluster would be below its minimum of {resource}")


def _local_volumes(pod: Pod) -> Iterator[str]:
    spared = pod.annotations.get(f"{PREFIX}safe-to-evict-local-volumes", "").split(",")
    for volume in pod.shape.spec.get("volumes") or ():
        on_disk = "emptyDir" in volume and (volume["emptyDir"] or EMPTY).get("medium") != "Memory"
        if (on_disk or "hostPath" in volume) and volume["name"] not in spared:
            yield f"the {'emptyDir' if on_disk else 'hostPath'} volume {volume['name']}"
