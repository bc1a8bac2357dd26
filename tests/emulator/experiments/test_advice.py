import json
from random import Random

import pytest

from apiserver.model.input.fields import InputError
from emulator.experiments.advice.load import Load
from emulator.experiments.advice.objective import Objective
from emulator.experiments.advice.search import answer, pose
from emulator.runtime.loading import load_scenario
from emulator.runtime.ray.tasks import in_turn
from emulator.runtime.virtual.run import run_virtual
from tests.support.commands import schedlab


def steady(think, nodes=50, cpu=4, lasting="1s", duration="15s", **scheduler):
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
    assert advised(steady("100ms", nodes=20, duration="5s"), "two-level", 4, "p90=3s")["limit"] == "offers"


def test_replicas_that_all_pick_the_fullest_node_are_limited_by_conflicts():
    scenario = steady("300ms", cpu=1, nodes=1, lasting="1s", duration="10s", config={"rank": "pack"})
    scenario["nodes"] = [{"name": f"size{n}", "capacity": {"cpu": 1, "memory": f"{n}Gi"}} for n in range(1, 21)]
    scenario["workloads"][0]["requests"]["memory"] = "1Gi"
    assert advised(scenario, "unchecked-binding", 8)["limit"] == "conflicts"


def test_no_rate_keeps_an_objective_that_is_shorter_than_the_think_time():
    row = advised(steady("3s", duration="20s"), "shared-state")
    assert (row["rate"], row["limit"]) == (0, "busy scheduler")


def test_jobs_that_outlast_the_scenario_do_not_hide_a_cluster_that_fills():
    # 20 CPUs over 30 s a job sustain two jobs in three seconds. In 15 s, twice that would still find room.
    row = advised(steady("1ms", nodes=5, lasting="30s", duration="15s"), "shared-state")
    assert (0.6 < row["rate"] <= 20 / 30, row["limit"]) == (True, "full cluster")


def test_a_patient_objective_does_not_let_a_growing_queue_pass():
    row = advised(steady("500ms"), "shared-state", objective="p90=10m")
    assert (1.85 < row["rate"] <= 2, row["limit"]) == (True, "busy scheduler")


def test_nodes_that_hold_as_many_pods_as_they_may_are_full():
    scenario = steady("1ms", nodes=1, cpu=64, lasting="4s")
    scenario["nodes"][0]["capacity"]["pods"] = 8
    assert advised(scenario, "monolithic")["limit"] == "full cluster"


def test_a_quota_that_holds_jobs_back_is_named():
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": 4}}}
    assert advised(steady("1ms", lasting="4s") | {"manifests": [quota]}, "monolithic")["limit"] == "quota"


@pytest.mark.parametrize(
    ("kind", "component", "limit"),
    [("Job", "controllerManager", "controller's limit"), ("Pod", "scheduler", "bind limit")],
)
def test_a_limit_on_requests_that_holds_jobs_back_is_named(kind, component, limit):
    scenario = steady("1ms", nodes=4, duration="5s", engine="kube")
    scenario["controlPlane"] = {component: {"qps": 1.5, "burst": 2}}
    scenario["workloads"][0]["as"] = kind
    assert advised(scenario, "shared-state")["limit"] == limit


def test_an_init_container_that_outlasts_the_objective_is_start_latency():
    scenario = steady("1ms", nodes=4, duration="5s")
    scenario["workloads"][0]["template"] = {
        "spec": {"initContainers": [{"name": "i", "image": "task", "command": ["sleep", "4"]}]}
    }
    assert advised(scenario, "shared-state")["limit"] == "start latency"


def test_jobs_that_never_end_have_no_steady_rate():
    with pytest.raises(InputError, match="never end"):
        advised(steady("1ms", lasting=None), "monolithic")


@pytest.mark.parametrize("seed", [1, 2])
def test_the_advised_rate_keeps_its_objective_in_a_run_ten_times_as_long(seed):
    random, objective = Random(seed), Objective(["p90", "mean"][seed % 2], 2)
    scenario = steady(f"{random.randint(50, 300)}ms", nodes=random.randint(2, 6), duration="40s") | {"seed": seed}
    scenario["workloads"][0] |= {"as": "Pod", "arrivals": {"exponential": 0.4}, "duration": {"exponential": 3}}
    row = advised(scenario, "shared-state", objective=f"{objective.statistic}=2s")
    # The check runs under another seed, which the search has not seen.
    scenario["workloads"][0]["arrivals"] = {"exponential": 1 / row["rate"]}
    longer = load_scenario(scenario | {"duration": 400, "cooldown": "10m", "seed": seed + 100})
    assert 0 < run_virtual(longer, with_files=False).workloads.work.toStart[objective.statistic] <= 2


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


def test_the_command_ranks_more_replicas_above_one_turn(tmp_path):
    (path := tmp_path / "steady.json").write_text(json.dumps(steady("1s", duration="10s")))
    done = schedlab("advise", path, "--objective", "3s", "--replicas", 4, "--model", "monolithic,shared-state")
    assert done.returncode == 0, done.stderr
    ranked = [line.split()[:3] for line in done.stdout.splitlines() if "busy scheduler" in line]
    assert ranked == [["shared-state", "1", "4"], ["monolithic", "2", "1"]]
