"""What the node autoscalers share: the waiting pods, the nodes that are launching, and those that are draining."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import count, islice

from msgspec.structs import replace

from apiserver.client.clocks.clock import Signal
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.node import HOSTNAME_LABEL, ZONE_LABEL, Node, parse_node
from apiserver.model.core.pod import Pod, is_daemon, parse_pod
from apiserver.model.kinds import (
    CONFIG_MAPS,
    DAEMON_SETS,
    DEVICE_CLASSES,
    DISRUPTION_BUDGETS,
    NAMESPACES,
    NODES,
    PODS,
    RESOURCE_CLAIM_TEMPLATES,
    RESOURCE_SLICES,
)
from apiserver.model.objects import EMPTY, Labels, Obj, condition_of, key_of, merge_patch
from apiserver.model.use import Provisioning
from emulator.addons.autoscaling.nodes.cluster_snapshot import ClusterSnapshot, must_move
from emulator.addons.autoscaling.nodes.snapshot_devices import with_future_claims
from emulator.addons.autoscaling.supply import Supply
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog
from emulator.controllers.workloads.daemon_pods import DaemonTemplate
from emulator.scenario.node_templates import name_prefix
from emulator.spec.lost_zones import LOST_ZONES, zones_in
from emulator.spec.node_group import NodeGroup
from schedulers.concurrency.slices import Slices
from schedulers.engines.batch.writes import SCHEDULING_SKIPPED
from schedulers.engines.kube.config.configuration import default_configuration
from schedulers.engines.kube.profiles import watched_by

_EVICTION_RETRY_SECONDS = 10.0
_LONGEST_GRACE_SECONDS = 630.0
_NAMES_TRIED = 256


class Cloud:
    """Launches and removes nodes, and keeps a snapshot of the cluster on which the autoscalers try their options."""

    def __init__(self, context: Context, caches: Caches, catalog: Catalog, supply: Supply) -> None:
        self.context, self.caches, self.catalog, self.supply = context, caches, catalog, supply
        # The seed decides which replica has a job and a node, so it must be the one that the schedulers use.
        self._slices = Slices(*supply.partitions).shuffled(context.seed) if supply.partitions else None
        replicas = supply.partitions[0] if supply.partitions else ()
        self._replicas = [dataclasses.replace(replica, seed=context.seed) for replica in replicas]
        self.snapshot = ClusterSnapshot(self.reaches)  # includes the upcoming nodes
        self.unbound: dict[str, tuple[Pod, float]] = {}  # by UID, with when each was first seen
        self.upcoming: dict[str, Node] = {}
        self._billed: dict[str, Provisioning] = {}  # for each upcoming node
        self.deleting: dict[str, Signal] = {}
        self.budgets = caches.watch(DISRUPTION_BUDGETS)
        self.listeners: list[Callable[[str, bool], None]] = []  # each gets a node's name, and whether pods changed
        self._daemon_sets = caches.watch(DAEMON_SETS)
        self._ordinals: dict[str, int] = defaultdict(int)
        self._read_by_filters = (*watched_by(default_configuration()), NAMESPACES, RESOURCE_CLAIM_TEMPLATES)
        for node in caches.nodes.values():
            self._node_changed(None, node)
        for pod in caches.pods.values():
            self._pod_changed(None, pod)
        for resource in self._read_by_filters:
            for obj in caches.watch(resource).values():
                self._object_changed(resource, None, obj)
        caches.node_handlers.append(self._node_changed)
        caches.pod_handlers.append(self._pod_changed)
        catalog.watch_all(self._object_changed)

    def reaches(self, pod: Pod, node: Node) -> bool:
        """Whether the pod's scheduler can see the node, which it cannot if the node is in another replica's slice."""
        if not self._slices:
            return True
        mine = [r.name for r in self._replicas if r.scheduler.name == pod.shape.scheduler and r.takes(pod)]
        return not mine or self._slices.owner(node) in mine

    def waiting(self) -> list[tuple[Pod, float]]:
        """Return the pods that wait for room. A batch engine may mark only a job's first pod as unschedulable."""
        told = {(pod.job, _why_unscheduled(pod)) for pod, _ in self.unbound.values()}

        def lacks_room(pod: Pod) -> bool:
            if pod.shape.scheduler in self.supply.told_by_job:
                return (pod.job, "Unschedulable") in told
            if pod.shape.scheduler not in self.supply.bypassed:
                return _why_unscheduled(pod) == "Unschedulable"
            return (pod.job, "Unschedulable") in told or (pod.job, SCHEDULING_SKIPPED) not in told

        return [
            (pod, since)
            for pod, since in self.unbound.values()
            if not pod.raw["status"].get("nominatedNodeName") and lacks_room(pod)
        ]

    def nodes_for_waiting_pods(self) -> set[str]:
        """Return the nodes that have room for waiting pods. Removing one would only cause a scale-up."""
        pods, placed = [pod for pod, _ in self.waiting()], self.snapshot.cell.pods
        with self.snapshot.trial():
            self.snapshot.place(pods)
            return {placed[pod.uid].node for pod in pods if pod.uid in placed}

    @property
    def lost_zones(self) -> list[str]:
        """The zones that a fault has taken down. No machine starts in them."""
        return zones_in(self.caches.raw(CONFIG_MAPS, LOST_ZONES))

    def zones_for(self, group: NodeGroup) -> list[str]:
        """Return the zones in which the group can add a node now. Empty text stands for its sample's own zone."""
        own, lost = group.sample["metadata"]["labels"].get(ZONE_LABEL), self.lost_zones
        return [zone for zone in group.zones or [""] if (zone or own) not in lost]

    def new_node(self, prefix: str, sample: Obj, labels: Labels, pod: Pod | None, taken: Collection[str]) -> Node:
        """Make a Node from the sample, under the next free name that is in a slice the pod's scheduler sees."""
        prefix = name_prefix(prefix)
        names = (name for n in count(self._ordinals[prefix]) if (name := f"{prefix}-{n}") not in taken)
        for name in islice(names, _NAMES_TRIED):
            node = parse_node(
                merge_patch(sample, {"metadata": {"name": name, "labels": {**labels, HOSTNAME_LABEL: name}}})
            )
            if pod is None or self.reaches(pod, node):
                break
        return node

    def daemons_for(self, node: Node) -> list[Pod]:
        found = []
        for key, each in self._daemon_sets.items():
            if DaemonTemplate(template := each["spec"]["template"]).may_start_on(node):
                owner = {"kind": "DaemonSet", "name": each["metadata"]["name"], "controller": True}
                metadata = {
                    "name": f"{key}@{node.name}",
                    "namespace": each["metadata"]["namespace"],
                    "ownerReferences": [owner],
                }
                found.append(parse_pod(merge_patch(template, {"metadata": metadata})))
        return found

    def add_to_snapshot(self, node: Node) -> None:
        """Add the node to the snapshot, with the pods that DaemonSets will put on it."""
        self.snapshot.set_node(node.name, node)
        for pod in self.daemons_for(node):
            self.snapshot.put(with_future_claims(pod), node.name)

    def launch(self, node: Node, seconds: float, scale_up: str = "") -> None:
        self._claim_name(node.name)
        self.upcoming[node.name] = node
        self.add_to_snapshot(node)
        now = self.context.clock.now()
        self._billed[node.name] = Provisioning(node.name, node.labels, node.annotations, now, now + seconds, scale_up)
        self.context.client.record(self._billed[node.name])
        self.context.clock.call_later(seconds, self._register, node)

    def cancel(self, name: str) -> None:
        if self.upcoming.pop(name, None):
            billed, now = self._billed.pop(name), self.context.clock.now()
            if now < billed.until:
                self.context.client.record(replace(billed, until=now))
            for pod in self.snapshot.pods_on(name):
                if pod.key not in self.caches.pods:
                    self.snapshot.put(pod, None)
            self.snapshot.set_node(name, self.caches.nodes.get(name))

    def retire(self, name: str, taint: Obj, eviction_timeout: float, then: Callable[[bool], None]) -> None:
        """Taint, drain and delete the node. `then` hears whether it has gone."""
        self.deleting[name] = Signal()
        self.snapshot.set_node(name, replace(self.caches.nodes[name], unschedulable=True))
        self.context.clock.spawn(self._retire(name, taint, eviction_timeout, then))

    async def _retire(self, name: str, taint: Obj, eviction_timeout: float, then: Callable[[bool], None]) -> None:
        clock, client, signal = self.context.clock, self.context.client, self.deleting[name]
        await self.set_taint(name, taint, True)
        await clock.sleep(1.0)  # for schedulers to see the taint
        deadline = clock.now() + eviction_timeout
        while name in self.caches.nodes and (
            left := [p for p in self.caches.pods_on(name) if not (is_daemon(p) or p.finished)]
        ):
            replies = [await client.send(requests.evict(pod.raw)) for pod in left if must_move(pod)]
            refused = any(not reply.ok and reply.code != 404 for reply in replies)
            if clock.now() >= deadline + (0.0 if refused else _LONGEST_GRACE_SECONDS):
                await self.set_taint(name, taint, False)
                del self.deleting[name]
                self.snapshot.set_node(name, self.caches.nodes.get(name))
                return then(False)
            timer = clock.call_later(_EVICTION_RETRY_SECONDS, signal.wake)
            await signal.wait()
            timer.cancel()
        if node := self.caches.nodes.get(name):
            await client.send(requests.delete(NODES, node.raw))
        for pod in self.caches.pods_on(name):
            if not pod.finished:
                await client.send(requests.delete(PODS, pod.raw, grace=0))
        then(True)
        if name not in self.caches.nodes:
            self.deleting.pop(name, None)

    async def set_taint(self, name: str, taint: Obj, present: bool) -> None:
        while node := self.caches.nodes.get(name):
            taints = [each for each in node.raw.get("spec", EMPTY).get("taints", ()) if each["key"] != taint["key"]]
            change = {
                "metadata": {"resourceVersion": node.raw["metadata"]["resourceVersion"]},
                "spec": {"taints": taints + [taint] * present},
            }
            if (await self.context.client.send(requests.patch(NODES, node.raw, change))).code != 409:
                return
            await self.context.clock.sleep(0.1)

    def _register(self, node: Node) -> None:
        if self.upcoming.get(node.name) is not node:
            return
        if node.labels.get(ZONE_LABEL) in self.lost_zones:
            self.cancel(node.name)
            self._notify(node.name, False)
        else:
            self.context.client.submit(
                requests.create(NODES, node.raw), lambda reply: None if reply.ok else self.cancel(node.name)
            )

    def _claim_name(self, name: str) -> None:
        prefix, _, ordinal = name.rpartition("-")
        if ordinal.isdecimal():
            self._ordinals[prefix] = max(self._ordinals[prefix], int(ordinal) + 1)

    def _notify(self, node: str, by_pod: bool) -> None:
        for listener in self.listeners:
            listener(node, by_pod)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        assert node
        self._claim_name(name := node.name)
        self.cancel(name)
        if new is None:
            self.snapshot.devices.node_deleted(name)
        if new is None and (signal := self.deleting.pop(name, None)):
            signal.wake()
        if (
            new
            and old
            and (old.labels, old.taints, old.unschedulable, old.allocatable)
            == (new.labels, new.taints, new.unschedulable, new.allocatable)
        ):
            return self._notify(name, False) if _user_annotations(old) != _user_annotations(new) else None
        self.snapshot.set_node(name, replace(new, unschedulable=True) if new and name in self.deleting else new)
        self._notify(name, False)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if new and not (new.node or new.shape.gated) and must_move(new):
            self.unbound[pod.uid] = new, self.unbound.get(pod.uid, (new, self.context.clock.now()))[1]
            return self._notify("", True)
        self.unbound.pop(pod.uid, None)
        if self.snapshot.cell.observe(pod.uid, new) or (old and pod.node and old.annotations != pod.annotations):
            self._notify(pod.node, True)
            if pod.node in self.deleting and (new is None or new.finished):
                self.deleting[pod.node].wake()

    def _object_changed(self, resource: str, old: Obj | None, new: Obj | None) -> None:
        if resource == NAMESPACES and new:
            self.snapshot.cell.topology_index.label_namespace(
                new["metadata"]["name"], new["metadata"].get("labels", {})
            )
        elif resource in self._read_by_filters:
            self.snapshot.set_object(resource, key_of(new or old or {}), new)
        if resource == RESOURCE_SLICES:
            self._notify((new or old or EMPTY)["spec"].get("nodeName", ""), False)
        elif resource in (DISRUPTION_BUDGETS, "persistentvolumeclaims", "persistentvolumes", DEVICE_CLASSES) or (
            resource == CONFIG_MAPS and key_of(new or old or {}) == LOST_ZONES
        ):
            self._notify("", False)


def _why_unscheduled(pod: Pod) -> str | None:
    return (condition_of(pod.raw, "PodScheduled") or EMPTY).get("reason")


def _user_annotations(node: Node) -> Labels:
    return {key: value for key, value in node.annotations.items() if not key.startswith("schedlab/")}
