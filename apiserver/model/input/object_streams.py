"""Reads a snapshot, or a large dump as kubectl prints it, one object at a time and so in little memory."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from apiserver.model.input.fields import Field, InputError
from apiserver.model.input.text_files import MAX_FILE_BYTES
from apiserver.model.input.yaml_text import MAX_DEPTH, parse_documents
from apiserver.model.objects import Obj, is_deeper_than

T = TypeVar("T")

SNAPSHOT_FORMAT = 1
SNAPSHOT_END = "# end of snapshot"  # the last line in YAML, without which a cut at a line's end would not show
MAX_STREAM_BYTES = 16 * 2**30
MAX_OBJECT_BYTES = 16 * 2**20
SMALLEST_STREAMED_BYTES = 2**18  # a smaller dump is read whole, which gives more exact warnings

_SNAPSHOT = re.compile(rb"schedlab snapshot, format ([0-9]{1,9}), taken ([^\s\"]+)")
_LIST_ON_ONE_LINE = re.compile(rb'\{.*"items": ?\[\s*')
_JSON_ITEM, _JSON_ITEM_END = b"        {", b"        }"
_CUT_SHORT = "the file ends in the middle of its list. It may have been cut short"

_decode = msgspec.json.Decoder().decode


class Streamed(NamedTuple):
    """One object of a file."""

    obj: Any
    line: int
    written: Field | None = None  # with the line of each value, if the object is in YAML's block style


class Stream(NamedTuple, Generic[T]):
    """What has been kept of a file's objects."""

    kept: list[T] | None  # None if the file has another form, or can be read only as a whole
    taken: float | None  # a snapshot's time, as Unix time


_Lines = Iterator[tuple[int, bytes]]


def read_stream(path: Path, keep: Callable[[Streamed], T]) -> Stream[T]:
    """Call `keep` for each of the file's objects, and collect what it returns."""
    try:
        size = path.stat().st_size if path.is_file() else 0  # a pipe can be read only once
        lines = _numbered_lines(path)
        head = next(lines, (1, b""))[1] if size else b""
    except (OSError, ValueError, InputError):
        return Stream(None, None)
    taken = _time_taken(head, f"{path}:1")
    if taken is None and size < SMALLEST_STREAMED_BYTES:
        return Stream(None, None)
    if b"\r" in head.rstrip():  # the lines end in CR alone
        return Stream(None, taken)
    if _LIST_ON_ONE_LINE.fullmatch(head):
        objects = _json_lines(lines, str(path), in_list=True)
    elif taken is not None:
        objects = _json_lines(lines, str(path), in_list=False)
    elif head.rstrip() == b"{":
        objects = _indented_json(lines, str(path))
    elif head.rstrip() == b"apiVersion: v1":
        objects = _block_yaml(lines, str(path))
    else:
        return Stream(None, None)
    try:
        return Stream([keep(each) for each in objects], taken)
    except _OtherFormError as error:  # the file may have been edited, or have anchors or another encoding
        if size > MAX_FILE_BYTES or error.is_final:
            raise InputError(str(error)) from None
        return Stream(None, taken)


class _OtherFormError(Exception):
    """The file does not go on in the form in which it began."""

    def __init__(self, place: str, cause: str, is_final: bool = False) -> None:
        super().__init__(f"{place}: {cause}" if place else cause)
        self.is_final = is_final  # reading the file as a whole would fail too


def _numbered_lines(path: Path) -> _Lines:
    number = total = 0
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            for number, line in enumerate(iter(partial(file.readline, MAX_OBJECT_BYTES), b""), 1):
                if (total := total + len(line)) > MAX_STREAM_BYTES:
                    raise InputError(f"{path}: larger than the limit of {MAX_STREAM_BYTES >> 30} GiB")
                yield number, line.removeprefix(b"\xef\xbb\xbf") if number == 1 else line
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}:{number + 1}: cannot read on: {error}") from None


def _time_taken(head: bytes, place: str) -> float | None:
    if not (head.startswith((b"#", b"{")) and (found := _SNAPSHOT.search(head, 0, 1000))):
        return None
    if int(found[1]) != SNAPSHOT_FORMAT:
        raise InputError(f"{place}: the snapshot has format {int(found[1])}, and this schedlab reads format 1")
    with suppress(ValueError):
        if (time := datetime.fromisoformat(found[2].decode())).tzinfo and 1970 < time.year < 3000:
            return time.timestamp()
    raise InputError(f"{place}: the snapshot's time is not one such as 2025-01-31T12:00:00Z")


