import json

import pytest

from apiserver.model.fields import InputError
from emulator.experiments.advice import answer, pose
from emulator.experiments.load import at_rate
from emulator.experiments.objective import Objective
from emulator.runtime.tasks import in_turn
from emulator.runtime.virtual import run_virtual
from emulator.scenario.scenario import load_scenario
from tests.support.commands import schedlab


def steady(think, nodes=50, cpu=4, lasting="1s", duration="60s", **scheduler):
    """A job of one task each second."""
    return {
        "duration": duration,
        "nodes": [{"name": "node", "count": nodes, "capacity": {"cpu": cpu}}],
        "schedulers": [{"name": "batch", "engine": "omega", "thinkTime": {"job": think, "task": 0}, **scheduler}],
        "workloads": [{"name": "work", "arrivals": "1s", "duration": lasting, "requests": {"cpu": 1}}],
    }


def advised(scenario, model, replicas=1, objective="p90=2s"):
    (row,) = answer(pose(scenario, Objective.parse(objective), [replicas], models=[model]), in_turn)
    return row


def test_a_scheduler_that_thinks_for_half_a_second_keeps_up_with_two_jobs_a_second():
    row = advised(steady("500ms"), "shared-state")
    assert (row["rate"], row["limit"]) == (pytest.approx(2, rel=0.07), "busy scheduler")


def test_eight_cpus_hold_two_jobs_a_second_of_four_seconds_each():
    row = advised(steady("1ms", nodes=2, lasting="4s"), "monolithic")
    assert (row["rate"], row["limit"]) == (pytest.approx(2, rel=0.15), "full cluster")


def test_a_slice_that_no_work_reaches_is_stranded_capacity():
    scenario = steady("1ms", nodes=2, lasting="4s")
    scenario["schedulers"].append({"name": "idle"})
    row = advised(scenario, "partitioned")
    assert (row["rate"], row["limit"]) == (pytest.approx(1, rel=0.15), "stranded capacity")


def test_replicas_that_queue_for_one_offer_are_limited_by_offers():
    assert advised(steady("100ms"), "two-level", 4, "p90=3s")["limit"] == "offers"


def test_replicas_that_all_pick_the_fullest_node_are_limited_by_conflicts():
    scenario = steady("300ms", cpu=1, nodes=1, lasting="1s", duration="20s", config={"rank": "pack"})
    scenario["nodes"] = [{"name": f"size{n}", "capacity": {"cpu": 1, "memory": f"{n}Gi"}} for n in range(1, 21)]
    scenario["workloads"][0]["requests"]["memory"] = "1Gi"
    assert advised(scenario, "unchecked-binding", 8)["limit"] == "conflicts"


def test_no_rate_keeps_an_objective_that_is_shorter_than_the_think_time():
    row = advised(steady("3s", duration="20s"), "shared-state")
    assert (row["rate"], row["limit"]) == (0, "busy scheduler")


def test_jobs_that_never_started_count_as_late():
    quick = {"mean": 1, "p50": 1, "p90": 1, "p99": 1, "max": 1}
    kept = [
        Objective("p90", 2).is_kept_by({"jobs": 100, "neverStarted": n, "toStart": quick}) for n in (0, 10, 11, 100)
    ]
    assert kept == [True, True, False, False]


def traced(tmp_path, rows, cpus=1, **keys):
    """Each row is a job's time of submission and its duration."""
    (path := tmp_path / "trace.csv").write_text("submit,duration\n" + "".join(f"{at},{run}\n" for at, run in rows))
    workload = {"name": "work", "trace": str(path), "requests": {"cpu": 1}, **keys}
    return steady("1ms", nodes=1, cpu=cpus, duration=None) | {"workloads": [workload]}


@pytest.mark.parametrize(("stuck", "kept"), [(4, True), (8, False)])
def test_a_median_is_judged_by_the_share_of_all_jobs_that_started_in_time(tmp_path, stuck, kept):
    # Seven start at once, two wait for 5 s, and the last of the seven keeps the CPU from the rest.
    rows = [(0, 5), (0, 1), (10, 5), (10, 1), (20, 1), (22, 1), (24, 1), (26, 1), (30, 999), *[(31, 1)] * stuck]
    trial = at_rate(load_scenario(traced(tmp_path, rows)), ["work"], 1, 2)
    assert Objective("p50", 2).is_kept_in(run_virtual(trial.scenario)) == kept


@pytest.mark.parametrize(("wait", "kept"), [(9, True), (15, False)])
def test_a_mean_counts_the_whole_wait_of_a_job_that_comes_last(tmp_path, wait, kept):
    scenario = traced(tmp_path, [(0, 1), (2, 1), (4, 1), (6, 1), (8, wait + 1), (9, 1)])
    assert (advised(scenario, "monolithic", objective="mean=2s")["factor"] >= 1) == kept


def test_a_job_that_the_timeline_submits_has_the_objectives_time_to_start(tmp_path):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late"}}
    pod["spec"] = {"schedulerName": "batch", "containers": [{"name": "main", "image": "task"}]}
    scenario = traced(tmp_path, [(0, 1), (10, 1)]) | {"timeline": [{"at": "11.5s", "apply": [pod]}]}
    result = run_virtual(at_rate(load_scenario(scenario, ["latency.start=1s"]), ["work"], 1, 2).scenario)
    assert (result.workloads.other.jobs, Objective("max", 2).is_kept_in(result)) == (1, True)


@pytest.mark.parametrize(
    "cuts", [["workloads.work.jobs=5"], ["duration=1m"], ["duration=1m", "workloads.work.start=58s"]]
)
def test_a_traces_rate_is_that_of_the_rows_that_are_played(tmp_path, cuts):
    scenario = traced(tmp_path, [(at, 1) for at in (0, 1, 2, 3, 4, 100_000)])
    assert pose(scenario, Objective("p90", 5), [1], overrides=cuts, models=["monolithic"]).rate == 1


def test_a_faster_trace_has_the_rate_of_the_rows_that_it_brings_into_the_duration(tmp_path):
    scenario = traced(tmp_path, [(at, 1) for at in (0, 4, 8, 10, 11, 12, 13, 14, 16)]) | {"duration": "9s"}
    assert [at_rate(load_scenario(scenario), ["work"], factor, 1).rate for factor in (1, 2)] == [2 / 8, 8 / 8]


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


def test_the_command_ranks_more_replicas_above_one_turn(tmp_path):
    (path := tmp_path / "steady.json").write_text(json.dumps(steady("1s", duration="30s")))
    done = schedlab("advise", path, "--objective", "3s", "--replicas", 4, "--model", "monolithic,shared-state")
    assert done.returncode == 0, done.stderr
    ranked = [line.split()[:3] for line in done.stdout.splitlines() if "busy scheduler" in line]
    assert ranked == [["shared-state", "1", "4"], ["monolithic", "2", "1"]]
