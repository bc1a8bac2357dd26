"""Chooses and kills the pods that must make room for a critical pod."""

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
    """Return as few Guaranteed victims as possible, then as few Burstable ones, or a rejection.

    Pods that are already being preempted count towards the room.
    """
    leaving = [worker for worker in workers if worker.ending is PREEMPTED]
    needed = _still_needed(shortfall(pod, node, load), leaving)
    lower_priority = [each for each in workers if each.spec.priority < pod.shape.priority and each not in leaving]
    if unmet := _still_needed(needed, lower_priority):
        missing = "".join(f"(res: {name}, q: {amount}), " for name, amount in unmet.items())
        cause = "preemption: error finding a set of pods to preempt: no set of running pods found to reclaim resources"
        message = f"Unexpected error while attempting to recover from admission failure: {cause}: [{missing}]"
        return Rejection(UNEXPECTED_ADMISSION_ERROR, message)
    best_effort, burstable, guaranteed = (
        [worker for worker in lower_priority if worker.spec.qos == qos] for qos in (BEST_EFFORT, BURSTABLE, GUARANTEED)
    )
    guaranteed = _closest(guaranteed, _still_needed(needed, best_effort + burstable))
    burstable = _closest(burstable, _still_needed(needed, best_effort + guaranteed))
    return leaving + _closest(best_effort, _still_needed(needed, burstable + guaranteed)) + burstable + guaranteed


def preempt(victims: list[PodWorker], link: Link) -> None:
    for victim in victims:
        if victim.ending is not PREEMPTED:
            link.event(victim.pod.raw, "Warning", PREEMPTED.reason, PREEMPTED.message)
            link.context.log("%s is preempting pod %s for a critical pod", victim.pod.node, victim.pod.key)
            victim.ending = PREEMPTED
            victim.stop(victim.spec.grace)


def _still_needed(needed: Resources, workers: list[PodWorker]) -> Resources:
    left = {name: amount - sum(held(each.admitted).get(name, 0) for each in workers) for name, amount in needed.items()}
    return {name: amount for name, amount in left.items() if amount > 0}


def _closest(candidates: list[PodWorker], needed: Resources) -> list[PodWorker]:
    """Choose victims greedily, each time the pod that leaves the least still needed."""

    def distance(worker: PodWorker) -> tuple[float, int, int]:
        left, requests = _still_needed(needed, [worker]), worker.spec.requests
        squares = sum((amount / needed[name]) ** 2 for name, amount in left.items())
        return squares, requests.get("memory", 0), requests.get("cpu", 0)

    chosen: list[PodWorker] = []
    while needed:
        chosen.append(min((each for each in candidates if each not in chosen), key=distance))
        needed = _still_needed(needed, chosen[-1:])
    return chosen
