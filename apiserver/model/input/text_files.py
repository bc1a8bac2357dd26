"""Text files as people save them: gzipped or not, in Unicode or Windows-1252, with any line ending."""

import codecs
import gzip
import zlib
from pathlib import Path

from apiserver.model.input.fields import Field, InputError

MAX_FILE_BYTES = 256 * 2**20

_MARKS = (  # UTF-32's first, as it begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV",
    b"PAR1\x15": "a Parquet file. Save it as CSV",
    b"BZh91AY&SY": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ\x00": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
}
_SAMPLE_BYTES = 4096


def read_text(path: Path, named_by: Field | None = None, allow_nul: bool = False) -> str:
    """`named_by` is the field that named the file: it takes the blame if there is none."""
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
        raise InputError(f"{path}:{text.count(chr(10), 0, text.index(chr(0))) + 1}: not a text file")
    # Files that were joined keep each one's mark, and `copy` on Windows ends its file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def _read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        if file.peek(2)[:2] == b"\x1f\x8b":
            return gzip.GzipFile(fileobj=file).read(MAX_FILE_BYTES + 1)
        return file.read(MAX_FILE_BYTES + 1)


def _decode(data: bytes, path: Path) -> str:
    encoding = _encoding_of(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "utf-8":
            return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
        line = data[: error.start].decode(encoding).count("\n") + 1
        raise InputError(f"{path}:{line}: not a text file, or {encoding.upper()} that is damaged here") from None


def _encoding_of(data: bytes) -> str:
    if marked := next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None):
        return marked
    # In UTF-16 every other byte of ASCII is zero, and these files are mostly ASCII.
    sample = data[:_SAMPLE_BYTES]
    first, second = sample[::2].count(0), sample[1::2].count(0)
    if abs(first - second) * 8 > len(sample):
        return "utf-16-be" if first > second else "utf-16-le"
    return "utf-8"
