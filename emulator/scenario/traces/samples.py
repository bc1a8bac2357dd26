"""Reads the samples of an empirical distribution from a column of a table."""

from collections import Counter
from dataclasses import replace
from functools import partial

from apiserver.model.input.fields import Field, suggestion
from emulator.scenario.source import Source
from emulator.scenario.traces.logs.cells import NUMBER, UNSET, seconds_in
from emulator.scenario.traces.logs.columns import BYTES, SECONDS
from emulator.scenario.traces.parquet import read_table_text
from emulator.scenario.traces.tables import read_rows

MAX_VALUES = 100_000

_UNITS = {**SECONDS, **BYTES, "milli": 0.001}


def read_samples(given: Field, source: Source) -> Field:
    """Return `{trace, column, unit}` as `{values, weights}`. Each value keeps its line in the file, for errors."""
    named, column = given.only("trace", "column", "unit")["trace"], given["column"].text("value").lower()
    if (unit := given["unit"].text("")) and unit not in _UNITS:
        given["unit"].fail(f"{unit!r} is unknown. {suggestion(unit, _UNITS)}")
    path, warn = source.path(named), partial(source.warn, named)
    values, weights, skipped = dict[str, Field](), Counter[str](), list[int]()
    rows = read_rows(
        read_table_text(path, named), path, (column,), warn=warn, leave_out=lambda _, at: skipped.append(at)
    )
    for row in rows:
        if (cell := row.word(column)) in UNSET:
            skipped.append(row.line)
            continue
        weights[cell] += 1
        if cell not in values:
            values[cell] = _value(row[column], unit)
        if len(values) > MAX_VALUES:
            named.fail(f"{path} has more distinct values than the limit of {MAX_VALUES:,}. Round them")
    if not values:
        named.fail(f"{path} has no values in the column {column}")
    if skipped:
        warn(f"{len(skipped):,} rows have no sample and are left out, the first on line {skipped[0]}")
    lists = {"values": [*values.values()], "weights": [replace(given, value=weight) for weight in weights.values()]}
    return replace(given, value={key: replace(given, value=each) for key, each in lists.items()}, for_kubectl=None)


def _value(field: Field, unit: str) -> Field:
    if ":" in field.text():
        return replace(field, value=seconds_in(field))
    return (
        replace(field, value=round(field.number() * _UNITS[unit], 9))
        if unit and NUMBER.fullmatch(field.text())
        else field
    )
