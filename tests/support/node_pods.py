"""Builders for pods that declare their use, and quick looks at what became of them."""

from apiserver.model import requests
from apiserver.model.kinds import PODS
from apiserver.model.objects import condition_of

MI = 2**20
GI = 2**30


def container(name="main", requests=None, limits=None, **more):
    resources = {"requests": requests, "limits": limits}
    stated = {key: {name: str(amount) for name, amount in given.items()} for key, given in resources.items() if given}
    return {"name": name, "image": "app", "resources": stated, **more}


def user(name, requests=None, limits=None, does=None, on="n-0", labels=None, **spec):
    """`does` has its annotations, without the `schedlab/`."""
    annotations = {f"schedlab/{key}": str(value) for key, value in (does or {}).items()}
    spec = {"nodeName": on, "restartPolicy": "Never", "containers": [container("main", requests, limits)], **spec}
    metadata = {"name": name, "namespace": "default", "annotations": annotations, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def pool(cpu=4, memory="4Gi", more=None, **keys):
    """Its first node is n-0."""
    return [{"name": "n", "capacity": {"cpu": cpu, "memory": memory, **(more or {})}, **keys}]


def priority_class(name, value):
    return {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}


def row(cluster, pod, name="main"):
    """Its numbers in containers.csv."""
    (found,) = (r for r in cluster.result().table("containers") if (r["pod"], r["container"]) == (pod, name))
    return {key: float(value) for key, value in list(found.items())[3:] if value}


def finished_at(cluster):
    rows = cluster.result().table("pods")
    return {each["name"]: round(float(each["finished"]), 1) for each in rows if each["finished"]}


def state(cluster, pod, name="main"):
    status = cluster.status(pod)
    return next(c for c in status.get("initContainerStatuses", []) + status["containerStatuses"] if c["name"] == name)


def condition(obj, type_):
    return condition_of(obj, type_) or {}


def cgroup(cluster, pod):
    """Its first container's files."""
    return cluster.call("get", PODS, "default", pod, None, "cgroups")["containers"][0]["files"]


def patch(cluster, pod, changes):
    cluster.send(requests.patch(PODS, cluster.pod(pod), changes)).result()
