"""Drains a machine's node, and then deletes the node and the NodeClaim."""

import asyncio
import math
from collections.abc import Iterator

from apiserver.model import requests
from apiserver.model.core.pod import Pod, is_daemon
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import EMPTY, parse_timestamp
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_CLAIMS
from emulator.addons.autoscaling.karpenter.cluster import Cluster, Machine
from emulator.addons.autoscaling.karpenter.evictability import DISRUPTED, is_drained, protected_until
from emulator.addons.autoscaling.karpenter.launching import FINALIZER

_CRITICAL = ("system-cluster-critical", "system-node-critical")
_LEAST_DRAIN_SECONDS = 5.0
_RETRY_SECONDS = 10.0  # the longest backoff of upstream's eviction queue
_STUCK_SECONDS = 60.0  # a drain does not wait for a pod that has outlived its grace period by this much


class Terminator:
    """Removes machines, whether a command, their age or a user's deletion asks for it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._clock, self._client = cluster, cluster.clock, cluster.context.client
        self._draining: dict[str, asyncio.Event] = {}
        cluster.cloud.listeners.append(self._changed)

    def _changed(self, node: str, by_pod: bool) -> None:
        if node in self._draining:
            self._draining[node].set()
        elif not (node or by_pod):  # a PodDisruptionBudget may allow more now
            for signal in self._draining.values():
                signal.set()

    def terminate(self, machine: Machine) -> None:
        if not machine.is_terminating:
            machine.is_terminating = True
            self._cluster.cloud.cancel(machine.name)
            self._clock.spawn(self._terminate(machine))
            self._cluster.changed()

    async def _terminate(self, machine: Machine) -> None:
        cluster, name, began = self._cluster, machine.name, self._clock.now()
        claim = cluster.claims.get(name)
        if claim and (deleted := claim["metadata"].get("deletionTimestamp")):
            began = cluster.clock_time(parse_timestamp(deleted))
        elif claim:
            await self._client.send(requests.delete(NODE_CLAIMS, claim))
        if name in cluster.caches.nodes:
            await cluster.cloud.set_taint(name, DISRUPTED._asdict(), True)
            await self._clock.sleep(1.0)  # for schedulers to see the taint
            await self._drain(name, began + machine.spec.grace_period)
            await self._clock.sleep(max(0.0, began + _LEAST_DRAIN_SECONDS - self._clock.now()))
        await self.remove(NODES, name)
        for pod in cluster.caches.pods_on(name):
            if not pod.finished:
                await self._client.send(requests.delete(PODS, pod.raw, grace=0))
        await self.remove(NODE_CLAIMS, name)
        cluster.machines.pop(name, None)
        cluster.changed()

    async def remove(self, resource: str, name: str) -> None:
        """Delete the object, and take Karpenter's finalizer off it."""
        if not (obj := self._cluster.caches.raw(resource, name)):
            return
        if "deletionTimestamp" not in obj["metadata"]:
            await self._client.send(requests.delete(resource, obj))
        while FINALIZER in (metadata := obj["metadata"] if obj else EMPTY).get("finalizers", ()):
            others = [each for each in metadata["finalizers"] if each != FINALIZER]
            # A list is replaced whole, so another's finalizer is safe only behind the object's version.
            change = {"finalizers": others} | ({"resourceVersion": metadata["resourceVersion"]} if others else {})
            if (
                await self._client.send(requests.patch(resource, {"metadata": metadata}, {"metadata": change}))
            ).code != 409:
                return
            await self._clock.sleep(0.1)
            obj = self._cluster.caches.raw(resource, name)

    async def _drain(self, name: str, deadline: float) -> None:
        """Evict ordinary pods first, then daemons, then the critical ones of each."""
        signal = self._draining[name] = asyncio.Event()
        while pods := [pod for pod in self._cluster.pods_on(name) if self._is_awaited(pod)]:
            signal.clear()
            now, first = self._clock.now(), min(map(_rank, pods))
            due = [(self._gone_by(pod) + _STUCK_SECONDS, False) for pod in pods if pod.terminating]
            for pod in pods:
                if (last_call := self._last_call(pod, deadline)) <= now:
                    await self._client.send(requests.delete(PODS, pod.raw, grace=max(1, int(deadline - now))))
                    due.append((now + _RETRY_SECONDS, True))
                    continue
                due.append((last_call, True))
                if _rank(pod) == first and not pod.terminating:
                    due.append((await self._evict(pod), True))
            timers = [self._clock.call_at(at, signal.set, background=idle) for at, idle in _earliest(due)]
            await signal.wait()
            for timer in timers:
                timer.cancel()
        del self._draining[name]

    async def _evict(self, pod: Pod) -> float:
        """Return when to try again."""
        if (until := self._cluster.clock_time(protected_until(pod))) > self._clock.now() + 1e-3:
            return until
        await self._client.send(requests.evict(pod.raw))
        return self._clock.now() + _RETRY_SECONDS

    def _gone_by(self, pod: Pod) -> float:
        return self._cluster.clock_time(parse_timestamp(pod.raw["metadata"]["deletionTimestamp"]))

    def _is_awaited(self, pod: Pod) -> bool:
        return is_drained(pod) and not (
            pod.terminating and self._gone_by(pod) + _STUCK_SECONDS <= self._clock.now() + 1e-3
        )

    def _last_call(self, pod: Pod, deadline: float) -> float:
        """Return when the pod must be deleted, whatever protects it, so that it has ended by the node's deadline."""
        if pod.terminating and self._gone_by(pod) <= max(deadline, self._clock.now()) + 1:
            return math.inf
        return deadline - float(pod.raw["spec"].get("terminationGracePeriodSeconds", 30))


def _rank(pod: Pod) -> tuple[bool, bool]:
    return pod.raw["spec"].get("priorityClassName") in _CRITICAL, is_daemon(pod)


def _earliest(due: list[tuple[float, bool]]) -> Iterator[tuple[float, bool]]:
    """Yield the first of the times that keep a run going, and the first of the background ones."""
    for background in (False, True):
        if (at := min((at for at, idle in due if idle == background), default=math.inf)) < math.inf:
            yield at, background
