"""Implicit PodGroups for pods that name none: one for each controller, or for each pod that has no controller."""

from collections.abc import Callable, Collection

from apiserver.model.apis.gangs import is_tagged_as_gang
from apiserver.model.apis.volcano import DEFAULT_QUEUE, MIN_MEMBER_ANNOTATION, QUEUE_ANNOTATION
from apiserver.model.core.pod import JOB, Pod
from apiserver.model.kinds import DAEMON_SETS, JOBS, REPLICA_SETS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Labels, Obj, controller_reference, object_key
from apiserver.model.values.quantity import format_resources
from apiserver.model.values.randomness import stable_hash

# The resources of the owners whose annotations count, by kind.
OWNERS = {"ReplicaSet": REPLICA_SETS, "DaemonSet": DAEMON_SETS, "StatefulSet": STATEFUL_SETS, "Job": JOBS}

Lookup = Callable[[str, str], Obj | None]  # takes a resource and a key

_INHERITED_PREFIX = "volcano.sh/"
_QUEUE_TAG = "schedlab/queue"
_MOST_DIGITS = 9


def group_key(pod: Pod) -> str:
    if _is_in_bare_gang(pod):
        return f"{pod.namespace}/podgroup-{stable_hash(pod.job):016x}"
    return f"{pod.namespace}/podgroup-{pod.owner['uid'] if pod.owner else pod.uid}"


def group_for(pod: Pod, queues: Collection[str], lookup: Lookup) -> Obj:
    """Return the pod's implicit PodGroup.

    `schedlab/queue` is for any engine, so it counts only if that Queue exists.
    """
    metadata: Obj = {"namespace": pod.namespace, "name": group_key(pod).partition("/")[2]}
    if _is_in_bare_gang(pod):
        metadata["annotations"] = {JOB: pod.tag(JOB)}
    else:
        metadata["ownerReferences"] = [pod.owner or controller_reference(pod.raw)]
    of_owners = _annotations_of_owners(pod, lookup)
    if inherited := {key: value for key, value in of_owners.items() if key.startswith(_INHERITED_PREFIX)}:
        metadata["annotations"] = inherited
    tagged, minimum = pod.tag(_QUEUE_TAG), _minimum(pod, of_owners)
    spec = {
        "minMember": minimum,
        "minResources": format_resources({name: amount * minimum for name, amount in pod.shape.requests.items()}),
        "queue": pod.annotations.get(QUEUE_ANNOTATION) or (tagged if tagged in queues else DEFAULT_QUEUE),
    }
    if priority_class := pod.shape.spec.get("priorityClassName"):
        spec["priorityClassName"] = priority_class
    return {"metadata": metadata, "spec": spec}


def of_idle_owner(resource: str, owner: Obj) -> str | None:
    """Return the key of the group that is deleted because its owner is scaled to zero, if this owner is."""
    if resource in (REPLICA_SETS, STATEFUL_SETS) and owner["spec"].get("replicas") == 0:
        return f"{owner['metadata']['namespace']}/podgroup-{owner['metadata']['uid']}"
    return None


def is_ownerless(group: Obj) -> bool:
    """Return whether the group was made for a gang of bare pods, in which case no garbage collector removes it."""
    metadata = group["metadata"]
    return metadata["name"].startswith("podgroup-") and JOB in (metadata.get("annotations") or ())


def _is_in_bare_gang(pod: Pod) -> bool:
    return pod.owner is None and is_tagged_as_gang(pod)


def _annotations_of_owners(pod: Pod, lookup: Lookup) -> Labels:
    found: dict[str, str] = {}
    for reference in pod.raw["metadata"].get("ownerReferences") or ():
        resource = OWNERS.get(reference["kind"])
        if resource and (owner := lookup(resource, object_key(pod.namespace, reference["name"]))):
            found = {**(owner["metadata"].get("annotations") or EMPTY), **found}
    return found


def _minimum(pod: Pod, of_owners: Labels) -> int:
    stated = of_owners.get(MIN_MEMBER_ANNOTATION) or pod.annotations.get(MIN_MEMBER_ANNOTATION, "")
    if stated.isdecimal() and len(stated) <= _MOST_DIGITS:
        return int(stated)
    return pod.job_size if is_tagged_as_gang(pod) else 1
