"""Changes several files of a folder, all or none.

New files are written to a draft folder, and one rename of that folder commits them. The remaining steps need no disk
space: old files are removed, and new ones moved into place. If those steps are cut short, the next reader or writer
finishes them.
"""

import fcntl
import os
import shutil
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from msgspec import DecodeError, json

from apiserver.model.input.fields import InputError
from emulator.saving.record import FINGERPRINT, RESULT, SWEEP, RelativePath, digest_of, is_plain_folder

_DRAFT, _COMMITTED = ".schedlab-draft", ".schedlab-committed"
_NEW_FILES, _REMOVALS = "files", "removals.json"
# These files are removed first and put in place last, so a folder that has one of them is complete.
_COMPLETION_MARKERS = (RESULT, SWEEP, FINGERPRINT)


class Draft:
    """The new files of one change."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._draft = folder, folder / _DRAFT

    def write(self, name: str, chunks: Iterable[bytes]) -> str:
        """Write a file into the draft, and return its digest."""
        return _write(self._draft / _NEW_FILES / name, chunks)

    def commit(self, removals: Mapping[str, str]) -> None:
        """Put the draft's files in place. `removals` has the digest of each old file that is removed or replaced."""
        _write(self._draft / _REMOVALS, [json.encode(removals)])
        for path, _, _ in os.walk(self._draft):
            _sync(Path(path))
        with _interrupts_deferred():
            self._draft.rename(self._folder / _COMMITTED)
            _sync(self._folder)
            _finish(self._folder, was_cut_short=False)

    def commit_one(self, name: str) -> None:
        """Put one file of the draft in place, which takes a single rename."""
        (self._draft / _NEW_FILES / name).replace(self._folder / name)


@contextmanager
def drafting(folder: Path) -> Iterator[Draft]:
    """Lock the folder against other saves, and yield a draft. A draft that is not committed leaves nothing behind."""
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        _finish(folder, was_cut_short=True)
        shutil.rmtree(folder / _DRAFT, ignore_errors=True)  # a kill may have left a draft
        (folder / _DRAFT).mkdir()
        try:
            yield Draft(folder)
        finally:
            shutil.rmtree(folder / _DRAFT, ignore_errors=True)


def finish_interrupted(folder: Path) -> None:
    """Finish a save that was committed and then cut short. Call this before reading a folder.

    The parent folder is checked too, because a comparison is saved from the folder above those of its results.
    """
    try:
        for each in (folder.resolve().parent, folder):
            if os.path.lexists(each / _COMMITTED):
                with _locked(each):
                    _finish(each, was_cut_short=True)
    except OSError as error:
        raise InputError(f"{folder}: a save was cut short, and cannot be finished: {error.strerror}") from None


def _finish(folder: Path, was_cut_short: bool) -> None:
    committed, emptied = folder / _COMMITTED, []
    if not is_plain_folder(folder, _COMMITTED):
        return
    if (listing := committed / _REMOVALS).exists():
        removals = _read_removals(listing)
        for name in sorted(removals, key=_is_marker, reverse=True):
            place = Path(name).parent
            if not was_cut_short or (
                is_plain_folder(folder, str(place)) and digest_of(folder / name) == removals[name]
            ):
                (folder / name).unlink(missing_ok=True)
            emptied += [place, *place.parents][:-1]
        listing.unlink()
    new = committed / _NEW_FILES
    drafts = new.rglob("*") if is_plain_folder(committed, _NEW_FILES) else ()
    for name in sorted((str(path.relative_to(new)) for path in drafts if path.is_file()), key=_is_marker):
        (target := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(target) or not is_plain_folder(folder, str(Path(name).parent)):
            raise InputError(f"{target}: is in the way of a save that was cut short. Move it, and try again")
        (new / name).rename(target)
    _sync(folder)
    shutil.rmtree(committed)
    for place in sorted(set(emptied), reverse=True):
        with suppress(OSError):  # the folder may hold new files, or the user's
            (folder / place).rmdir()


def _read_removals(path: Path) -> dict[str, str]:
    try:
        return json.decode(path.read_bytes(), type=dict[RelativePath, str])
    except DecodeError as error:
        raise InputError(f"{path}: is damaged: {error}") from None


def _is_marker(name: str) -> bool:
    return Path(name).name in _COMPLETION_MARKERS


def _write(path: Path, chunks: Iterable[bytes]) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    digest = sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())  # some file systems only now find that they are full
    return digest.hexdigest()


def _sync(folder: Path) -> None:
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
