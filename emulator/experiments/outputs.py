"""The files that a sweep leaves beside its runs."""

import json
from dataclasses import asdict
from pathlib import Path

from emulator.experiments.study import Study
from emulator.experiments.sweep import Run
from emulator.experiments.sweep_csv import differences_table, means_table, runs_table
from emulator.report.sweep import FORMAT_VERSION, write_sweep_report


def save_sweep(folder: Path, study: Study, runs: list[Run], report: str) -> None:
    entries = [run.to_json() for run in runs]
    whole = {"format": FORMAT_VERSION, "title": study.title, "charts": list(map(asdict, study.charts)), "runs": entries}
    axes = [axis.name for axis in study.axes]
    (folder / "sweep.json").write_text(json.dumps(whole, indent=1) + "\n", encoding="utf-8")
    (folder / "sweep.csv").write_bytes(runs_table(axes, runs))
    (folder / "summary.csv").write_bytes(means_table(axes, runs))
    (folder / "differences.csv").write_bytes(differences_table(axes, runs))
    write_sweep_report(folder / report, study.title, entries, study.charts)
