"""The command `schedlab verify`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from emulator.cli import options as opt


def verify(
    scenario: opt.ScenarioName,
    runs: Annotated[
        int, Option("--runs", metavar="N", min=1, max=100, help="Runs on each side, with consecutive seeds.")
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
    from emulator.api.verification import doubts_about, play_both_sides, seeded_for_upstream
    from emulator.cli.output import console
    from emulator.cli.output.progress_bars import RunBars
    from emulator.display.verification_table import comparison_table

    named = seeded_for_upstream(scenario, api.with_seed(overrides or (), seed), runs, console.warn)
    bars = RunBars({name: each.duration for name, each in named.items()})
    predicted, real = play_both_sides(named, state_dir, bars)
    if output == opt.Format.JSON:
        print(json.dumps({"predicted": predicted, "real": real}, indent=2))
    else:
        console.print_tables(comparison_table(predicted, real))
    for warning in doubts_about(real):
        console.warn(warning)
    for side, results in (("predicted", predicted), ("real", real)):
        for result in results:
            for text in result.broken:
                console.say(f"note: {side}, seed {result['seed']}: broken: {text}")
