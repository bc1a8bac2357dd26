"""What a report draws and says, read from its sections without a browser."""

import pytest

import emulator
from emulator.addons.built_in import BUILT_IN
from emulator.report.charts import pens
from emulator.report.conflicts import who_lost
from emulator.report.findings.ranking import findings
from emulator.report.run import Run
from emulator.report.runs import sections_of
from emulator.report.sweep.curves import Chart, as_numbers
from emulator.report.sweep.sections import sweep_sections
from emulator.spec.result import Result
from schedulers.concurrency import MODELS
from tests.support.builders import pod
from tests.support.many_pods import table as saved_table

WAIT, LEFT = "workloads.w.wait.mean", "workloads.w.neverStarted"
COLOURS = {model: pen.colour for model, pen in zip(MODELS, pens(MODELS), strict=True)}


def run(settings, wait, model="shared-state", left=0, seed=1, notes=(), busyness=0.0):
    result = {
        "model": model,
        "lag": {"mean": 0},
        "notes": list(notes),
        "invariants": {"violations": []},
        "workloads": {"w": {"jobs": 100, "neverStarted": left, "wait": {"mean": wait}}},
        "schedulers": {"s": {"busyness": busyness}},
    }
    return {"set": settings, "seed": seed, "result": result}


def report(runs, y=WAIT, **chart):
    said, curves, figures = sweep_sections(runs, [Chart("Wait", "x", y, "mean (s)", **chart)], BUILT_IN.meters)
    return "\n".join(each.text for each in said.findings), curves.charts, figures.tables


def named(figure):
    return {trace["name"]: trace for trace in figure["data"]}  # a curve comes after its band


def test_a_curve_has_the_colour_of_its_runs_model_whatever_its_case_is_called():
    cases = {"single-path": "monolithic", "multi-path": "monolithic", "offers": "two-level"}
    _, (figure,), _ = report([run({"case": case, "x": x}, 1, model) for case, model in cases.items() for x in (1, 2)])
    lines = {case: named(figure)[case]["line"] for case in cases}
    assert {case: line["color"] for case, line in lines.items()} == {case: COLOURS[cases[case]] for case in cases}
    assert lines["single-path"]["dash"] != lines["multi-path"]["dash"]


def test_bars_by_model_tell_their_series_apart_by_pattern():
    runs = [run({"x": model, "on": on}, 1, model) for model in MODELS[:2] for on in ("with", "without")]
    _, (figure,), _ = report(runs)
    first, second = (trace["marker"] for trace in figure["data"])
    assert first["color"] == second["color"] == [COLOURS[model] for model in MODELS[:2]]
    assert first["pattern"] != second["pattern"]


def test_engines_under_one_model_get_colours_that_are_no_models():
    sections = sections_of(emulator.compare("race", engines=["kube", "omega"]), BUILT_IN.meters, BUILT_IN.sections)
    colours = set(next(each for each in sections if each.title == "Figures").tables[0].colours)
    assert len(colours - set(COLOURS.values())) == 2


def test_the_crossing_is_interpolated_in_the_order_of_the_numbers():
    said, _, _ = report([run({"x": x}, wait) for x, wait in (("100s", 300), ("1s", 3))], objective=30, log_x=True)
    assert "from 1s to 100s: from 3 s to 300 s. It passes 30 s at about 10 s (between 1s and 100s)." in said


def test_a_point_that_left_jobs_unstarted_is_marked_and_not_said_to_keep_the_objective():
    runs = [run({"x": x}, wait, left=left) for x, wait, left in ((1, 50, 40), (2, 20, 6), (4, 3, 5))]
    said, (figure,), (table,) = report(runs, objective=30, mark=LEFT, mark_share=0.05)
    assert "is past 30 s at 1, and is within it from 4 on" in said
    assert named(figure)["over 5% of jobs never started"]["x"] == [1, 2]
    assert table.rows == [["1", "50 s†"], ["2", "20 s†"], ["4", "3 s"]]


