"""A save replaces only what schedlab wrote, is all or nothing, and leaves nothing stale."""

import json
import os
import resource
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from typer.testing import CliRunner

import emulator
from emulator import InputError, Result, RunError
from emulator.cli.app import app
from emulator.experiments.sweep.archive import Archive
from emulator.experiments.sweep.outputs import prepare_sweep, save_sweep
from emulator.experiments.sweep.run import is_reusable, run_study
from emulator.experiments.sweep.study import plan_study
from emulator.report import page
from emulator.runtime.executor import in_turn
from emulator.runtime.virtual import side_by_side
from emulator.saving.record import RECORD
from emulator.spec.result import FILES
from schedulers.concurrency import MODELS
from tests.support.commands import SCHEDLAB, environment

SMALL = {"nodes": [{"name": "n", "capacity": {"cpu": 4}}], "workloads": [{"name": "w", "duration": "1s"}]}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Commands run in this process, and their reports lack the megabytes of the chart library."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "plotly_script", lambda: "")
    monkeypatch.setattr(side_by_side, "CAN_FORK", False)
    monkeypatch.setattr("emulator.runtime.system.collector.collect_rarely_from_now_on", lambda: None)
    Path("s.json").write_text(json.dumps(SMALL))


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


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


@pytest.mark.parametrize("name", [*FILES, "report.html"])
def test_a_file_of_the_users_is_refused_before_the_run(name):
    Path(name).write_text("mine")
    refused("run s.json --out .", f"^{name}: ")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("compare s.json --out o", "o/two-level/pods.csv"),
        ("compare s.json --out o", "o/two-level"),
        ("compare s.json --engines kube,omega --out o", "o/omega/result.json"),
        ("compare s.json --seeds 2 --out o", "o/monolithic/seed-2/scenario.yaml"),
        ("sweep s.json --seeds 1 --out o", "o/summary.csv"),
        ("sweep s.json --seeds 1 --out o", "o/base"),
        ("up s.json --out o", "o/objects.json"),
        ("report saved", "report.html"),
        ("report saved --out s.json", "s.json"),
    ],
)
def test_every_command_refuses_a_name_that_is_taken(line, name):
    emulator.run(SMALL).save("saved")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")
    refused(line, f"^{name}: ")


def test_links_and_folders_in_the_way_are_refused():
    result = emulator.run(SMALL)
    result.save("o")
    Path("o/pods.csv").rename("kept.csv")
    for make in (lambda path: path.symlink_to("../kept.csv"), lambda path: path.symlink_to("nowhere"), Path.mkdir):
        Path("o/pods.csv").unlink(missing_ok=True)
        make(Path("o/pods.csv"))
        with pytest.raises(InputError, match=r"^o/pods.csv: is a (link|folder)"):
            result.save("o")
    Path("c").mkdir()
    Path("c/monolithic").symlink_to("../o")
    refused("compare s.json --out c", "^c/monolithic: is a file or a link")


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("name", ["scenario.yaml", "pods.csv", "result.json", "report.html"])
def test_a_saved_file_that_was_edited_is_the_users(name, released):
    command("run s.json --out o")
    if released:
        as_released("o")
    with Path("o", name).open("a") as file:
        file.write("# mine\n")
    refused("run s.json --out o", "^o/.*changed since")


def test_the_inputs_of_a_run_outlast_it():
    command("run s.json --out o")
    scenario = Path("o/scenario.yaml").read_bytes()
    command("run o/scenario.yaml --out o")
    assert Path("o/scenario.yaml").read_bytes() == scenario
    refused("run o/scenario.yaml --seed 2 --out o", "scenario.yaml: is an input")
    refused("compare o/scenario.yaml --out o", "scenario.yaml: is an input")
    refused("run s.json --set nodes=[] --set manifests=o/objects.json --out o", "objects.json: is an input")


