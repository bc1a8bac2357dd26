"""One attempt to place one pod."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from apiserver.model.core.pod import Pod
from apiserver.model.requests import Request
from schedulers.view import View

if TYPE_CHECKING:
    from schedulers.engines.kube.framework.plugin import Filter


class Cycle:
    __slots__ = ("cell", "filters", "node_names", "pod", "shape", "state", "view", "writes")

    def __init__(self, pod: Pod, view: View) -> None:
        self.pod, self.shape, self.view, self.cell = pod, pod.shape, view, view.cell
        self.state: dict[Any, Any] = {}  # plugins' notes from one extension point to the next
        self.node_names: dict[str, Collection[str]] = {}  # by PreFilter plugin: the only nodes worth a look
        self.filters: list[Filter] = []  # those that PreFilter has left on, in order
        self.writes: list[Request] = []  # sent once the attempt's think time is over
