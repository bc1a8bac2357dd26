"""`--out`."""

import tempfile
from pathlib import Path

from apiserver.model.fields import InputError
from emulator.measure.result import Result
from emulator.runtime.errors import RunError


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
        try:
            result.save(folder)
        except OSError as error:
            raise RunError(f"--out: cannot write {error.filename or folder}: {error.strerror}") from None
