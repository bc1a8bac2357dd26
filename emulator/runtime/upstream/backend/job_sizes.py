"""Adds to pods the annotation that says how many pods their job starts with.

The emulator's controllers write that annotation, and the real ones do not.
"""

from apiserver.model.apis.gangs import RENDEZVOUS
from apiserver.model.core.pod import JOB, JOB_SIZE
from apiserver.model.kinds import DEPLOYMENTS, JOBS, REPLICA_SETS
from apiserver.model.objects import EMPTY, Obj, controller_of, merge_patch, object_key
from apiserver.model.requests import Request
from apiserver.registry.read.watch_cache import WatchCache

_OWNERS = {"Job": JOBS, "ReplicaSet": REPLICA_SETS}


def sized_pod(pod: Obj, previous: Obj | None, cache: WatchCache) -> Obj:
    """Return the pod with its job's size, for the recorder.

    `cache` holds the pod's owner as it was when the pod was created. `previous` is the pod's version in that cache.
    """
    size = _tags(previous).get(JOB_SIZE) if previous else None
    if previous is None and (reference := controller_of(pod)) and (resource := _OWNERS.get(reference["kind"])):
        owner = cache.objects(resource).get(object_key(pod["metadata"]["namespace"], reference["name"]))
        size = _size(resource, owner) if owner else None
    if size is None or JOB_SIZE in _tags(pod):
        return pod
    sized: Obj = merge_patch(pod, {"metadata": {"annotations": {JOB_SIZE: size}}})
    return sized


def with_sized_template(request: Request) -> Obj | None:
    """Return the request's body with the job's size in its pod template, or None if no size is needed.

    The kubelets need the size only of a job whose pods wait for each other.
    """
    if request.verb != "create" or request.resource not in (JOBS, REPLICA_SETS, DEPLOYMENTS):
        return None
    tags = _tags((request.body.get("spec") or EMPTY).get("template") or EMPTY)
    if tags.get(RENDEZVOUS) != "true" or JOB_SIZE in tags or not (size := _size(request.resource, request.body)):
        return None
    sized: Obj = merge_patch(request.body, {"spec": {"template": {"metadata": {"annotations": {JOB_SIZE: size}}}}})
    return sized


def _size(resource: str, owner: Obj) -> str | None:
    """Return how many pods the owner starts with, or None for a Job that is only one part of a larger job."""
    spec = owner["spec"]
    if resource != JOBS:
        return str(max(1, spec.get("replicas", 1)))
    parallelism = spec.get("parallelism", 1)
    return (
        None if JOB in _tags(spec["template"]) else str(max(1, min(parallelism, spec.get("completions", parallelism))))
    )


def _tags(obj: Obj) -> Obj:
    """Return the object's labels and annotations together."""
    metadata = obj.get("metadata") or EMPTY
    return (metadata.get("labels") or {}) | (metadata.get("annotations") or {})
