"""Builders for the kinds of operators. Each pod asks for one core, and by default runs for ever."""

from apiserver.model import requests
from apiserver.model.kinds import PODS, kind_of
from apiserver.model.objects import condition_of, merge_patch
from emulator.addons.built_in import BUILT_IN
from tests.support.apps import SCHEDULER, living, pool
from tests.support.builders import job, pod
from tests.support.kueue import queue

WITH_VOLCANO = [*SCHEDULER, {"name": "volcano", "engine": "volcano"}]


def template(duration=None, exit_code=0, notes=None, **spec):
    annotations = {"schedlab/duration": duration, "schedlab/exit-code": str(exit_code) if exit_code else None}
    container = {"name": "pytorch", "image": "app", "resources": {"requests": {"cpu": "1"}}}
    return merge_patch(
        {}, {"metadata": {"annotations": annotations | (notes or {})}, "spec": {"containers": [container], **spec}}
    )


def _object(api_version, kind, spec, name="x", labels=None, notes=None):
    metadata = {"name": name, "namespace": "default", "labels": labels, "annotations": notes}
    return {"apiVersion": api_version, "kind": kind, "metadata": merge_patch({}, metadata), "spec": spec}


def replicated(name, pods=None, replicas=1, size=1, **more):
    pods = merge_patch(pods or template(), {"spec": {"restartPolicy": "Never"}})
    spec = {"parallelism": size, "completions": size, "backoffLimit": 0, "template": pods}
    return {"name": name, "replicas": replicas, "template": {"spec": spec}, **more}


def job_set(*jobs, notes=None, **spec):
    return _object("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": list(jobs), **spec}, notes=notes)


def lws(replicas=2, size=2, pods=None, group=None, notes=None, **spec):
    group = {"size": size, "workerTemplate": pods or template(), **(group or {})}
    spec = {"replicas": replicas, "leaderWorkerTemplate": group, **spec}
    return _object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec, notes=notes)


def pytorch_job(master=None, worker=None, workers=2, restart="OnFailure", **run_policy):
    roles = {
        "Master": {"restartPolicy": restart, "template": master or template()},
        "Worker": {"restartPolicy": restart, "template": worker or template(), "replicas": workers},
    }
    return _object("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": roles, "runPolicy": run_policy})


def ray_cluster(workers=2, pods=None, labels=None, **group):
    groups = [{"groupName": "small", "replicas": workers, "template": pods or template(), **group}]
    spec = {"headGroupSpec": {"template": pods or template()}, "workerGroupSpecs": groups}
    return _object("ray.io/v1", "RayCluster", spec, labels=labels)


def ray_job(duration=None, exit_code=0, workers=2, pods=None, **spec):
    spec = {"rayClusterSpec": ray_cluster(workers, pods)["spec"], "shutdownAfterJobFinishes": True, **spec}
    notes = template(duration, exit_code)["metadata"]["annotations"]
    return _object("ray.io/v1", "RayJob", merge_patch({}, spec), notes=notes)


def cron_job(schedule="* * * * *", duration="10s", exit_code=0, name="c", **spec):
    task = pod("task", cpu=1, duration=duration, metadata={"annotations": {"schedlab/exit-code": str(exit_code)}})
    spec = {"schedule": schedule, "jobTemplate": {"spec": job("j", task, backoffLimit=0)["spec"]}, **spec}
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": name, "namespace": "default"},
        "spec": spec,
    }


def quota(cpu, flavors=("any",), **spec):
    objects = queue("q", cpu, flavors, **spec)
    (group,) = objects[0]["spec"]["resourceGroups"]
    group["coveredResources"].append("memory")
    for flavor in group["flavors"]:
        flavor["resources"].append({"name": "memory", "nominalQuota": "1Ti"})
    return objects


def racks(count=3, nodes=2, cpu=2):
    return [pool(nodes, cpu, f"r{index}", labels={"rack": f"r{index}"}) for index in range(count)]


def scenario(*manifests, **more):
    return {"nodes": [pool()], "schedulers": SCHEDULER, "manifests": list(manifests), **more}


def resource_of(obj):
    return kind_of(obj["apiVersion"], obj["kind"], BUILT_IN.kinds).resource


def stored(cluster, obj):
    return cluster.get(resource_of(obj), obj["metadata"]["name"])


def edit(cluster, obj, **spec):
    cluster.call("patch", resource_of(obj), "default", obj["metadata"]["name"], {"spec": spec})


def reason(cluster, obj, type_):
    """The reason of a condition that holds, or None."""
    condition = condition_of(stored(cluster, obj), type_)
    return condition["reason"] if condition and condition["status"] == "True" else None


def refusal(cluster, obj):
    """The field for which the object is refused."""
    return cluster.send(requests.create(resource_of(obj), obj)).body["details"]["causes"][0]["field"]


def phases(cluster):
    return sorted(each["status"]["phase"] for each in living(cluster))


def remove(cluster, victim):
    cluster.send(requests.delete(PODS, victim)).result()


def racks_by(cluster, label):
    """The racks of the pods that have each value of a label."""
    found = {}
    for each in living(cluster):
        found.setdefault(each["metadata"]["labels"][label], set()).add(each["spec"].get("nodeName", "")[:2])
    return sorted(map(sorted, found.values()))


def the_job(cluster):
    """The figures of the only job in the result."""
    figures = cluster.result()["workloads"]["other"]
    assert figures["jobs"] == 1
    return figures
