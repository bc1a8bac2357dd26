"""Saves into a folder for `--out`. The folder holds one save at a time, and whatever else the user keeps there."""

import errno
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from apiserver.model.input.fields import InputError
from emulator.saving.pages import is_own_page
from emulator.saving.record import (
    FINGERPRINT,
    FORMAT_VERSION,
    RECORD,
    REPORT,
    RESULT,
    Record,
    digest_of,
    is_plain_folder,
    read_record,
)
from emulator.saving.transaction import drafting, finish_interrupted
from emulator.saving.unrecorded import inferred_record

Files = Mapping[str, Iterable[bytes]]  # by path within the folder, as in `pods.csv` or `two-level/pods.csv`

_RESULT_OPENING = b'{\n  "format": '


def check_folder(folder: Path, names: Collection[str], inputs: Collection[Path] = ()) -> None:
    """Raise InputError unless files of these names can be saved without harm to the run's `inputs`."""
    finish_interrupted(folder)
    with drafting(folder):
        removals = _removals(folder, names)
    root, real_inputs = folder.resolve(), {path.resolve() for path in inputs}
    if root in real_inputs:
        raise InputError(f"{folder}: this run reads every file in this folder. Save to another folder")
    if lost := next((name for name in removals if root / name in real_inputs), None):
        raise InputError(f"{folder / lost}: is an input of this run, and saving would replace it. Use another folder")


def save_files(folder: Path, files: Files, runs: Collection[str] = ()) -> None:
    """Replace the earlier save with these files, all or none. `runs` names the folders of a sweep that are to stay."""
    finish_interrupted(folder)
    with drafting(folder) as draft:
        records = {"": Record(FORMAT_VERSION, runs=list(runs))}
        for path, chunks in files.items():
            place, _, name = path.rpartition("/")
            records.setdefault(place, Record(FORMAT_VERSION)).files[name] = digest = draft.write(path, chunks)
            if place and name == RESULT:
                records[""].variants[place] = digest
        for place, record in records.items():
            draft.write(str(Path(place, RECORD)), [record.encoded()])
        removals = _removals(folder, files, runs)
        is_saved_again = RESULT in removals and removals[RESULT] == records[""].files.get(RESULT)
        if REPORT not in files and (is_saved_again or removals.keys() == {REPORT}):
            removals.pop(REPORT, None)  # the report shows this same result, or results that are saved elsewhere
        draft.commit(removals)


def add_runs(folder: Path, runs: Iterable[str]) -> list[str]:
    """Record that a sweep will save runs in these folders. Return them together with the folders of earlier sweeps."""
    with drafting(folder) as draft:
        record = _record_of(folder)
        record = replace(record, runs=list(dict.fromkeys([*record.runs, *runs])))
        draft.write(RECORD, [record.encoded()])
        draft.commit_one(RECORD)
    return record.runs


def holds_a_save(folder: Path) -> bool:
    return bool(_earlier_save(folder, ()).keys() - {RECORD, REPORT})


def check_page(path: Path) -> None:
    """Raise InputError if saving a report at `path` would replace a file of the user's."""
    with drafting(path.parent):
        _refuse_other_page(path)


def save_page(path: Path, page: bytes) -> None:
    with drafting(path.parent) as draft:
        draft.write(path.name, [page])
        _refuse_other_page(path)
        draft.commit_one(path.name)


def _refuse_other_page(path: Path) -> None:
    if os.path.lexists(path) and not is_own_page(path):
        raise InputError(f"{path}: {_what_it_is(path, False)}. Move it away, or give --out another name")


def _removals(folder: Path, names: Collection[str], runs: Collection[str] = ()) -> dict[str, str]:
    """Return the files that a save of `names` removes or replaces, with their digests."""
    places = dict.fromkeys(name.rpartition("/")[0] for name in names)
    removals = _earlier_save(folder, runs)
    for place in filter(None, places):
        for step in (Path(place), *Path(place).parents[:-1]):
            if os.path.lexists(folder / step) and not is_plain_folder(folder, str(step)):
                raise InputError(f"{folder / step}: is a file or a link, and a folder of that name is needed")
        if (folder / place).is_dir():
            removals |= _within(place, _own_files(folder / place, _record_of(folder / place)))
    for name in (*names, *(str(Path(place, RECORD)) for place in places)):
        if name not in removals and os.path.lexists(path := folder / name):
            cause = _what_it_is(path, path.name in _record_of(path.parent).files)
            raise InputError(f"{path}: {cause}. Move it away, or save to another folder")
    for path in {folder / place for place in (*places, *(name.rpartition("/")[0] for name in removals))}:
        if path.is_dir() and not os.access(path, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    return removals


def _earlier_save(folder: Path, kept_runs: Collection[str]) -> dict[str, str]:
    """Return the files of the folder's earlier save that are still schedlab's, with their digests."""
    record = _record_of(folder)
    files = _own_files(folder, record)
    for place, inner in _parts(folder, record, set(kept_runs)):
        files |= _within(place, _own_files(folder / place, inner))
    return files


def _parts(folder: Path, record: Record, kept_runs: Collection[str]) -> Iterator[tuple[str, Record]]:
    """Yield the subfolders of a comparison or sweep, except those that a later command has saved into directly."""
    for place in (*record.variants, *record.runs):
        if place not in kept_runs and is_plain_folder(folder, place):
            files = (inner := _record_of(folder / place)).files
            if files.get(RESULT) == record.variants[place] if place in record.variants else FINGERPRINT in files:
                yield place, inner


def _own_files(folder: Path, record: Record) -> dict[str, str]:
    found = {name: digest for name in (*record.files, RECORD) if (digest := digest_of(folder / name))}
    own = {name: digest for name, digest in found.items() if name == RECORD or digest == record.files[name]}
    if RESULT in found.keys() - own.keys() and _is_cut_off(folder / RESULT):
        own[RESULT] = found[RESULT]
    # `schedlab report` may have written the report again since the save.
    if REPORT not in own and is_own_page(folder / REPORT) and (digest := digest_of(folder / REPORT)):
        own[REPORT] = digest
    return own


def _is_cut_off(result: Path) -> bool:
    """Return whether the file is only the first part of a result, as a failed copy leaves it. That is of no use."""
    data = result.read_bytes()
    return (
        _RESULT_OPENING.startswith(data[: len(_RESULT_OPENING)])
        and b"\n}" not in data
        and not data.rstrip().endswith(b"}")
    )


def _record_of(folder: Path) -> Record:
    return read_record(folder) or inferred_record(folder)


def _within(place: str, files: dict[str, str]) -> dict[str, str]:
    return {f"{place}/{name}": digest for name, digest in files.items()}


def _what_it_is(path: Path, was_saved: bool) -> str:
    if path.is_symlink() or path.is_dir():
        return f"is a {'link' if path.is_symlink() else 'folder'}, and a file of that name is needed"
    if was_saved:
        return "has been changed since schedlab saved it, and would be replaced"
    return "would be replaced, but schedlab did not write it, or it has been changed since"
