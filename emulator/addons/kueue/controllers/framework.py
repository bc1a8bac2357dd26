"""What Jobs and plain pods share: the Workload that stands for them, and what its admission puts into their pods."""

from collections.abc import Iterable

from msgspec.structs import asdict

from apiserver.model.core.pod import WORKLOAD
from apiserver.model.kinds import PRIORITY_CLASSES
from apiserver.model.objects import EMPTY, Labels, Obj
from apiserver.model.values.randomness import stable_hash
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.slices import parse_layers
from emulator.addons.kueue.quota.queues import Hierarchy
from emulator.addons.kueue.quota.topology_capacity import PLACED
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.caches import Caches


class MissingClassError(Exception):
    """A job names a priority class that does not exist."""


class ConflictingUpdateError(Exception):
    """An admission check wants another value for a label, an annotation or a node selector of the pods."""


def first_owner(workload: Workload) -> Obj | None:
    return next(iter(workload.raw["metadata"].get("ownerReferences", ())), None)


def owner_type(workload: Workload) -> tuple[str, str]:
    """Return the apiVersion and kind of the workload's first owner, or empty texts."""
    owner = first_owner(workload)
    return (owner["apiVersion"], owner["kind"]) if owner else ("", "")


def passed_annotations(obj: Obj) -> Labels:
    """Return the annotations that a job's Workload has too."""
    tags = obj["metadata"].get("annotations", EMPTY).items()
    return {key: text for key, text in tags if key == names.GATED_BY or key.startswith(names.PROVISIONING_PARAMETER)}


def is_generated(obj: Obj) -> bool:
    """Whether a scenario generated the object. Those get no routine events, which would be a third of the writes."""
    return WORKLOAD in obj["metadata"].get("labels", EMPTY)


def workload_name(owner: Obj) -> str:
    metadata = owner["metadata"]
    return f"{owner['kind'].lower()}-{metadata['name'][:240]}-{stable_hash(metadata['uid']) % 16**5:05x}"


def pod_set(name: str, template: Obj, count: int) -> Obj:
    tags = template["metadata"].get("annotations", EMPTY)
    size = tags.get(names.SLICE_SIZE, "")
    layers = parse_layers(tags[names.SLICE_LAYERS]) if names.SLICE_LAYERS in tags else ""
    request = {
        "required": tags.get(names.REQUIRED_TOPOLOGY),
        "preferred": tags.get(names.PREFERRED_TOPOLOGY),
        "unconstrained": tags.get(names.UNCONSTRAINED_TOPOLOGY) == "true",
        "podSetSliceRequiredTopology": tags.get(names.SLICE_TOPOLOGY),
        "podSetGroupName": tags.get(names.POD_SET_GROUP),
        "podSetSliceSize": size.isdecimal() and int(size),
        "podsetSliceRequiredTopologyConstraints": isinstance(layers, tuple) and [asdict(each) for each in layers],
    }
    given = {key: value for key, value in request.items() if value}
    return {"name": name, "count": count, "template": template} | ({"topologyRequest": given} if given else {})


def workload_for(
    owner: Obj, name: str, pod_sets: list[Obj], references: list[Obj], caches: Caches, priority_class: str = ""
) -> Obj:
    """Return the Workload that stands for a Job or for pods. Raises MissingClassError."""
    metadata, labels = owner["metadata"], owner["metadata"].get("labels", EMPTY)
    spec: Obj = {"podSets": pod_sets, "active": True, "priority": 0, "queueName": labels.get(names.QUEUE_NAME, "")}
    own, classes = labels.get(names.PRIORITY_CLASS), caches.watch(PRIORITY_CLASSES)
    default = next((key for key, each in classes.items() if each.get("globalDefault")), None)
    of_pods = next(filter(None, (each["template"]["spec"].get("priorityClassName") for each in pod_sets)), None)
    if chosen := own or priority_class or of_pods or default:
        kind, group = ("WorkloadPriorityClass", names.GROUP) if own else ("PriorityClass", "scheduling.k8s.io")
        if not (found := (caches.watch(names.WORKLOAD_PRIORITY_CLASSES) if own else classes).get(chosen)):
            raise MissingClassError(f'{kind}.{group} "{chosen}" not found')
        spec |= {"priority": found["value"], "priorityClassRef": {"group": group, "kind": kind, "name": chosen}}
    if (seconds := labels.get(names.MAX_EXECUTION_SECONDS, "")).isdecimal():
        spec["maximumExecutionTimeSeconds"] = int(seconds)
    tags = {names.JOB_UID: metadata["uid"]} | ({WORKLOAD: labels[WORKLOAD]} if WORKLOAD in labels else {})
    place = {"name": name, "namespace": metadata["namespace"], "ownerReferences": references}
    if annotations := passed_annotations(owner):
        place["annotations"] = annotations
    return {"metadata": place | {"labels": tags}, "spec": spec}


def on_flavors(spec: Obj, flavors: Iterable[Obj]) -> Obj:
    """Return a pod's spec with the node labels and tolerations of these ResourceFlavors' specs."""
    spec = dict(spec)
    for flavor in flavors:
        if labels := flavor.get("nodeLabels"):
            spec["nodeSelector"] = spec.get("nodeSelector", {}) | labels
        if added := [each for each in flavor.get("tolerations", ()) if each not in spec.get("tolerations", ())]:
            spec["tolerations"] = [*spec.get("tolerations", ()), *added]
    return spec


def admitted_template(template: Obj, workload: Workload, name: str, hierarchy: Hierarchy) -> Obj:
    """Return the template with what its flavors, admission checks and topology add. Raises ConflictingUpdateError."""
    assignment, metadata = workload.assignment(name), dict(template["metadata"])
    flavors = filter(None, map(hierarchy.flavors.get, assignment.get("flavors", EMPTY).values()))
    spec = on_flavors(template["spec"], (each.spec for each in flavors))
    for check in workload.checks:
        for update in (each for each in check.get("podSetUpdates", ()) if each["name"] == name):
            spec = on_flavors(spec, [{"tolerations": update.get("tolerations", ())}])
            for holder, key in ((metadata, "labels"), (metadata, "annotations"), (spec, "nodeSelector")):
                _merge(holder, key, update.get(key, EMPTY), check["name"])
    tags = {names.WORKLOAD: workload.raw["metadata"]["name"]}
    if "topologyAssignment" in assignment:
        spec["schedulingGates"] = [*spec.get("schedulingGates", ()), names.TOPOLOGY_GATE]
        tags[PLACED] = name
    if spec == template["spec"] and metadata == template["metadata"]:
        return template
    return {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | tags}, "spec": spec}


def _merge(holder: Obj, field: str, added: Labels, check: str) -> None:
    for key, value in added.items():
        if (own := holder.get(field, EMPTY).get(key, value)) != value:
            conflict = f"conflict for key={key}, value1={own}, value2={value}"
            raise ConflictingUpdateError(f'in admission check "{check}": invalid {field}: {conflict}')
        holder[field] = holder.get(field, {}) | {key: value}


def difference(old: Obj, new: Obj) -> Obj:
    """Return the merge patch that turns `old` into `new`."""
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    nested = {
        k: difference(old[k], v) for k, v in changed.items() if isinstance(v, dict) and isinstance(old.get(k), dict)
    }
    return dict.fromkeys(key for key in old if key not in new) | changed | nested
