"""Deletes pods from nodes with NoExecute taints, once their tolerations run out."""

import math

from apiserver.client.clocks.clock import Callback, Timer
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.node import Node, Taint, Toleration
from apiserver.model.core.pod import Pod
from apiserver.model.errors import is_refused_by_policy
from apiserver.model.kinds import PODS
from apiserver.model.objects import parse_timestamp
from apiserver.model.requests import Reply
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import disruption_target, set_conditions
from emulator.controllers.base.limits import limited_client, without_limit
from emulator.controllers.base.retries import send_once

EVICTION_EVENT = "TaintManagerEviction"
MARKING = "Marking for deletion Pod "
DELETION_ATTEMPTS = 5  # after these, upstream leaves the pod until its tolerations or its node's taints change
RETRY_SECONDS = 0.01


def toleration_seconds(taints: list[Taint], tolerations: tuple[Toleration, ...]) -> float:
    """Return how many seconds a pod may stay. For each taint, the first matching toleration counts."""
    seconds = math.inf
    for taint in taints:
        toleration = next((each for each in tolerations if each.tolerates(taint)), None)
        if toleration is None:
            return 0.0
        if toleration.seconds is not None:
            seconds = min(seconds, max(0, toleration.seconds))
    return seconds


class TaintEviction:
    """The taint eviction controller. It keeps a timer for each pod on a node with a NoExecute taint."""

    def __init__(self, context: Context, caches: Caches) -> None:
        self._context, self._caches, self._limited = without_limit(context), caches, limited_client(context)
        self._events = context
        self._tainted: dict[str, list[Taint]] = {}  # by node
        self._timers: dict[str, Timer] = {}  # by the pod's UID
        caches.node_handlers.append(self._node_changed)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        assert node
        taints = [taint for taint in new.taints if taint.effect == "NoExecute"] if new else []
        if taints == self._tainted.get(node.name, []):
            return
        if self._pod_changed not in self._caches.pod_handlers:
            self._caches.pod_handlers.append(self._pod_changed)
        if taints:
            self._tainted[node.name] = taints
        else:
            del self._tainted[node.name]
        for pod in self._caches.pods_on(node.name):
            self._update_timer(pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            if old is not None and (timer := self._timers.pop(old.uid, None)):
                timer.cancel()
        elif new.node in self._tainted and (
            old is None or not old.node or old.shape.tolerations != new.shape.tolerations
        ):
            self._update_timer(new)

    def _update_timer(self, pod: Pod) -> None:
        """Start or cancel the pod's timer. As upstream, a running timer is kept when one taint replaces another."""
        seconds = toleration_seconds(self._tainted.get(pod.node, []), pod.shape.tolerations)
        if seconds in (0, math.inf) and (timer := self._timers.pop(pod.uid, None)):
            timer.cancel()
            if seconds:
                self._event(pod, f"Cancelling deletion of Pod {pod.key}")
        if seconds < math.inf and pod.uid not in self._timers and not pod.terminating:
            left = max(0.0, seconds - self._tolerated_before_the_run(pod))
            self._timers[pod.uid] = self._context.clock.call_later(left, self._evict, pod.key)

    def _tolerated_before_the_run(self, pod: Pod) -> float:
        """Return for how long a dump's pod had borne its node's taints. A controller that restarts counts from 0."""
        clock, started = self._context.clock, pod.raw["status"].get("startTime")
        if clock.now() or not started:
            return 0.0
        taints = self._caches.nodes[pod.node].raw["spec"]["taints"]
        added = [each.get("timeAdded") for each in taints if each["effect"] == "NoExecute"]
        since = max(min(map(parse_timestamp, added)), parse_timestamp(started)) if all(added) else math.inf
        return max(0.0, clock.unix_time() - since)

    def _evict(self, key: str) -> None:
        """Get, mark and delete the pod. As upstream, the evictions of different pods run concurrently."""
        pod = self._caches.pods[key]
        del self._timers[pod.uid]
        if not pod.terminating:
            self._context.log("evicting pod %s from node %s, which has a NoExecute taint", key, pod.node)
            self._event(pod, MARKING + key)
            self._with_token(pod, self._with_token, pod, self._mark, pod)

    def _mark(self, pod: Pod) -> None:
        condition = disruption_target("DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")
        send_once(self._context.client, set_conditions(PODS, pod.raw, self._context.clock.timestamp(), condition))
        self._with_token(pod, self._delete, pod, DELETION_ATTEMPTS)

    def _with_token(self, pod: Pod, step: Callback, *args: object) -> None:
        """Run `step` once the pod's previous request has been answered and the rate limit allows another."""
        if self._limited and not self._limited.is_exempt(pod.raw):
            bucket = self._limited.bucket
            self._context.clock.call_later(bucket.round_trip, bucket.call, 1, step, *args)
        else:
            step(*args)

    def _delete(self, pod: Pod, attempts: int) -> None:
        def answered(reply: Reply) -> None:
            if not reply.ok and is_refused_by_policy(reply.body) and attempts > 1:
                self._context.clock.call_later(RETRY_SECONDS, self._delete, pod, attempts - 1)

        self._context.client.submit(requests.delete(PODS, pod.raw), answered)

    def _event(self, pod: Pod, message: str) -> None:
        self._events.emit_event(pod.raw, "Normal", EVICTION_EVENT, message, "taint-eviction-controller")
