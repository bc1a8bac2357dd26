"""One-line builders for the objects of resource.k8s.io, and a stand-in for a scheduler's allocation."""

from apiserver.model.devices.objects import CLAIM_FINALIZER
from apiserver.model.kinds import RESOURCE_CLAIMS
from apiserver.model.objects import merge_patch
from tests.support.builders import pod

GPU = "gpu.example.com"


def resource(kind, name, spec, **metadata):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def exactly(name="gpu", **more):
    return {"name": name, "exactly": {"deviceClassName": GPU, **more}}


def claim(name, *requests, **devices):
    spec = {"devices": {"requests": list(requests) or [exactly()], **devices}}
    return resource("ResourceClaim", name, spec, namespace="default")


def template(name, *requests, **devices):
    spec = {"spec": claim(name, *requests, **devices)["spec"]}
    return resource("ResourceClaimTemplate", name, spec, namespace="default")


def claiming(name, made_from=None, shared=None, **more):
    """A pod with one claim, which comes from a template or is named."""
    entry = {"name": "gpu", "resourceClaimTemplateName": made_from, "resourceClaimName": shared}
    return merge_patch(pod(name, **more), {"spec": {"resourceClaims": [merge_patch({}, entry)]}})


def allocation(node="n", device="gpu-0", request="gpu"):
    return {"devices": {"results": [{"request": request, "driver": GPU, "pool": node, "device": device}]}}


def allocate(cluster, name, *pods):
    """Allocate a claim and reserve it for the pods, as a scheduler does before it binds them."""
    consumers = [{"resource": "pods", "name": each, "uid": cluster.pod(each)["metadata"]["uid"]} for each in pods]
    cluster.call("patch", RESOURCE_CLAIMS, "default", name, {"metadata": {"finalizers": [CLAIM_FINALIZER]}})
    status = {"allocation": allocation(), "reservedFor": consumers}
    cluster.call("patch", RESOURCE_CLAIMS, "default", name, {"status": status}, "status")
