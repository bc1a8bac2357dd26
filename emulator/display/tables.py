"""Results as tables."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.table import Table

from emulator.addons.built_in import BUILT_IN
from emulator.measure.declarations import tables_of
from emulator.measure.headlines import count_rows, headline_rows, key_to_bounds, model_rows
from emulator.spec.result import Result


def side_by_side(results: Mapping[str, Result]) -> Table:
    """Return the main table, with a column for each result."""
    rows, first = headline_rows(results.values(), BUILT_IN.meters), next(iter(results.values()))
    seeds = [str(result["seed"]) for result in results.values()]
    seed_rows = [["seed", *seeds]] if len(set(seeds)) > 1 else []
    table = plain_table(["", *results], [*model_rows(results), *seed_rows, *rows])
    basis = f"{first['clock']} clock" + ("" if seed_rows or first["seed"] is None else f", seed {first['seed']}")
    table.caption = f"{basis}\n{key_to_bounds(rows)}".strip()
    return table


def of_one(result: Result) -> list[Table]:
    """Return one result's main table, and the meters' tables that have rows."""
    overview = side_by_side({result["model"] or "cluster": result})
    for row in count_rows([result]):
        overview.add_row(*row)
    tables = [overview]
    for declared in tables_of(result, BUILT_IN.meters):
        if rows := list(declared.rows(result)):
            most = declared.most_rows or len(rows)
            tables.append(table := plain_table(declared.header, rows[-most:]))
            if len(rows) > most:
                table.caption = f"the last {most} of {len(rows):,}"
    return tables


def plain_table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> Table:
    """Return a table whose first `names` columns hold names and are left-aligned. The others are right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    for index, title in enumerate(header):
        table.add_column(title, justify="right" if index >= names else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def notes_of(result: Result) -> list[str]:
    gap = ["The result is incomplete: part of the run was not recorded."] if result["incomplete"] else []
    return [*result["notes"], *gap]
