"""Means over seeds as tables."""

from collections.abc import Iterator

from emulator.addons.built_in import BUILT_IN
from emulator.display.blocks import Block
from emulator.display.tables import plain_table
from emulator.experiments.sweep.run import Run, played
from emulator.experiments.sweep.study import Study
from emulator.report.sweep.crossings import crossings
from emulator.report.sweep.means import mean_tables


def of_sweep(study: Study, runs: list[Run]) -> Iterator[Block]:
    """Yield the means, the differences from the first point, and where each curve passes its objective."""
    sweep = played(study, runs)
    for each in mean_tables(sweep, BUILT_IN.meters):
        table = plain_table([name.replace(".", ".\n") for name in each.header], each.rows, each.labels)
        table.title, table.caption = each.title or None, each.caption
        yield table
    yield from (line for chart in sweep.charts for line in crossings(chart, sweep.runs))
