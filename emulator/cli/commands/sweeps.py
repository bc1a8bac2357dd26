"""The commands `schedlab sweep` and `schedlab compare --seeds`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from emulator.cli import options as opt

if TYPE_CHECKING:
    from emulator.experiments.sweep.run import Run
    from emulator.experiments.sweep.study import Study
    from emulator.runtime.options import LiveOptions

Seeds = Annotated[int | None, Option("--seeds", metavar="N", help="Use N consecutive seeds, for 95% intervals.")]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", help="How many runs go at once. Default: one per CPU.")
]


def sweep(
    scenario: opt.ScenarioName,
    vary: Annotated[
        list[str] | None,
        Option(metavar="PATH=A,B…", help="An axis of the grid, as in schedulers.batch.replicas=1,2,4."),
    ] = None,
    seeds: Seeds = None,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    figures: Annotated[
        list[str] | None, Option("--figure", metavar="PATH", help="Show this figure as a column, as in conflicts.rate.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="Save each run in this folder, and skip runs saved there.")
    ] = None,
    output: opt.Output = opt.Format.TABLE,
    workers: Workers = None,
    ray_address: opt.RayAddress = None,
) -> None:
    """Run a grid of settings under several seeds, on Ray.

    With --verbose, the runs take turns in this process instead.
    """
    from emulator import api
    from emulator.cli.output import console
    from emulator.display import sweep_tables
    from emulator.experiments.sweep.figures import unknown_figures
    from emulator.experiments.sweep.study import plan_study

    study = plan_study(scenario, vary or (), seeds, api.with_seed(overrides or (), seed), figures or ())
    if out is None and study.charts:  # the charts need a folder for their report
        out = Path(f"{Path(scenario).stem}-sweep")
    with _played(study, out, workers, "virtual", api.LiveOptions(ray_address=ray_address)) as runs:
        for warning in unknown_figures(study.figures, [run.result for run in runs if run.result]):
            console.warn(warning)
        if output == opt.Format.JSON:
            print(json.dumps([run.to_json() for run in runs], indent=2))
        else:
            console.print_blocks(sweep_tables.of_sweep(study, runs))
        _conclude(runs)


def compare_seeds(
    study: "Study", out: Path | None, output: opt.Format, workers: int | None, clock: str, live: "LiveOptions"
) -> None:
    from emulator.cli.output import console
    from emulator.display import sweep_tables

    with _played(study, out, workers, clock, live) as runs:
        if output == opt.Format.JSON:
            models = {point.folder: [run.result for run in runs if run.point is point] for point in study.points}
            print(json.dumps(models, indent=2))
        else:
            console.print_blocks(sweep_tables.of_sweep(study, runs))
        _conclude(runs)


@contextmanager
def _played(
    study: "Study", out: Path | None, workers: int | None, clock: str, live: "LiveOptions"
) -> Iterator[list["Run"]]:
    """Run the study and yield its runs. The caller's block prints the figures, and the sweep is saved after it.

    Runs on the real clock go one at a time, as each needs the whole machine. Under `--verbose` virtual runs do so
    too, in this process, so that each run's log can be read in one piece.
    """
    from emulator.api.saving import flush_figures
    from emulator.api.sweeps import SweepSession
    from emulator.cli.output import console
    from emulator.cli.output.progress_bars import count_bar
    from emulator.runtime.executor import in_turn
    from emulator.runtime.log import is_verbose
    from emulator.runtime.ray.tasks import on_ray
    from emulator.saving.record import REPORT

    for warning in study.warnings:
        console.warn(warning)
    session, total = SweepSession(study, out, clock, live), len(study.points) * len(study.seeds)
    try:
        with on_ray(live.ray_address, workers) as on_workers, count_bar("runs", total) as advance:
            runs = session.play(in_turn if is_verbose() else on_workers, lambda _: advance(), console.say)
    except KeyboardInterrupt:
        kept = (
            f"The finished runs are in {out}: the same command resumes" if out else "With --out, a sweep can be resumed"
        )
        console.say(f"Interrupted. {kept}.")
        raise
    if resumed := sum(run.resumed for run in runs):
        console.say(f"Resumed: {resumed:,} of {total:,} runs were in {out} already.")
    try:
        yield runs
    finally:
        if out:
            flush_figures()
            session.save(runs)
            console.say(f"Report: {out / REPORT}, beside sweep.csv, summary.csv and a folder for each run")


def _conclude(runs: list["Run"]) -> None:
    from emulator.cli.output import console

    failed = [f"failed: {run}: {run.error}" for run in runs if run.error is not None]
    console.conclude({f"{run}: ": run.result for run in runs if run.result}, failed, gather=True)
