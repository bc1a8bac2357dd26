"""The pod garbage collector: it deletes the pods that no kubelet will remove, and finished pods over a threshold."""

from heapq import nsmallest

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import PODS
from apiserver.model.objects import Obj
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import disruption_target, holds, set_conditions
from emulator.controllers.base.retries import Resender, next_pass, send_once

GC_CHECK_PERIOD = 20.0
QUARANTINE_SECONDS = 40.0
TERMINATED_POD_GC_THRESHOLD = 12_500
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


class PodGC:
    """The pod garbage collector. A pass is scheduled only when there is work for it."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._context = context
        self._client, self._clock, self._caches = context.client, context.clock, caches
        self._finished: dict[str, Pod] = {}  # by UID
        self._stranded: dict[str, Pod] = {}  # terminating pods that no kubelet will finish
        self._missing: dict[str, float] = {}  # absent nodes that pods are bound to, and when their quarantine ends
        self._planned = False
        self._resender = Resender(context, caches, GC_CHECK_PERIOD, GC_CHECK_PERIOD)
        caches.node_handlers.append(self._node_changed)
        caches.bound_handlers.append(self._pod_bound)
        caches.ending_handlers.append(self._pod_ending)
        caches.removed_handlers.append(self._pod_removed)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new is not None:
            self._missing.pop(new.name, None)
            for pod in self._caches.pods_on(new.name) if _is_out_of_service(new) else ():
                self._pod_ending(pod)
        elif old is not None and self._caches.pods_on(old.name):
            self._quarantine(old.name)

    def _pod_bound(self, pod: Pod) -> None:
        if pod.node not in self._caches.nodes and pod.node not in self._missing:
            self._quarantine(pod.node)

    def _quarantine(self, node: str) -> None:
        self._missing[node] = next_pass(self._clock.now(), GC_CHECK_PERIOD) + QUARANTINE_SECONDS
        self._plan()

    def _pod_ending(self, pod: Pod) -> None:
        if pod.finished:
            self._finished[pod.uid] = pod
            if len(self._finished) > TERMINATED_POD_GC_THRESHOLD:
                self._plan()
        elif pod.terminating and self._is_stranded(pod):
            self._stranded[pod.uid] = pod
            self._plan()

    def _pod_removed(self, pod: Pod) -> None:
        self._finished.pop(pod.uid, None)

    def _is_stranded(self, pod: Pod) -> bool:
        node = self._caches.nodes.get(pod.node)
        return not pod.node or (node is not None and _is_out_of_service(node))

    def _plan(self) -> None:
        if not self._planned:
            self._planned = True
            self._clock.call_at(next_pass(self._clock.now(), GC_CHECK_PERIOD), self._pass)

    def _pass(self) -> None:
        self._planned, now = False, self._clock.now()
        for pod in nsmallest(
            len(self._finished) - TERMINATED_POD_GC_THRESHOLD, self._finished.values(), _deletion_order
        ):
            del self._finished[pod.uid]  # now, because the deletion may still wait for a token at the next pass
            self._remove(pod)
        stranded, self._stranded = self._stranded, {}
        for pod in filter(self._is_stranded, stranded.values()):
            self._remove(pod)
        for node in [node for node, due in self._missing.items() if due <= now + 1e-6]:
            del self._missing[node]
            for pod in self._caches.pods_on(node):
                self._remove(pod, disruption_target("DeletionByPodGC", "PodGC: node no longer exists"))
        if self._missing:
            self._plan()

    def _remove(self, pod: Pod, *conditions: Obj) -> None:
        if not pod.finished:
            failure = set_conditions(PODS, pod.raw, self._clock.timestamp(), *conditions)
            failure.body["status"]["phase"] = "Failed"
            send_once(self._client, failure)
        self._context.log("force deleting pod %s", pod.key)
        self._resender.send(requests.delete(PODS, pod.raw, grace=0))


def _is_out_of_service(node: Node) -> bool:
    return any(taint.key == OUT_OF_SERVICE for taint in node.taints) and not holds(node.raw, "Ready")


def _deletion_order(pod: Pod) -> tuple[bool, str, str]:
    return pod.reason != "Evicted", pod.raw["metadata"]["creationTimestamp"], pod.name
