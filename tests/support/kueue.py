"""Kueue's objects, and what the tests do with them."""

from apiserver.model import requests
from apiserver.model.kinds import JOBS, PODS
from apiserver.model.objects import merge_patch
from emulator.addons.kueue.api.names import (
    API_VERSION,
    GROUP,
    POD_GROUP,
    POD_GROUP_SIZE,
    PROVISIONING_CONTROLLER,
    QUEUE_NAME,
)
from tests.support.apps import names, ready
from tests.support.builders import job, node, pod


def kueue(kind, name, **spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def queue(name, cpu, flavors=("any",), limits=None, **spec):
    quotas = [{"name": f, "resources": [{"name": "cpu", "nominalQuota": cpu, **(limits or {})}]} for f in flavors]
    groups = [{"coveredResources": ["cpu"], "flavors": quotas}]
    cluster_queue = kueue("ClusterQueue", name, namespaceSelector={}, resourceGroups=groups, **spec)
    return [cluster_queue, kueue("LocalQueue", name, clusterQueue=name)]


def checked_queue(cpu=2, flavors=("any",), **rule):
    return queue("q", cpu, flavors, admissionChecksStrategy={"admissionChecks": [{"name": "check", **rule}]})


def provisioning(class_name, **config):
    reference = {"apiGroup": GROUP, "kind": "ProvisioningRequestConfig", "name": "config"}
    return [
        kueue("AdmissionCheck", "check", controllerName=PROVISIONING_CONTROLLER, parameters=reference),
        kueue("ProvisioningRequestConfig", "config", provisioningClassName=class_name, **config),
    ]


def queued(name, to, cpu=1, priority=None, template=None, **spec):
    labels = {QUEUE_NAME: to, "kueue.x-k8s.io/priority-class": priority}
    return merge_patch(job(name, template or pod(name, cpu=cpu), **spec), {"metadata": {"labels": labels}})


ANY = kueue("ResourceFlavor", "any")
HIGH = {"apiVersion": API_VERSION, "kind": "WorkloadPriorityClass", "metadata": {"name": "high"}, "value": 9}


def running(cluster, *jobs):
    for each in jobs:
        cluster.add(each)
        cluster.advance("1s")
    cluster.advance("5s")
    return sorted(each["metadata"]["name"] for each in cluster.list(JOBS) if not each["spec"]["suspend"])


def member(name, size, to="q", cpu=1, notes=None, group="g", **more):
    metadata = {"annotations": {POD_GROUP_SIZE: str(size), **(notes or {})}}
    return pod(name, cpu=cpu, labels={QUEUE_NAME: to, POD_GROUP: group}, metadata=metadata, **more)


def started(cluster, *pods, after="5s"):
    cluster.add(*pods)
    cluster.advance(after)
    return names(ready(cluster))


def delete(cluster, *pods):
    for name in pods:
        cluster.send(requests.delete(PODS, cluster.pod(name), grace=0))


def two_waves(**more):
    work = {"name": "w", "jobs": 4, "duration": "10s", "requests": {"cpu": 1}}
    work["template"] = {"metadata": {"labels": {QUEUE_NAME: "q"}}}
    return {"manifests": [node("n"), ANY, *queue("q", 2)], "workloads": [work], **more}
