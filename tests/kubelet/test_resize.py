import pytest

from apiserver.model import requests
from apiserver.model.kinds import PODS
from tests.support.node_pods import MI, cgroup, condition, container, pool, row, state, user


@pytest.fixture
def cluster(make_cluster):
    made = make_cluster(nodes=pool(), schedulers=[{"name": "default-scheduler"}])
    yield made
    assert made.result().invariants["violations"] == []


def resize(cluster, name, *sizes):
    cluster.advance("1s")
    new = {**cluster.pod(name)["spec"]["containers"][0], "resources": container("main", *sizes)["resources"]}
    cluster.send(requests.patch(PODS, cluster.pod(name), {"spec": {"containers": [new]}}, "resize")).result()
    cluster.advance("1s")


def pending(cluster, name):
    return condition(cluster.pod(name), "PodResizePending")


def test_a_resize_takes_effect_without_a_restart(cluster):
    cluster.add(user("a", {"cpu": 1}))
    cluster.advance("9s")
    resize(cluster, "a", {"cpu": 3})
    cluster.advance("9s")
    status = state(cluster, "a")
    assert (status["allocatedResources"], status["resources"]["requests"]) == ({"cpu": "3"}, {"cpu": "3"})
    assert (status["restartCount"], len(cluster.events("ResizeCompleted"))) == (0, 1)
    assert row(cluster, "a")["usage_usec"] == pytest.approx(40e6, rel=1e-3)
    assert cluster.result().utilization["cpu"] == pytest.approx(0.5, abs=1e-3)


def test_a_deferred_resize_keeps_the_scheduler_off_its_room_and_goes_through_when_there_is_some(cluster):
    cluster.add(user("a", {"cpu": 1}), user("b", {"cpu": 2}, does={"duration": 30}))
    resize(cluster, "a", {"cpu": 4})
    assert pending(cluster, "a")["reason"] == "Deferred"
    assert (
        pending(cluster, "a")["message"]
        == "Node didn't have enough resource: cpu, requested: 4000, used: 2000, capacity: 4000"
    )
    assert cgroup(cluster, "a")["cpu.weight"] == "39"
    cluster.add(user("c", {"cpu": 1}, on=None))
    cluster.advance("1m")
    assert (pending(cluster, "a"), state(cluster, "a")["allocatedResources"]) == ({}, {"cpu": "4"})
    assert not cluster.pod("c")["spec"].get("nodeName")


def test_an_infeasible_resize_holds_no_room_and_can_be_taken_back(cluster):
    cluster.add(user("a", {"cpu": 1}))
    resize(cluster, "a", {"cpu": 5})
    assert pending(cluster, "a")["reason"] == "Infeasible"
    assert pending(cluster, "a")["message"] == "Node didn't have enough capacity: cpu, requested: 5000, capacity: 4000"
    cluster.add(user("b", {"cpu": 3}, on=None))
    resize(cluster, "a", {"cpu": 1})
    assert (pending(cluster, "a"), cluster.status("b")["phase"]) == ({}, "Running")


def test_shrinking_one_pod_lets_another_grow(cluster):
    cluster.add(user("a", {"cpu": 1}), user("b", {"cpu": 3}))
    resize(cluster, "a", {"cpu": 2})
    resize(cluster, "b", {"cpu": 2})
    assert [state(cluster, name)["allocatedResources"] for name in "ab"] == [{"cpu": "2"}] * 2


def test_a_lower_memory_limit_waits_until_use_is_below_it(cluster):
    cluster.add(user("a", {"memory": "100Mi"}, {"memory": "1Gi"}, {"memory": "0s=800Mi,60s=200Mi"}))
    resize(cluster, "a", {"memory": "100Mi"}, {"memory": "500Mi"})
    cluster.advance("27s")
    assert condition(cluster.pod("a"), "PodResizeInProgress")["reason"] == "Error"
    cluster.advance("2s")
    assert not condition(cluster.pod("a"), "PodResizeInProgress")
    assert (cgroup(cluster, "a")["memory.max"], cluster.status("a")["phase"]) == (str(500 * MI), "Running")


def test_a_resize_policy_may_ask_for_a_restart(cluster):
    policy = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    main = container("main", {"cpu": 1, "memory": "1Gi"}, resizePolicy=policy)
    cluster.add(user("a", does={"shutdown": "500ms"}, containers=[main], restartPolicy="OnFailure"))
    resize(cluster, "a", {"cpu": 2, "memory": "1Gi"})
    assert state(cluster, "a")["restartCount"] == 0
    resize(cluster, "a", {"cpu": 2, "memory": "2Gi"})
    assert (state(cluster, "a")["restartCount"], state(cluster, "a")["resources"]["requests"]["memory"]) == (1, "2Gi")
    assert not condition(cluster.pod("a"), "PodResizeInProgress")
