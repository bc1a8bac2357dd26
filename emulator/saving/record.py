"""The record, in each saved folder, of the files that schedlab wrote there."""

import hashlib
from pathlib import Path
from typing import Annotated

from msgspec import DecodeError, Meta, Struct, json

from apiserver.model.input.fields import InputError

RECORD = ".schedlab-files"
RESULT, SWEEP, REPORT, FINGERPRINT = "result.json", "sweep.json", "report.html", "fingerprint"
FORMAT_VERSION = 1

# A folder may have come from somebody else, so no name in its record may lead outside the folder.
Name = Annotated[str, Meta(pattern=r"\A(?!\.\.?\Z)[^/\x00]+\Z")]
RelativePath = Annotated[str, Meta(pattern=r"\A(?!(?:.*/)?\.\.?(?:/|\Z))[^/\x00\n]+(?:/[^/\x00\n]+)*\Z")]


class Record(Struct):
    """The contents of `.schedlab-files`. A file is schedlab's for as long as it has the digest recorded here."""

    format: int
    files: dict[Name, str] = {}  # each file's SHA-256
    variants: dict[Name, str] = {}  # the folders of a comparison, each with the digest of its result.json
    runs: list[RelativePath] = []  # the folders of a sweep

    def encoded(self) -> bytes:
        return json.format(json.encode(self), indent=1) + b"\n"


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    try:
        record = json.decode(path.read_bytes(), type=Record)
    except DecodeError as error:
        raise InputError(f"{path}: is damaged: {error}. Delete it, or use another folder") from None
    if record.format > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {record.format}, and this release reads {FORMAT_VERSION}. Upgrade schedlab"
        )
    return record


def digest_of(path: Path) -> str | None:
    """Return a regular file's SHA-256, and None for anything else, since schedlab saves no links."""
    if not is_plain_file(path):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def is_plain_folder(folder: Path, below: str) -> bool:
    """Return whether `below` is a folder that is reached from `folder` without following a link."""
    return (folder / below).is_dir() and (folder / below).resolve() == folder.resolve() / below
