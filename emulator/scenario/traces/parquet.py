"""Turns a Parquet file into the text of a CSV file, so that one reader serves both."""

import csv
import io
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from apiserver.model.input.fields import Field
from apiserver.model.input.text_files import MAX_FILE_BYTES, read_text


def read_table_text(path: Path, named: Field) -> str:
    """Return the text of a file, which may be in Parquet. Its header is then line 1, and its first row line 2."""
    return _from_parquet(path, named) if _is_parquet(path) else read_text(path, named)


def _is_parquet(path: Path) -> bool:
    with suppress(OSError, ValueError):  # read_text reports a file that cannot be opened
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return file.read(5) == b"PAR1\x15"
    return False


def _from_parquet(path: Path, named: Field) -> str:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        named.fail(f"{path} is a Parquet file, which needs pyarrow. Install it, as schedlab's extra `parquet` does")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    try:
        with parquet.ParquetFile(path) as file:
            writer.writerow(file.schema_arrow.names)
            for batch in file.iter_batches(use_threads=False):
                writer.writerows(zip(*(_cells(column, pyarrow) for column in batch.columns), strict=True))
                if text.tell() > MAX_FILE_BYTES:
                    named.fail(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB once it is unpacked")
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        named.fail(f"cannot read {path}: {error}")
    return text.getvalue().replace("\0", "").replace("\r", " ")


def _cells(column: Any, pyarrow: Any) -> list[Any]:
    # Python's dates and lengths of time end at microseconds.
    if pyarrow.types.is_timestamp(column.type):
        column = column.cast(pyarrow.timestamp("us"), safe=False)  # this leaves a time with a zone in UTC
    elif pyarrow.types.is_duration(column.type):
        column = column.cast(pyarrow.duration("us"), safe=False)
    elif pyarrow.types.is_floating(column.type) or pyarrow.types.is_binary(column.type):
        with suppress(pyarrow.ArrowException):  # Arrow writes 4.0 as 4, and 0.1 of 32 bits as 0.1
            column = column.cast(pyarrow.string())
    return [f"{cell.total_seconds():.6f}s" if isinstance(cell, timedelta) else cell for cell in column.to_pylist()]
