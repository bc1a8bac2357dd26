"""Opens a recording, and passes its lines on one at a time, so that a long one needs little memory."""

import codecs
import gzip
import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, ValidationError, json

from apiserver.model.input.fields import Field, InputError
from apiserver.model.objects import Obj
from apiserver.model.schema.api_types import type_of
from apiserver.model.schema.conformance import WrongTypeError, conform
from apiserver.model.values.duration import MAX_SECONDS
from emulator.spec.recording import FORMAT, Changed, Header, Line, Listed, Ran, Synced

_LONGEST_LINE = 16 * 2**20
_FOREIGN = "is neither a recording nor a SimKube trace. `schedlab record` makes one, and a dump goes under `manifests`"
_MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError, RecursionError)

_decode = json.Decoder(Line).decode


class Entry(NamedTuple):
    """One line, with its place in the file."""

    field: Field
    line: Line


class Recording(NamedTuple):
    """A file's start, and a function that reads its lines from the first on."""

    start: float  # Unix time
    unread: dict[str, str]
    entries: Callable[[], Iterable[Entry]]

    def follow(self, take: Callable[[Field, Line], None]) -> None:
        """Call `take` for each line. If it trips over a malformed object, raise InputError with the line's place."""
        for field, line in self.entries():
            try:
                take(field, line)
            except _MALFORMED as error:
                if not isinstance(line, Listed | Changed):
                    raise
                conformed(line.object, field)
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                field.fail(f"the {line.object['kind']} is malformed: {cause}")


@contextmanager
def opened(path: Path, named_by: Field | None) -> Iterator[BufferedIOBase]:
    """Open a file that may be gzipped. A failure to read it becomes an InputError."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error, ValueError) as error:
        cause = f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        raise InputError(f"{named_by.place}: {cause}" if named_by else cause) from None


def open_recording(path: Path, named_by: Field | None = None) -> Recording:
    """Read the header. Raises InputError for a file that is no recording, or is of a newer format."""
    field, text = next(_texts(path, named_by), (Field(None, str(path), 1), b""))
    if not text:
        field.fail("is empty, and a recording was expected")
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        field.fail("is in UTF-16, and a recording is in UTF-8")
    first = None
    with suppress(DecodeError, ValueError, RecursionError):
        first = json.decode(text)
    if not isinstance(first, dict) or first.get("kind") != "Recording":
        field.fail(_FOREIGN)
    if (version := Field.of(first, field.place)["format"].integer(least=1)) > FORMAT:
        field.fail(f"is a recording of format {version}, and this schedlab reads up to {FORMAT}. Upgrade schedlab")
    try:
        header = json.decode(text, type=Header)
        start = datetime.fromisoformat(header.start)
    except (ValidationError, ValueError) as error:
        field.fail(f"the header is malformed: {error}")
    if start.tzinfo is None:
        field.fail(f"the header is malformed: the start {header.start!r} has no time zone")
    return Recording(start.timestamp(), header.unread, lambda: _entries(path, named_by))


def conformed(obj: Obj, field: Field) -> Obj:
    """Return the object without the fields that a newer Kubernetes has added. Raises InputError for a wrong type."""
    try:
        return dict(conform(obj, type_of(obj["apiVersion"], obj["kind"]))[0])
    except WrongTypeError as error:
        field.fail(f"{'.'.join(map(str, error.path))}: {error.cause}")


def check_identity(obj: Obj, field: Field, *required: str) -> None:
    """Check that the object has an apiVersion, a kind, and these fields of metadata."""
    metadata = obj.get("metadata")
    found = {key: obj.get(key) for key in ("apiVersion", "kind")}
    found |= {f"metadata.{key}": metadata.get(key) if isinstance(metadata, dict) else None for key in required}
    for name, value in found.items():
        if not (value and isinstance(value, str)):
            field.fail(f"the object has no {name}")


def _texts(path: Path, named_by: Field | None) -> Iterator[tuple[Field, bytes]]:
    """Yield the lines that are not blank. A gzip stream without its end is that of a recorder that was killed."""
    source = str(path)
    with opened(path, named_by) as file, suppress(EOFError):
        for number, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
            if len(text) == _LONGEST_LINE:
                Field(None, source, number).fail(_FOREIGN if number == 1 else "is too long to hold one object")
            if text.strip():
                yield Field(None, source, number), text.removeprefix(codecs.BOM_UTF8)


def _entries(path: Path, named_by: Field | None) -> Iterator[Entry]:
    texts, is_synced = _texts(path, named_by), False
    field, _ = next(texts)
    for field, text in texts:
        try:
            line = _decode(text)
        except (DecodeError, ValueError, RecursionError) as error:
            if not text.endswith(b"\n"):
                break  # the recorder was stopped while it wrote this line
            field.fail(f"is not a line of a recording: {error}")
        _check_line(line, field, is_synced)
        is_synced |= isinstance(line, Synced)
        yield Entry(field, line)
    if not is_synced:
        field.fail("the recording ends before its first listing is complete, so there is nothing to replay")


def _check_line(line: Line, field: Field, is_synced: bool) -> None:
    if isinstance(line, Listed | Synced) == is_synced:
        field.fail(f"{type(line).__name__.upper()} cannot come {'after' if is_synced else 'before'} SYNCED")
    for seconds in (line.t, line.seconds) if isinstance(line, Ran) else (line.t,):
        if not (math.isfinite(seconds) and 0 <= seconds <= MAX_SECONDS):
            field.fail(f"{seconds:g} is not a number of seconds from 0 up to 100 years")
    if isinstance(line, Listed):
        check_identity(line.object, field, "name")
    elif isinstance(line, Changed):
        check_identity(line.object, field, "name", "uid")
