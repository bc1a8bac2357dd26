"""The extension points. A plugin subclasses those that it extends."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum
from typing import Any, ClassVar, NamedTuple

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from apiserver.model.input.fields import Field
from schedulers.cell import Column, Mask, NodeInfo
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis
from schedulers.engines.kube.framework.events import ANY_EVENT, Hints, always
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.nodes import Nodes, OneNode
from schedulers.engines.kube.framework.status import Status, Wait, checked, merged

MAX_NODE_SCORE = 100

Refusals = Iterable[tuple[Status, Mask]]  # each reason, with the nodes that it rules out


class Reads(Enum):
    """What a filter or a score depends on, beside the pod's spec. Results are cached until that changes."""

    NODE = "the Node objects"
    NODE_AND_PODS = "the Node, and the pods on it"
    ANYTHING = "anything"


class Plugin(ABC):
    name: str  # the class's, unless it says otherwise
    arguments: ClassVar[tuple[str, ...]] = ()  # the keys that `pluginConfig` may give it
    watches: ClassVar[tuple[str, ...]] = ()  # resources for `handle.catalog`, as in "configmaps"
    reads: ClassVar[Reads] = Reads.ANYTHING

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, args: Field, handle: Handle) -> None:
        """It is also made once while the configuration is read, so that bad arguments show early."""
        self.args, self.handle = args, handle

    def concerns(self, shape: Shape) -> bool:
        """If not, it is left out from PreFilter to PostBind for pods with this spec."""
        return True

    def cache_key(self, shape: Shape) -> Hashable:
        """The part of the spec that it reads. Pods with equal keys share cached results."""
        return shape

    def hints(self) -> Hints:
        """Which changes are worth another attempt for a pod that this plugin has rejected."""
        return {ANY_EVENT: always}


class PreEnqueue(Plugin):
    @abstractmethod
    def pre_enqueue(self, pod: Pod) -> Status | None:
        """A Status keeps the pod out of the active queue."""


class QueueSort(Plugin):
    @abstractmethod
    def sort_key(self, pod: Pod, queued_at: float) -> Sequence[float]:
        """The lowest goes first."""


class PreFilter(Plugin):
    def pre_filter(self, cycle: Cycle) -> Status | None:
        """SKIP turns its filter off for this pod. Any other Status rules out every node."""
        return None


class Filter(PreFilter):
    """Define `filter`, or `filter_nodes`, or both if they agree."""

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        if type(self).filter_nodes is Filter.filter_nodes:
            raise NotImplementedError("it defines neither filter nor filter_nodes")
        return merged([status for status, mask in self.filter_nodes(cycle, OneNode(cycle.cell, node)) if mask[0]])

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Refusals:
        refused: dict[Status, Mask] = {}
        for index, node in enumerate(nodes):
            if status := checked(self.filter(cycle, node)):
                if status not in refused:
                    refused[status] = np.zeros(len(nodes), bool)
                refused[status][index] = True
        return refused.items()

    def count_pod(self, cycle: Cycle, other: Pod, node: NodeInfo, change: int) -> None:
        """A what-if has put `other` on the node (1) or taken it off (-1): update what `pre_filter` noted."""


class Nomination(NamedTuple):
    node: str | None  # empty: end the pod's nomination; None: leave it as it is
    message: str = ""  # why there is no node
    victims: Sequence[Pod] = ()
    final: bool = False  # no later plugin is asked


class PostFilter(Plugin):
    @abstractmethod
    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination | None:
        """No node fits. The first plugin to name a node ends the round, and its victims are preempted."""


class PreScore(Plugin):
    def pre_score(self, cycle: Cycle, nodes: Nodes) -> Status | None:
        """SKIP turns its score off for this pod."""
        return None


class Score(PreScore):
    """Define `score`, or `score_nodes`, or both if they agree. After `normalize`, scores run from 0 to 100."""

    def score(self, cycle: Cycle, node: NodeInfo) -> int:
        if type(self).score_nodes is Score.score_nodes:
            raise NotImplementedError("it defines neither score nor score_nodes")
        return int(self.score_nodes(cycle, OneNode(cycle.cell, node))[0])

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        return np.array([int(self.score(cycle, node)) for node in nodes], np.int64)

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        return scores


Weighted = list[tuple[Score, int]]  # Score plugins, each with its weight


class Reserve(Plugin):
    @abstractmethod
    def reserve(self, cycle: Cycle, node: NodeInfo) -> Status | None: ...

    def unreserve(self, cycle: Cycle, node: NodeInfo) -> None:
        """Something from Reserve to Bind has failed."""


class Permit(Plugin):
    @abstractmethod
    def permit(self, cycle: Cycle, node: NodeInfo) -> Status | Wait | None: ...


class PreBind(Plugin):
    @abstractmethod
    async def pre_bind(self, cycle: Cycle, node: NodeInfo) -> Status | None: ...


class Bind(Plugin):
    @abstractmethod
    async def bind(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        """None once it has bound the pod. SKIP leaves that to the next plugin."""


class PostBind(Plugin):
    @abstractmethod
    def post_bind(self, cycle: Cycle, node: NodeInfo) -> None: ...


POINTS: dict[str, Any] = {
    "preEnqueue": PreEnqueue,
    "queueSort": QueueSort,
    "preFilter": PreFilter,
    "filter": Filter,
    "postFilter": PostFilter,
    "preScore": PreScore,
    "score": Score,
    "reserve": Reserve,
    "permit": Permit,
    "preBind": PreBind,
    "bind": Bind,
    "postBind": PostBind,
}


def scaled_to_max(scores: Column) -> Column:
    """Upstream's default normalisation: the highest becomes 100."""
    return MAX_NODE_SCORE * scores // max(1, int(scores.max()))
