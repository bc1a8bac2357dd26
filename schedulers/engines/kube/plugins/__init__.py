"""The plugins, a file each, in upstream's order and with upstream's weights."""

from schedulers.engines.kube.framework import FilterPlugin, ScorePlugin
from schedulers.engines.kube.plugins.inter_pod_affinity import InterPodAffinity
from schedulers.engines.kube.plugins.node_affinity import NodeAffinity
from schedulers.engines.kube.plugins.node_ports import NodePorts
from schedulers.engines.kube.plugins.node_resources_fit import NodeResourcesFit
from schedulers.engines.kube.plugins.node_unschedulable import NodeUnschedulable
from schedulers.engines.kube.plugins.taint_toleration import TaintToleration


def default_filters() -> list[FilterPlugin]:
    return [NodeUnschedulable(), TaintToleration(), NodeAffinity(), NodePorts(), NodeResourcesFit(), InterPodAffinity()]


def default_scores() -> list[tuple[ScorePlugin, int]]:
    return [(TaintToleration(), 3), (NodeResourcesFit(), 1)]
