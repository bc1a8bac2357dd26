"""The extension points. A plugin subclasses each point that it extends."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum
from typing import Any, ClassVar, NamedTuple

import numpy as np

from apiserver.model.core.pod import Pod
from apiserver.model.core.shape import Shape
from apiserver.model.input.fields import Field
from schedulers.cell import Mask
from schedulers.columns import Column
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis
from schedulers.engines.kube.framework.events import ANY_EVENT, Hints, always
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.nodes import Nodes, OneNode
from schedulers.engines.kube.framework.status import Status, Wait, checked, merged
from schedulers.node_info import NodeInfo

MAX_NODE_SCORE = 100

Refusals = Iterable[tuple[Status, Mask]]  # each reason, with the nodes that it rules out


class Reads(Enum):
    """What a filter or a score depends on besides the pod's spec. Its results are cached until that input changes."""

    NODE = "the Node objects"
    NODE_AND_PODS = "the Node, and the pods on it"
    ANYTHING = "anything"


class Plugin(ABC):
    """The base class of all extension points."""

    name: str  # defaults to the name of the class
    arguments: ClassVar[tuple[str, ...]] = ()  # the keys that its `args` in `pluginConfig` may have
    watches: ClassVar[tuple[str, ...]] = ()  # the resources that it reads from `handle.catalog`, such as "configmaps"
    reads: ClassVar[Reads] = Reads.ANYTHING

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, args: Field, handle: Handle) -> None:
        """A plugin is also built once while the configuration is read, so that bad arguments fail early."""
        self.args, self.handle = args, handle

    def concerns(self, shape: Shape) -> bool:
        """Return False to leave the plugin out, from PreFilter to PostBind, for pods with this spec."""
        return True

    def cache_key(self, shape: Shape) -> Hashable:
        """Return the part of the spec that the plugin reads. Pods with equal keys share cached results."""
        return shape

    def hints(self) -> Hints:
        """Return the queueing hints: which changes justify another attempt for a pod that this plugin rejected."""
        return {ANY_EVENT: always}

    def start(self) -> None:  # noqa: B027
        """Begin work that goes on between cycles. Called once `watches` are listed, and only where pods are bound."""

    def stop(self) -> None:  # noqa: B027
        """End that work, because another configuration has replaced this one."""


class Transformer(Plugin):
    """Changes the cell for the length of one cycle, as Koordinator's transformers do. Enable it at any point."""

    @abstractmethod
    def before_cycle(self, cycle: Cycle) -> None: ...

    @abstractmethod
    def after_cycle(self, cycle: Cycle) -> None:
        """Undo `before_cycle`. The pod is in the cell if the cycle has chosen a node."""


class PreEnqueue(Plugin):
    """Decides whether a pod may enter the active queue."""

    @abstractmethod
    def pre_enqueue(self, pod: Pod) -> Status | None:
        """Return a Status to keep the pod out of the active queue."""


class QueueSort(Plugin):
    """Orders the pods in the queue."""

    @abstractmethod
    def sort_key(self, pod: Pod, queued_at: float) -> Sequence[float]:
        """Return the pod's sort key. The pod with the lowest key goes first."""


class PreFilter(Plugin):
    """Checks a pod, or prepares data for a filter, before any node is filtered."""

    def pre_filter(self, cycle: Cycle) -> Status | None:
        """Return SKIP to turn the plugin's filter off for this pod. Any other Status rules out every node."""
        return None

    def remedy(self, cycle: Cycle) -> str:
        """Say, for `explain`, what change would let the pod pass after `pre_filter` has refused it."""
        return ""


class Filter(PreFilter):
    """Rules out nodes that cannot run a pod. Define `filter` or `filter_nodes`, or both if they agree."""

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        """Return why the pod cannot run on the node, or None if it can."""
        if type(self).filter_nodes is Filter.filter_nodes:
            raise NotImplementedError("it defines neither filter nor filter_nodes")
        return merged([status for status, mask in self.filter_nodes(cycle, OneNode(cycle.cell, node)) if mask[0]])

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Refusals:
        """Return each reason for a refusal, with a mask of the nodes to which it applies."""
        refused: dict[Status, Mask] = {}
        for index, node in enumerate(nodes):
            if status := checked(self.filter(cycle, node)):
                if status not in refused:
                    refused[status] = np.zeros(len(nodes), bool)
                refused[status][index] = True
        return refused.items()

    def count_pod(self, cycle: Cycle, other: Pod, node: NodeInfo, change: int) -> None:
        """Update the state from `pre_filter` after a dry run adds `other` to the node (1) or removes it (-1)."""


