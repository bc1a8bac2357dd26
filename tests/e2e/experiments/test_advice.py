"""Whole searches for the highest rate, and the limit that each names."""

import json
from random import Random

import pytest

from emulator.experiments.advice.objective import Objective
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from tests.support.commands import schedlab
from tests.support.emulator.advice import advised, steady


def test_eight_cpus_hold_two_jobs_a_second_of_four_seconds_each():
    row = advised(steady("1ms", nodes=2, lasting="4s"), "monolithic")
    assert (row["rate"], row["limit"]) == (pytest.approx(2, rel=0.15), "full cluster")


def test_a_slice_that_no_work_reaches_is_stranded_capacity():
    scenario = steady("1ms", nodes=2, lasting="4s")
    scenario["schedulers"].append({"name": "idle"})
    row = advised(scenario, "partitioned")
    assert (row["rate"], row["limit"]) == (pytest.approx(1, rel=0.15), "stranded capacity")


@pytest.mark.slow
def test_replicas_that_queue_for_one_offer_are_limited_by_offers():
    assert advised(steady("100ms", nodes=8, duration="5s"), "two-level", 4, "p90=3s")["limit"] == "offers"


def test_replicas_that_all_pick_the_fullest_node_are_limited_by_conflicts():
    scenario = steady("300ms", cpu=1, nodes=1, lasting="1s", duration="10s", config={"rank": "pack"})
    scenario["nodes"] = [{"name": f"size{n}", "capacity": {"cpu": 1, "memory": f"{n}Gi"}} for n in range(1, 21)]
    scenario["workloads"][0]["requests"]["memory"] = "1Gi"
    assert advised(scenario, "unchecked-binding", 8)["limit"] == "conflicts"


def test_jobs_that_outlast_the_scenario_do_not_hide_a_cluster_that_fills():
    # 20 CPUs over 30 s a job sustain two jobs in three seconds. In 15 s, twice that would still find room.
    row = advised(steady("1ms", nodes=5, lasting="30s", duration="15s"), "shared-state")
    assert (0.6 < row["rate"] <= 20 / 30, row["limit"]) == (True, "full cluster")


@pytest.mark.slow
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


@pytest.mark.parametrize("seed", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_the_advised_rate_keeps_its_objective_in_a_run_ten_times_as_long(seed):
    random, objective = Random(seed), Objective(["p90", "mean"][seed % 2], 2)
    scenario = steady(f"{random.randint(50, 300)}ms", nodes=random.randint(2, 6), duration="40s") | {"seed": seed}
    scenario["workloads"][0] |= {"as": "Pod", "arrivals": {"exponential": 0.4}, "duration": {"exponential": 3}}
    row = advised(scenario, "shared-state", objective=f"{objective.statistic}=2s")
    # The check runs under another seed, which the search has not seen.
    scenario["workloads"][0]["arrivals"] = {"exponential": 1 / row["rate"]}
    longer = load_scenario(scenario | {"duration": 400, "cooldown": "10m", "seed": seed + 100})
    assert 0 < run_virtual(longer, with_files=False).workloads.work.toStart[objective.statistic] <= 2


@pytest.mark.slow
def test_the_command_ranks_more_replicas_above_one_turn(tmp_path):
    (path := tmp_path / "steady.json").write_text(json.dumps(steady("1s", duration="10s")))
    done = schedlab("advise", path, "--objective", "3s", "--replicas", 4, "--model", "monolithic,shared-state")
    assert done.returncode == 0, done.stderr
    ranked = [line.split()[:3] for line in done.stdout.splitlines() if "busy scheduler" in line]
    assert ranked == [["shared-state", "1", "4"], ["monolithic", "2", "1"]]
