"""A kubelet for every Node object of one shard, all fed by one pair of watches."""

from dataclasses import replace
from functools import partial

from apiserver.client.context import Context
from apiserver.client.informer import Informer, start_all
from apiserver.model import requests
from apiserver.model.core.heartbeats import LEASE_DURATION_SECONDS, HeartbeatTiming
from apiserver.model.core.node import DEFAULT_MAX_PODS, Node, parse_node, ready_condition
from apiserver.model.core.pod import MIRROR, Pod, parse_pod
from apiserver.model.emulation.node_devices import DEVICES
from apiserver.model.emulation.node_fault import (
    FAULT,
    HEALTHY,
    KUBELET_DOWN,
    NODE_DOWN,
    PARTITIONED,
    NodeFault,
    fault_of,
)
from apiserver.model.emulation.shards import Shard
from apiserver.model.kinds import NODES, PODS
from apiserver.model.objects import EMPTY, condition_of, conditions_with
from kubelet.delay import DelayedClient
from kubelet.devices.claims import ClaimChecks
from kubelet.devices.slices import SlicePublisher
from kubelet.leases import Leases
from kubelet.link import KubeletTimings
from kubelet.node import Kubelet
from kubelet.pods.mirrors import restore_mirror
from kubelet.pods.rendezvous import Rendezvous
from kubelet.pods.shared_cpu import SharedCpu

_BEGIN_OUTAGE = {NODE_DOWN: Kubelet.power_off, KUBELET_DOWN: Kubelet.stop, PARTITIONED: Kubelet.disconnect}


