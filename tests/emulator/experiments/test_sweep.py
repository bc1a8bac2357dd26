import csv
import json
import math

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.experiments.sweep.archive import Archive, fingerprint
from emulator.experiments.sweep.grid import parse_vary
from emulator.experiments.sweep.outputs import save_sweep
from emulator.experiments.sweep.run import run_study
from emulator.experiments.sweep.study import plan_study
from emulator.measure.headlines import headlines
from emulator.measure.statistics.intervals import interval
from emulator.report.sweep.crossings import crossings
from emulator.report.sweep.curves import curves_of
from emulator.runtime.executor import in_turn
from emulator.runtime.virtual.run import run_virtual
from tests.support.emulator.sweeps import SMALL

THINK = "schedulers.batch.thinkTime.job"


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (5, 2.776), (10, 2.262), (121, 1.980)])
def test_an_interval_is_as_wide_as_the_table_of_students_t_says(count, t):
    mean, half_width = interval(range(count))
    assert mean == (count - 1) / 2
    assert half_width == pytest.approx(t * math.sqrt((count + 1) / 12), rel=1e-3)


def test_commas_inside_a_value_do_not_split_it():
    axis = parse_vary("workloads.a.tasks={uniform: [1, 3]},4,'x,y'")
    assert axis.values == [{"uniform": [1, 3]}, 4, "x,y"]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        (["concurrency.modl=a"], r"^--vary concurrency.modl=a: .*Did you mean model\?"),
        (["schedulers.nobody.replicas=1,2"], "no entry is named 'nobody'"),
        (["schedulers.batch.replicas=1,0"], "^--vary schedulers.batch.replicas=0: .*at least 1"),
        (["schedulers.batch.replicas"], "expected PATH=A,B"),
        (["schedulers.batch.replicas=1,,2"], "a value is empty"),
        (["schedulers.batch.replicas=2,2"], "2 is given twice"),
        (["warmup=1s", "warmup=2s"], "is given twice"),
        (["seed=1,2"], "Use --seeds"),
        (["metadata.x=1,2"], "no effect on a run"),
        ([], "nothing to sweep"),
    ],
)
def test_a_bad_axis_is_refused_while_the_sweep_is_planned(vary, message):
    with pytest.raises(InputError, match=message):
        plan_study(SMALL, vary)


@pytest.mark.parametrize("written", ["1.10", "no", "010", "1e3", "'1.10'"])
@pytest.mark.parametrize("way", ["--vary", "vary", "set", "case"])
def test_a_name_that_looks_like_a_number_or_a_boolean_is_swept_as_it_was_written(tmp_path, way, written):
    path = "nodes.node.labels.version"
    section = {
        "--vary": "{}",
        "vary": f"{{vary: {{{path}: [{written}]}}}}",
        "set": f"{{set: {{nodes.node.labels: {{version: {written}}}}}}}",
        "case": f"{{vary: {{release: {{only: {{{path}: {written}}}}}}}}}",
    }[way]
    (file := tmp_path / "s.yaml").write_text(f"nodes: {json.dumps(SMALL['nodes'])}\nsweep: {section}\n")
    study = plan_study(file, [f"{path}={written}"] if way == "--vary" else [], 1)
    nodes = [request.body for request in study.load(study.points[0]).setup if request.resource == "nodes"]
    assert {node["metadata"]["labels"]["version"] for node in nodes} == {written.strip("'")}


def test_a_fault_in_a_sweeps_own_settings_is_named_by_its_line(tmp_path):
    (file := tmp_path / "s.yaml").write_text("sweep:\n  seeds: 2\n  set:\n    duration: soon\n")
    with pytest.raises(InputError, match=r"s\.yaml:4: sweep\.set\.duration: .*'soon' is not a duration"):
        plan_study(file)


def test_an_interrupted_sweep_resumes_with_the_runs_that_are_left(tmp_path):
    study, played = plan_study(SMALL, [f"{THINK}=1s,2s"], 2), []

    def play(scenario):
        played.append(scenario)
        if len(played) == 4:
            raise KeyboardInterrupt
        return run_virtual(scenario)

    with pytest.raises(KeyboardInterrupt):
        run_study(study, in_turn, Archive(tmp_path), play=play)
    runs = run_study(study, in_turn, Archive(tmp_path), play=play)
    assert [run.resumed for run in runs] == [True, True, True, False]
    assert [run.result.digest for run in runs] == [run.result.digest for run in run_study(study, in_turn)]


