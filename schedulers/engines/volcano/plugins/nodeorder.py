"""The nodeorder plugin."""

from collections.abc import Iterator

from apiserver.model.input.fields import Field
from schedulers.engines.kube.plugins import BUILT_IN
from schedulers.engines.volcano.api import POINT, NodePlugin, Plugin

_SCORES = {
    "leastrequested": ("NodeResourcesFit", 1),
    "mostrequested": ("NodeResourcesFit", 0),
    "balancedresource": ("NodeResourcesBalancedAllocation", 1),
    "nodeaffinity": ("NodeAffinity", 2),
    "podaffinity": ("InterPodAffinity", 2),
    "tainttoleration": ("TaintToleration", 3),
    "imagelocality": ("ImageLocality", 1),
    "podtopologyspread": ("PodTopologySpread", 2),
}
_ARGUMENTS = {"mostrequested": {"scoringStrategy": {"type": "MostAllocated"}}}
_MAX_WEIGHT = 10**6


class Nodeorder(Plugin):
    """Scores nodes with the kube engine's Score plugins, under Volcano's names and weights."""

    arguments = tuple(f"{name}.weight" for name in _SCORES)

    def node_plugins(self) -> Iterator[NodePlugin]:
        for name, (score, default) in _SCORES.items():
            if weight := self.args[f"{name}.weight"].integer(default, most=_MAX_WEIGHT):
                yield NodePlugin(name, BUILT_IN[score], Field.of(_ARGUMENTS.get(name), ""), weight=weight * POINT)
