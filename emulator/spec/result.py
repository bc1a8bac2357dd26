"""A run's result: its figures, which are the JSON that is printed, and its files."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any, cast

from msgspec import DecodeError
from yaml import YAMLError

from apiserver.model.input.fields import InputError
from apiserver.model.input.text_files import read_text
from apiserver.model.objects import Obj
from emulator.saving.folder import save_files
from emulator.saving.record import RESULT, read_record
from emulator.saving.sharing import Shareable
from emulator.saving.transaction import finish_interrupted
from emulator.saving.unrecorded import tables_in

FORMAT_VERSION = 1

FIELDS = (
    *("format", "seed", "clock", "model", "simulatedSeconds", "cooldownSeconds", "wallSeconds", "endedBy"),
    *("incomplete", "lag"),
    *("bottleneck", "meanPodWaitSeconds", "lowerBounds"),
    *("digest", "throughput", "pods", "conflicts", "utilization", "usage", "schedulers", "workloads"),
    *("nodeHours", "cost", "unservedSeconds", "autoscaling"),
    *("placement", "fairness", "deadlocks", "gangs", "queues", "faults", "invariants", "notes", "expect"),
)
TABLES = {
    "pods": (
        *("namespace", "name", "workload", "job", "scheduler", "node"),
        *("created", "bound", "started", "finished", "phase", "reason"),
    ),
    "conflicts": ("time", "kind", "node", "pod", "scheduler", "winner", "view_age"),
    "containers": (
        *("namespace", "pod", "container", "restarts", "usage_usec", "nr_periods", "nr_throttled", "throttled_usec"),
        *("memory_peak", "burst_ms", "burst_p99_ms"),
    ),
}
FILES = (  # all that a run may save
    *(RESULT, "scenario.yaml", "objects.json", "events.jsonl", "clash.json"),
    *(f"{name}.csv" for name in (*TABLES, "series", "starts", "heat", "autoscaling")),
)

_ALWAYS_THERE = ("clock", "simulatedSeconds", "pods", "conflicts", "utilization", "schedulers", "workloads")
_SUFFIXES = (".csv", ".json", ".jsonl", ".yaml")


class Figures(dict[str, Any]):
    """A dict whose keys also read as attributes: `result.conflicts.atKubelet`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return Figures(self[name]) if type(self[name]) is dict else self[name]


class Result(Figures):
    """The figures of a run, with its tables, objects and events."""

    def __init__(self, figures: Obj, files: Mapping[str, bytes | Path]) -> None:
        super().__init__(figures)
        self.files = dict(files)  # by name: gzipped, or saved at a path

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Result":
        """What `save` wrote. Raises InputError."""
        finish_interrupted(folder := Path(folder))
        figures = read_saved(folder / RESULT, FORMAT_VERSION, _ALWAYS_THERE)
        record = read_record(folder)
        paths = (folder / name for name in (record.files if record else tables_in(folder)) if name != RESULT)
        return cls(figures, {path.name: path for path in paths if path.suffix in _SUFFIXES and path.is_file()})

    @property
    def broken(self) -> list[str]:
        """Each invariant and `expect` line that did not hold."""
        missed = [f"{line['line']} (found {line['found']})" for line in self.get("expect", ()) if not line["held"]]
        return [f"invariant: {text}" for text in self["invariants"]["violations"]] + [f"expect: {t}" for t in missed]

    def to_json(self) -> str:
        return json.dumps(self, indent=2)

    def table(self, name: str) -> Iterator[dict[str, str]]:
        """The rows of one of the CSV files, such as `pods`."""
        with self.open(f"{name}.csv") as file:
            yield from csv.DictReader(file)

    def objects(self) -> list[Obj]:
        """Everything that the API server held at the end."""
        with self.open("objects.json") as file:
            items: list[Obj] = json.load(file)["items"]
        return items

    def events(self) -> Iterator[Obj]:
        with self.open("events.jsonl") as file:
            yield from map(json.loads, file)

    def save(self, folder: str | PathLike[str]) -> None:
        """Takes the place of an earlier save, all or nothing. Raises InputError if another file has a name it needs."""
        try:
            save_files(Path(folder), self.to_share()[1])
        except (DecodeError, YAMLError) as error:
            raise InputError(f"the files of this result are not as schedlab saved them: {error}") from None

    def to_share(self) -> tuple["Result", dict[str, Iterable[bytes]]]:
        """The result as a report may show it, and the files to save. Neither holds what may be confidential."""
        shareable = Shareable(self.files, self._open_bytes)
        shown = Result(shareable.figures(self), self.files)
        return shown, {**shareable.files(), RESULT: [f"{shown.to_json()}\n".encode()]}

    def open(self, name: str) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._open_bytes(name), encoding="utf-8-sig", newline="")

    def _open_bytes(self, name: str) -> IO[bytes]:
        source = self.files[name]
        return source.open("rb") if isinstance(source, Path) else cast(IO[bytes], gzip.open(io.BytesIO(source)))


def read_saved(path: Path, newest_format: int, required: Sequence[str]) -> Obj:
    """A JSON file that schedlab wrote, with its `format`."""
    try:
        saved = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    if not isinstance(saved, dict) or type(saved.get("format")) is not int:
        raise InputError(f"{path}: was not written by schedlab: it has no `format`")
    if saved["format"] > newest_format:
        raise InputError(
            f"{path}: has format {saved['format']}, and this release reads {newest_format}. Upgrade schedlab"
        )
    if absent := [name for name in required if name not in saved]:
        raise InputError(f"{path}: lacks `{absent[0]}`")
    return saved
