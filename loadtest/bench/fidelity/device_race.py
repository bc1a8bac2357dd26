"""Two schedulers want the one device of a node that has room for both pods: real kube-schedulers, and the emulator."""

from collections.abc import Iterator
from typing import Any

import emulator
from loadtest.harness.figure import Figure

LONG = True

_NODES = 10


def _resource(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _scenario() -> dict[str, Any]:
    """Each node has one device, and gets a pod with a claim of its own from each scheduler at the same time."""
    manifests, pods = [_resource("DeviceClass", "gpu", {})], []
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
    for node in (f"node-{index}" for index in range(_NODES)):
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        devices = {"driver": "gpu.example.com", "nodeName": node, "pool": pool, "devices": [{"name": "gpu-0"}]}
        manifests.append(_resource("ResourceSlice", node, devices))
        for scheduler in "ab":
            name = f"{scheduler}-{node}"
            manifests.append(_resource("ResourceClaim", name, {"devices": {"requests": [request]}}))
            spec = {
                "schedulerName": scheduler,
                "nodeSelector": {"kubernetes.io/hostname": node},
                "resourceClaims": [{"name": "gpu", "resourceClaimName": name}],
                "containers": [{"name": "main", "image": "task"}],
            }
            pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    return {
        "duration": "8s",
        "nodes": [{"name": "node", "count": _NODES, "capacity": {"cpu": 8, "memory": "8Gi"}}],
        "schedulers": [{"name": "a"}, {"name": "b"}],
        "manifests": manifests,
        "timeline": [{"at": "2s", "apply": pods}],
    }


def measure() -> Iterator[Figure]:
    real, emulated = emulator.run(_scenario(), backend="upstream"), emulator.run(_scenario())
    for where, result in (("real kube-schedulers", real), ("the virtual clock", emulated)):
        twice = result["conflicts"]["unnoticed"]
        yield Figure(f"devices given out twice, by {where}", twice, at_least=1)
        yield Figure("  pods that run", result["pods"]["running"], at_least=_NODES + twice, at_most=_NODES + twice)
        yield Figure("  pods that a kubelet refused", result["pods"]["rejected"], at_most=0)