def test_a_saved_run_is_done_again_if_its_input_has_changed_or_it_is_damaged(tmp_path):
    manifest, out = tmp_path / "objects.yaml", tmp_path / "out"

    def resumes(*overrides):
        study = plan_study({**SMALL, "manifests": [str(manifest)]}, seeds=1, overrides=overrides)
        return run_study(study, in_turn, Archive(out))[0].resumed

    manifest.write_text("{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
    assert [resumes(), resumes(), resumes("warmup=1s"), resumes("warmup=1s")] == [False, True, False, True]
    manifest.write_text("{apiVersion: v1, kind: Namespace, metadata: {name: b}}")
    assert not resumes("warmup=1s")
    (out / "base/seed-1/result.json").write_text("{")
    assert not resumes("warmup=1s")


def slurm(config):
    workload = {"name": "work", "jobs": 2, "arrivals": 0, "duration": "100s", "requests": {"cpu": 1}}
    return SMALL | {"schedulers": [{"name": "batch", "engine": "slurm", "config": config}], "workloads": [workload]}


def test_a_saved_run_is_done_again_if_a_file_that_its_configuration_includes_has_changed(tmp_path):
    (tmp_path / "slurm.conf").write_text("AccountingStorageEnforce=limits\nInclude qos.conf\n")
    (file := tmp_path / "s.json").write_text(json.dumps(slurm("slurm.conf")))

    def under(cpus):
        (tmp_path / "qos.conf").write_text(f"QOSName=normal GrpTRES=cpu={cpus}\n")
        (run,) = run_study(plan_study(file, seeds=1), in_turn, Archive(tmp_path / "out"))
        return run.resumed, run.result.workloads.work.toStart.max > 100

    assert [under(1), under(1), under(2)] == [(False, True), (True, True), (False, False)]


def test_a_saved_run_is_done_again_if_the_file_of_its_engine_has_changed(tmp_path):
    def resumes(version):
        code = f"from schedulers.engines.omega.engine import OmegaEngine\nclass Own(OmegaEngine): version = {version}\n"
        (tmp_path / "own.py").write_text(code)
        study = plan_study(SMALL, seeds=1, overrides=[f"schedulers.batch.engine={tmp_path}/own.py:Own"])
        return run_study(study, in_turn, Archive(tmp_path / "out"))[0].resumed

    assert [resumes(1), resumes(1), resumes(2)] == [False, True, False]


def test_the_scenarios_own_file_and_those_that_it_names_add_nothing_to_a_runs_mark(tmp_path):
    (tmp_path / "slurm.conf").write_text("SchedulerType=sched/builtin\n")
    (file := tmp_path / "s.json").write_text(json.dumps(slurm("slurm.conf")))
    run_study(study := plan_study(file, seeds=1), in_turn, Archive(tmp_path))
    assert (tmp_path / "base/seed-1/fingerprint").read_text() == fingerprint(study.load(study.points[0], 1), "virtual")


def test_a_setting_that_has_no_effect_at_some_points_is_warned_of_once_with_those_points():
    path = "schedulers.batch.config.QOSName"
    (warning,) = plan_study(slurm({}), [f"{path}=normal,normal MaxJobs=1,normal MaxJobs=2"]).warnings
    assert warning.endswith(f"AccountingStorageEnforce=limits (at {path}=normal MaxJobs=1; {path}=normal MaxJobs=2)")


@pytest.mark.parametrize(
    ("section", "warnings"),
    [
        ({"set": {"concurrency.fallbacks": 1}, "vary": {"concurrency.model": ["monolithic", "shared-state"]}}, 0),
        ({"set": {"concurrency.fallbacks": 1}, "vary": {"concurrency.model": ["monolithic", "two-level"]}}, 1),
        ({"vary": {"concurrency.model": ["monolithic", "shared-state"], "concurrency.fallbacks": [1, 2]}}, 0),
        ({"vary": {"concurrency.model": ["monolithic"], "concurrency.fallbacks": [None, 1, 2]}}, 1),
        ({"vary": {"case": {"a": {}, "b": {"concurrency.model": "monolithic", "concurrency.fallbacks": 1}}}}, 1),
    ],
)
def test_a_key_of_one_model_is_warned_of_only_if_no_point_makes_use_of_it(section, warnings):
    assert len(plan_study(SMALL | {"sweep": section}).warnings) == warnings


SITES = SMALL | {"sweep": {"vary": {"site": {"a": {"nodes.node.count": 1}, "b": {"nodes.node.count": 3}}}}}


@pytest.mark.parametrize(
    ("vary", "override", "nodes", "warning"),
    [
        ([], "site=b", [3], ""),
        ([], "nodes.node.count=5", [5, 5], "holds at every point, in place of what the axis site sets"),
        ([], "nodes.0.count=5", [5, 5], "holds at every point"),
        ([], "nodes=[{name: node, count: 5, capacity: {cpu: 1}}]", [1, 3], "its nodes.node.count has no effect"),
        (["site=a,b"], "site=b", [1, 3], "has no effect beside --vary site"),
        (["nodes.node.count=4"], "nodes.node.count=5", [4, 4], "has no effect beside --vary nodes.node.count"),
    ],
)
def test_set_pins_a_case_or_holds_over_it_and_never_gives_way_in_silence(vary, override, nodes, warning):
    study = plan_study(SITES, vary, overrides=[override])
    assert [len(study.load(point).nodes) for point in study.points] == nodes
    assert [warning in each for each in study.warnings] == ([True] if warning else [])


def test_set_adds_to_a_mapping_that_an_axis_replaces():
    study = plan_study(SMALL, ["latency={watch: 1s},{watch: 2s}"], overrides=["latency.start=3s"])
    latencies = [study.load(point).latency for point in study.points]
    assert ([(each.watch.mean, each.start.mean) for each in latencies], study.warnings) == ([(1, 3), (2, 3)], [])


def test_a_case_that_does_not_exist_is_refused_unless_its_axis_has_the_name_of_a_key():
    with pytest.raises(InputError, match=r"^--set site=c: 'c' is unknown"):
        plan_study(SITES, overrides=["site=c"])
    study = plan_study(SMALL | {"sweep": {"vary": {"warmup": {"long": {"warmup": "9s"}}}}}, overrides=["warmup=2s"])
    assert study.load(study.points[0]).warmup == 2


def test_the_tables_have_a_row_for_each_run_and_each_mean_and_formulas_stay_text(tmp_path):
    study = plan_study(SMALL, [f"{THINK}=1s,2s", "workloads.work.template.metadata.annotations.note==1+1"], 3)
    runs = run_study(study, in_turn)
    save_sweep(tmp_path, study, runs, "report.html")
    rows = rows_of(tmp_path / "sweep.csv")
    assert [(row[THINK], row["seed"], row["workloads.work.toStart.mean"]) for row in rows] == [
        (f"{think}s", str(seed), f"{think}.0") for think in (1, 2) for seed in (1, 2, 3)
    ]
    assert {row["workloads.work.template.metadata.annotations.note"] for row in rows} == {"'=1+1"}
    summary = next(row for row in rows_of(tmp_path / "summary.csv") if row["figure"] == "simulatedSeconds")
    mean, half_width = interval(run.result.simulatedSeconds for run in runs[:3])
    assert (float(summary["low95"]), float(summary["high95"])) == pytest.approx((mean - half_width, mean + half_width))


def test_a_scenarios_own_sweep_links_axes_and_says_where_a_curve_passes_its_objective():
    section = {
        "vary": {"case": {"linked": {"latency.start": f"${THINK}"}, "plain": {}}, THINK: ["1s", "5s"]},
        "charts": [{"title": "t", "x": THINK, "y": "workloads.work.toStart.mean", "objective": 6}],
    }
    study = plan_study({**SMALL, "sweep": section})
    assert list(crossings(study.charts[0], [run.to_json() for run in run_study(study, in_turn)])) == [
        f"linked: workloads.work.toStart.mean passes 6 at {THINK} ≈ 3s (between 1s and 5s)",
        "plain: workloads.work.toStart.mean stays within 6",
    ]
    narrowed = plan_study({**SMALL, "sweep": section}, ["case=plain"], overrides=[f"{THINK}=2s"])
    assert [point.set for point in narrowed.points] == [{"case": "plain", THINK: "2s"}]


def test_the_table_of_a_live_run_says_whether_it_lagged():
    result = emulator.run(SMALL)
    late, timely = ({**result, "clock": "real", "lag": {"mean": mean, "max": 1}} for mean in (0.2, 0.001))
    assert headlines(late)["kept up with the clock"] == "no: LAGGED"
    assert headlines(timely)["kept up with the clock"] == "yes"


def with_grids(**chart):
    vary = {"concurrency.model": ["monolithic", "shared-state"], THINK: ["10ms", "3s"], "warmup": ["0s", "1s"]}
    grids = [["concurrency.model", THINK], ["warmup"]]
    charts = [{"title": "Wait", "x": THINK, "y": "workloads.work.toStart.mean", **chart}]
    return SMALL | {"sweep": {"seeds": 1, "vary": vary, "grids": grids, "charts": charts}}


def test_each_grid_combines_only_its_own_axes_and_those_of_the_command_line():
    points = plan_study(with_grids(), ["cooldown=1s"]).points
    assert [list(point.set) for point in points] == [
        *[["concurrency.model", THINK, "cooldown"]] * 4,
        *[["warmup", "cooldown"]] * 2,
    ]


def test_a_chart_with_a_baseline_draws_differences_within_its_own_grid(tmp_path):
    study = plan_study(with_grids(baseline={THINK: "3s"}, only={"concurrency.model": "monolithic"}))
    runs = run_study(study, in_turn)
    quick, slow = (run.result.workloads.work.toStart.mean for run in runs[:2])
    ((point,),) = curves_of(study.charts[0], [run.to_json() for run in runs]).values()
    assert (point.x, point.mean) == ("10ms", pytest.approx(quick - slow))
    assert point.mean < 0
    save_sweep(tmp_path, study, runs, "report.html")
    assert [row["warmup"] for row in rows_of(tmp_path / "sweep.csv")] == ["", "", "", "", "0s", "1s"]


@pytest.mark.parametrize(
    ("chart", "message"),
    [({"only": {"warmup": "2s"}}, "2s"), ({"baseline": {"warmup": "0s"}, "logY": True}, "may be negative")],
)
def test_a_chart_that_cannot_be_drawn_is_refused(chart, message):
    with pytest.raises(InputError, match=message):
        plan_study(with_grids(**chart))
