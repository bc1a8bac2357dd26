"""Checks a run against its scenario's `expect` lines, and completes the result."""

import time

from apiserver.model.input.yaml_text import format_document
from apiserver.model.objects import Obj
from apiserver.model.run_errors import RunError
from emulator.measure.output.spool import packed
from emulator.measure.recorder import Progress
from emulator.scenario.expect.evaluation import evaluate
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario


class ExpectationChecker:
    """Evaluates each `expect` line at its time, and stops a run that would never end."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._began = time.monotonic()
        self._open = [line for line in scenario.expectations if line.model in (None, scenario.concurrency.model)]
        self._judged: list[Obj] = []

    def next_look(self) -> float | None:
        """Return the earliest `at` time of the lines that have not been evaluated."""
        return min((line.at for line in self._open if line.at is not None), default=None)

    def look(self, at: float, result: Result) -> None:
        self._judged += [evaluate(line, result) for line in self._open if line.at == at]
        self._open = [line for line in self._open if line.at != at]

    def check_progress(self, progress: Progress, scenario_played: bool) -> None:
        if progress.hopeless_loop and scenario_played and self._scenario.duration is None:
            raise RunError(
                f"the run would never end: {progress.hopeless_loop}. Give the scenario a `duration` to see it anyway"
            )

    def conclude(self, result: Result, ended_by: str) -> Result:
        """Complete the result. Nothing changes after a run has gone idle, so lines about later times are judged now."""
        result.update(wallSeconds=round(time.monotonic() - self._began, 3), endedBy=ended_by)
        if 0 < result["simulatedSeconds"] <= self._scenario.warmup:
            result["notes"].append("The run ended within its `warmup`, so nothing was measured.")
        if self._scenario.control_plane.capacity and result["clock"] == "real":
            result["notes"].append("controlPlane.capacity holds only in virtual time: a live API server has its own.")
        due = [line for line in self._open if line.at is None or ended_by != "signal"]
        result["expect"] = self._judged + [evaluate(line, result) for line in due]
        result.files["scenario.yaml"] = packed(format_document(self._scenario.document).encode())
        return result
