"""A run's result: its figures, which are the JSON that is printed, and its files."""

import csv
import gzip
import io
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from apiserver.model.fields import InputError
from apiserver.model.objects import Obj
from apiserver.model.text_files import read_text

FORMAT_VERSION = 1

FIELDS = (
    *("format", "seed", "clock", "model", "simulatedSeconds", "cooldownSeconds", "wallSeconds", "endedBy"),
    *("incomplete", "lag"),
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

_ALWAYS_THERE = ("clock", "simulatedSeconds", "pods", "conflicts", "utilization", "schedulers", "workloads")
_SUFFIXES = (".csv", ".json", ".jsonl", ".yaml")


class Figures(dict[str, Any]):
    """A dict whose keys also read as attributes: `result.conflicts.atKubelet`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return Figures(self[name]) if type(self[name]) is dict else self[name]


class Result(Figures):
    def __init__(self, figures: Obj, files: Mapping[str, bytes | Path]) -> None:
        super().__init__(figures)
        self.files = dict(files)  # by name: gzipped, or saved at a path

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Result":
        """What `save` wrote. Raises InputError."""
        figures = read_saved(Path(folder, "result.json"), FORMAT_VERSION, _ALWAYS_THERE)
        others = (path for path in Path(folder).iterdir() if path.suffix in _SUFFIXES and path.name != "result.json")
        return cls(figures, {path.name: path for path in others})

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
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, source in self.files.items():
            if not (isinstance(source, Path) and source.resolve() == Path(folder, name).resolve()):
                with self.open(name) as contents, Path(folder, name).open("w", encoding="utf-8", newline="") as file:
                    shutil.copyfileobj(contents, file)
        # Last, so that a folder with a result is whole.
        Path(folder, "result.json").write_text(self.to_json() + "\n", encoding="utf-8")

    def open(self, name: str) -> io.TextIOWrapper:
        source = self.files[name]
        stream = source.open("rb") if isinstance(source, Path) else gzip.GzipFile(fileobj=io.BytesIO(source))
        return io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")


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
