import io

import pytest
from rich.console import Console

import emulator
from emulator.cli.output.fitting import fitted
from emulator.display.tables import plain_table, side_by_side


def printed(table, width):
    console = Console(file=io.StringIO(), width=width)
    console.print(*fitted(table, width))
    return console.file.getvalue()


def test_five_models_stand_side_by_side_in_80_columns():
    table = side_by_side(emulator.compare("crowded", overrides=["duration=1s"]))
    (line,) = (line for line in printed(table, 80).splitlines() if line.startswith("conflicts at the kubelet"))
    assert len(line.split()) == 4 + 5


@pytest.mark.parametrize(("width", "parts"), [(80, 1), (50, 2), (30, 4)])
def test_figures_that_do_not_fit_go_under_the_same_names_again(width, parts):
    figures = [f"{mean} s ± 0.5 s" for mean in (10, 20, 30, 40)]
    text = printed(plain_table(["model", "n", *"abcd"], [["two-level", "8", *figures]], names=2), width)
    assert text.count("two-level  8") == parts
    assert all(figure in text for figure in figures)
