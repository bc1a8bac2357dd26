"""A save replaces only what schedlab wrote, is all or nothing, and leaves nothing stale."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import emulator
from emulator import InputError, Result, RunError
from emulator.cli.app import app
from emulator.report import page
from emulator.saving.record import RECORD
from emulator.spec.result import FILES
from tests.support.emulator.folders import SMALL, as_released, command, contents, refused, results_in, sweep
from tests.support.emulator.folders import here as here


@pytest.mark.parametrize("name", [*FILES, "report.html"])
def test_a_file_of_the_users_is_refused_before_the_run(name):
    Path(name).write_text("mine")
    refused("run s.json --out .", f"^{name}: ")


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


def test_a_file_that_appears_during_the_run_is_kept(monkeypatch):
    monkeypatch.setattr(page, "_plotly", lambda: Path("pods.csv").write_text("mine") * "")
    with pytest.raises(RunError, match=r"pods\.csv"):
        command("run s.json --out .")
    assert contents().keys() == {"s.json", "pods.csv"}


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
