"""One-line builders for Kubernetes objects. `spec=` and `metadata=` are merged in."""

from apiserver.model.objects import merge_patch


def quantities(cpu=None, memory=None, gpu=None, **more):
    given = {"cpu": cpu, "memory": memory, "nvidia.com/gpu": gpu, **more}
    return {name: str(value) for name, value in given.items() if value is not None}


def node(name, cpu=4, memory="16Gi", gpu=None, pods=110, labels=None, **parts):
    labels = {"kubernetes.io/hostname": name, **(labels or {})}
    capacity = quantities(cpu, memory, gpu, pods=pods)
    base = {"metadata": {"name": name, "labels": labels}, "status": {"capacity": capacity}}
    return merge_patch({"apiVersion": "v1", "kind": "Node", **base}, parts)


def pod(name, cpu=None, memory=None, gpu=None, duration=None, on=None, scheduler=None, labels=None, **parts):
    resources = {"requests": quantities(cpu, memory, gpu), "limits": quantities(gpu=gpu)}
    spec = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "task", "resources": resources}]}
    annotations = {"schedlab/duration": duration} if duration else None
    base = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": spec}
    given = {
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {"nodeName": on, "schedulerName": scheduler},
    }
    return merge_patch(merge_patch(base, given), parts)


def template_of(a_pod):
    metadata = {key: value for key, value in a_pod["metadata"].items() if key in ("labels", "annotations")}
    return {"metadata": metadata, "spec": a_pod["spec"]}


def job(name, template=None, **spec):
    """`template` is a pod, as `pod` builds it."""
    spec = {"template": template_of(template or pod(name, duration="1s")), **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "namespace": "default"}, "spec": spec}
