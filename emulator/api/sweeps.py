"""`sweep`, and the playing and saving of a study, which the commands share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsInt

from apiserver.model.input.fields import Field, InputError
from apiserver.model.run_errors import RunError
from emulator.api import saving
from emulator.api.arguments import (
    Folder,
    Overrides,
    assignments,
    listed,
    names_in,
    plain,
    plain_at,
    plain_scenario,
    refuse_local_code,
    warn,
)
from emulator.api.results import Result, Shown, remarks
from emulator.api.runs import runner
from emulator.api.workers import executor
from emulator.display import sweep_tables
from emulator.display.blocks import Block
from emulator.experiments.sweep.archive import Archive
from emulator.experiments.sweep.figures import unknown_figures
from emulator.experiments.sweep.grid import Axis, Point, read_axis
from emulator.experiments.sweep.outputs import TABLES, prepare_sweep, save_sweep
from emulator.experiments.sweep.run import Run, is_reusable, run_study
from emulator.experiments.sweep.study import Study, plan_study
from emulator.report.sweep.grid import label
from emulator.runtime.executor import Executor, in_turn
from emulator.runtime.options import LiveOptions
from emulator.saving.record import REPORT
from emulator.scenario.loading import ScenarioLike

if TYPE_CHECKING:
    from pandas import DataFrame


class SweepSession:
    """Plays a study and saves it. The folder is checked before anything runs."""

    def __init__(self, study: Study, out: Path | None, clock: str, live: LiveOptions) -> None:
        self._study, self._clock, self._live = study, clock, live
        self._archive, self._earlier = Archive(out) if out else None, list[str]()
        self._conditions = "virtual" if clock == "virtual" else repr(live)
        if out:
            files = [] if isinstance(study.scenario, Mapping) else [str(study.scenario)]
            with saving.checking(out):
                self._earlier = prepare_sweep(out, study, saving.inputs_of(files, map(study.load, study.points)))

    def play(
        self,
        execute: Executor,
        on_run: Callable[[Run], None] = lambda _: None,
        say: Callable[[str], None] = lambda _: None,
    ) -> list[Run]:
        """Return the runs. Those on the real clock go one at a time, as each needs the whole machine."""
        study, archive = self._study, self._archive
        with runner(self._clock, self._live, say) as play:
            if self._clock == "virtual":
                return run_study(study, execute, archive, on_run)
            return run_study(study, in_turn, archive, on_run, lambda each: play(each, lambda _: None), self._conditions)

    def save(self, runs: list[Run]) -> None:
        if not (archive := self._archive):
            return
        with saving.writing(archive.folder):
            if archive.failure:
                raise archive.failure
            kept = [each for each in self._earlier if is_reusable(self._study, archive, each, self._conditions)]
            save_sweep(archive.folder, self._study, runs, REPORT, kept)


class Sweep(Shown):
    """A sweep's runs. Each has its `point.set`, its `seed`, and its `result` or its `error`."""

    def __init__(self, study: Study, runs: list[Run]) -> None:
        self._study, self.runs = study, runs

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, index: int) -> Run:
        return self.runs[index]

    def __repr__(self) -> str:
        return f"<Sweep of {len(self._study.points)} points under {len(self._study.seeds)} seeds>"

    def __str__(self) -> str:
        return self.to_text()

    def frame(self, name: str = "sweep") -> "DataFrame":
        """Return a row of figures for each run.

        `summary` and `differences` give the sweep's other tables. Any other name, such as `pods`, gives that table of
        all the runs, which needs a sweep that was saved.
        """
        from emulator.spec.frames import frame_of, stacked

        axes, runs = [axis.name for axis in self._study.axes], self.runs
        if table := TABLES.get(f"{name.removesuffix('.csv')}.csv"):
            header, *rows = table(axes, runs, _cells)
            header[: len(axes)] = (f"set.{axis}" if axis in header[len(axes) :] else axis for axis in axes)
            return frame_of(header, rows, ("error", "lowerBounds", "figure", "bound"))
        ended = [(run, run.result) for run in runs if run.result]
        if not any(result.files for _, result in ended):
            own = ", ".join(each.removesuffix(".csv") for each in TABLES)
            raise InputError(f"this sweep has no table {name!r}. It has {own}, and with `out` its runs' tables too")
        keys = frame_of([*axes, "seed"], ([*_cells(run.point, axes), run.seed] for run, _ in ended))
        return stacked(keys, [result.frame(name) for _, result in ended])

    def _blocks(self) -> Iterator[Block]:
        yield from sweep_tables.of_sweep(self._study, self.runs)
        yield from remarks({f"{run}: ": run.result for run in self.runs if run.result})
        yield from (f"failed: {run}: {run.error}" for run in self.runs if run.error is not None)


