"""The status that a new, healthy node reports beside its resources."""

from apiserver.model.objects import Obj
from kubelet.admission.host_features import EMULATED_RUNTIME
from kubelet.eviction.conditions import PRESSURES, pressure_condition

_READY = {"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "kubelet is posting ready status"}
_CONDITIONS = [*(pressure_condition(name, False) for name in PRESSURES), _READY]
NODE_INFO: Obj = {  # clients require every one of these
    **dict.fromkeys(("bootID", "machineID", "systemUUID", "kernelVersion", "kubeProxyVersion", "osImage"), ""),
    "architecture": "amd64",
    "operatingSystem": "linux",
    "containerRuntimeVersion": EMULATED_RUNTIME,
    "kubeletVersion": "v1.34.3+schedlab",
}
NODE_STATUS: Obj = {"conditions": _CONDITIONS, "nodeInfo": NODE_INFO}
