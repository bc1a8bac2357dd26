"""The kubelet's part in sharing GPUs: it settles a pod's devices, and ends the pods of a device that fails."""

from collections.abc import Iterable

from apiserver.model import requests
from apiserver.model.core.fit import NodeLoad
from apiserver.model.core.gpu_allocation import allot, holding, named_shares
from apiserver.model.core.gpus.values import FAILED_GPUS, GPU_DEVICES, device_name, format_shares, parse_failed
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import PODS
from kubelet.link import Link
from kubelet.pods.status import Ending
from kubelet.pods.worker import PodWorker

DEVICE_FAILED = "DeviceFailed"


def settle_devices(worker: PodWorker, node: Node, load: NodeLoad, link: Link) -> None:
    """Give an admitted pod its devices, and name them on the pod unless it names them already."""
    if node.gpus is None:
        return
    pod = worker.admitted
    kept = named_shares(pod, node.gpus) if worker.pod.phase == "Running" else ()
    worker.admitted = holding(pod, kept or allot(pod, node.gpus, load.free_gpus(node.gpus)))
    publish_devices(worker, worker.pod, link)


def publish_devices(worker: PodWorker, stored: Pod, link: Link) -> None:
    if worker.admitted.gpus and worker.admitted.gpus != stored.gpus:
        annotations = {GPU_DEVICES: format_shares(worker.admitted.gpus)}
        link.send(requests.patch(PODS, stored.raw, {"metadata": {"annotations": annotations}}))


def end_pods_of_failed_devices(node: Node, workers: Iterable[PodWorker], link: Link) -> None:
    failed = parse_failed(node.annotations.get(FAILED_GPUS, ""))
    for worker in list(workers) if failed else ():
        lost = [device for device, _ in worker.admitted.gpus if device in failed]
        if lost and not worker.ended and not (worker.ending and worker.ending.reason == DEVICE_FAILED):
            message = f"The pod's device {device_name(lost[0])} has failed"
            link.context.log("%s is ending pod %s: %s", node.name, worker.pod.key, message)
            link.event(worker.pod.raw, "Warning", DEVICE_FAILED, message)
            worker.kill_all()
            worker.stop(0.0, Ending(DEVICE_FAILED, message))
