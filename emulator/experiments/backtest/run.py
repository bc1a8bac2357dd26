"""Replays a recording in virtual time, and follows both the replay and the recording."""

from collections.abc import Sequence
from pathlib import Path

from apiserver.model.change import Change
from apiserver.model.input.fields import Field, InputError
from apiserver.model.kinds import EVENTS
from apiserver.model.objects import Obj
from apiserver.model.samples import Sample
from apiserver.registry.commit.commits import Commit
from emulator.experiments.backtest.comparison import compare
from emulator.experiments.backtest.course import Course
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import OnProgress, run_virtual
from emulator.scenario.replay.files import Recording, open_recording
from emulator.scenario.replay.simkube import is_simkube, read_simkube
from emulator.spec.recording import Changed, Deleted, Line, Listed
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario


class Backtest:
    """A recording, and the scenario that replays it with nothing changed but by `overrides`."""

    def __init__(self, path: Path, overrides: Sequence[str] = ()) -> None:
        """Raises InputError."""
        if is_simkube(path, None):
            read_simkube(path, None)
            raise InputError(f"{path}: a SimKube trace has no times to start to compare with. Use it under `replay`")
        self._recording = open_recording(path)
        self.scenario = load_scenario({"replay": str(path)}, overrides)
        if self.scenario.document.get("replay") != str(path.resolve()):
            raise InputError("--set replay: a backtest replays the recording that it compares with")

    def run(self, on_progress: OnProgress = lambda _: None, with_files: bool = False) -> tuple[Obj, Result]:
        """Return the comparison, and the replay's own result."""
        recorded, length = _recorded_course(self._recording, self.scenario.duration or 0.0)
        observer = _ReplayObserver(self.scenario, length)
        result = run_virtual(self.scenario, on_progress, with_files, [observer])
        figures = compare(observer.course, recorded, length)
        figures["notes"] += result["notes"]
        return figures, result


def _recorded_course(recording: Recording, until: float) -> tuple[Course, float]:
    """Return the course up to `until` at the latest, and its length."""
    course, now = Course(), 0.0

    def take(_: Field, line: Line) -> None:
        nonlocal now
        now = max(now, line.t)
        if now <= until and isinstance(line, Listed | Changed):
            course.take(line.object, now, isinstance(line, Deleted), isinstance(line, Listed))

    recording.follow(take)
    return course, min(now, until) or until


class _ReplayObserver:
    """Shows a Course what the replay's API server stores."""

    def __init__(self, scenario: Scenario, until: float) -> None:
        self.course, self._until = Course(), until
        self._listed = {each.body["metadata"].get("uid") for each in scenario.setup if each.restore}

    def observe(self, commits: list[Commit], changes: list[Change]) -> None:
        for change in changes:
            if change.time <= self._until and change.resource != EVENTS:
                is_listed = change.object["metadata"]["uid"] in self._listed
                self.course.take(change.object, change.time, change.type == "DELETED", is_listed)

    def catch_up(self, missed: list[Change]) -> None:
        self.observe([], missed)

    def record(self, sample: Sample) -> None: ...
