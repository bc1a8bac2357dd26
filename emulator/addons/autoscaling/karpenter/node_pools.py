"""Reads each NodePool, writes its status, and keeps a static pool at its number of replicas."""

import math

from apiserver.model import requests
from apiserver.model.core.pod import is_daemon
from apiserver.model.input.fields import InputError
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.values.quantity import add_resources, format_resources
from emulator.addons.autoscaling.karpenter.api.drift import hash_annotations
from emulator.addons.autoscaling.karpenter.api.kinds import NODE_POOLS, parse_node_pool
from emulator.addons.autoscaling.karpenter.cluster import Cluster, Machine
from emulator.addons.autoscaling.karpenter.evictability import eviction_cost, protected_until
from emulator.addons.autoscaling.karpenter.launching import create_claim, unplanned
from emulator.addons.autoscaling.karpenter.lifecycle import Lifecycle
from emulator.addons.autoscaling.karpenter.scheduling.instance_types import Template, what_none_has
from emulator.addons.autoscaling.karpenter.scheduling.view import counted
from emulator.addons.autoscaling.karpenter.termination import Terminator
from emulator.addons.autoscaling.pods.workloads import set_status
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.retries import send_once

_GATE_IS_OFF = "A static NodePool gets no nodes unless the scenario sets karpenter.featureGates.staticCapacity"


class NodePools:
    """The controllers of the kind NodePool."""

    def __init__(self, cluster: Cluster, lifecycle: Lifecycle, terminator: Terminator) -> None:
        self._cluster, self._lifecycle, self._terminator = cluster, lifecycle, terminator
        self._ticker = Ticker(cluster.clock, cluster.caches, 1.0, self._reconcile)
        cluster.listeners.append(self._ticker.wake)

    def pool_changed(self, old: Obj | None, new: Obj | None) -> None:
        cluster, name = self._cluster, key_of(new or old or EMPTY)
        if new is None or "deletionTimestamp" in new["metadata"]:
            cluster.pools.pop(name, None)
        elif old and old["spec"] == new["spec"]:
            return
        else:
            self._read(name, new)
        for machine in cluster.machines_of(name):
            self._lifecycle.touch(machine.name)
        cluster.changed()

    def _read(self, name: str, raw: Obj) -> None:
        context = self._cluster.context
        try:
            pool = self._cluster.pools[name] = parse_node_pool(raw)
        except InputError as error:  # an older release stored some fields unchecked
            failed = False, "NodePoolValidationFailed", str(error).removeprefix(": ")
            return set_status(context, NODE_POOLS, raw, {}, {"ValidationSucceeded": failed, "Ready": failed})
        if not (hashed := hash_annotations(pool)).items() <= raw["metadata"].get("annotations", EMPTY).items():
            send_once(context.client, requests.patch(NODE_POOLS, raw, {"metadata": {"annotations": hashed}}))

    async def _reconcile(self, now: float) -> None:
        cluster = self._cluster
        for name, template in cluster.templates().items():
            raw, replicas = cluster.raw_pools[name], template.pool.replicas
            if not template.options:
                message = "NodePool requirements filtered out all compatible available instance types"
                message += what_none_has(template.requirements, cluster.offers())
                cluster.event(raw, "NoCompatibleInstanceTypes", message, "Warning")
            if replicas is not None and cluster.options.static_capacity:
                self._scale(template, replicas)
            elif replicas is not None:
                cluster.event(raw, "FeatureGateDisabled", _GATE_IS_OFF, "Warning")
            usage = {"cpu": 0, "memory": 0, "pods": 0, "nodes": 0}
            for machine in cluster.machines_of(name):
                add_resources(usage, {} if machine.is_deleting else counted(machine.node))
            conditions = {type_: (True, type_, "") for type_ in ("ValidationSucceeded", "NodeClassReady", "Ready")}
            status = {"resources": format_resources(usage), "nodes": usage["nodes"]}
            set_status(cluster.context, NODE_POOLS, raw, status, conditions)

    def _scale(self, template: Template, replicas: int) -> None:
        machines = self._cluster.machines_of(template.pool.name)
        staying = [each for each in machines if not each.is_deleting]
        missing = replicas - sum(not each.is_terminating for each in machines)
        room = template.pool.limits.get("nodes", len(machines) + missing) - len(machines)
        for _ in range(min(missing, room) if template.options else 0):
            create_claim(self._cluster, unplanned(template))
        if len(staying) > replicas:
            for machine in sorted(staying, key=self._worth)[: len(staying) - replicas]:
                self._terminator.terminate(machine)

    def _worth(self, machine: Machine) -> tuple[bool, bool, float]:
        """Empty nodes go first, and protected ones last. The rest go by their pods' cost and the life left to them."""
        clock, pods = self._cluster.clock, self._cluster.pods_on(machine.name)
        is_protected = any(protected_until(pod) > clock.unix_time() for pod in pods)
        life = machine.spec.expire_after
        left = max(0.0, 1 - (clock.now() - machine.created) / life) if life else 0.0
        return is_protected, not all(map(is_daemon, pods)), math.fsum(map(eviction_cost, pods)) * left
