"""A run's result: its figures, which are the JSON that is printed, and its files."""

import csv
import gzip
import io
import json
import shutil
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from apiserver.model.objects import Obj

FORMAT_VERSION = 1

FIELDS = (
    *("format", "seed", "clock", "model", "simulatedSeconds", "wallSeconds", "endedBy", "incomplete", "lag"),
    *("digest", "throughput", "pods", "conflicts", "utilization", "usage", "schedulers", "workloads"),
    *("invariants", "notes", "expect"),
)
TABLES = {
    "pods": (
        *("namespace", "name", "workload", "job", "scheduler", "node"),
        *("created", "bound", "started", "finished", "phase", "reason"),
    ),
    "conflicts": ("time", "kind", "node", "pod", "scheduler", "winner", "view_age"),
}


class Figures(dict[str, Any]):
    """A dict whose keys also read as attributes: `result.conflicts.atKubelet`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return Figures(self[name]) if type(self[name]) is dict else self[name]


class Result(Figures):
    def __init__(self, figures: Obj, files: dict[str, bytes]) -> None:
        super().__init__(figures)
        self.files = files  # gzipped, by name

    @property
    def broken(self) -> list[str]:
        """Each invariant and `expect` line that did not hold."""
        missed = [f"{line['line']} (found {line['found']})" for line in self.get("expect", ()) if not line["held"]]
        return [f"invariant: {text}" for text in self["invariants"]["violations"]] + [f"expect: {t}" for t in missed]

    def to_json(self) -> str:
        return json.dumps(self, indent=2)

    def table(self, name: str) -> Iterator[dict[str, str]]:
        """The rows of `pods`, `conflicts` or `series`."""
        return csv.DictReader(io.TextIOWrapper(self._open(f"{name}.csv"), encoding="utf-8", newline=""))

    def objects(self) -> list[Obj]:
        """Everything that the API server held at the end."""
        items: list[Obj] = json.load(self._open("objects.json"))["items"]
        return items

    def events(self) -> Iterator[Obj]:
        return map(json.loads, self._open("events.jsonl"))

    def save(self, folder: str | PathLike[str]) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name in self.files:
            with Path(folder, name).open("wb") as file:
                shutil.copyfileobj(self._open(name), file)
        # Last, so that a folder with a result is whole.
        Path(folder, "result.json").write_text(self.to_json() + "\n", encoding="utf-8")

    def _open(self, name: str) -> gzip.GzipFile:
        return gzip.GzipFile(fileobj=io.BytesIO(self.files[name]))
