"""The predicates plugin."""

from collections.abc import Iterator

from apiserver.model.input.fields import Field
from schedulers.engines.kube.plugins import BUILT_IN
from schedulers.engines.volcano.api import NodePlugin, Plugin

# The filters that no eviction can satisfy come first, so that preempt and reclaim skip the nodes that they refuse.
_SWITCHES = {
    "NodeAffinity": "predicate.NodeAffinityEnable",
    "TaintToleration": "predicate.TaintTolerationEnable",
    "NodePorts": "predicate.NodePortsEnable",
    "InterPodAffinity": "predicate.PodAffinityEnable",
    "NodeVolumeLimits": "predicate.NodeVolumeLimitsEnable",
    "VolumeZone": "predicate.VolumeZoneEnable",
    "PodTopologySpread": "predicate.PodTopologySpreadEnable",
    "VolumeBinding": "predicate.VolumeBindingEnable",
}


class Predicates(Plugin):
    """Filters nodes with the kube engine's Filter plugins. The actions check free resources themselves."""

    arguments = tuple(_SWITCHES.values())

    def node_plugins(self) -> Iterator[NodePlugin]:
        for name in ("NodeUnschedulable", *(name for name, key in _SWITCHES.items() if self.args[key].flag(True))):
            yield NodePlugin(name, BUILT_IN[name], Field(None, ""), filters=True)
