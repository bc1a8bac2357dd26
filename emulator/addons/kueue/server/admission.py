"""Kueue's webhooks. They hold back new workloads that name a queue, and default and check Kueue's own kinds."""

from contextlib import suppress

from apiserver.model import errors, kinds
from apiserver.model.errors import Problem
from apiserver.model.input.fields import InputError
from apiserver.model.objects import EMPTY, Labels, Obj, controller_of, merge_patch, object_key
from apiserver.registry.extension import Attributes
from apiserver.registry.state.head import Head
from apiserver.registry.validation.problems import Problems, invalid
from emulator.addons.base.fields import MALFORMED
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.configuration import JOB_FRAMEWORK, Configuration, stored_configuration
from emulator.addons.kueue.api.integrations import Integrations, framework_of
from emulator.addons.kueue.server import job_kinds
from emulator.addons.kueue.server.tags import (
    check_job_labels,
    check_partial_admission,
    check_positive,
    check_topology_annotations,
)
from emulator.controllers.base.job_kind import JobKind, with_value

FRAMEWORKS = {
    kinds.JOBS: JOB_FRAMEWORK,
    kinds.PODS: "pod",
    kinds.DEPLOYMENTS: "deployment",
    kinds.STATEFUL_SETS: "statefulset",
}
_PASSED_TO_PODS = (names.QUEUE_NAME, names.PRIORITY_CLASS)


def hold_back(integrations: Integrations, head: Head, write: Attributes) -> None:
    """Suspend a new Job or gate a new pod that Kueue manages. Other workloads pass their queue's name to their pods."""
    resource, obj = write.kind.resource, write.new
    if write.request.subresource or write.was_admitted:
        return
    if resource == kinds.PODS and not write.old and (member := _as_member(integrations, head, obj)):
        write.new = _held_back(resource, member, None)
        return
    if not (write.old or (resource == kinds.PODS and "nodeName" in obj["spec"])):
        obj = _with_default_labels(integrations, head, FRAMEWORKS[resource], obj, _labels(resource, obj))
    if _is_managed(integrations, head, FRAMEWORKS[resource], obj, _labels(resource, obj)):
        if problems := list(_check_managed(resource, obj, write.old)):
            raise _invalid(write, problems)
        write.new = _held_back(resource, obj, write.old)


def suspend(integrations: Integrations, job_kind: JobKind, head: Head, write: Attributes) -> None:
    """Suspend a new job of an add-on's kind, if Kueue manages it."""
    if write.old or write.was_admitted:
        return
    labels = write.new["metadata"].get("labels", EMPTY)
    write.new = _with_default_labels(integrations, head, framework_of(job_kind), write.new, labels)
    if not job_kind.groups and _is_queued(integrations, head, job_kind, write.new):
        with suppress(*MALFORMED):  # validation comes later, and will say what is wrong
            if job_kind.pod_sets(write.new):
                write.new = with_value(write.new, job_kind.suspend, True)


def check_job(integrations: Integrations, job_kind: JobKind, head: Head, write: Attributes) -> Problems:
    """Check a valid job of an add-on's kind, if Kueue manages it or did until now."""
    new, old = write.new, write.old
    if write.request.subresource == "status" or write.was_admitted or not job_kind.pod_sets(new):
        return
    if is_queued := _is_queued(integrations, head, job_kind, new):
        yield from job_kinds.check_queued(job_kind, new, old)
    if old and (is_queued or _is_queued(integrations, head, job_kind, old)):
        yield from job_kinds.check_queue_name(job_kind, new, old)


def check_fields(head: Head, write: Attributes) -> None:
    """Default and check an object of one of Kueue's own kinds."""
    if not write.is_trusted:
        from emulator.addons.kueue.server.validation import checked  # slow to import, and most runs never need it

        write.new, problems, warnings = checked(write.new, write.old, write.request.subresource)
        write.warnings += warnings
        if problems:
            raise _invalid(write, problems)


def check_stored(obj: Obj) -> None:
    from emulator.addons.kueue.server.validation import checked

    if problems := checked(obj, obj, "")[1]:
        raise ValueError(": ".join(problems[0]))


def check_configuration(head: Head, write: Attributes) -> None:
    """Check Kueue's Configuration, which is `spec.kueue` of the ClusterSettings."""
    try:
        stored_configuration({write.new["metadata"].get("name", ""): write.new})
    except InputError as error:
        problem = Problem("spec.kueue", f"Invalid value: {str(error).removeprefix('spec.kueue: ')}")
        raise _invalid(write, [problem]) from None


def _invalid(write: Attributes, problems: list[Problem]) -> errors.ApiError:
    return errors.invalid_for(write.kind.name, write.kind.group, write.new["metadata"].get("name", ""), problems)