def test_a_surface_marks_its_cells_and_shades_them_by_ratio():
    runs = [run({"up": up, "x": x}, up * x, left=up * x // 100) for up in (1, 10) for x in (1, 10)]
    said, (figure,), _ = report(runs, surface="up", log_y=True, objective=30, mark=LEFT)
    (heat,) = figure["data"]
    assert (heat["z"], heat["text"]) == ([[0, 1], [1, 2]], [["1 s", "10 s"], ["10 s", "<b>100 s†</b>"]])
    assert "past 30 s at 1 of 4 points" in said


def test_the_band_of_a_share_ends_at_the_whole():
    runs = [run({"x": x}, 0, seed=seed, busyness=share) for x in (1, 2) for seed, share in enumerate((0.7, 0.9))]
    _, (figure,), _ = report(runs, y="schedulers.s.busyness")
    assert figure["data"][0]["y"] == [1, 1, 0, 0]


def test_a_zero_on_a_log_axis_gets_no_band_from_one_seed():
    _, (figure,), _ = report([run({"x": x}, wait) for x, wait in ((1, 0), (2, 4))], log_y=True)
    assert figure["data"][0]["y"] == [2, 4, 4, 2]


def test_a_mean_that_some_seeds_lack_says_so():
    _, _, (table,) = report([run({"x": 1}, wait, seed=seed) for seed, wait in enumerate((2, None))])
    assert table.rows == [["1", "2 s (of 1)"]]


def test_the_runs_notes_are_among_the_findings_once_for_each_kind():
    said, _, _ = report([run({"x": x}, 1, notes=[f"Deadlock from {x}.5 s."]) for x in (1, 2, 3)])
    assert said.count("Deadlock") == 1
    assert "At x 1, seed 1: Deadlock from 1.5 s. 2 more runs have such a note." in said


@pytest.mark.parametrize(("path", "numbers"), [("duration", [60, 300]), ("workloads.w.requests.cpu", [0.001, 0.005])])
def test_m_on_an_axis_is_minutes_but_for_a_resource(path, numbers):
    assert as_numbers(["1m", "5m"], path) == numbers


def test_a_single_job_is_spoken_of_in_the_singular(cluster):
    cluster.add(pod("p"))
    said = [each.text for each in findings({"run": cluster.result()})]
    assert "The only job from manifests or the API did not start." in said


def section(result, title):
    return next(each for each in sections_of({"run": result}, BUILT_IN.meters, ()) if each.title == title)


@pytest.fixture(scope="module")
def ten_workloads():
    """Each workload starts a second after the one before, and the last never does. There are 46 faults."""
    workloads = [{"name": f"w{n}", "requests": {"cpu": 99 if n == 9 else 1}} for n in range(10)]
    blips = [{"at": f"{20 + n}s", "kill": "node/n-0", "for": "100ms"} for n in range(45)]
    scenario = {
        "duration": "70s",
        "nodes": [{"name": "n", "count": 2, "capacity": {"cpu": 16}}],
        "schedulers": [{"name": "s", "thinkTime": {"task": "1s"}}],
        "workloads": workloads,
        "timeline": [{"at": "15s", "kill": "node/n-1"}, *blips],
    }
    return emulator.run(scenario)


def test_of_many_workloads_the_slowest_are_drawn_and_the_others_are_named(ten_workloads):
    starts = section(ten_workloads, "Time to start")
    assert [chart["layout"]["title"]["text"] for chart in starts.charts] == [f"w{n}" for n in range(2, 10)]
    assert starts.caption.endswith("the times of 2 others: w1 and w0.")
    assert "time to start, p99 (w0)" in [label for label, _ in section(ten_workloads, "Figures").tables[0].rows]
    _, curves, _ = sweep_sections([{"set": {}, "seed": 1, "result": ten_workloads}], [], BUILT_IN.meters)
    assert [chart["layout"]["title"]["text"][-2:] for chart in curves.charts[:3]] == ["w9", "w8", "w7"]
    assert "The 3 slowest workloads are drawn, and summary.csv has 7 others: w6, " in curves.caption


def test_of_many_faults_the_lasting_and_the_latest_are_marked(ten_workloads):
    over_time = section(ten_workloads, "Over time")
    assert [round(mark["x0"]) for mark in over_time.charts[0]["layout"]["shapes"]] == [15, *range(26, 65)]
    assert over_time.caption.startswith("Of 46 faults, a chart marks 40")


def test_the_map_of_conflicts_says_how_many_it_leaves_out(ten_workloads):
    rows = [{"scheduler": f"s-{n}", "winner": "s-0"} for n in range(1, 40)]
    result = Result(ten_workloads, ten_workloads.files | {"conflicts.csv": saved_table("conflicts", rows)})
    assert who_lost([Run("run", result, pens([None])[0])]).caption == (
        "run: of 40 replicas, these 32 had the most conflicts. Between them were 31 of the 39."
    )


def test_a_run_that_started_none_of_a_workloads_jobs_is_drawn_along_zero():
    results = emulator.compare("wide-job", engines=["kube", "slurm"], overrides=["duration=2m"])
    _, wide = next(
        section
        for section in sections_of(results, BUILT_IN.meters, BUILT_IN.sections)
        if section.title == "Time to start"
    ).charts
    assert {name: curve["y"][-1] for name, curve in named(wide).items()} == {"kube": 0, "slurm": 1}
