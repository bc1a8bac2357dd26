"""The pods that the Job controller creates."""

from apiserver.model.core.pod import JOB, JOB_SIZE
from apiserver.model.objects import EMPTY, Obj, controller_reference
from emulator.controllers.workloads.job.rules import COMPLETION_INDEX

_INDEX_VARIABLE = {
    "name": "JOB_COMPLETION_INDEX",
    "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.labels['{COMPLETION_INDEX}']"}},
}


def shared_metadata(job: Obj) -> Obj:
    """Return the metadata that all the Job's pods share: everything but the name."""
    owner, spec = job["metadata"], job["spec"]
    template = spec["template"].get("metadata") or EMPTY
    labels, annotations = template.get("labels") or {}, dict(template.get("annotations") or EMPTY)
    if not (JOB in labels or JOB_SIZE in labels or JOB in annotations or JOB_SIZE in annotations):
        annotations[JOB_SIZE] = str(min(spec["parallelism"], spec.get("completions", spec["parallelism"])))
    metadata = {
        "namespace": owner["namespace"],
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": [controller_reference(job)],
    }
    return metadata | {"finalizers": template["finalizers"]} if template.get("finalizers") else metadata


def with_index(pod: Obj, job_name: str, index: int) -> Obj:
    metadata, spec, tag = pod["metadata"], pod["spec"], {COMPLETION_INDEX: str(index)}
    containers = {
        field: list(map(_with_index_variable, spec[field]))
        for field in ("initContainers", "containers")
        if field in spec
    }
    return {
        "metadata": metadata | {field: metadata[field] | tag for field in ("labels", "annotations")},
        "spec": spec | containers | {"hostname": f"{job_name}-{index}"},
    }


def _with_index_variable(container: Obj) -> Obj:
    variables = container.get("env") or []
    if any(each.get("name") == _INDEX_VARIABLE["name"] for each in variables):
        return container
    return container | {"env": [*variables, _INDEX_VARIABLE]}
