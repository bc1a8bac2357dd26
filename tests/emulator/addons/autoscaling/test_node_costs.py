import pytest

import emulator
from apiserver.model.kinds import NODES
from tests.support.apps import SCHEDULER
from tests.support.batch import batch_job, scenario
from tests.support.builders import pod

SOFT_TAINT = "DeletionCandidateOfClusterAutoscaler"


def group(count=0, **autoscale):
    return [
        {"name": "n", "count": count, "capacity": {"cpu": 4, "memory": "8Gi"}, "autoscale": {"max": 30} | autoscale}
    ]


def tainted(cluster):
    nodes = cluster.list(NODES)
    return [n["metadata"]["name"] for n in nodes if any(t["key"] == SOFT_TAINT for t in n["spec"].get("taints", ()))]


@pytest.mark.parametrize(("duration", "warmup", "billed"), [(1810, 0, 1800), (190, 0, 180), (1810, 190, 1620)])
def test_a_node_is_paid_for_from_its_launch(duration, warmup, billed):
    """The autoscaler launches it in its loop at 10 s, and it is a Node six minutes later."""
    nodes = group(provisionTime="6m", price=2)
    result = emulator.run({"nodes": nodes, "manifests": [pod("p", cpu=4)], "duration": duration, "warmup": warmup})
    assert (result["nodeHours"], result["cost"]) == pytest.approx((billed / 3600, 2 * billed / 3600), abs=1e-4)


def test_new_pods_keep_off_an_unneeded_node_so_that_it_can_go():
    """Without the soft taint, each short job would go to the emptier node, and make it needed again."""
    short = {"name": "short", "start": "1m", "arrivals": "5m", "duration": "1m", "requests": {"cpu": 2}}
    steady = pod("steady", cpu=2, on="n-0")
    result = emulator.run({"nodes": group(2), "manifests": [steady], "workloads": [short], "duration": "15m"})
    assert {row["node"] for row in result.table("pods")} == {"n-0"}
    assert result["autoscaling"]["pools"]["n"]["removed"] == 1


def test_ten_soft_taints_change_in_a_loop_and_a_needed_node_loses_its_own(make_cluster):
    cluster = make_cluster(nodes=group(15), schedulers=SCHEDULER)
    cluster.advance("15s")
    assert len(tainted(cluster)) == 10
    cluster.add(pod("p", cpu=3, on=(needed := tainted(cluster)[0])))
    cluster.advance("10s")
    assert len(tainted(cluster)) == 14 and needed not in tainted(cluster)


def test_a_group_at_its_minimum_gets_no_soft_taint(make_cluster):
    cluster = make_cluster(nodes=group(2, min=2))
    cluster.advance("1m")
    assert tainted(cluster) == []


def yunikorn(cpus):
    return {"partitions": [{"queues": [{"name": "q", "resources": {"max": {"vcore": cpus}}}]}]}


@pytest.mark.parametrize(
    ("engine", "config", "added"),
    [
        ("lsf", {"Limit": {"all": {"SLOTS": 4}}}, 0),
        ("lsf", {"Limit": {"all": {"SLOTS": 8}}}, 1),
        ("yarn", yunikorn(4), 0),
        ("yarn", yunikorn(8), 1),
    ],
)
def test_a_job_that_a_quota_holds_brings_no_node(engine, config, added):
    jobs = batch_job("a", 2, 600, cpu=2), batch_job("b", 2, 600, at=6, cpu=2)
    result = emulator.run(scenario(engine, config, *jobs, duration="3m") | {"nodes": group(1)})
    assert result["autoscaling"]["pools"]["n"]["added"] == added
