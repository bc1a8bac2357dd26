"""A NodeClaim's way from its launch to its node's initialization, and what ends it without a command."""

import math
from contextlib import suppress

from apiserver.model import requests
from apiserver.model.core.node import Node, tolerated
from apiserver.model.core.pod import Pod, is_daemon
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import NODES
from apiserver.model.objects import Obj, key_of, parse_timestamp
from apiserver.model.values.quantity import format_resources
from emulator.addons.autoscaling.karpenter.api.drift import drift_of
from emulator.addons.autoscaling.karpenter.api.kinds import CLAIM, NODE_CLAIMS, NodeSpec, parse_node_claim
from emulator.addons.autoscaling.karpenter.api.requirements import INITIALIZED
from emulator.addons.autoscaling.karpenter.cluster import Cluster, Machine
from emulator.addons.autoscaling.karpenter.launching import FINALIZER, adopt
from emulator.addons.autoscaling.karpenter.termination import Terminator
from emulator.addons.autoscaling.pods.workloads import set_status
from emulator.addons.autoscaling.ticker import Ticker
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.retries import send_once

_POD_EVENT_SECONDS = 10.0  # upstream notes at most one pod event of a node in this time
_REGISTRATION_SECONDS = 900.0  # a claim whose Node was refused is given up after this time
_ORPHAN_SECONDS = 10.0  # how long a node may be without its NodeClaim, which may be created after it


