"""Saves to folders, and reads what they hold."""

import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from emulator import InputError
from emulator.cli.app import app
from emulator.experiments.sweep.archive import Archive
from emulator.experiments.sweep.outputs import prepare_sweep, save_sweep
from emulator.experiments.sweep.run import is_reusable, run_study
from emulator.experiments.sweep.study import plan_study
from emulator.report import page
from emulator.runtime.executor import in_turn
from emulator.runtime.virtual import side_by_side
from emulator.saving.record import RECORD

SMALL = {"nodes": [{"name": "n", "capacity": {"cpu": 4}}], "workloads": [{"name": "w", "duration": "1s"}]}


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def results_in(folder):
    return sorted(str(path.parent.relative_to(folder)) for path in Path(folder).rglob("result.json"))


def refused(line, naming):
    before = contents()
    with pytest.raises(InputError, match=naming):
        command(line)
    assert contents() == before


def sweep(*vary, seeds=1, overrides=()):
    study, archive = plan_study("s.json", vary, seeds, overrides), Archive(Path("o"))
    earlier = prepare_sweep(archive.folder, study, ())
    runs = run_study(study, in_turn, archive)
    reusable = [each for each in earlier if is_reusable(study, archive, each, "virtual")]
    save_sweep(archive.folder, study, runs, "report.html", reusable)
    return [run.resumed for run in runs]


def as_released(folder):
    """Format 1 as it was first released: no records, no point.json, and no digest in a report."""
    for path in [*Path(folder).rglob(RECORD), *Path(folder).rglob("point.json")]:
        path.unlink()
    for path in Path(folder).rglob("report.html"):
        path.write_bytes(path.read_bytes().partition(b"\n<!-- schedlab")[0])
    for path in Path(folder).rglob("*"):
        os.utime(path, (1e9, 1e9))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Commands run in this process, and their reports lack the megabytes of the chart library."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "_plotly", lambda: "")
    monkeypatch.setattr(side_by_side, "CAN_FORK", False)
    monkeypatch.setattr("emulator.runtime.virtual.collector.collect_rarely_from_now_on", lambda: None)
    Path("s.json").write_text(json.dumps(SMALL))
