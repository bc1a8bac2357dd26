"""Everything that a plugin of the kube engine needs to import. docs/extend/plugin.md describes these names."""

from apiserver.model.core.gpus.values import GpuRequest
from apiserver.model.core.shape import Shape
from schedulers.cell import Mask, Rows
from schedulers.columns import Column
from schedulers.engines.kube.framework import events
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis
from schedulers.engines.kube.framework.events import Hints
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.framework.plugin import (
    MAX_NODE_SCORE,
    Bind,
    Filter,
    Nomination,
    Permit,
    Plugin,
    PostBind,
    PostFilter,
    PreBind,
    PreEnqueue,
    PreFilter,
    PreScore,
    QueueSort,
    Reads,
    Reserve,
    Score,
    scaled_to_max,
)
from schedulers.engines.kube.framework.status import SKIP, AttemptError, Code, Status, Wait, unresolvable, unschedulable
from schedulers.node_info import NodeInfo

__all__ = [
    "MAX_NODE_SCORE",
    "SKIP",
    "AttemptError",
    "Bind",
    "Code",
    "Column",
    "Cycle",
    "Diagnosis",
    "Filter",
    "GpuRequest",
    "Handle",
    "Hints",
    "Mask",
    "NodeInfo",
    "Nodes",
    "Nomination",
    "Permit",
    "Plugin",
    "PostBind",
    "PostFilter",
    "PreBind",
    "PreEnqueue",
    "PreFilter",
    "PreScore",
    "QueueSort",
    "Reads",
    "Reserve",
    "Rows",
    "Score",
    "Shape",
    "Status",
    "Wait",
    "events",
    "scaled_to_max",
    "unresolvable",
    "unschedulable",
]
