"""What a sweep's findings and charts lead to: a point of the grid, one of its runs, and the pods behind a figure."""

from typing import NamedTuple
from urllib.parse import urlencode

from emulator.measure.finding import Finding, PodSelection
from emulator.report.findings.workloads import of_workload
from emulator.spec.paths import split_path


class Lead(NamedTuple):
    """A view of the page. The fields are the keys of its address, which explorer/assets/sweeps.js reads."""

    point: str  # the point's folder
    figure: str = ""  # a path in the result
    against: str = ""  # the point whose figure a chart with a baseline subtracts
    seed: int | None = None

    @property
    def address(self) -> str:
        given = {key: value for key, value in self._asdict().items() if value not in ("", None)}
        return f"#{urlencode(given)}"


class SweepFinding(Finding, frozen=True):
    """A finding that leads to runs, by the labels of its links."""

    leads: dict[str, Lead] = {}


def pods_behind(figure: str) -> PodSelection:
    """Select the pods of a run that a figure is about, as far as its path tells."""
    match split_path(figure):
        case ["workloads", name, *rest]:
            return of_workload(name, never_started=rest == ["neverStarted"])
        case ["lostWork", name, *_]:
            return PodSelection(workloads=of_workload(name).workloads, reasons=("Deleted",))
        case ["schedulers", name, *rest]:
            return PodSelection(schedulers=(name,), conflicted=any("conflict" in step for step in rest))
        case ["fairness", "dominantShares", name]:
            return PodSelection(schedulers=(name,))
        case ["bottleneck", cause]:
            return PodSelection(causes=(cause,))
        case ["conflicts", *_] | ["pods", "rejected"]:
            return PodSelection(conflicted=True)
        case ["pods", "preempted"]:
            return PodSelection(reasons=("Deleted",))
        case ["pods", "pending"]:
            return PodSelection(never_started=True)
    return PodSelection()
