"""Reads text files as people save them: gzipped or not, in Unicode or Windows-1252, with any line ending."""

import gzip
import zlib
from pathlib import Path

from apiserver.model.input.fields import Field, InputError

MAX_FILE_BYTES = 256 * 2**20

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]  # UTF-16 and UTF-32 need their byte-order mark
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV",
    b"PAR1\x15": "a Parquet file. Save it as CSV",
    b"BZh91AY&SY": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ\x00": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
}
_UNREADABLE = "not a text file, or its encoding is damaged or not supported. Save it as UTF-8"


def read_text(path: Path, named_by: Field | None = None, allow_nul: bool = False) -> str:
    """Return the file's text, with LF line endings. If the file cannot be opened, the error points at `named_by`."""
    try:
        data = _read_bytes(path)
    except (OSError, EOFError, zlib.error, ValueError) as error:
        cause = f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        raise InputError(f"{named_by.place}: {cause}" if named_by else cause) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if what := next((what for magic, what in _NOT_TEXT.items() if data.startswith(magic)), None):
        raise InputError(f"{path}:1: not a text file: it is {what}")
    text = _decode(data, path).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text and not allow_nul:
        raise InputError(f"{path}:{text.count(chr(10), 0, text.index(chr(0))) + 1}: {_UNREADABLE}")
    # Files that were joined keep their byte-order marks, and `copy` on Windows ends its file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def _read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        if file.peek(2)[:2] == b"\x1f\x8b":
            return gzip.GzipFile(fileobj=file).read(MAX_FILE_BYTES + 1)
        return file.read(MAX_FILE_BYTES + 1)


def _decode(data: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes  # slow to import, and many processes read no file

    # With an empty sample, the library takes the first encoding that decodes the whole file. Given a sample, it scores
    # how natural the text looks, and then reads some valid UTF-8 with symbols such as an arrow as Windows-1252.
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(f"{path}: {_UNREADABLE}")
    return str(match)
