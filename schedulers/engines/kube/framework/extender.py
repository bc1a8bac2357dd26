"""What the framework and its plugins need of an extender. `extenders/` implements it over HTTP."""

from typing import Protocol

from apiserver.model.core.pod import Pod
from schedulers.cell import Rows
from schedulers.columns import Column
from schedulers.engines.kube.framework.candidate import Candidate
from schedulers.engines.kube.framework.cycle import Cycle
from schedulers.engines.kube.framework.diagnosis import Refusal


class Extender(Protocol):
    """An outside service that takes part in scheduling, as upstream's `framework.Extender`."""

    url: str
    filters_or_scores: bool
    ignored_resources: tuple[str, ...]  # NodeResourcesFit leaves these resources to the extender

    def takes(self, verb: str, pod: Pod) -> bool:
        """Return whether the extender supports the verb and manages one of the pod's resources, if it names any."""

    async def filter(self, cycle: Cycle, rows: Rows) -> tuple[Rows, list[Refusal]]:
        """Return the rows that the extender accepts, and its reasons for refusing the others."""

    async def prioritize(self, cycle: Cycle, rows: Rows) -> Column:
        """Return a weighted score for each row."""

    async def preempt(self, cycle: Cycle, candidates: list[Candidate]) -> list[Candidate]:
        """Return the preemption candidates that the extender accepts, perhaps with other victims."""

    async def bind(self, pod: Pod, node: str) -> None:
        """Have the extender bind the pod, or raise AttemptError."""
