import pytest

from apiserver.model.input.fields import InputError
from emulator.experiments.advice.load import Load
from emulator.experiments.advice.objective import Objective
from emulator.experiments.advice.search import pose
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from tests.support.emulator.advice import advised, steady


def test_no_rate_keeps_an_objective_that_is_shorter_than_the_think_time():
    row = advised(steady("3s", duration="20s"), "shared-state")
    assert (row["rate"], row["limit"]) == (0, "busy scheduler")


def test_an_init_container_that_outlasts_the_objective_is_start_latency():
    scenario = steady("1ms", nodes=4, duration="5s")
    scenario["workloads"][0]["template"] = {
        "spec": {"initContainers": [{"name": "i", "image": "task", "command": ["sleep", "4"]}]}
    }
    assert advised(scenario, "shared-state")["limit"] == "start latency"


def test_jobs_that_never_end_have_no_steady_rate():
    with pytest.raises(InputError, match="never end"):
        advised(steady("1ms", lasting=None), "monolithic")


def traced(tmp_path, rows, cpus=1, **keys):
    """Each row is a job's time of submission and its duration."""
    (path := tmp_path / "trace.csv").write_text("submit,duration\n" + "".join(f"{at},{run}\n" for at, run in rows))
    workload = {"name": "work", "trace": str(path), "requests": {"cpu": 1}, **keys}
    return steady("1ms", nodes=1, cpu=cpus, duration=None) | {"workloads": [workload]}


@pytest.mark.parametrize(("stuck", "kept"), [(4, True), (8, False)])
def test_a_median_is_judged_by_the_share_of_all_jobs_that_started_in_time(tmp_path, stuck, kept):
    # Seven start at once, two wait for 5 s, and the last of the seven keeps the CPU from the rest.
    rows = [(0, 5), (0, 1), (10, 5), (10, 1), (20, 1), (22, 1), (24, 1), (26, 1), (30, 999), *[(31, 1)] * stuck]
    result = run_virtual(load_scenario(traced(tmp_path, rows) | {"duration": "32s", "cooldown": "4s"}))
    assert Objective("p50", 2).is_kept_in(result) == kept


@pytest.mark.parametrize(("wait", "kept"), [(9, True), (15, False)])
def test_a_mean_counts_the_whole_wait_of_a_job_that_comes_last(tmp_path, wait, kept):
    scenario = traced(tmp_path, [(0, 1), (2, 1), (4, 1), (6, 1), (8, wait + 1), (9, 1)])
    objective = Objective("mean", 2)
    trial = Load.of(load_scenario(scenario), ["work"]).trial(1, 10, objective.cooldown)
    assert objective.is_kept_in(run_virtual(trial)) == kept


def test_a_job_that_the_timeline_submits_has_the_objectives_time_to_start(tmp_path):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late"}}
    pod["spec"] = {"schedulerName": "batch", "containers": [{"name": "main", "image": "task"}]}
    scenario = traced(tmp_path, [(0, 1), (10, 1)]) | {"timeline": [{"at": "11.5s", "apply": [pod]}]}
    result = run_virtual(Load.of(load_scenario(scenario, ["latency.start=1s"]), ["work"]).trial(1, 11, 4))
    assert (result.workloads.other.jobs, Objective("max", 2).is_kept_in(result)) == (1, True)


@pytest.mark.parametrize(
    "cuts", [["workloads.work.jobs=5"], ["duration=1m"], ["duration=1m", "workloads.work.start=58s"]]
)
def test_a_traces_rate_is_that_of_the_rows_that_are_played(tmp_path, cuts):
    scenario = traced(tmp_path, [(at, 1) for at in (0, 1, 2, 3, 4, 100_000)])
    assert pose(scenario, Objective("p90", 5), [1], overrides=cuts, models=["monolithic"]).rate == 1


def test_a_trace_starts_over_in_a_longer_trial(tmp_path):
    load = Load.of(load_scenario(traced(tmp_path, [(at, 1) for at in (0, 2, 8, 100)]) | {"duration": "9s"}), ["work"])
    pods = run_virtual(load.trial(2, 13.5, 1)).table("pods")
    assert sorted(round(float(row["created"])) for row in pods) == [0, 1, 4, 6, 7, 10, 12, 13]


def test_advice_warns_of_what_spoils_only_some_candidates():
    (warning,) = pose(steady("1ms", nodes=1), Objective("p90", 5), [1, 2], models=["partitioned"]).warnings
    assert warning.endswith("so its jobs cannot start (at model=partitioned replicas=2)")


@pytest.mark.parametrize("text", ["p95=1s", "soon", "p90=0"])
def test_a_bad_objective_is_refused(text):
    with pytest.raises(InputError, match="--objective"):
        Objective.parse(text)


def test_a_scenario_without_arrivals_has_no_rate_to_raise():
    with pytest.raises(InputError, match="no workload has one"):
        pose("race", Objective("p90", 30), [1])
