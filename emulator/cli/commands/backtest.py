"""The command `schedlab backtest`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

from emulator.cli import options as opt

_SAVED = "backtest.json"


def backtest(
    file: Annotated[Path, Argument(metavar="FILE", help="A recording that `schedlab record` has made.")],
    seed: opt.Seed = None,
    overrides: opt.Overrides = None,
    out: opt.Out = None,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """Replay a recording unchanged, and set what the replay predicts against what was recorded."""
    from emulator import api
    from emulator.api import saving
    from emulator.cli.output import console
    from emulator.cli.output.backtest_tables import tables_of
    from emulator.cli.output.progress_bars import RunBars
    from emulator.experiments.backtest.run import Backtest

    planned = Backtest(file, api.with_seed(overrides or (), seed))
    scenario, name = planned.scenario, planned.scenario.concurrency.model
    destination = saving.Destination(out, [], {name: scenario}, compares=False, title=file.stem, more=[_SAVED])
    for warning in scenario.warnings:
        console.warn(warning)
    with RunBars({name: scenario.duration}) as bars:
        bars.begin(name)
        figures, result = planned.run(partial(bars.show, name), with_files=out is not None)
        bars.end(name)
    text = json.dumps(figures, indent=2)
    with destination.saving_afterwards({name: result}, {_SAVED: [text.encode()]}):
        if output == opt.Format.JSON:
            print(text)
        else:
            console.print_tables(*tables_of(figures))
        for note in figures["notes"]:
            console.say(f"note: {note}")
