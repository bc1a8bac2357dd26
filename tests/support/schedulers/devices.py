"""Builders of DeviceClasses, ResourceSlices, ResourceClaims and the pods that use them."""

from tests.support import builders

GPU = "gpu.example.com"


def _object(kind, name, spec, **metadata):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name="gpu", *expressions, **spec):
    return _object("DeviceClass", name, {"selectors": selectors(*expressions), **spec})


def resource_slice(name, devices, driver=GPU, pool=None, **where):
    """`devices` is a list or a count. By default the slice is the whole pool of the node that has its name."""
    listed = [{"name": f"gpu-{index}"} for index in range(devices)] if isinstance(devices, int) else devices
    pool = pool or {"name": name, "generation": 1, "resourceSliceCount": 1}
    return _object(
        "ResourceSlice", name, {"driver": driver, "pool": pool, "devices": listed, **(where or {"nodeName": name})}
    )


def exactly(count=1, *expressions, name="gpu"):
    return {"name": name, "exactly": {"deviceClassName": "gpu", "count": count, "selectors": selectors(*expressions)}}


def claim(name, *requests, namespace="default", **more):
    spec = {"devices": {"requests": list(requests) or [exactly()], **more}}
    return _object("ResourceClaim", name, spec, namespace=namespace)


def template(name, *requests):
    return _object("ResourceClaimTemplate", name, {"spec": claim(name, *requests)["spec"]}, namespace="default")


def user_of(name, *claims, from_template=False, namespace="default", spec=None, **options):
    key = "resourceClaimTemplateName" if from_template else "resourceClaimName"
    entries = [{"name": f"claim-{index}", key: each} for index, each in enumerate(claims)]
    pod = builders.pod(name, **{"cpu": 1, **options}, spec={"resourceClaims": entries, **(spec or {})})
    pod["metadata"]["namespace"] = namespace
    return pod
