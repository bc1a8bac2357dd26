"""What the server itself writes into objects of some kinds, after admission's changes and before validation."""

from collections.abc import Callable
from functools import lru_cache

from msgspec import msgpack

from apiserver.model import kinds
from apiserver.model.apis.autoscalers import HPAS
from apiserver.model.core.shape import qos_class
from apiserver.model.objects import EMPTY, Labels, Obj, merge_patch
from apiserver.registry.validation import gangs
from apiserver.registry.validation.autoscalers import prepare_hpa
from apiserver.registry.validation.placement import POD_AFFINITIES

NAMESPACE_FINALIZER = "kubernetes"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"

_GATED = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "SchedulingGated",
    "message": "Scheduling is blocked due to non-empty scheduling gates",
}


def _pod(pod: Obj, old: Obj | None) -> Obj:
    if old:
        return pod
    spec, status = pod["spec"], {"phase": "Pending", **pod.get("status", EMPTY)}
    try:
        status["qosClass"] = _qos_class(msgpack.encode({**spec, "nodeName": ""}))
    except (KeyError, ValueError):  # validation will say what is wrong
        return pod
    if "schedulingGates" in spec:
        status.setdefault("conditions", [_GATED])
    if "affinity" in spec or "topologySpreadConstraints" in spec:
        spec = _with_label_keys_merged(spec, pod["metadata"].get("labels", EMPTY))
    return {**pod, "spec": spec, "status": status}


@lru_cache(maxsize=4096)
def _qos_class(encoded: bytes) -> str:
    return qos_class(msgpack.decode(encoded))


def _with_label_keys_merged(spec: Obj, labels: Obj) -> Obj:
    """`matchLabelKeys` and `mismatchLabelKeys` become requirements on the pod's own values."""
    merged: Obj = msgpack.decode(msgpack.encode(spec))
    terms = list(merged.get("topologySpreadConstraints", ()))
    for key in POD_AFFINITIES:
        for listed in merged.get("affinity", EMPTY).get(key, EMPTY).values():
            terms += [term.get("podAffinityTerm", term) for term in listed]
    for term in (term for term in terms if "labelSelector" in term):
        for source, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
            for key in (key for key in term.get(source, ()) if key in labels):
                expressions = term["labelSelector"].setdefault("matchExpressions", [])
                if (requirement := {"key": key, "operator": operator, "values": [labels[key]]}) not in expressions:
                    expressions.append(requirement)
    return spec if merged == spec else merged


def _namespace(namespace: Obj, old: Obj | None) -> Obj:
    labels = {NAMESPACE_NAME_LABEL: namespace["metadata"].get("name", "")}
    if old:
        return {**merge_patch(namespace, {"metadata": {"labels": labels}}), "spec": old["spec"]}
    spec = {"finalizers": list(dict.fromkeys((*namespace["spec"].get("finalizers", ()), NAMESPACE_FINALIZER)))}
    return {**merge_patch(namespace, {"metadata": {"labels": labels}, "spec": spec}), "status": {"phase": "Active"}}


def job_labels(metadata: Obj) -> Labels:
    """Those that a Job gives its pods."""
    name, uid = metadata.get("name", ""), metadata["uid"]
    return {JOB_UID_LABEL: uid, "batch.kubernetes.io/job-name": name, "controller-uid": uid, "job-name": name}


def _job(job: Obj, old: Obj | None) -> Obj:
    metadata, spec = job["metadata"], job["spec"]
    if not spec["manualSelector"]:
        # An update gets them too, so that the manifest that made a Job can be applied again.
        template = spec["template"]
        labels = job_labels(metadata) | template["metadata"].get("labels", {})
        template = {**template, "metadata": {**template["metadata"], "labels": labels}}
        selector = {"matchLabels": {JOB_UID_LABEL: metadata["uid"]}}
        if "selector" in spec:
            selector = merge_patch(selector, spec["selector"])
        spec = {**spec, "selector": selector, "template": template}
    if "labels" not in metadata and "labels" in spec["template"]["metadata"]:
        metadata = {**metadata, "labels": spec["template"]["metadata"]["labels"]}
    return {**job, "metadata": metadata, "spec": spec}


def _definition(definition: Obj, old: Obj | None) -> Obj:
    """Its kind is served from this moment, so it is established at once."""
    try:
        spec = definition["spec"]
        kind = spec["names"]["kind"]
        names = {"singular": kind.lower(), "listKind": f"{kind}List"} | {k: v for k, v in spec["names"].items() if v}
        stored = [version["name"] for version in spec["versions"] if version.get("storage")]
    except (KeyError, TypeError, AttributeError):  # validation will say what is wrong
        return definition
    since = definition["metadata"]["creationTimestamp"]
    conditions = [
        {"type": type_, "status": "True", "reason": reason, "message": message, "lastTransitionTime": since}
        for type_, reason, message in (
            ("NamesAccepted", "NoConflicts", "no conflicts found"),
            ("Established", "InitialNamesAccepted", "the initial names have been accepted"),
        )
    ]
    status = {"conditions": conditions, "acceptedNames": names, "storedVersions": stored}
    return {**definition, "spec": {"conversion": {"strategy": "None"}, **spec, "names": names}, "status": status}


# Each takes the new object and the stored one, if any, and changes neither.
PREPARATIONS: dict[str, Callable[[Obj, Obj | None], Obj]] = {
    kinds.PODS: _pod,
    kinds.NAMESPACES: _namespace,
    kinds.JOBS: _job,
    HPAS: prepare_hpa,
    **gangs.PREPARATIONS,
    kinds.DEFINITIONS: _definition,
}
