"""Kueue's webhooks. They hold back new workloads that name a queue, and default and check Kueue's own kinds."""

from apiserver.model import errors, kinds
from apiserver.model.errors import Problem
from apiserver.model.input.fields import InputError
from apiserver.model.objects import EMPTY, Labels, Obj, controller_of, merge_patch
from apiserver.model.values.selectors import matches
from apiserver.registry.extension import Attributes
from apiserver.registry.state.head import Head
from apiserver.registry.validation.problems import Problems, invalid
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.configuration import JOB_FRAMEWORK, Configuration, stored_configuration

FRAMEWORKS = {
    kinds.JOBS: JOB_FRAMEWORK,
    kinds.PODS: "pod",
    kinds.DEPLOYMENTS: "deployment",
    kinds.STATEFUL_SETS: "statefulset",
}
_PASSED_TO_PODS = (names.QUEUE_NAME, names.PRIORITY_CLASS)


def hold_back(head: Head, write: Attributes) -> None:
    """Suspend a new Job or gate a new pod that Kueue manages. Other workloads pass their queue's name to their pods."""
    resource = write.kind.resource
    if not (write.request.subresource or write.was_admitted) and _is_managed(head, resource, write.new):
        if problems := list(_check_managed(resource, write.new, write.old)):
            raise _invalid(write, problems)
        write.new = _held_back(resource, write.new, write.old)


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


def _is_managed(head: Head, resource: str, obj: Obj) -> bool:
    configuration: Configuration | None = head.derived.get(("kueue",))
    if configuration is None:
        configuration = head.derived["kueue",] = stored_configuration(head.tables[kinds.CLUSTER_SETTINGS])
    frameworks = configuration.frameworks if _labels(resource, obj).get(names.QUEUE_NAME) else configuration.unlabelled
    if FRAMEWORKS[resource] not in frameworks:
        return False
    owner = controller_of(obj) or EMPTY
    if (owner.get("apiVersion"), owner.get("kind")) == ("batch/v1", "Job"):  # a Job's pod is admitted with the Job
        return False
    namespace = head.get(kinds.NAMESPACES, "", obj["metadata"]["namespace"])
    return matches(configuration.namespaces, namespace["metadata"]["labels"])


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
    if names.MAX_EXECUTION_SECONDS in labels:
        yield from _check_positive(labels, names.MAX_EXECUTION_SECONDS, "metadata.labels")
    tags = (obj if is_pod else obj["spec"]["template"])["metadata"].get("annotations", EMPTY)
    path = "metadata.annotations" if is_pod else "spec.template.metadata.annotations"
    choices = (names.REQUIRED_TOPOLOGY, names.PREFERRED_TOPOLOGY, names.UNCONSTRAINED_TOPOLOGY)
    if len(given := [key for key in choices if key in tags]) > 1:
        yield invalid(path, given, "must not contain more than one topology annotation")
    if names.SLICE_TOPOLOGY in tags:
        yield from _check_positive(tags, names.SLICE_SIZE, path)
    if is_pod and names.POD_GROUP in labels:
        yield from _check_positive(tags, names.POD_GROUP_SIZE, path)
    runs = resource == kinds.JOBS and not obj["spec"]["suspend"]
    if old and runs and labels.get(names.QUEUE_NAME) != _labels(resource, old).get(names.QUEUE_NAME):
        yield invalid(f"metadata.labels[{names.QUEUE_NAME}]", labels.get(names.QUEUE_NAME), "field is immutable")


def _check_positive(tags: Labels, key: str, path: str) -> Problems:
    text = tags.get(key, "")
    if not (text.isdecimal() and len(text) < 10 and int(text)):
        yield invalid(f"{path}[{key}]", text, "must be a whole number greater than 0")