class Fleet:
    """Runs the kubelets, routes each pod to its node's kubelet, and acts out the faults that nodes are marked with."""

    def __init__(
        self,
        context: Context,
        timings: KubeletTimings,
        heartbeat: HeartbeatTiming,
        elapsed: float = 0.0,
        number: int = 0,
    ) -> None:
        """`number` says which of the heartbeat's fleets this is."""
        shard = self._shard = Shard(number, heartbeat.fleets)
        self._context, self._timings = context.named("kubelet"), timings
        self._draw_start_latency = timings.start.sampler(
            context.random(f"latency/start/{number}" if number else "latency/start")
        )
        self._leases, self._shared_cpu = Leases(context, heartbeat, shard), SharedCpu(elapsed)
        self._rendezvous = Rendezvous()
        self._claims, self._slices = ClaimChecks(self._context), SlicePublisher(self._context)
        self._is_restarting = False  # the first listing is being taken in, after the start of the run
        self._kubelets: dict[str, Kubelet] = {}
        self._arrived: dict[str, Pod] = {}  # pods that were bound in the current watch batch, by UID
        self._without_node: dict[str, dict[str, Pod]] = {}  # pods bound to a node that does not exist, by node
        self._faults: dict[str, NodeFault] = {}  # the current fault of each node that has ever had a fault
        self._delayed: dict[str, DelayedClient] = {}  # the client of each node that has ever been delayed
        self._returning: dict[str, list[Pod]] = {}  # nodes that recover in the current watch batch, and their pods
        self._nodes = Informer(
            context, NODES, parse_node, self._on_node, shard.options, after_batch=self._recover_returning
        )
        self._pods = Informer(context, PODS, parse_pod, self._on_pod, shard.options, after_batch=self._admit_arrived)

    async def start(self) -> None:
        await self._leases.start()
        self._is_restarting = self._context.clock.now() > 0
        await start_all(self._nodes, self._pods)
        self._is_restarting = False

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if new is None:
            assert old
            self._kubelets.pop(old.name).shut_down()
            for index in (self._faults, self._delayed, self._returning):
                index.pop(old.name, None)
        elif old is None:
            self._register(new)
        else:
            self._kubelets[new.name].node_changed(new)
            if new.raw["metadata"].get("annotations") != old.raw["metadata"].get("annotations"):
                self._change_fault(new, self._fault_of(new))
            # The node controller has also marked the node's pods not ready, which only the kubelet can undo.
            before, after = _readiness(old), _readiness(new)
            if (after == "Unknown" != before or (before, after) == ("False", "True")) and not self._has_outage(
                new.name
            ):
                self._kubelets[new.name].disconnect()
                self._returning[new.name] = []

    def _register(self, node: Node) -> None:
        kubelet = self._kubelets[node.name] = Kubelet(
            self._context,
            node,
            self._timings,
            self._draw_start_latency,
            self._shared_cpu,
            self._rendezvous,
            self._claims,
        )
        if DEVICES in node.annotations:
            self._slices.register(node.raw)
        fault = self._fault_of(node)
        is_known = self._leases.take(node.raw, silent=bool(fault.outage))
        if fault == HEALTHY and not is_known and _readiness(node) == "Unknown":  # a dump's node that was already down
            fault = NodeFault(NODE_DOWN)
            marking = requests.patch(NODES, node.raw, {"metadata": {"annotations": {FAULT: NODE_DOWN}}})
            self._context.client.submit(marking, lambda _: None)
            self._leases.mark(node.raw, silent=True)
        if fault != HEALTHY:
            self._apply_fault(node.name, fault)
        early = self._without_node.pop(node.name, {})
        if not fault.outage:
            self._post_status(kubelet)
            self._arrived.update(early)
            self._admit_arrived()

    def _fault_of(self, node: Node) -> NodeFault:
        try:
            return fault_of(node.raw)
        except ValueError as error:
            self._context.emit_event(node.raw, "Warning", "InvalidFault", f"{FAULT}: {error}", "kubelet")
            return HEALTHY

    def _change_fault(self, node: Node, fault: NodeFault) -> None:
        before = self._faults.get(node.name, HEALTHY)
        if fault == before:
            return
        self._apply_fault(node.name, fault)
        misses_lease = fault.delay - before.delay > LEASE_DURATION_SECONDS  # the first late heartbeat comes too late
        if not before.outage and (fault.outage or misses_lease):
            self._leases.mark(node.raw, silent=True)
        if not fault.outage and (before.outage or misses_lease):
            self._leases.mark(node.raw, silent=False, through=self._delayed.get(node.name))
        if fault.outage:
            self._returning.pop(node.name, None)
        elif before.outage:
            self._returning[node.name] = []

    def _apply_fault(self, name: str, fault: NodeFault) -> None:
        kubelet, self._faults[name] = self._kubelets[name], fault
        if fault.delay and name not in self._delayed:
            self._delayed[name] = DelayedClient(self._context.client, self._context.clock)
            kubelet.context = replace(self._context, client=self._delayed[name])
        if delayed := self._delayed.get(name):
            delayed.outgoing.seconds = delayed.incoming.seconds = fault.delay
        if fault.outage:
            _BEGIN_OUTAGE[fault.outage](kubelet)

    def _has_outage(self, name: str) -> bool:
        return bool(self._faults.get(name, HEALTHY).outage)

    def _recover_returning(self) -> None:
        """Bring back the nodes that recover in this batch. One pass over the pods serves them all."""
        if not self._returning:
            return
        returning, self._returning = self._returning, {}
        for pod in self._pods.objects.values():
            if pod.node in returning:
                returning[pod.node].append(pod)
        for name, pods in returning.items():
            if delayed := self._delayed.get(name):
                delayed.incoming.drop_all()  # the changes in flight are older than `pods`
            self._kubelets[name].recover(pods)
            self._post_status(self._kubelets[name], all_conditions=True)

    def _post_status(self, kubelet: Kubelet, all_conditions: bool = False) -> None:
        """Post the parts of the node's status that a real kubelet reports and that the Node object lacks."""
        node, status = kubelet.node, dict[str, object]()
        if _readiness(node) in ("", "Unknown"):
            ready = ready_condition(self._context.clock.timestamp())
            status["conditions"] = conditions_with(node.raw, *kubelet.conditions(), ready)
        elif all_conditions:
            status["conditions"] = conditions_with(node.raw, *kubelet.conditions())
        if "pods" not in node.allocatable:
            status["capacity"] = status["allocatable"] = {"pods": str(DEFAULT_MAX_PODS)}
        if status:
            kubelet.context.client.submit(requests.patch_status(NODES, node.raw, status, "kubelet"), lambda _: None)
        if _readiness(node) == "Unknown":
            kubelet.context.emit_event(
                node.raw, "Normal", "NodeReady", f"Node {node.name} status is now: NodeReady", "kubelet"
            )

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if not pod.node:
            return
        if pod.node not in self._kubelets and not self._shard.has(pod.node):
            self._rendezvous.follow_peer(pod, is_gone=new is None)
            self._shared_cpu.follow_peer(pod, is_gone=new is None)
        elif pod.node not in self._faults:
            self._deliver(pod, old, new)
        elif not self._has_outage(pod.node):
            deliver = partial(self._deliver_late, self._kubelets[pod.node], pod, old, new)
            self._delayed[pod.node].incoming.send(deliver) if pod.node in self._delayed else self._deliver(
                pod, old, new
            )

    def _deliver_late(self, kubelet: Kubelet, pod: Pod, old: Pod | None, new: Pod | None) -> None:
        if self._kubelets.get(pod.node) is kubelet and not self._has_outage(pod.node):
            self._deliver(pod, old, new)
            self._admit_arrived()

    def _deliver(self, pod: Pod, old: Pod | None, new: Pod | None) -> None:
        waiting = self._without_node.get(pod.node, self._arrived)
        if new is None or new.finished:
            waiting.pop(pod.uid, None)
        elif old is None or not old.node or pod.uid in waiting:
            waiting[pod.uid] = pod
            return
        if kubelet := self._kubelets.get(pod.node):
            if new:
                kubelet.update(new)
            else:
                kubelet.remove(pod)
                if MIRROR in pod.annotations:
                    restore_mirror(pod, kubelet.link)

    def _admit_arrived(self) -> None:
        """Admit the batch's pods in binding order. Running pods, which a restart brings, go first."""
        if not self._arrived:
            return
        arrived, self._arrived = self._arrived, {}
        for pod in sorted(arrived.values(), key=lambda pod: pod.phase != "Running"):
            if kubelet := self._kubelets.get(pod.node):
                kubelet.add(pod, self._is_restarting)
            else:
                self._without_node.setdefault(pod.node, {})[pod.uid] = pod


def _readiness(node: Node) -> str:
    return str((condition_of(node.raw, "Ready") or EMPTY).get("status", ""))
