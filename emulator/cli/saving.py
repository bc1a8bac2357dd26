"""`--out`."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from apiserver.model.fields import InputError
from emulator.measure.result import Result
from emulator.runtime.errors import RunError

REPORT = "report.html"


def prepare(folder: Path | None) -> None:
    """Before the run, so that no run is lost to a folder that cannot be written."""
    if folder is not None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"--out: cannot write in {folder}: {error.strerror}") from None


def save(result: Result, folder: Path | None) -> None:
    if folder is not None:
        with writing(folder):
            result.save(folder)


def report(title: str, results: Mapping[str, Result], folder: Path | None) -> None:
    if folder is not None:
        from emulator.report.runs import write_report

        with writing(folder):
            write_report(folder / REPORT, title, results)
        print(f"Report: {folder / REPORT}", file=sys.stderr)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"--out: cannot write {error.filename or path}: {error.strerror}") from None
