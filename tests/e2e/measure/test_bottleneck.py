"""How pods' time to start is split by cause."""

import pytest

import emulator
from emulator.report.findings.ranking import findings
from tests.support.emulator.lower_bounds import random_scenario

NODES = [{"name": "node", "count": 20, "capacity": {"cpu": 8}}]
QUOTA = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": 1}}}


def work(**keys):
    return [{"name": "w", "duration": "5s", "requests": {"cpu": 1}, **keys}]


@pytest.mark.parametrize(
    ("cause", "scenario"),
    [
        ("controller", {"workloads": work(tasks=100, **{"as": "Deployment"})}),
        ("controller", {"workloads": work(arrivals="20ms"), "duration": "3s"}),
        ("quota", {"workloads": work(tasks=3), "manifests": [QUOTA]}),
        ("schedulerQueue", {"workloads": work(tasks=9), "schedulers": [{"name": "s", "thinkTime": {"task": "1s"}}]}),
        ("bindLimit", {"workloads": work(tasks=60, **{"as": "Pod"}), "controlPlane": {"scheduler": {"burst": 1}}}),
        ("kubelet", {"workloads": work(), "latency": {"start": "3s"}}),
        *(
            ("noRoom", {"workloads": work(jobs=30, tasks=2, requests={"cpu": 8}, duration="1m", **{"as": "Pod"})} | on)
            for on in (
                {"schedulers": [{"name": "s", "engine": each}]} for each in ("kube", "omega", "volcano", "slurm")
            )
        ),
    ],
)
def test_the_cause_that_a_scenario_is_built_around_has_nearly_all_the_time(cause, scenario):
    assert emulator.run({"nodes": NODES} | scenario).bottleneck[cause] > 0.9


@pytest.mark.parametrize(("name", "cause"), [("race", "conflicts"), ("kueue-quota", "quota"), ("autoscale", "noRoom")])
def test_built_in_examples_name_their_subject(name, cause):
    shares = emulator.run(name).bottleneck
    assert max(shares, key=shares.get) == cause


def test_the_table_and_the_report_lead_with_the_largest_cause_and_what_lifts_it():
    lead = findings({"": emulator.run({"nodes": NODES, "workloads": work(tasks=100)})})[0].text
    assert "for their controller. To shorten that, raise controlPlane.controllerManager.qps" in lead


@pytest.mark.parametrize(
    ("model", "remedy"), [("shared-state", "fallbacks"), ("unchecked-binding", "checks its commits")]
)
def test_the_remedy_for_conflicts_suits_the_model(model, remedy):
    assert remedy in findings({"": emulator.run("race", overrides=[f"concurrency.model={model}"])})[0].text


@pytest.mark.parametrize("seed", range(10))
def test_the_causes_add_up_to_the_time_that_bare_pods_waited(seed):
    scenario = random_scenario(seed) | {"warmup": 0, "timeline": []}
    scenario["workloads"][1]["as"] = "Pod"
    result = emulator.run(scenario)
    pods = [row for row in result.table("pods") if row["workload"] == "w"]
    waits = [float(row["started"] or row["finished"] or 45) - float(row["created"]) for row in pods]
    assert sum(result.bottleneck.values()) == pytest.approx(1, abs=1e-9)
    assert result.meanPodWaitSeconds == pytest.approx(sum(waits) / len(waits), abs=1e-5)