def sweep(
    scenario: ScenarioLike,
    vary: Mapping[str, Any] | Sequence[str] = (),
    *,
    seeds: SupportsInt | Iterable[SupportsInt] | None = None,
    seed: SupportsInt | None = None,
    overrides: Overrides = (),
    figures: Sequence[str] = (),
    out: Folder | None = None,
    workers: SupportsInt | None = None,
    ray_address: str | None = None,
    clock: str = "virtual",
    live: LiveOptions | None = None,
) -> Sweep:
    """Run a grid of settings under several seeds.

    `vary` maps each axis's path to its values, and `seeds` is a count or the seeds themselves. With `out`, each run is
    saved there, and runs that are there already are skipped. A failed run gives a warning, and RunError is raised if
    all have failed.
    """
    study, folder = _plan(scenario, vary, seeds, seed, overrides, figures), None if out is None else Path(out)
    inputs = [study.scenario, study.overrides, [point.overrides for point in study.points]]
    if clock == "real":
        refuse_local_code(inputs, "the processes of a live run")
    warn(*study.warnings)
    with executor(workers, ray_address, inputs) as execute:
        live = replace(live or LiveOptions(), ray_address=ray_address) if ray_address else live or LiveOptions()
        session = SweepSession(study, folder, clock, live)
        runs = session.play(execute)
    session.save(runs)
    if all(run.error is not None for run in runs):
        raise RunError(f"every run failed. {runs[0]}: {runs[0].error}")
    for run in runs:
        if run.result is not None:
            run.result = Result.load(folder / run.folder) if folder else Result.of(run.result)
    warn(*(f"failed: {run}: {run.error}" for run in runs if run.error is not None))
    warn(*unknown_figures(study.figures, [run.result for run in runs if run.result]))
    return Sweep(study, runs)


def _plan(scenario: object, vary: object, seeds: object, seed: object, overrides: Overrides, figures: object) -> Study:
    axes: Sequence[str | Axis]
    axes = (
        [_axis(path, values) for path, values in vary.items()] if isinstance(vary, Mapping) else names_in(vary, "vary")
    )
    count, chosen = plain(seeds, "seeds"), None
    if isinstance(count, list):
        chosen = [Field(each, "seeds").integer() for each in count]
        if not chosen or len(set(chosen)) < len(chosen):
            raise InputError("seeds: expected a count, or one or more seeds that all differ")
        if seed is not None:
            raise InputError("seed: is the first of a count of `seeds`, and does not go with a list of them")
        count, seed = len(chosen), chosen[0]
    study = plan_study(
        plain_scenario(scenario), axes, count, assignments(overrides, seed), names_in(figures, "figures")
    )
    return study if chosen in (None, list(study.seeds)) else replace(study, seeds=chosen or ())


def _axis(path: str, values: object) -> Axis:
    given = plain_at(path, values, "vary")
    return read_axis(path, Field.of(given if isinstance(given, dict) else listed(given, path), f"--vary {path}"))


def _cells(point: Point, axes: list[str]) -> list[object]:
    """Return the point's values as they are. A list or a mapping is its JSON, which rows can be grouped by."""
    return [label(value) if isinstance(value, dict | list) else value for value in map(point.set.get, axes)]
