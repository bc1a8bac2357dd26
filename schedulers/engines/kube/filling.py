"""Places pods one after another with a profile's plugins, on a cluster in which nothing else happens."""

from collections.abc import Iterable
from dataclasses import replace

from apiserver.model.core.pod import Pod
from apiserver.model.objects import Obj
from schedulers.engines.kube import steps
from schedulers.engines.kube.config.configuration import Configuration
from schedulers.engines.kube.explanation import handle_over
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis, Refusal
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.runtime.calls import ask
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.engines.kube.framework.runtime.search import Filtered
from schedulers.node_info import NodeInfo
from schedulers.view import View

SCORED_PODS = 1000  # each later pod takes the next feasible node in turn, which is several times as fast

_GANG_PLUGINS = ("GangScheduling", "Coscheduling")  # they would wait for members that are placed only later


class Filler:
    """Runs a cycle from PreFilter to Reserve for each pod, and keeps the pod on its node. No pod is preempted."""

    def __init__(self, objects: Iterable[Obj], config: Configuration, profile: ProfileSettings) -> None:
        self.handle = handle_over(objects, config)
        enabled = {
            point: [name for name in names if name not in _GANG_PLUGINS or point == "queueSort"]
            for point, names in profile.enabled.items()
        }
        self._scoring = Framework(replace(profile, enabled=enabled), self.handle)
        unscored = replace(profile, percentage=0, enabled=enabled | {"preScore": [], "score": []})
        self._in_turn = Framework(unscored, self.handle)
        self._view, self._placed = View(self.handle.cell, 0.0), 0

    async def place(self, pod: Pod) -> NodeInfo | Diagnosis:
        """Return the pod's node, or why it has none."""
        is_scored = self._placed < SCORED_PODS
        framework, cycle = self._scoring if is_scored else self._in_turn, Cycle(pod, self._view)
        found = await self._by_extenders(framework, cycle, framework.find(cycle))
        if not found.rows.size:
            cycle = Cycle(pod, self._view)
            found = await self._by_extenders(framework, cycle, framework.examine(cycle))
        if not found.rows.size:
            assert found.diagnosis
            return found.diagnosis
        best = await self._best(cycle, found) if is_scored and found.rows.size > 1 else 0
        node = cycle.cell.rows[found.rows.item(best)]
        for plugin in found.profile.reserves:
            if status := ask(plugin, "Reserve", plugin.reserve, cycle, node):
                return Diagnosis(cycle.cell.node_count, [Refusal(plugin.name, status, found.rows[best : best + 1])])
        cycle.cell.assume(pod, node.name, framework.shares_for(cycle, node.row))
        self._placed += 1
        return node

    async def _by_extenders(self, framework: Framework, cycle: Cycle, found: Filtered) -> Filtered:
        return await steps.filter_by_extenders(framework, cycle, found) if self.handle.extenders else found

    async def _best(self, cycle: Cycle, found: Filtered) -> int:
        """Return the index of the first of the best-scored feasible nodes."""
        totals = self._scoring.totals(cycle, found)
        for scores in (await steps.scores_by_extenders(self._scoring, cycle, found.rows)).values():
            totals += scores
        return int(totals.argmax())
