"""Reads what `--out` saved, and lays it out as one report."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from apiserver.model.input.fields import InputError
from apiserver.model.objects import Obj
from emulator.measure.meter import Meters
from emulator.report.earlier import with_bounds_marked
from emulator.report.page import Section
from emulator.report.run import DrawSection
from emulator.report.runs import sections_of
from emulator.report.sweep.grid import FORMAT_VERSION, PlayedSweep
from emulator.report.sweep.report import sweep_report
from emulator.saving.messages import MessageFilter
from emulator.saving.record import RESULT, SWEEP, read_record
from emulator.saving.sharing import shareable_figures
from emulator.saving.transaction import finish_interrupted
from emulator.spec.result import Result, read_saved
from schedulers.concurrency import MODELS

MAX_RUNS = 40


def sections_from(folders: list[Path], meters: Meters, more: Sequence[DrawSection]) -> list[Section]:
    folders = list(dict.fromkeys(folder.parent if folder.is_file() else folder for folder in folders))
    for folder in folders:
        finish_interrupted(folder)
    sweeps = [folder for folder in folders if _holds(folder, SWEEP)]
    runs = [run for folder in folders if folder not in sweeps for run in runs_in(folder)]
    if len(runs) > MAX_RUNS:
        raise InputError(f"{len(runs)} runs are past the limit of {MAX_RUNS} side by side. Use `schedlab sweep`")
    with _read_from(folders):
        sections = sections_of(_named({folder: _loaded(folder) for folder in runs}), meters, more) if runs else []
        for folder in sweeps:
            drawn = sweep_report(_loaded_sweep(folder), folder, meters)
            # The sweep's runs are read only when the page is rendered.
            drawn = [replace(each, swept=each.swept and _read_from([folder])(each.swept)) for each in drawn]
            named = [replace(each, title=f"{folder}: {each.title}", sweep=f"{folder}/") for each in drawn]
            sections += drawn if len(folders) == 1 else named
    return sections


@contextmanager
def _read_from(folders: list[Path]) -> Iterator[None]:
    """Turn the errors that damaged files cause into an InputError."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, csv.Error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{', '.join(map(str, folders))}: the files are not as schedlab saved them: {cause}") from None


def _loaded(folder: Path) -> Result:
    result = Result.load(folder)
    return Result(_to_show(result), result.files)


def _loaded_sweep(folder: Path) -> PlayedSweep:
    saved = read_saved(folder / SWEEP, FORMAT_VERSION, ("title", "charts", "runs"))
    runs = [run | {"result": run.get("result") and _to_show(run["result"])} for run in saved["runs"]]
    return PlayedSweep.from_json(saved | {"runs": runs})


def _to_show(figures: Obj) -> Obj:
    """Mark bounds, and withhold confidential values. An earlier release saved all that an `expect` line found."""
    return shareable_figures(with_bounds_marked(figures), MessageFilter(()))


def _holds(folder: Path, name: str) -> bool:
    """Return whether schedlab saved the file. A file that the folder's record does not list is the user's."""
    record = read_record(folder)
    return (folder / name).is_file() and (record is None or name in record.files)


def runs_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if _holds(folder, RESULT):
        return [folder]
    if (record := read_record(folder)) and (runs := [folder / name for name in record.variants]):
        return [run for run in runs if run.is_dir()] or runs
    order = {model: index for index, model in enumerate(MODELS)}
    runs = sorted((path.parent for path in folder.glob("*/result.json")), key=lambda p: (order.get(p.name, 99), p))
    if not runs:
        raise InputError(f"{folder}: holds no result.json or sweep.json. Save a run there with --out")
    return runs


def _named(results: dict[Path, Result]) -> dict[str, Result]:
    """Key the results by their folders' names, or by the whole path where two folders share a name."""
    uses = Counter(folder.resolve().name for folder in results)
    names = {folder: name if uses[name := folder.resolve().name] == 1 else str(folder) for folder in results}
    return {names[folder]: result for folder, result in results.items()}