def _labels(resource: str, obj: Obj) -> Labels:
    """Return an object's labels. A Job without labels will get those of its template."""
    own = obj["metadata"].get("labels")
    return own or (resource == kinds.JOBS and obj["spec"]["template"]["metadata"].get("labels")) or EMPTY


def _with_default_labels(integrations: Integrations, head: Head, framework: str, obj: Obj, labels: Labels) -> Obj:
    """Name the LocalQueue and the WorkloadPriorityClass called `default`, where they exist and no other is named."""
    added = {}
    queues = EMPTY if labels.get(names.QUEUE_NAME) else head.tables[names.LOCAL_QUEUES]
    if queues and object_key(obj["metadata"]["namespace"], names.DEFAULT) in queues:
        added[names.QUEUE_NAME] = names.DEFAULT
    if not labels.get(names.PRIORITY_CLASS) and names.DEFAULT in head.tables[names.WORKLOAD_PRIORITY_CLASSES]:
        added[names.PRIORITY_CLASS] = names.DEFAULT
    if not added or integrations.is_part_of_a_job(obj):
        return obj
    labelled = obj | {"metadata": obj["metadata"] | {"labels": {**labels, **added}}}
    return labelled if _is_managed(integrations, head, framework, labelled, {**labels, **added}) else obj


def _is_managed(integrations: Integrations, head: Head, framework: str, obj: Obj, labels: Labels) -> bool:
    configuration: Configuration | None = head.derived.get(("kueue",))
    if configuration is None:
        configuration = head.derived["kueue",] = stored_configuration(head.tables[kinds.CLUSTER_SETTINGS])
    if not (configuration.manages_unlabelled or names.QUEUE_NAME in labels):
        return False
    owner = controller_of(obj) or EMPTY
    if (owner.get("apiVersion"), owner.get("kind")) == ("batch/v1", "Job"):  # a Job's pod is admitted with the Job
        return False
    return integrations.manages(framework, obj, labels, configuration, lambda kind, key: head.tables[kind].get(key))


def _is_queued(integrations: Integrations, head: Head, job_kind: JobKind, obj: Obj) -> bool:
    return _is_managed(integrations, head, framework_of(job_kind), obj, obj["metadata"].get("labels", EMPTY))


def _as_member(integrations: Integrations, head: Head, pod: Obj) -> Obj | None:
    """Return the pod as a member of its group, if it belongs to an object whose groups Kueue manages."""
    for job_kind, groups in integrations.grouped:
        if (owners := head.tables[job_kind.kind.resource]) and (member := groups.member(pod)):
            owner = owners.get(object_key(pod["metadata"]["namespace"], member.owner))
            if owner and _is_queued(integrations, head, job_kind, owner):
                return job_kinds.as_member(pod, job_kind, owner, member)
    return None


def _held_back(resource: str, obj: Obj, old: Obj | None) -> Obj:
    spec = obj["spec"]
    if resource == kinds.JOBS:
        return obj if old else {**obj, "spec": {**spec, "suspend": True}}
    if resource != kinds.PODS:
        labels = {key: value for key, value in _labels(resource, obj).items() if key in _PASSED_TO_PODS}
        return dict(merge_patch(obj, {"spec": {"template": {"metadata": {"labels": labels}}}})) if labels else obj
    if old or "nodeName" in spec:
        return obj
    gates = [*(gate for gate in spec.get("schedulingGates", ()) if gate != names.ADMISSION_GATE), names.ADMISSION_GATE]
    return dict(merge_patch(obj, {"metadata": {"labels": {names.MANAGED: "true"}}, "spec": {"schedulingGates": gates}}))


def _check_managed(resource: str, obj: Obj, old: Obj | None) -> Problems:
    labels, is_pod = _labels(resource, obj), resource == kinds.PODS
    yield from check_job_labels(labels)
    tags = (obj if is_pod else obj["spec"]["template"])["metadata"].get("annotations", EMPTY)
    path = "metadata.annotations" if is_pod else "spec.template.metadata.annotations"
    yield from check_topology_annotations(tags, path)
    if is_pod and names.POD_GROUP in labels:
        yield from check_positive(tags, names.POD_GROUP_SIZE, path)
    if resource == kinds.JOBS:
        yield from check_partial_admission(obj, old)
    runs = resource == kinds.JOBS and not obj["spec"]["suspend"]
    if old and runs and labels.get(names.QUEUE_NAME) != _labels(resource, old).get(names.QUEUE_NAME):
        yield invalid(f"metadata.labels[{names.QUEUE_NAME}]", labels.get(names.QUEUE_NAME), "field is immutable")
