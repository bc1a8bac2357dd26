"""The command `schedlab verify`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from emulator.cli import options as opt

if TYPE_CHECKING:
    from rich.table import Table

    from emulator.experiments.forecasts.verification import Comparison
    from emulator.spec.result import Result

_MOST_RUNS = 100


def verify(
    scenario: opt.ScenarioName,
    runs: Annotated[
        int, Option("--runs", metavar="N", min=1, max=_MOST_RUNS, help="Runs on each side, with consecutive seeds.")
    ] = 3,
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    output: opt.Output = opt.Format.TABLE,
    state_dir: Annotated[
        Path | None, Option("--state-dir", metavar="DIR", help="Keep the real programs' logs and last metrics here.")
    ] = None,
) -> None:
    """Play a scenario in virtual time and on the real control plane, and compare the two."""
    from emulator import api
    from emulator.cli.output import console
    from emulator.cli.output.progress_bars import RunBars
    from emulator.experiments.forecasts.verification import why_not_counting
    from emulator.runtime.loading import load_scenario
    from emulator.runtime.log import lines_labelled
    from emulator.runtime.upstream.backend.programs import require
    from emulator.runtime.upstream.backend.refusals import refuse_unsupported

    first = load_scenario(scenario, api.with_seed(overrides or (), seed))
    refuse_unsupported(first)
    require()
    for warning in first.warnings:
        console.warn(warning)
    seeded = [first, *(load_scenario(scenario, api.with_seed(overrides or (), first.seed + n)) for n in range(1, runs))]
    with api.runner("virtual", None) as play:
        predicted = []
        for each in seeded:
            with lines_labelled(f"predicted, seed {each.seed}"):
                predicted.append(play(each, lambda _: None))
    real, named = [], {f"real, seed {each.seed}": each for each in seeded}
    with (
        api.runner("real", api.LiveOptions(state_dir=state_dir), backend="upstream") as play,
        RunBars({name: each.duration for name, each in named.items()}) as bars,
    ):
        for name, each in named.items():
            bars.begin(name)
            with lines_labelled(name):
                real.append(play(each, partial(bars.show, name)))
            bars.end(name)
    if output == opt.Format.JSON:
        print(json.dumps({"predicted": predicted, "real": real}, indent=2))
    else:
        console.print_tables(comparison_table(predicted, real))
    for result in real:
        if why := why_not_counting(result):
            console.warn(f"the real run with seed {result['seed']} does not count, as {why}")
    for side, results in (("predicted", predicted), ("real", real)):
        for result in results:
            for text in result.broken:
                console.say(f"note: {side}, seed {result['seed']}: broken: {text}")


def comparison_table(predicted: list["Result"], real: list["Result"]) -> "Table":
    from emulator.cli.output.tables import plain_table
    from emulator.experiments.forecasts.verification import compare

    found = compare(predicted, real)
    table = plain_table(("", "predicted", "real", "error", "real runs' spread"), map(_row, found))
    table.caption = f"means of {len(real)} runs a side" if len(real) > 1 else "one run a side"
    if any(each.predicted.is_lower_bound or each.real.is_lower_bound for each in found):
        table.caption += ". ≥: some jobs had not started by the end"
    return table


def _row(figure: "Comparison") -> list[str]:
    from emulator.measure.styles import UNKNOWN

    style, values = figure.style, figure.real.values
    means = (("≥ " if side.is_lower_bound else "") + style(side.mean) for side in (figure.predicted, figure.real))
    spread = f"{style(min(values))} to {style(max(values))}" if len(values) > 1 else UNKNOWN
    return [figure.name, *means, UNKNOWN if figure.error is None else f"{figure.error:+.1%}", spread]
