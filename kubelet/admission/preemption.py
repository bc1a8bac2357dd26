"""Whom a kubelet kills to admit a critical pod."""

from apiserver.model.core.fit import NodeLoad, Rejection, shortfall
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held
from apiserver.model.core.rejections import UNEXPECTED_ADMISSION_ERROR
from apiserver.model.values.quantity import Resources
from kubelet.link import Link
from kubelet.pods.spec import BEST_EFFORT, BURSTABLE, GUARANTEED
from kubelet.pods.status import Ending
from kubelet.pods.worker import PodWorker

PREEMPTED = Ending(
    "Preempting",
    "Preempted in order to admit critical pod",
    disruption="Pod was preempted by Kubelet to accommodate a critical pod.",
)


def victims_for(pod: Pod, node: Node, load: NodeLoad, workers: list[PodWorker]) -> list[PodWorker] | Rejection:
    """As few Guaranteed pods as can be, then as few Burstable ones. Those preempted before are counted on."""
    leaving = [worker for worker in workers if worker.ending is PREEMPTED]
    needed = _less(shortfall(pod, node, load), leaving)
    weaker = [each for each in workers if each.spec.priority < pod.shape.priority and each not in leaving]
    if unmet := _less(needed, weaker):
        missing = "".join(f"(res: {name}, q: {amount}), " for name, amount in unmet.items())
        cause = "preemption: error finding a set of pods to preempt: no set of running pods found to reclaim resources"
        message = f"Unexpected error while attempting to recover from admission failure: {cause}: [{missing}]"
        return Rejection(UNEXPECTED_ADMISSION_ERROR, message)
    best_effort, burstable, guaranteed = (
        [worker for worker in weaker if worker.spec.qos == qos] for qos in (BEST_EFFORT, BURSTABLE, GUARANTEED)
    )
    guaranteed = _closest(guaranteed, _less(needed, best_effort + burstable))
    burstable = _closest(burstable, _less(needed, best_effort + guaranteed))
    return leaving + _closest(best_effort, _less(needed, burstable + guaranteed)) + burstable + guaranteed


def preempt(victims: list[PodWorker], link: Link) -> None:
    for victim in victims:
        if victim.ending is not PREEMPTED:
            link.event(victim.pod.raw, "Warning", PREEMPTED.reason, PREEMPTED.message)
            victim.ending = PREEMPTED
            victim.stop(victim.spec.grace)


def _less(needed: Resources, workers: list[PodWorker]) -> Resources:
    left = {name: amount - sum(held(each.admitted).get(name, 0) for each in workers) for name, amount in needed.items()}
    return {name: amount for name, amount in left.items() if amount > 0}


def _closest(candidates: list[PodWorker], needed: Resources) -> list[PodWorker]:
    """Greedily: each time the pod that leaves the least still needed."""

    def distance(worker: PodWorker) -> tuple[float, int, int]:
        left, requests = _less(needed, [worker]), worker.spec.requests
        squares = sum((amount / needed[name]) ** 2 for name, amount in left.items())
        return squares, requests.get("memory", 0), requests.get("cpu", 0)

    chosen: list[PodWorker] = []
    while needed:
        chosen.append(min((each for each in candidates if each not in chosen), key=distance))
        needed = _less(needed, chosen[-1:])
    return chosen
