"""Reads the pod or the workload whose copies are counted, and makes the pod that its controller would."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from apiserver.model.core.affinity import REQUIRED
from apiserver.model.core.node import HOSTNAME_LABEL
from apiserver.model.errors import ApiError
from apiserver.model.input.fields import Field, InputError
from apiserver.model.kinds import kind_of
from apiserver.model.objects import EMPTY, Obj, controller_of, controller_reference, key_of, merge_patch
from apiserver.registry.offline import READ_BY_ADMISSION, admitted
from emulator.addons.built_in import BUILT_IN
from emulator.controllers.workloads.daemon_pods import daemon_tolerations
from emulator.controllers.workloads.templates import TEMPLATE_HASH, canonical_form, template_hash
from emulator.experiments.cluster_input import Warn, field_for
from emulator.scenario.sections.manifests import read_manifests
from emulator.scenario.source import Source

_FORBIDDEN = 403
_SET_BY_THE_CLUSTER = dict.fromkeys(("nodeName", "priority", "preemptionPolicy", "ephemeralContainers"))


class Subject(NamedTuple):
    """The pod that is copied."""

    title: str  # such as `Deployment shop/web`
    pod: Obj  # as the API server would store it
    companions: list[Obj]  # the objects that come with the pod, and that the cluster lacks
    refusal: str = ""  # why admission forbids the pod, which is then not admitted


def read_subject(file: Path | Obj, namespace: str | None, cluster: list[Obj], warn: Warn) -> Subject:
    source = Source(Path(), dict(BUILT_IN.kinds), BUILT_IN.manifest_rules)
    manifests = read_manifests(field_for(file, "POD"), source)
    for warning in source.warnings:
        if "only stored" not in warning:  # that warning holds for a run, but here a template of any kind is read
            warn(warning)
    for _, request in manifests:
        if request.namespace:
            request.body["metadata"]["namespace"] = namespace or request.namespace
    given = [(field, request.body) for field, request in manifests]
    workloads = [(field, obj) for field, obj in given if next(_templates_in(obj), None)]
    if len(workloads) != 1:
        found = ", ".join(f"{obj['kind']} {_name(obj)}" for _, obj in workloads[:5]) or "none"
        place = file if isinstance(file, Path) else "POD"
        raise InputError(f"{place}: expected one Pod, or one workload with a pod template, and found {found}")
    ((field, workload),), present = workloads, set(map(_identity, cluster))
    if len(paths := [path for path, _ in _templates_in(workload)]) > 1:
        field.fail(f"has {len(paths)} pod templates ({', '.join(paths)}). Give one of them as a Pod")
    others = [obj for _, obj in given if obj is not workload and _identity(obj) not in present]
    title = f"{workload['kind']} {workload['metadata'].get('namespace', 'default')}/{_name(workload)}"
    policies = [obj for obj in cluster if _is_read_by_admission(obj)]
    pod, owners = workload, list[Obj]()
    try:
        others = _stored(others, policies)
        if workload["kind"] != "Pod":
            (workload,) = _stored([workload], policies)
        pod, owners = _pod_of(workload, cluster, field, warn)
        (pod,) = _stored([pod], policies + list(filter(_is_read_by_admission, others)))
    except ApiError as error:
        if error.code != _FORBIDDEN:
            field.fail(error.message)
        return Subject(title, pod, [], error.message)
    return Subject(title, pod, [*others, *owners])


def _pod_of(workload: Obj, cluster: list[Obj], field: Field, warn: Warn) -> tuple[Obj, list[Obj]]:
    """Return a pod of the workload, and its owner unless the cluster has it. Default spread reads the owner."""
    ((_, template),) = _templates_in(workload)
    kind, owner = workload["kind"] if workload["apiVersion"] == "apps/v1" else "", workload
    if kind == "Deployment":
        owner = _replica_set_of(workload, cluster)
        template = owner["spec"]["template"]
    spec, given = merge_patch(template["spec"], _SET_BY_THE_CLUSTER), template.get("metadata") or EMPTY
    if node := template["spec"].get("nodeName"):
        warn(f"{field.place}: the copies may go to any node, and not only to {node}")
    if kind == "StatefulSet":
        spec = _with_own_claims(spec, workload["spec"].get("volumeClaimTemplates") or [])
    elif kind == "DaemonSet":
        spec = _once_on_each_node(spec, workload["spec"]["selector"])
    metadata = {"name": _name(workload), "namespace": workload["metadata"].get("namespace", "default")}
    metadata |= {key: given[key] for key in ("labels", "annotations", "ownerReferences") if given.get(key)}
    owners = []
    if workload["kind"] != "Pod" and "uid" in owner["metadata"]:
        metadata["ownerReferences"] = [controller_reference(owner)]
        owners = [] if _identity(owner) in map(_identity, cluster) else [owner]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}, owners


def _replica_set_of(deployment: Obj, cluster: list[Obj]) -> Obj:
    """Return the cluster's ReplicaSet for the Deployment's template, or else the one that a rollout would create."""
    metadata, template = deployment["metadata"], deployment["spec"]["template"]
    for obj in cluster:
        is_its_own = obj["kind"] == "ReplicaSet" and (controller_of(obj) or EMPTY).get("name") == metadata["name"]
        in_its_namespace = is_its_own and obj["metadata"]["namespace"] == metadata["namespace"]
        if in_its_namespace and canonical_form(obj["spec"]["template"]) == canonical_form(template):
            return obj
    label = {TEMPLATE_HASH: template_hash(template)}
    hashed = {"selector": {"matchLabels": label}, "template": {"metadata": {"labels": label}}}
    name = f"{metadata['name']}-{label[TEMPLATE_HASH]}"
    replica_set: Obj = merge_patch(deployment, {"kind": "ReplicaSet", "metadata": {"name": name}, "spec": hashed})
    return replica_set


def _with_own_claims(spec: Obj, templates: list[Obj]) -> Obj:
    """Turn a StatefulSet's claim templates into ephemeral volumes, which also give each pod claims of its own."""
    own = {
        each["metadata"]["name"]: {
            "metadata": {"annotations": each["metadata"].get("annotations")},
            "spec": each.get("spec"),
        }
        for each in templates
    }
    volumes = [{"name": name, "ephemeral": {"volumeClaimTemplate": claim}} for name, claim in own.items()]
    return spec | {"volumes": volumes + [each for each in spec.get("volumes") or () if each["name"] not in own]}


