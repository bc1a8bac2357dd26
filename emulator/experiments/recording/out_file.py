"""The file that `--out` names. What is there already stays until its successor is whole."""

import gzip
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType

from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError


class OutFile:
    """A draft beside the file, which only this user may read. It is gzipped if the file's name ends in .gz."""

    def __init__(self, path: Path) -> None:
        """Raises InputError, so that a bad path is found before the cluster is read."""
        self.name = path.name
        try:
            self._target = Path(os.path.realpath(path))
            if path.exists() and not path.is_file():
                raise InputError(f"--out: {path} is not a regular file")
            descriptor, draft = tempfile.mkstemp(f"-{self.name[-100:]}", "partial-", self._target.parent)
        except OSError as error:
            raise InputError(f"--out: cannot write {path}: {error.strerror}") from None
        self.path = Path(draft)  # where the bytes are now
        self._file = os.fdopen(descriptor, "wb")
        is_gzipped = self.name.lower().endswith(".gz")
        self._stream = gzip.GzipFile("", "wb", 6, self._file, mtime=0) if is_gzipped else self._file
        self._is_kept = False

    def __enter__(self) -> "OutFile":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        for each in (self._stream, self._file):
            with suppress(OSError):  # `finish` has reported it, or another error is on its way
                each.close()
        if not self._is_kept:
            self.path.unlink(missing_ok=True)

    def write(self, data: bytes) -> None:
        with self._reporting():
            self._stream.write(data)

    def flush(self) -> None:
        with self._reporting():
            self._stream.flush()

    def keep(self) -> None:
        """Keep what is written from now on, even after a failure. It takes the file's name if that is free."""
        self.flush()
        with self._reporting():
            if not self._target.exists():
                self.path = self.path.replace(self._target)
        self._is_kept = True

    def finish(self) -> None:
        with self._reporting():
            if self._stream is not self._file:
                self._stream.close()
            self._file.flush()
            os.fsync(self._file.fileno())
            self.path = self.path.replace(self._target)
        self._is_kept = True

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"cannot write {self._target}: {error.strerror}") from None
