"""Filters one node as if it had other pods on it. Preemption and nominated pods need this."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from apiserver.model.core.pod import Pod
from schedulers.engines.kube.framework.cycle import Cycle, NodeFilter
from schedulers.engines.kube.framework.plugin import Filter
from schedulers.engines.kube.framework.runtime.calls import ask, call
from schedulers.engines.kube.framework.status import Status
from schedulers.node_info import NodeInfo

Verdict = tuple[NodeFilter, Status]  # the first filter that refuses a node, and its reason


class DryRun:
    """Adds pods to a copy of a node or removes them, and keeps the filters' state in the cycle in step."""

    def __init__(self, cycle: Cycle, node: NodeInfo, nominees: Sequence[Pod]) -> None:
        self._cycle, self._real, self._nominees = cycle, node, nominees
        self._counting = [plugin for plugin in cycle.filters if type(plugin).count_pod is not Filter.count_pod]
        self.node = node.copy()

    def add(self, pod: Pod) -> None:
        self.node.add(pod)
        self._count(pod, 1)

    def remove(self, pod: Pod) -> None:
        self.node.remove(pod)
        self._count(pod, -1)

    def verdict(self) -> Verdict | None:
        """Return the first refusal. The pod must fit with the nominated pods and also without: they may never come."""
        if self._nominees:
            for nominee in self._nominees:
                self.add(nominee)
            found = first_refusal(self._cycle, self.node)
            for nominee in self._nominees:
                self.remove(nominee)
            if found:
                return found
        return first_refusal(self._cycle, self.node)

    def undo(self) -> None:
        """Restore the filters' state for the pods that are still removed."""
        for uid, pod in self._real.pods.items():
            if uid not in self.node.pods:
                self._count(pod, 1)

    def _count(self, pod: Pod, change: int) -> None:
        for plugin in self._counting:
            call(plugin, "PreFilter", plugin.count_pod, self._cycle, pod, self.node, change)


@contextmanager
def dry_run_on(cycle: Cycle, node: NodeInfo, nominees: Sequence[Pod]) -> Iterator[DryRun]:
    """Yield a dry run on the node, and restore the cycle's state afterwards."""
    dry_run = DryRun(cycle, node, [nominee for nominee in nominees if nominee.uid not in node.pods])
    yield dry_run
    dry_run.undo()


def first_refusal(cycle: Cycle, node: NodeInfo) -> Verdict | None:
    for plugin in cycle.filters:
        if status := ask(plugin, "Filter", plugin.filter, cycle, node):
            return plugin, status
    return None


def verdict_on(cycle: Cycle, node: NodeInfo, nominees: Sequence[Pod]) -> Verdict | None:
    """Return the first refusal of the node, with its nominated pods taken into account."""
    if not nominees:
        return first_refusal(cycle, node)
    with dry_run_on(cycle, node, nominees) as dry_run:
        return dry_run.verdict()
