"""Sweeps as commands, on Ray, and as the built-in experiments define them."""

import json

import pytest

import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.experiments.sweep.figures import unknown_figures
from emulator.experiments.sweep.study import plan_study
from emulator.report.sweep.sections import sweep_sections
from emulator.scenario.examples import built_in, summary_of
from emulator.scenario.loading import sweep_section
from schedulers.concurrency import MODELS
from tests.support.commands import schedlab
from tests.support.emulator.sweeps import SMALL


def test_a_path_that_does_not_exist_is_exit_2_and_nothing_is_written(tmp_path):
    done = schedlab("sweep", "race", "--vary", "schedulers.slow.thinktime=1s,2s", "--out", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean thinkTime?" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", [name for name in built_in() if sweep_section(name).given])
@pytest.mark.filterwarnings("ignore:.*is not before the run's end")
def test_every_point_of_a_built_in_experiment_loads_and_its_charts_name_real_figures(name):
    study = plan_study(name)
    assert study.charts
    assert study.warnings == []
    result = emulator.run(name, overrides=["duration=2s", "expect=null"])
    assert unknown_figures(study.figures, [result]) == []
    # With this one result at every point, each chart is flat, so the findings keep the order of the charts.
    runs = [{"set": point.set, "seed": 1, "result": result} for point in study.points]
    findings, curves, _ = sweep_sections(runs, study.charts, BUILT_IN.meters, study.description)
    assert findings.caption.startswith(summary_of(built_in()[name]))
    chart = next(each for each in study.charts if findings.findings[0].text.startswith(each.title))
    assert curves.charts[0]["layout"]["title"]["text"].startswith(chart.title[:20])
    assert " throughout" in findings.findings[0].text


def test_on_ray_a_failed_run_spoils_no_other_and_results_are_those_of_single_runs(tmp_path):
    (tmp_path / "brittle.py").write_text(
        "import os\n"
        "from schedulers.engines.omega.engine import OmegaEngine\n"
        "class Raises(OmegaEngine):\n"
        "    async def decide(self, view): raise ValueError('no luck')\n"
        "class Dies(OmegaEngine):\n"
        "    async def decide(self, view): os._exit(1)\n"
    )
    (tmp_path / "small.json").write_text(json.dumps(SMALL))
    engines = "schedulers.batch.engine=brittle:Raises,brittle:Dies,omega"
    done = schedlab("sweep", "small.json", "--vary", engines, "--seed", 7, "--out", "out", "-o", "json", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    raised, died, sound = json.loads(done.stdout)
    assert "no luck" in raised["error"]
    assert died["result"] is None
    assert (sound["set"], sound["seed"]) == ({"schedulers.batch.engine": "omega"}, 7)
    assert sound["result"]["digest"] == emulator.run(SMALL, seed=7).digest
    assert "2 of 3 runs failed" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_compare_with_seeds_gives_each_model_its_runs_and_then_resumes_into_a_table(tmp_path):
    command = ("compare", "race", "--seeds", 2, "--out", tmp_path)
    results = json.loads(schedlab(*command, "-o", "json").stdout)
    assert {model: [each["seed"] for each in runs] for model, runs in results.items()} == {m: [1, 2] for m in MODELS}
    again = schedlab(*command)
    assert "10 of 10 runs" in again.stderr
    assert "mean ± 95% interval, seeds 1 to 2" in again.stdout
