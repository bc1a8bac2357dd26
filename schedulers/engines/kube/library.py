"""The kube engine's filters and scores for other engines and controllers, over a cell or a copy of one."""

from random import Random

from apiserver.model.core.pod import Pod
from schedulers.cell import Cell, Rows
from schedulers.columns import Column
from schedulers.engines.kube.config.configuration import default_configuration
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Diagnosis
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.handle import Handle
from schedulers.engines.kube.framework.runtime.profile import ProfileSettings
from schedulers.engines.kube.state.catalog import Catalog
from schedulers.view import View


class Judge:
    """Filters and scores every node for a pod, and changes nothing. Keep one for each cell, as it caches results."""

    def __init__(self, cell: Cell, profile: ProfileSettings | None = None, catalog: Catalog | None = None) -> None:
        profile = profile or next(iter(default_configuration().profiles.values()))
        handle = Handle(cell, Random(0), catalog or Catalog())
        self._cell, self._framework = cell, Framework(profile.scoring_all_nodes(), handle)

    def feasible(self, pod: Pod, view: View | None = None) -> Rows:
        """Return the rows of the nodes that fit the pod."""
        return self._framework.find(self._cycle(pod, view)).rows

    def ranked(self, pod: Pod, view: View | None = None) -> tuple[Rows, Column]:
        """Return the feasible rows, and the total score of each."""
        found = self._framework.find(cycle := self._cycle(pod, view))
        return found.rows, self._framework.totals(cycle, found) if len(found.rows) else found.rows.astype("int64")

    def diagnosis(self, pod: Pod, view: View | None = None) -> Diagnosis:
        """Return why each infeasible node is ruled out."""
        diagnosis = self._framework.examine(self._cycle(pod, view)).diagnosis
        assert diagnosis
        return diagnosis

    def _cycle(self, pod: Pod, view: View | None) -> Cycle:
        return Cycle(pod, view or View(self._cell, 0.0))
