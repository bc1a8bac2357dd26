"""Whether a kubelet takes a pod: node pressure first, then fit. A critical pod may make room for itself."""

from apiserver.model.fit import NodeLoad, Rejection, misfit
from apiserver.model.pod import Pod
from kubelet.eviction import Evictor
from kubelet.host import Host
from kubelet.preemption import victims_for
from kubelet.spec import CRITICAL_PRIORITY
from kubelet.worker import PodWorker


def judge(pod: Pod, host: Host, load: NodeLoad, evictor: Evictor | None) -> Rejection | list[PodWorker]:
    """Why the pod is refused, or else whom it displaces."""
    if evictor and (refusal := evictor.refusal(pod)):
        return refusal
    node = host.node
    rejection = misfit(pod, node, load)
    if rejection is None:
        return []
    if pod.shape.priority < CRITICAL_PRIORITY or not _is_shortage(rejection):
        return rejection
    ports_alone = NodeLoad()
    ports_alone.ports = load.ports
    if (other := misfit(pod, node, ports_alone)) and not _is_shortage(other):
        return other
    return victims_for(pod, node, load, list(host.workers.values()))


def _is_shortage(rejection: Rejection) -> bool:
    return rejection.reason.startswith("OutOf")
