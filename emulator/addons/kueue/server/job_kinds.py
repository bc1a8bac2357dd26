"""Kueue's webhooks for the add-ons' kinds of job."""

from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.registry.validation.problems import Problems, duplicate, forbidden, invalid
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.integrations import group_workload_name
from emulator.addons.kueue.api.roles import role_of
from emulator.addons.kueue.server.tags import check_job_labels, check_topology_annotations
from emulator.controllers.base.job_kind import JobKind, Member, Path


def check_queued(job_kind: JobKind, obj: Obj, old: Obj | None) -> Problems:
    """Check a valid object that Kueue manages."""
    pod_sets, seen = job_kind.pod_sets(obj), set()
    yield from check_job_labels(obj["metadata"].get("labels", EMPTY))
    if len(pod_sets) > names.MAX_POD_SETS:
        yield forbidden("spec", f"a job in a queue may have at most {names.MAX_POD_SETS} pod sets")
    for each in pod_sets:
        if each.name in seen:
            yield duplicate(_spelt(each.path), each.name)
        seen.add(each.name)
        tags = each.template.get("metadata", EMPTY).get("annotations", EMPTY)
        yield from check_topology_annotations(tags, f"{_spelt(each.path)}.metadata.annotations")
    if old and job_kind.groups and _roles(job_kind, obj) != _roles(job_kind, old):
        yield forbidden("spec", "the size, the requests and the placement rules of a group in a queue are immutable")


def check_queue_name(job_kind: JobKind, obj: Obj, old: Obj) -> Problems:
    """A job may change its queue only while it is suspended, and an object with groups only while none is ready."""
    queue, before = (each["metadata"].get("labels", EMPTY).get(names.QUEUE_NAME) for each in (obj, old))
    if job_kind.groups:
        may_change = queue and before and not job_kind.state(old).is_active
    else:
        may_change = job_kind.is_suspended(obj)
    if queue != before and not may_change:
        yield invalid(f"metadata.labels[{names.QUEUE_NAME}]", queue, "field is immutable")


def as_member(pod: Obj, job_kind: JobKind, owner: Obj, member: Member) -> Obj:
    """Return the pod with the tags that tie it to the Workload of its group."""
    name, pod_sets = group_workload_name(job_kind, owner, member.group), job_kind.pod_sets(owner)
    labels = {names.QUEUE_NAME: owner["metadata"].get("labels", EMPTY).get(names.QUEUE_NAME)}
    annotations = {
        names.ROLE_HASH: pod_sets[0 if member.is_first else -1].name,
        names.POD_GROUP_SIZE: str(sum(each.size for each in pod_sets)),
        names.SERVING: "true",
    }
    # The Workload's name is an annotation, because it may be too long for a label.
    return dict(
        merge_patch(pod, {"metadata": {"labels": labels, "annotations": annotations | {names.POD_GROUP: name}}})
    )


def _roles(job_kind: JobKind, obj: Obj) -> object:
    return [(each.name, each.size, role_of(each.template["spec"])) for each in job_kind.pod_sets(obj)]


def _spelt(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
