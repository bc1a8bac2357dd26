"""Text files as people save them: gzipped or not, UTF-8 or UTF-16, with any line ending."""

import codecs
import gzip
import zlib
from pathlib import Path

from apiserver.model.fields import Field, InputError

MAX_FILE_BYTES = 256 * 2**20


def read_text(path: Path, named_by: Field | None = None) -> str:
    """`named_by` is the field that named the file: it takes the blame if there is none."""
    try:
        data = _read_bytes(path)
    except (OSError, EOFError, zlib.error, ValueError) as error:
        cause = f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        raise InputError(f"{named_by.place}: {cause}" if named_by else cause) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    text = _decode(data)
    if "\0" in text:
        raise InputError(f"{path}:{text.count(chr(10), 0, text.index(chr(0))) + 1}: not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        if file.peek(2)[:2] == b"\x1f\x8b":
            return gzip.GzipFile(fileobj=file).read(MAX_FILE_BYTES + 1)
        return file.read(MAX_FILE_BYTES + 1)


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif data[:4].count(0) == 2:  # UTF-16 without its mark: every other byte of ASCII is zero
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")
