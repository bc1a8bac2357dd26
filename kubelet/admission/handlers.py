"""Upstream's admit handlers, in upstream's order. A critical pod may preempt other pods."""

from apiserver.model.core.fit import NodeLoad, Rejection, misfit
from apiserver.model.core.pod import Pod
from apiserver.model.core.rejections import OUT_OF, UNEXPECTED_ADMISSION_ERROR
from kubelet.admission.host_features import forbidden_sysctl, needs_of, unsupported_feature, unsupported_system
from kubelet.admission.preemption import victims_for
from kubelet.eviction.loop import Evictor
from kubelet.pods.host import Host
from kubelet.pods.spec import CRITICAL_PRIORITY
from kubelet.pods.worker import PodWorker


def check_admission(pod: Pod, host: Host, load: NodeLoad, evictor: Evictor | None) -> Rejection | list[PodWorker]:
    """Return why the pod is rejected, or else the pods that it preempts, which are usually none."""
    node, needs = host.node, needs_of(pod.shape)
    if evictor and (refusal := evictor.refusal(pod)):
        return refusal
    if needs.sysctls and (refusal := forbidden_sysctl(needs, node, host.unsafe_sysctls)):
        return refusal
    unfit = misfit(pod, node, load)
    if unfit and unfit.reason == UNEXPECTED_ADMISSION_ERROR:  # devices are allocated before any predicate is checked
        return unfit
    if refusal := unsupported_system(pod, needs, node):
        return refusal
    verdict = _make_room(pod, host, load, unfit) if unfit else []
    if isinstance(verdict, Rejection):
        return verdict
    return unsupported_feature(pod, needs, node, host.config) or verdict


def _make_room(pod: Pod, host: Host, load: NodeLoad, unfit: Rejection) -> Rejection | list[PodWorker]:
    """Return the victims or a rejection. Only a critical pod preempts, and only if it lacks nothing but resources."""
    if pod.shape.priority < CRITICAL_PRIORITY or not _is_shortage(unfit):
        return unfit
    ports_alone = NodeLoad()
    ports_alone.ports = load.ports
    if (other := misfit(pod, host.node, ports_alone)) and not _is_shortage(other):
        return other
    return victims_for(pod, host.node, load, list(host.workers.values()))


def _is_shortage(rejection: Rejection) -> bool:
    return rejection.reason.startswith(OUT_OF)
