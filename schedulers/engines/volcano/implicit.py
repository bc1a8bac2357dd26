"""Implicit PodGroups for pods that name none: one for each controller, or for each pod that has no controller."""

from collections.abc import Collection

from apiserver.model.apis.gangs import is_tagged_as_gang
from apiserver.model.apis.volcano import DEFAULT_QUEUE, MIN_MEMBER_ANNOTATION, QUEUE_ANNOTATION
from apiserver.model.core.pod import JOB, Pod
from apiserver.model.objects import Obj, controller_reference
from apiserver.model.values.randomness import stable_hash

_QUEUE_TAG = "schedlab/queue"
_MOST_DIGITS = 9


def group_key(pod: Pod) -> str:
    if _is_in_bare_gang(pod):
        return f"{pod.namespace}/podgroup-{stable_hash(pod.job):016x}"
    return f"{pod.namespace}/podgroup-{pod.owner['uid'] if pod.owner else pod.uid}"


def group_for(pod: Pod, queues: Collection[str]) -> Obj:
    """Return the pod's implicit PodGroup.

    `schedlab/queue` is for any engine, so it counts only if that Queue exists.
    """
    metadata: Obj = {"namespace": pod.namespace, "name": group_key(pod).partition("/")[2]}
    if _is_in_bare_gang(pod):
        metadata["annotations"] = {JOB: pod.tag(JOB)}
    else:
        metadata["ownerReferences"] = [pod.owner or controller_reference(pod.raw)]
    tagged = pod.tag(_QUEUE_TAG)
    spec = {
        "minMember": _minimum(pod),
        "queue": pod.annotations.get(QUEUE_ANNOTATION) or (tagged if tagged in queues else DEFAULT_QUEUE),
    }
    if priority_class := pod.shape.spec.get("priorityClassName"):
        spec["priorityClassName"] = priority_class
    return {"metadata": metadata, "spec": spec}


def is_ownerless(group: Obj) -> bool:
    """Return whether the group was made for a gang of bare pods, in which case no garbage collector removes it."""
    metadata = group["metadata"]
    return metadata["name"].startswith("podgroup-") and JOB in (metadata.get("annotations") or ())


def _is_in_bare_gang(pod: Pod) -> bool:
    return pod.owner is None and is_tagged_as_gang(pod)


def _minimum(pod: Pod) -> int:
    stated = pod.annotations.get(MIN_MEMBER_ANNOTATION, "")
    if stated.isdecimal() and len(stated) <= _MOST_DIGITS:
        return int(stated)
    return pod.job_size if is_tagged_as_gang(pod) else 1
