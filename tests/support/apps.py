"""Builders for the apps kinds, and ways to look at their pods. `template` is a pod, as `pod` builds it."""

from apiserver.client.transports.link import Condition
from apiserver.model.kinds import PODS
from apiserver.model.objects import condition_of, merge_patch
from tests.support.builders import pod, template_of

SCHEDULER = [{"name": "default-scheduler"}]


def pool(count=3, cpu=8, name="n", **more):
    return {"name": name, "count": count, "capacity": {"cpu": cpu, "memory": "32Gi"}, **more}


def app(kind, name, template=None, **spec):
    always = {"metadata": {"labels": {"app": name}}, "spec": {"restartPolicy": "Always"}}
    template = merge_patch(template_of(template or pod(name, cpu=1)), always)
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def deployment(name, replicas, template=None, **spec):
    return app("Deployment", name, template, replicas=replicas, **spec)


def replica_set(name, replicas, template=None, **spec):
    return app("ReplicaSet", name, template, replicas=replicas, **spec)


def quota(pods):
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "q"},
        "spec": {"hard": {"pods": str(pods)}},
    }


def restart(cluster, process, down_for="1s", meanwhile=lambda: None):
    """The process is killed, and so loses its memory."""
    virtual = cluster.virtual
    virtual.finish(virtual.stage.put(process, Condition(dead=True)))
    meanwhile()
    cluster.advance(down_for)
    virtual.finish(virtual.stage.put(process, Condition()))


def patch(cluster, resource, name, **changes):
    return cluster.call("patch", resource, "default", name, changes)


def set_version(cluster, resource, name, version):
    patch(cluster, resource, name, spec={"template": {"metadata": {"labels": {"version": version}}}})


def living(cluster):
    """The pods that have neither finished nor been deleted."""
    pods = cluster.list(PODS)
    return [
        p for p in pods if p["status"]["phase"] in ("Pending", "Running") and "deletionTimestamp" not in p["metadata"]
    ]


def ready(cluster):
    return [each for each in living(cluster) if (condition_of(each, "Ready") or {}).get("status") == "True"]


def names(objects):
    return sorted(each["metadata"]["name"] for each in objects)


def nodes_of(pods):
    return sorted(each["spec"].get("nodeName", "") for each in pods)


def versions(pods):
    return sorted(each["metadata"]["labels"].get("version", "") for each in pods)
