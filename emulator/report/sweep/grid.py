"""A sweep that has been played, as sweep.json holds it, and the points of its grid."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from apiserver.model.objects import Obj
from emulator.report.sweep.curves import Chart, drawn_figures

FORMAT_VERSION = 1  # of sweep.json

_UNFIT_FOR_A_FOLDER = re.compile(r"(?:[^A-Za-z0-9.-]|(?<![0-9])\.|\.(?![0-9]))+")
_LONGEST_FOLDER = 120


class GridPoint(NamedTuple):
    """A value on each axis, with the runs that had those values."""

    set: Obj
    folder: str
    runs: list[Obj]  # each has the point's folder under `point`

    @property
    def results(self) -> dict[int, Obj]:
        """The results of the runs that did not fail, by seed."""
        return {run["seed"]: run["result"] for run in self.runs if run.get("result")}


@dataclass(frozen=True)
class PlayedSweep:
    """All that the printed tables and the report are made from."""

    title: str
    description: str
    axes: Sequence[str]
    figures: Sequence[str]  # the table's columns; empty means the usual ones
    compares: bool  # the table has a column for each point, as `compare --seeds` prints it
    charts: Sequence[Chart]
    runs: list[Obj]  # {set, seed, result}, point by point

    @classmethod
    def from_json(cls, saved: Obj) -> Self:
        """Read sweep.json. That of an earlier release has only a title, charts and runs."""
        charts, runs = [Chart(**chart) for chart in saved["charts"]], saved["runs"]
        if not runs:
            raise ValueError("the sweep has no runs")
        axes = saved.get("axes") or list(dict.fromkeys(axis for run in runs for axis in run["set"]))
        figures = saved.get("figures") or drawn_figures(charts)
        return cls(
            saved["title"], saved.get("description", ""), axes, figures, bool(saved.get("compares")), charts, runs
        )

    def to_json(self) -> Obj:
        about = {key: getattr(self, key) for key in ("title", "description", "axes", "figures", "compares")}
        return {"format": FORMAT_VERSION, **about, "charts": list(map(asdict, self.charts)), "runs": self.runs}

    @cached_property
    def seeds(self) -> list[int]:
        return list(dict.fromkeys(run["seed"] for run in self.runs))

    @cached_property
    def results(self) -> list[Obj]:
        return [run["result"] for run in self.runs if run.get("result")]

    @cached_property
    def points(self) -> list[GridPoint]:
        grouped: dict[str, list[Obj]] = {}
        for run in self.runs:
            grouped.setdefault(json.dumps(run["set"]), []).append(run)
        folders = point_folders(runs[0]["set"] for runs in grouped.values())
        return [
            GridPoint(runs[0]["set"], folder, [run | {"point": folder} for run in runs])
            for folder, runs in zip(folders, grouped.values(), strict=True)
        ]


def label(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def point_folders(points: Iterable[Obj]) -> list[str]:
    """Name a folder after each point's values. The names differ even where the file system ignores case."""
    folders: dict[str, str] = {}
    for place, values in enumerate(points):
        words = (_UNFIT_FOR_A_FOLDER.sub("-", label(value)).strip("-") for value in values.values())
        folder = "_".join(words)[:_LONGEST_FOLDER] or "base"
        if folder.lower() in folders:
            folder += f"~{place}"
        folders[folder.lower()] = folder
    return list(folders.values())


def run_folder(point: str, seed: int) -> str:
    return f"{point}/seed-{seed:d}"
