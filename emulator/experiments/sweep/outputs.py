"""The files that a sweep leaves beside its runs."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from emulator.addons.built_in import BUILT_IN
from emulator.experiments.sweep.archive import POINT
from emulator.experiments.sweep.csv_files import differences_table, means_table, runs_table
from emulator.experiments.sweep.run import Run, played
from emulator.experiments.sweep.study import Study
from emulator.report.page import render_page
from emulator.report.sweep.report import sweep_report
from emulator.saving.csv_text import csv_rows
from emulator.saving.folder import add_runs, check_folder, save_files
from emulator.saving.pages import signed
from emulator.saving.record import FINGERPRINT, REPORT, SWEEP
from emulator.spec.result import FILES

TABLES = {"sweep.csv": runs_table, "summary.csv": means_table, "differences.csv": differences_table}


def prepare_sweep(folder: Path, study: Study, inputs: Collection[Path]) -> list[str]:
    """Check that the sweep can be saved in the folder, and return the run folders that only earlier sweeps have."""
    planned = dict.fromkeys(Run(point, seed).folder for point in study.points for seed in study.seeds)
    begun = {point.folder for point in study.points if os.path.lexists(folder / point.folder)}
    of_runs = [
        f"{run}/{name}" for run in planned if run.split("/")[0] in begun for name in (*FILES, POINT, FINGERPRINT)
    ]
    check_folder(folder, [SWEEP, *TABLES, REPORT, *of_runs], inputs)
    return [run for run in add_runs(folder, planned) if run not in planned]


def save_sweep(folder: Path, study: Study, runs: list[Run], report: str, reusable: Collection[str] = ()) -> None:
    """Save the sweep's tables and report. Of earlier sweeps' runs, only those in `runs` or in `reusable` stay."""
    sweep, axes = played(study, runs), [axis.name for axis in study.axes]
    sections = sweep_report(sweep, folder, BUILT_IN.meters)
    files = {
        SWEEP: [f"{json.dumps(sweep.to_json(), indent=1)}\n".encode()],
        **{name: [csv_rows(table(axes, runs))] for name, table in TABLES.items()},
        report: [signed(render_page(study.title, sections))],
    }
    save_files(folder, files, [*(run.folder for run in runs if run.result is not None), *reusable])
