"""Wires Karpenter's controllers together."""

from apiserver.model.objects import EMPTY, Obj
from emulator.addons.autoscaling.karpenter.cluster import Cluster
from emulator.addons.autoscaling.karpenter.disruption.controller import Disruption
from emulator.addons.autoscaling.karpenter.disruption.queue import Queue
from emulator.addons.autoscaling.karpenter.lifecycle import Lifecycle
from emulator.addons.autoscaling.karpenter.node_pools import NodePools
from emulator.addons.autoscaling.karpenter.provisioner import Provisioner
from emulator.addons.autoscaling.karpenter.termination import Terminator
from emulator.addons.autoscaling.nodes.cloud import Cloud


class Karpenter:
    """Provisions nodes from NodePools, and removes or replaces those that are empty, drifted, underused or old."""

    def __init__(self, cloud: Cloud) -> None:
        cluster = Cluster(cloud)
        terminator = Terminator(cluster)
        self._lifecycle = Lifecycle(cluster, terminator)
        self._pools = NodePools(cluster, self._lifecycle, terminator)
        provisioner = Provisioner(cluster)
        disruption = Disruption(cluster, Queue(cluster, provisioner, self._lifecycle, terminator))
        provisioner.on_nominations_ended = disruption.wake

        def cloud_changed(node: str, by_pod: bool) -> None:
            if by_pod:
                provisioner.wake()
                disruption.wake()
            else:
                cluster.changed()

        cloud.listeners.append(cloud_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        is_pool = (new or old or EMPTY)["kind"] == "NodePool"
        (self._pools.pool_changed if is_pool else self._lifecycle.claim_changed)(old, new)
