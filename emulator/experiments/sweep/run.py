"""Runs a study: every point under every seed, except for the runs that are saved already."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from apiserver.model.input.fields import Field, InputError
from apiserver.model.objects import Obj
from emulator.experiments.sweep.archive import Archive, fingerprint
from emulator.experiments.sweep.grid import Axis, Point, points_of
from emulator.experiments.sweep.inputs import files_opened
from emulator.experiments.sweep.study import Study
from emulator.report.sweep.grid import PlayedSweep, run_folder
from emulator.runtime.executor import Executor, Failure
from emulator.runtime.log import lines_labelled
from emulator.runtime.virtual.run import run_virtual
from emulator.scenario.examples import find_scenario
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario


@dataclass(eq=False)
class Run:
    """One point of the grid under one seed, with its result or its error once it has ended."""

    point: Point
    seed: int
    result: Result | None = None  # the figures alone, as the files are on disk
    error: str | None = None
    resumed: bool = False

    def __str__(self) -> str:
        return f"{self.point} seed={self.seed}".strip()

    @property
    def folder(self) -> str:
        return run_folder(self.point.folder, self.seed)

    def to_json(self) -> Obj:
        entry = {"set": self.point.set, "seed": self.seed, "result": self.result}
        return entry if self.error is None else entry | {"error": self.error}


def run_study(
    study: Study,
    execute: Executor,
    archive: Archive | None = None,
    on_run: Callable[[Run], None] = lambda _: None,
    play: Callable[[Scenario], Result] = run_virtual,
    conditions: str = "virtual",
) -> list[Run]:
    """Play the study's runs with `execute`, and return them.

    `conditions` describes whatever decides a result besides the scenario. A run that was saved under other conditions
    is played again.
    """
    runs = [Run(point, seed) for point in study.points for seed in study.seeds]
    started: list[tuple[Run, str]] = []

    def calls() -> Iterator[Callable[[], Result]]:
        # Runs start seed by seed, so that a sweep that is cut short still covers the grid.
        for run in sorted(runs, key=lambda run: run.seed):
            try:
                scenario, digest = (
                    _fingerprinted(study, run, conditions) if archive else (study.load(run.point, run.seed), "")
                )
            except InputError as error:  # such as a prefill that does not fit under this seed
                run.error = str(error)
                on_run(run)
                continue
            if archive and (saved := archive.find(run.folder, digest)):
                run.result, run.resumed = saved, True
                on_run(run)
            else:
                started.append((run, digest))
                yield partial(_play, play, str(run), scenario, archive is not None)

    for index, outcome in execute(calls()):
        run, digest = started[index]
        if isinstance(outcome, Failure):
            run.error = outcome.cause
        else:
            if archive:
                outcome = archive.keep(run.folder, digest, {"set": run.point.set, "seed": run.seed}, outcome)
            run.result = Result(outcome, {})
        on_run(run)
    return runs


def played(study: Study, runs: list[Run]) -> PlayedSweep:
    axes, entries = [axis.name for axis in study.axes], [run.to_json() for run in runs]
    return PlayedSweep(study.title, study.description, axes, study.figures, study.compares, study.charts, entries)


def is_reusable(study: Study, archive: Archive, folder: str, conditions: str) -> bool:
    """Return whether a run that an earlier sweep saved would serve this study, if its grid or seeds were widened."""
    if (saved := archive.point_of(folder)) is None:
        return False
    (values, seed), axes = saved, {axis.name: axis for axis in study.axes}
    try:
        chosen = [
            replace(axes.get(name) or Axis(name, []), given=[Field.of(value, folder)]) for name, value in values.items()
        ]
        digest = _fingerprinted(study, Run(points_of(chosen)[0], seed), conditions)[1]
    except (InputError, KeyError):  # the scenario no longer has that path or that case
        return False
    return archive.find(folder, digest) is not None


def by_point(runs: Iterable[Run]) -> list[tuple[Point, list[Result]]]:
    """Return each point with the results of its successful runs."""
    grouped: dict[str, tuple[Point, list[Result]]] = {}
    for run in runs:
        results = grouped.setdefault(run.point.folder, (run.point, []))[1]
        if run.result is not None:
            results.append(run.result)
    return list(grouped.values())


def _fingerprinted(study: Study, run: Run, conditions: str) -> tuple[Scenario, str]:
    """Return the run's scenario and its fingerprint."""
    with files_opened() as opened:
        scenario = study.load(run.point, run.seed)
    # The scenario's own file counts only by what it says about this run, so that its grid may grow.
    own = None if isinstance(study.scenario, Mapping) else find_scenario(str(study.scenario)).resolve()
    return scenario, fingerprint(scenario, conditions, (path for path in opened if path != own))


def _play(play: Callable[[Scenario], Result], name: str, scenario: Scenario, with_files: bool) -> Result:
    with lines_labelled(name):
        result = play(scenario)
    return result if with_files else Result(result, {})