@pytest.mark.parametrize("released", [False, True])
def test_each_save_takes_the_place_of_the_last_and_leaves_the_users_files(released):
    command("run s.json --out o/own-run")
    for name in ("o/notes.csv", "o/two-level/notes.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    if released:
        as_released("o")
    users = contents("o")
    steps = [
        (lambda: command("compare s.json --out o"), sorted(MODELS)),
        (lambda: command("compare s.json --engines kube,omega --out o"), ["kube", "omega"]),
        (lambda: sweep(seeds=2), ["base/seed-1", "base/seed-2"]),
        (lambda: command("run s.json --out o"), ["."]),
        (lambda: command("run s.json --seed 2 --out o"), ["."]),
        (lambda: emulator.run(SMALL, seed=3).save("o"), ["."]),
    ]
    for save, expected in steps:
        save()
        assert results_in("o") == sorted([*expected, "own-run"])
        assert users.items() <= contents("o").items()
        if released:
            as_released("o")
    loaded = Result.load("o")
    assert (loaded.seed, set(loaded.files)) == (3, set(FILES) - {"result.json", "gpus.csv", "devices.csv"})
    assert names_in("o") - {RECORD} == {*loaded.files, "result.json", "own-run", "notes.csv", "two-level"}


def test_a_report_may_be_drawn_again_and_stays_beside_its_own_result():
    command("run s.json --out o")
    for _ in range(2):
        command("report o --out o")
    Result.load("o").save("o")
    assert Path("o/report.html").exists()
    Path("o/sweep.json").write_text("mine")
    assert command("report o").exit_code == command("run s.json --out o").exit_code == 0


def test_a_sweep_keeps_the_runs_that_it_could_reuse_and_no_others():
    assert sweep("latency.start=1s,2s", seeds=2) == [False] * 4
    assert sweep("latency.start=3s") == [False]
    assert sweep("latency.start=1s,2s,3s", seeds=2) == [True] * 5 + [False]
    assert sweep("latency.start=1s", overrides=["workloads.w.duration=2s"]) == [False]
    assert results_in("o") == ["1s/seed-1"]


def test_a_comparison_that_fails_leaves_the_earlier_one_whole():
    command("compare s.json --engines kube,omega --out o")
    before = contents("o")
    Path("bad.py").write_text(
        "from schedulers.engines.omega.engine import OmegaEngine\n"
        "class Bad(OmegaEngine):\n    async def decide(self, view): raise ValueError('no luck')\n"
    )
    done = CliRunner().invoke(app, ["compare", "s.json", "--engines", "kube,bad.py:Bad", "--out", "o"])
    assert (done.exit_code, "o keeps its earlier result" in done.stderr, "kube" in done.stdout) == (1, True, True)
    assert contents("o") == before


def test_on_a_full_disk_the_figures_are_printed_and_the_earlier_result_stays():
    command("run s.json --out o")
    before = contents("o")
    done = subprocess.run(
        [*SCHEDLAB, "run", "s.json", "--set=workloads.w.tasks=2100", "--set=nodes.n.count=20", "--out=o", "-o", "json"],
        capture_output=True,
        text=True,
        env=environment(PYTHONDONTWRITEBYTECODE="1"),  # the limit would leave cached bytecode cut short
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "--out: cannot save to o: File too large")
    assert json.loads(done.stdout)["pods"]["succeeded"] == 2100
    assert contents("o") == before


def test_a_file_that_appears_during_the_run_is_kept(monkeypatch):
    monkeypatch.setattr(page, "plotly_script", lambda: Path("pods.csv").write_text("mine") * "")
    with pytest.raises(RunError, match=r"pods\.csv"):
        command("run s.json --out .")
    assert contents().keys() == {"s.json", "pods.csv"}


def dies_at_step(step, work):
    """Whether a child process ended, with no clean-up, before its `step`th change to the file system."""
    if (child := os.fork()) == 0:
        steps = count()
        changes = ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
        sys.addaudithook(lambda event, _: os._exit(9) if event in changes and next(steps) == step else None)
        os.fsync = lambda _: None  # the machine stays up, and the test is quicker
        try:
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9


def test_after_a_kill_at_any_step_one_result_is_whole():
    results = [
        Result(each, {"pods.csv": each.files["pods.csv"]}) for each in (emulator.run(SMALL, seed=s) for s in (1, 2))
    ]
    tables, seen = {each.seed: list(each.table("pods")) for each in results}, []
    assert tables[1] != tables[2]
    for step in count():
        results[0].save("o")
        assert names_in("o") == {RECORD, "pods.csv", "result.json"}
        if not dies_at_step(step, lambda: results[1].save("o")):
            break
        if Path("o/result.json").exists():  # as a program sees it that knows nothing of schedlab
            assert (
                tables[json.loads(Path("o/result.json").read_text())["seed"]][0]["name"]
                in Path("o/pods.csv").read_text()
            )
        loaded = Result.load("o")
        assert list(loaded.table("pods")) == tables[loaded.seed]
        seen.append(loaded.seed)
    assert seen == sorted(seen)
    assert set(seen) == {1, 2}


def test_a_damaged_file_is_bad_input_to_a_save_and_no_matter_to_a_report():
    emulator.run(SMALL).save("o")
    Path("o/objects.json").write_text("{")
    with pytest.raises(InputError, match="not as schedlab saved them"):
        Result.load("o").save("copy")
    assert command("report o").exit_code == 0


def test_a_record_from_elsewhere_cannot_name_a_file_outside_its_folder():
    emulator.run(SMALL).save("o")
    Path("o", RECORD).write_text(json.dumps({"format": 1, "files": {"../s.json": ""}}))
    with pytest.raises(InputError, match="is damaged"):
        Result.load("o")
