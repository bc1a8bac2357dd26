"""The kube engine's filters. The actions check room themselves."""

from collections.abc import Iterator

from apiserver.model.input.fields import Field
from schedulers.engines.kube.plugins import BUILT_IN
from schedulers.engines.volcano.api import NodePlugin, Plugin

_SWITCHES = {
    "NodeAffinity": "predicate.NodeAffinityEnable",
    "NodePorts": "predicate.NodePortsEnable",
    "TaintToleration": "predicate.TaintTolerationEnable",
    "InterPodAffinity": "predicate.PodAffinityEnable",
    "NodeVolumeLimits": "predicate.NodeVolumeLimitsEnable",
    "VolumeZone": "predicate.VolumeZoneEnable",
    "PodTopologySpread": "predicate.PodTopologySpreadEnable",
    "VolumeBinding": "predicate.VolumeBindingEnable",
}


class Predicates(Plugin):
    arguments = tuple(_SWITCHES.values())

    def node_plugins(self) -> Iterator[NodePlugin]:
        for name in ("NodeUnschedulable", *(name for name, key in _SWITCHES.items() if self.args[key].flag(True))):
            yield NodePlugin(name, BUILT_IN[name], Field(None, ""), filters=True)