class Lifecycle:
    """Keeps each machine, and its NodeClaim's status, up to date."""

    def __init__(self, cluster: Cluster, terminator: Terminator) -> None:
        self._cluster, self._terminator, self._clock = cluster, terminator, cluster.clock
        self._ticker = Ticker(cluster.clock, cluster.caches, 1.0, self._reconcile)
        self._stale: dict[str, None] = {}
        self._due: dict[str, float] = {}  # when time alone next changes the state of each machine
        cluster.caches.node_handlers.append(self._node_changed)
        cluster.caches.pod_handlers.append(self._pod_changed)
        cluster.cloud.listeners.append(lambda node, by_pod: None if by_pod else self.touch(node))
        self._clock.call_later(_ORPHAN_SECONDS, self._remove_orphans, list(cluster.caches.nodes))

    def touch(self, name: str) -> None:
        if name in self._cluster.machines:
            self._stale[name] = None
            self._ticker.wake()

    def claim_changed(self, old: Obj | None, new: Obj | None) -> None:
        machine = self._cluster.machines.get(name := key_of(new or old or {}))
        if machine is None and new and not old:
            self._clock.spawn(self._adopt(new))
        elif machine and (new is None or "deletionTimestamp" in new["metadata"]):
            self._terminator.terminate(machine)
        elif machine and new and not (old and old["metadata"].get("annotations") == new["metadata"].get("annotations")):
            machine.spec = machine.spec._replace(annotations=new["metadata"].get("annotations") or {})
            self.touch(name)

    async def _adopt(self, claim: Obj) -> None:
        cluster, name = self._cluster, key_of(claim)
        await cluster.caches.synced.wait()
        spec = NodeSpec()
        with suppress(InputError):  # an older release stored some fields unchecked
            spec = parse_node_claim(claim)
        created = cluster.clock_time(parse_timestamp(claim["metadata"]["creationTimestamp"]))
        if not (machine := adopt(cluster, name, spec, created)):
            cluster.event(claim, "InsufficientCapacityError", "no instance type meets its requirements", "Warning")
            return await self._terminator.remove(NODE_CLAIMS, name)
        if "deletionTimestamp" in cluster.claims.get(name, claim)["metadata"]:
            return self._terminator.terminate(machine)
        if name not in cluster.caches.nodes:
            labels = {"metadata": {"labels": machine.spec.labels}}
            send_once(cluster.context.client, requests.patch(NODE_CLAIMS, claim, labels))
        self._update(machine)
        cluster.changed()

    def _remove_orphans(self, names: list[str]) -> None:
        cluster = self._cluster
        for name in names:
            node = cluster.caches.nodes.get(name)
            is_orphan = node and _is_orphan(node) and name not in cluster.machines and name not in cluster.claims
            if is_orphan and (machine := adopt(cluster, name, NodeSpec(), self._clock.now())):
                self._terminator.terminate(machine)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        assert node
        if new is None:
            self._cluster.forget(node.raw)
        if not (machine := self._cluster.machines.get(node.name)):
            if new and _is_orphan(new):
                self._clock.call_later(_ORPHAN_SECONDS, self._remove_orphans, [new.name])
            return
        if new is None or "deletionTimestamp" in new.raw["metadata"]:
            self._terminator.terminate(machine)
        elif not machine.is_initialized or (old and holds(old.raw, "Ready") != holds(new.raw, "Ready")):
            self._update(machine)
            self._cluster.changed()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if new is None:
            self._cluster.forget(pod.raw)
        if not (machine := self._cluster.machines.get(pod.node)):
            return
        if is_daemon(pod):
            return None if machine.is_initialized else self.touch(machine.name)
        if _stage(old) != _stage(new) and self._clock.now() - machine.last_pod_event >= _POD_EVENT_SECONDS:
            machine.last_pod_event = self._clock.now()
            self.touch(machine.name)

    async def _reconcile(self, now: float) -> None:
        names = [*self._stale, *(name for name, due in self._due.items() if due <= now)]
        self._stale.clear()
        for name in names:
            self._due.pop(name, None)
            if machine := self._cluster.machines.get(name):
                self._update(machine)
        self._ticker.wake(min(self._due.values(), default=math.inf), background=True)

    def _update(self, machine: Machine) -> None:
        cluster, now = self._cluster, self._clock.now()
        node, expiry = cluster.caches.nodes.get(machine.name), machine.created + machine.spec.expire_after
        if machine.is_terminating:
            return
        if expiry <= now or not (node or machine.name in cluster.cloud.upcoming):
            return self._terminator.terminate(machine)
        if node and not machine.is_initialized:
            self._initialize(machine, node)
        pool = cluster.pools.get(machine.pool)
        if (drift := drift_of(machine.spec, machine.node.labels, pool) if pool else "") != machine.drift:
            machine.drift, machine.drifted_at = drift, min(now, machine.drifted_at) if drift else math.inf
            cluster.changed()
        settled = cluster.settled_at(machine)
        registered_by = math.inf if node else machine.created + _REGISTRATION_SECONDS
        self._due[machine.name] = due = min(
            (at for at in (expiry, settled, registered_by) if at > now), default=math.inf
        )
        self._ticker.wake(due, background=True)
        if claim := cluster.claims.get(machine.name):
            self._write_status(machine, claim, node is not None, settled <= now)

    def _initialize(self, machine: Machine, node: Node) -> None:
        cluster = self._cluster
        was_before = node.labels.get(INITIALIZED) == "true"
        if was_before or (holds(node.raw, "Ready") and not any(map(machine.is_passing, node.taints))):
            machine.is_initialized = True
            machine.last_pod_event = self._clock.now()
            if not was_before:
                labels = {"metadata": {"labels": {INITIALIZED: "true"}}}
                send_once(cluster.context.client, requests.patch(NODES, node.raw, labels))
            return cluster.changed()
        # The agent that would remove a startup taint does not run here. Its pod's readiness stands for its work.
        daemons = list(filter(is_daemon, cluster.pods_on(node.name)))
        for taint in (each for each in machine.spec.startup_taints if each in node.taints):
            agents = [pod for pod in daemons if tolerated(taint, pod.shape.tolerations)]
            if agents and all(holds(pod.raw, "Ready") for pod in agents):
                self._clock.spawn(cluster.cloud.set_taint(node.name, taint._asdict(), False))

    def _write_status(self, machine: Machine, claim: Obj, has_node: bool, is_settled: bool) -> None:
        steps = {"Launched": True, "Registered": has_node, "Initialized": machine.is_initialized}
        waits_for = "StartupTaintsExist" if has_node else "NodeNotFound"
        conditions = {
            step: (done, step if done else waits_for, "")
            for step, done in (steps | {"Ready": all(steps.values())}).items()
        }
        marks = {
            "Consolidatable": "Consolidatable" * is_settled,
            "Drifted": machine.drift,
            "DisruptionReason": machine.disruption,
        }
        conditions |= {type_: (True, reason, "") for type_, reason in marks.items() if reason}
        sizes = format_resources(machine.node.allocatable)
        status = {"nodeName": machine.name if has_node else None, "capacity": sizes, "allocatable": sizes}
        set_status(self._cluster.context, NODE_CLAIMS, claim, status, conditions)


def _is_orphan(node: Node) -> bool:
    """Whether Karpenter must remove the node if it has no NodeClaim. A dump may have nodes without their claims."""
    metadata = node.raw["metadata"]
    return CLAIM in node.annotations or (
        "deletionTimestamp" in metadata and FINALIZER in metadata.get("finalizers", ())
    )


def _stage(pod: Pod | None) -> tuple[bool, bool]:
    """A pod event is a change of whether the pod is bound and active, or has finished."""
    return (False, False) if pod is None or not pod.node or pod.terminating else (True, pod.finished)
