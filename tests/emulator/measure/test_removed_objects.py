"""Figures after a workload's Deployment or a node is deleted."""

import pytest

import emulator

FULL = {
    "duration": "40s",
    "nodes": [{"name": "node", "count": 2, "capacity": {"cpu": 2}}],
    "workloads": [{"name": "web", "as": "Deployment", "tasks": 4, "requests": {"cpu": 1}}],
}


def test_the_pods_of_a_deleted_deployment_have_not_failed():
    pods = emulator.run(FULL | {"timeline": [{"at": "10s", "delete": "deployment/web-0"}]}).pods
    assert (pods.deleted, pods.failed, pods.succeeded) == (4, 0, 0)


@pytest.mark.parametrize("duration", ["40s", "3m"])  # before and after the pod GC
def test_pods_on_a_deleted_node_do_not_take_utilization_past_all_that_there_is(duration):
    result = emulator.run(FULL | {"duration": duration, "timeline": [{"at": "10s", "delete": "node/node-0"}]})
    assert 0.99 < result.utilization["cpu"] <= 1
    assert max(float(row["utilization.cpu"] or 0) for row in result.table("series")) == 1


def test_a_pod_counts_from_when_its_node_is_added():
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": 2}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "early"}}
    pod["spec"] = {"nodeName": "late", "containers": [container]}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "late"}}
    node["status"] = {key: {"cpu": 4, "pods": 10} for key in ("capacity", "allocatable")}
    timeline = [{"at": "1s", "apply": pod}, {"at": "20s", "apply": node}]
    result = emulator.run(FULL | {"workloads": [], "timeline": timeline})
    assert result.utilization["cpu"] == pytest.approx(2 * 20 / (4 * 40 + 4 * 20), abs=0.002)
