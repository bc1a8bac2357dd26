"""Builders of volumes, claims and the pods that use them."""

from tests.support.builders import pod
from tests.support.schedulers.random_clusters import HOST, obj, one_of


def claim_spec(kind):
    return {"accessModes": ["ReadWriteOnce"], "storageClassName": kind, "resources": {"requests": {"storage": "5Gi"}}}


def claim(name, kind):
    return obj("v1", "PersistentVolumeClaim", name, "default", spec=claim_spec(kind))


def volume(name, size, on, kind="local"):
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [one_of(HOST, on)]}]}}
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": kind, "capacity": {"storage": size}}
    return obj("v1", "PersistentVolume", name, spec={**spec, "local": {"path": "/data"}, "nodeAffinity": affinity})


def user(name, claim_name, **more):
    return pod(name, spec={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}], **more})