def _json_lines(lines: _Lines, source: str, in_list: bool) -> Iterator[Streamed]:
    number, is_whole, end = 1, False, SNAPSHOT_END.encode()
    for number, line in lines:
        text = line.strip().removeprefix(b"---").strip(b", ")
        if in_list and text == b"]}":
            yield from _nothing_more(lines, source)
            return
        is_whole |= text == end  # the user may have added objects after it
        if text and not text.startswith(b"#"):
            yield _from_json(text, source, number, is_last=not line.endswith(b"\n") and text.startswith(b'{"'))
    if in_list:
        raise _OtherFormError(f"{source}:{number}", _CUT_SHORT, is_final=True)
    if not is_whole:
        cause = f"the snapshot lacks its last line, `{SNAPSHOT_END}`. It may have been cut short"
        raise _OtherFormError(f"{source}:{number}", cause, is_final=True)


def _nothing_more(lines: _Lines, source: str) -> tuple[()]:
    for number, line in lines:
        if line.strip():
            raise _OtherFormError(f"{source}:{number}", "there is more after the end of the list")
    return ()


def _from_json(text: bytes, source: str, line: int, is_last: bool = False) -> Streamed:
    try:
        obj = _decode(text)
    except (ValueError, RecursionError) as error:
        if is_last:
            raise _OtherFormError(f"{source}:{line}", "the file ends in the middle of an object", True) from None
        raise _OtherFormError(f"{source}:{line}", f"the object that begins here is not valid: {error}") from None
    if text.count(b"{") + text.count(b"[") > MAX_DEPTH and is_deeper_than(MAX_DEPTH, obj):
        raise InputError(f"{source}:{line}: nested deeper than the limit of {MAX_DEPTH} levels")
    return Streamed(obj, line)


def _indented_json(lines: _Lines, source: str) -> Iterator[Streamed]:
    envelope, item, first, number = bytearray(b"{"), bytearray(), 0, 1
    for number, line in lines:
        if item or (line.startswith(_JSON_ITEM) and envelope.rstrip().endswith(b'"items": [')):
            first = first if item else number
            _extend(item, line, source, first)
            if line.startswith(_JSON_ITEM_END):
                yield _from_json(bytes(item).rstrip().rstrip(b","), source, first)
                item.clear()
        else:
            _extend(envelope, line, source, 1)
    if item:
        raise _OtherFormError(f"{source}:{number}", _CUT_SHORT, is_final=True)
    _check_envelope(_from_json(bytes(envelope), source, 1).obj, source, number)


def _block_yaml(lines: _Lines, source: str) -> Iterator[Streamed]:
    envelope, item, first, number = bytearray(), bytearray(), 0, 1
    for number, line in lines:
        if item and line[:1] not in b" \r\n#":
            yield _from_yaml(item, source, first)
            item.clear()
        if item or (line.startswith(b"- ") and envelope.rstrip() == b"items:"):
            first = first if item else number
            _extend(item, line, source, first)
        else:
            _extend(envelope, line, source, 1)
    if item:
        raise _OtherFormError(f"{source}:{number}", _CUT_SHORT)
    documents = _parsed(envelope, source, 1)
    _check_envelope(documents[0].plain() if len(documents) == 1 else None, source, number)


def _from_yaml(item: bytearray, source: str, line: int) -> Streamed:
    written = _parsed(item, source, line)[0].value[0]
    return Streamed(written.as_object(), line, written)


def _parsed(text: bytearray, source: str, line: int) -> list[Field]:
    try:
        return parse_documents(text.decode(), source, line)
    except InputError as error:
        raise _OtherFormError("", str(error)) from None
    except UnicodeDecodeError:
        raise _OtherFormError(f"{source}:{line}", "the object that begins here is not in UTF-8") from None


def _extend(text: bytearray, line: bytes, source: str, first: int) -> None:
    text += line
    if len(text) > MAX_OBJECT_BYTES:
        raise _OtherFormError(
            f"{source}:{first}", f"an object is larger than the limit of {MAX_OBJECT_BYTES >> 20} MiB"
        )


def _check_envelope(envelope: Obj | None, source: str, last_line: int) -> None:
    if not isinstance(envelope, dict) or envelope.get("kind") != "List" or envelope.get("items"):
        raise _OtherFormError(f"{source}:{last_line}", "expected one List, as `kubectl get` prints it")
