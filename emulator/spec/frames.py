"""Tables as pandas DataFrames. pandas is an extra, and only this module imports it."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from apiserver.model.input.fields import InputError
from emulator.saving.csv_text import cell_text

try:
    import pandas as pd
except ImportError as error:
    raise ImportError(f"frame() needs pandas ({error}). Install it with: pip install 'schedlab[pandas]'") from None

# The columns of the built-in tables have one type whatever they hold, so that a pod called 007 keeps its name.
# Those that are not listed here hold floats.
_TEXT = (
    *("namespace", "name", "workload", "job", "scheduler", "node", "phase", "reason", "uid", "owner", "replaces"),
    *("outcome", "pod", "cause", "message", "kind", "by", "other", "winner", "device", "rival", "container"),
)
_COUNTS = ("pods", "count", "restarts", "usage_usec", "nr_periods", "nr_throttled", "throttled_usec", "memory_peak")
_FLAGS = ("measured",)
_WHOLE = r"-?(?:0|[1-9][0-9]{0,17})"
_NUMBER = r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|inf)|nan"


def read_frame(file: IO[str], place: str, columns: Sequence[str]) -> pd.DataFrame:
    """Read a result's CSV file. An empty cell is a missing value, and no other cell is.

    `columns` are those of a built-in table, and are empty for one whose columns depend on the run.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it is about cells that would be dropped
            frame = pd.read_csv(file, dtype="string", keep_default_na=False, na_values=[""], index_col=False)
        if columns and columns[0] not in frame:  # an earlier release lacks only later columns
            raise ValueError(f"the first line names no column `{columns[0]}`")
        return pd.DataFrame({cell_text(name): _typed(name, frame[name], name in columns) for name in frame})
    except (ValueError, OverflowError, pd.errors.ParserWarning) as error:
        raise InputError(f"{place}: is not as schedlab saved it: {str(error).strip()}") from None


def frame_of(header: Sequence[Any], rows: Iterable[Sequence[Any]], text: Iterable[str] = ()) -> pd.DataFrame:
    """Return rows of Python values as a frame. A column that is all None holds numbers, unless `text` names it."""
    columns, text = list(zip(*rows, strict=True)) or [()] * len(header), set(text)
    typed = [_series(cells, name in text).rename(name) for name, cells in zip(header, columns, strict=True)]
    return pd.concat(typed, axis="columns")


def frame_of_records(records: Sequence[Mapping[str, Any]], text: Iterable[str] = ()) -> pd.DataFrame:
    header = list(dict.fromkeys(key for record in records for key in record)) or list(text)
    return frame_of(header, ([record.get(key) for key in header] for record in records), text)


def stacked(keys: pd.DataFrame, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the frames one below the other, each with its row of `keys` in the first columns."""
    repeated = keys.loc[keys.index.repeat([len(frame) for frame in frames])].reset_index(drop=True)
    whole = pd.concat(frames, ignore_index=True)
    return pd.concat([repeated.rename(columns={name: f"set.{name}" for name in whole}), whole], axis="columns")


def _typed(name: str, cells: pd.Series, is_built_in: bool) -> pd.Series:
    known = cells.dropna()
    if name in _TEXT and (is_built_in or name == "workload"):
        return _unguarded(cells)
    if len(words := known[~known.str.fullmatch(_NUMBER)]):
        if is_built_in:
            raise ValueError(f"row {words.index[0] + 1} has {words.iloc[0]!r} for `{name}`, which is not a number")
        return _unguarded(cells)
    if is_built_in and name in _FLAGS:
        return cells.astype("Int64").astype("boolean" if cells.hasnans else bool)
    is_count = name in _COUNTS if is_built_in else len(known) and name != "time"
    if is_count and known.str.fullmatch(_WHOLE).all():
        return cells.astype("Int64").astype("Int64" if cells.hasnans else "int64")
    return cells.fillna("nan").astype(object).astype("float64")


def _unguarded(cells: pd.Series) -> pd.Series:
    return cells.map(cell_text, na_action="ignore").astype("string") if cells.str.startswith("'").any() else cells


def _series(cells: Sequence[Any], is_text: bool) -> pd.Series:
    types, has_gaps = {type(cell) for cell in cells if cell is not None}, any(cell is None for cell in cells)
    if is_text or types == {str}:
        return pd.Series(cells, dtype="string")
    if types == {bool}:
        return pd.Series(cells, dtype="boolean" if has_gaps else bool)
    if types == {int}:
        return pd.Series(cells, dtype="Int64" if has_gaps else "int64")
    return pd.Series(cells, dtype="float64" if types <= {int, float} else object)