def _once_on_each_node(spec: Obj, selector: Obj) -> Obj:
    terms = spec.get("affinity", EMPTY).get("podAntiAffinity", EMPTY).get(REQUIRED, [])
    apart = {"podAntiAffinity": {REQUIRED: [*terms, {"labelSelector": selector, "topologyKey": HOSTNAME_LABEL}]}}
    changed: Obj = merge_patch(spec, {"affinity": apart, "tolerations": daemon_tolerations(spec)})
    return changed


def _templates_in(value: Any, path: str = "") -> Iterator[tuple[str, Obj]]:
    """Yield each part of an object that has a pod's spec, with its path. A Pod is its own template."""
    if isinstance(value, dict) and isinstance(spec := value.get("spec"), dict) and "containers" in spec:
        yield path, value if isinstance(value.get("metadata"), dict) else {"spec": spec}
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "status":
                yield from _templates_in(part, f"{path}.{key}".removeprefix("."))


def _stored(objects: list[Obj], policies: list[Obj]) -> list[Obj]:
    return admitted([*policies, *objects], BUILT_IN.extension)[len(policies) :]


def _is_read_by_admission(obj: Obj) -> bool:
    kind = kind_of(obj["apiVersion"], obj["kind"], BUILT_IN.kinds)
    return kind is not None and kind.resource in READ_BY_ADMISSION


def _identity(obj: Obj) -> tuple[str, str]:
    return obj["kind"], key_of(obj) if "name" in obj["metadata"] else ""


def _name(obj: Obj) -> str:
    return str(obj["metadata"].get("name") or obj["metadata"].get("generateName", "").rstrip("-"))