class Nomination(NamedTuple):
    """The answer of a PostFilter plugin: the node on which to make room, and the pods to evict there."""

    node: str | None  # "" ends the pod's nomination, and None leaves it unchanged
    message: str = ""  # says why no node was found
    victims: Sequence[Pod] = ()
    final: bool = False  # if True, no later PostFilter plugin runs


class PostFilter(Plugin):
    """Runs when no node fits a pod, usually to preempt other pods."""

    post_filters_every_pod: ClassVar[bool] = False  # if True, PostFilter runs even where `concerns` is False

    @abstractmethod
    async def post_filter(self, cycle: Cycle, diagnosis: Diagnosis) -> Nomination | None:
        """Return a nomination or None. The first plugin that names a node wins, and its victims are preempted."""


class PreScore(Plugin):
    """Prepares data for scoring, once the feasible nodes are known."""

    def pre_score(self, cycle: Cycle, nodes: Nodes) -> Status | None:
        """Return SKIP to turn the plugin's score off for this pod."""
        return None


class Score(PreScore):
    """Ranks the feasible nodes. Define `score` or `score_nodes`, or both if they agree."""

    scores_all_nodes: ClassVar[bool] = False  # if True, percentageOfNodesToScore defaults to 100

    def score(self, cycle: Cycle, node: NodeInfo) -> int:
        if type(self).score_nodes is Score.score_nodes:
            raise NotImplementedError("it defines neither score nor score_nodes")
        return int(self.score_nodes(cycle, OneNode(cycle.cell, node))[0])

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        return np.array([int(self.score(cycle, node)) for node in nodes], np.int64)

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        """Return the final scores, which must lie between 0 and 100."""
        return scores

    def tie_ranks(self, nodes: Nodes) -> Column | None:
        """Return a rank for each node with the best total score. The lowest wins, and None leaves it to chance."""
        return None

    def choose_gpus(self, cycle: Cycle, node: NodeInfo, free: Sequence[int]) -> Sequence[int] | None:
        """Return the devices for a pod that asks for GPUs, once its node is chosen. PreScore may not have run.

        `free` has the thousandths of each device that the pod may use. The first plugin that answers decides, and
        if none does, the pod takes the fullest devices that fit.
        """
        return None


Weighted = list[tuple[Score, int]]  # Score plugins, each with its weight


class Reserve(Plugin):
    """Sets resources aside for a pod once its node is chosen."""

    @abstractmethod
    def reserve(self, cycle: Cycle, node: NodeInfo) -> Status | None: ...

    def unreserve(self, cycle: Cycle, node: NodeInfo) -> None:
        """Undo `reserve`, because a step from Reserve to Bind has failed."""


class Permit(Plugin):
    """Allows, rejects or delays the binding of a pod."""

    @abstractmethod
    def permit(self, cycle: Cycle, node: NodeInfo) -> Status | Wait | None: ...


class PreBind(Plugin):
    """Does work that must be complete before a pod is bound. Later pods are scheduled meanwhile."""

    def needs_pre_bind(self, cycle: Cycle) -> bool:
        """Return False if the pod can be committed without `pre_bind`, as upstream's PreBindPreFlight does."""
        return True

    @abstractmethod
    async def pre_bind(self, cycle: Cycle, node: NodeInfo) -> Status | None: ...


class Bind(Plugin):
    """Binds a pod in place of the concurrency model's commit."""

    @abstractmethod
    async def bind(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        """Return None once the pod is bound, or SKIP to leave the pod to the next plugin."""


class PostBind(Plugin):
    """Is told when a pod has been bound."""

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
    """Scale the scores so that the highest becomes 100, as upstream's DefaultNormalizeScore does."""
    return MAX_NODE_SCORE * scores // max(1, int(scores.max()))
