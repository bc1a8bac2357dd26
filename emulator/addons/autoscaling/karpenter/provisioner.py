"""Batches the pods that need a node, and launches what the scheduler plans for them."""

import math
from collections.abc import Callable

from emulator.addons.autoscaling.karpenter.cluster import Cluster, Machine
from emulator.addons.autoscaling.karpenter.launching import create_claim
from emulator.addons.autoscaling.karpenter.scheduling.scheduler import Results, Scheduler
from emulator.addons.autoscaling.ticker import Ticker

_RETRY_SECONDS = 10.0  # upstream takes up a pod again this often for as long as it waits


class Provisioner:
    """Provisions for waiting pods, and for the pods of nodes that are being deleted."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._ticker = cluster, Ticker(cluster.clock, cluster.caches, 1.0, self._provision)
        self._last_batch, self._last_pods = -math.inf, set[str]()
        self._nominated: list[Machine] = []
        self._window = max(2 * cluster.options.batch_most, 10.0)
        self.wake = self._ticker.wake
        self.on_nominations_ended: Callable[[], None] = lambda: None
        cluster.listeners.append(self.wake)

    async def _provision(self, now: float) -> None:
        cluster, options = self._cluster, self._cluster.options
        if not cluster.pools:
            return
        waiting = cluster.cloud.waiting()
        fresh = [since for _, since in waiting if since > self._last_batch]
        if fresh and now < (due := min(max(fresh) + options.batch_idle, min(fresh) + options.batch_most)):
            return self._ticker.wake(due)
        pods = [*cluster.pending_pods(waiting), *cluster.displaced_pods()]
        if pods and self._last_pods >= {pod.uid for pod in pods} and now < self._last_batch + _RETRY_SECONDS:
            return self._ticker.wake(self._last_batch + _RETRY_SECONDS)
        self._end_nominations(now)
        self._last_batch, self._last_pods = now, {pod.uid for pod in pods}
        if pods:
            view = cluster.view()
            results = Scheduler(view, view.runs_of(pods)).solve()
            self.carry_out(results)
            for run, why in results.failures:
                for pod in run:
                    cluster.event(pod.raw, "FailedScheduling", f"Failed to schedule pod, {why}", "Warning")

    def carry_out(self, results: Results) -> list[Machine]:
        """Launch the planned nodes, and keep every node that is to get a pod from being disrupted."""
        cluster = self._cluster
        launched = {create_claim(cluster, plan): plan.pods for plan in results.planned}
        targets = {each.name: pods for each, pods in launched.items()}
        for name, pods in (targets | {each.node.name: pods for each, pods in results.joined.items()}).items():
            if pods and (machine := cluster.machines.get(name)):
                machine.nominated_until = math.inf
                self._nominated.append(machine)
            for pod in pods:
                kind = "nodeclaim" if name in cluster.machines else "node"
                cluster.event(pod.raw, "Nominated", f"Pod should schedule on: {kind}/{name}")
        return list(launched)

    def _end_nominations(self, now: float) -> None:
        """A nomination stands until the next batch, as upstream would have renewed it at each retry in between."""
        if not self._nominated:
            return
        renewed = now - (now - max(self._last_batch, 0.0)) % _RETRY_SECONDS
        for machine in self._nominated:
            machine.nominated_until = renewed + self._window
        self._nominated = []
        self.on_nominations_ended()
