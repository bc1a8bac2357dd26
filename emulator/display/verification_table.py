"""A forecast beside what the real control plane did, as a table."""

from rich.table import Table

from emulator.display.tables import plain_table
from emulator.experiments.forecasts.verification import Comparison, compare
from emulator.measure.styles import UNKNOWN
from emulator.spec.result import Result


def comparison_table(predicted: list[Result], real: list[Result]) -> Table:

    found = compare(predicted, real)
    table = plain_table(("", "predicted", "real", "error", "real runs' spread"), map(_row, found))
    table.caption = f"means of {len(real)} runs a side" if len(real) > 1 else "one run a side"
    if any(each.predicted.is_lower_bound or each.real.is_lower_bound for each in found):
        table.caption += ". ≥: some jobs had not started by the end"
    return table


def _row(figure: Comparison) -> list[str]:

    style, values = figure.style, figure.real.values
    means = (("≥ " if side.is_lower_bound else "") + style(side.mean) for side in (figure.predicted, figure.real))
    spread = f"{style(min(values))} to {style(max(values))}" if len(values) > 1 else UNKNOWN
    return [figure.name, *means, UNKNOWN if figure.error is None else f"{figure.error:+.1%}", spread]
