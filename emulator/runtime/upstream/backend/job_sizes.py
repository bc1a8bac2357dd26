"""Our controllers write on each pod how many pods its job starts with. The real ones do not, so it is added here."""

from apiserver.model.apis.gangs import RENDEZVOUS
from apiserver.model.core.pod import JOB, JOB_SIZE
from apiserver.model.kinds import DEPLOYMENTS, JOBS, REPLICA_SETS
from apiserver.model.objects import EMPTY, Obj, controller_of, merge_patch, object_key
from apiserver.model.requests import Request
from apiserver.registry.read.watch_cache import WatchCache

_OWNERS = {"Job": JOBS, "ReplicaSet": REPLICA_SETS}


def sized_pod(pod: Obj, previous: Obj | None, cache: WatchCache) -> Obj:
    """For the recorder. `cache` has the owner as it was when the pod was made, and `previous` is the pod there."""
    size = _tags(previous).get(JOB_SIZE) if previous else None
    if previous is None and (reference := controller_of(pod)) and (resource := _OWNERS.get(reference["kind"])):
        owner = cache.objects(resource).get(object_key(pod["metadata"]["namespace"], reference["name"]))
        size = _size(resource, owner) if owner else None
    if size is None or JOB_SIZE in _tags(pod):
        return pod
    sized: Obj = merge_patch(pod, {"metadata": {"annotations": {JOB_SIZE: size}}})
    return sized


def with_sized_template(request: Request) -> Obj | None:
    """For the kubelets, which need the size only of a job whose pods wait for each other. None for any other."""
    if request.verb != "create" or request.resource not in (JOBS, REPLICA_SETS, DEPLOYMENTS):
        return None
    tags = _tags((request.body.get("spec") or EMPTY).get("template") or EMPTY)
    if tags.get(RENDEZVOUS) != "true" or JOB_SIZE in tags or not (size := _size(request.resource, request.body)):
        return None
    sized: Obj = merge_patch(request.body, {"spec": {"template": {"metadata": {"annotations": {JOB_SIZE: size}}}}})
    return sized


def _size(resource: str, owner: Obj) -> str | None:
    """None for a Job that is only a part of a job."""
    spec = owner["spec"]
    if resource != JOBS:
        return str(max(1, spec.get("replicas", 1)))
    parallelism = spec.get("parallelism", 1)
    return (
        None if JOB in _tags(spec["template"]) else str(max(1, min(parallelism, spec.get("completions", parallelism))))
    )


def _tags(obj: Obj) -> Obj:
    metadata = obj.get("metadata") or EMPTY
    return (metadata.get("labels") or {}) | (metadata.get("annotations") or {})
