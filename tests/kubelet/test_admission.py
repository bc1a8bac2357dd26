import pytest

from tests.support.builders import node, pod

ALLOCATE = "Allocate failed due to {}, which is unexpected"
SHORT = "Node didn't have enough resource: {}, requested: {}, used: {}, capacity: {}"
PORT = {"containers": [{"name": "main", "image": "task", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
ELSEWHERE = {"nodeSelector": {"disk": "ssd"}}


def test_the_later_of_two_bindings_fails_at_the_kubelet_for_good(cluster):
    cluster.add(node("n1", cpu=1), pod("a", cpu=1, duration="5s"), pod("b", cpu=1))
    assert cluster.bind("a", "n1").ok and cluster.bind("b", "n1").ok
    cluster.advance("1m")
    assert cluster.status("a")["phase"] == "Succeeded"
    assert (cluster.status("b")["phase"], cluster.status("b")["reason"]) == ("Failed", "OutOfcpu")
    assert cluster.pod("b")["spec"]["nodeName"] == "n1"
    (event,) = cluster.events("OutOfcpu")
    assert (event["type"], event["message"]) == ("Warning", SHORT.format("cpu", 1000, 1000, 1000))


@pytest.mark.parametrize(
    ("host", "asked", "reason", "message"),
    [
        ({"pods": 1}, {"cpu": 9}, "OutOfpods", SHORT.format("pods", 1, 1, 1)),
        ({}, {"cpu": 9, "memory": "99Gi"}, "OutOfcpu", SHORT.format("cpu", 9000, 0, 4000)),
        ({}, {"memory": "32Gi", "spec": ELSEWHERE}, "OutOfmemory", SHORT.format("memory", 2**35, 0, 2**34)),
        (
            {"gpu": 1},
            {"cpu": 9, "gpu": 2},
            "UnexpectedAdmissionError",
            ALLOCATE.format("requested number of devices unavailable for nvidia.com/gpu. Requested: 2, Available: 1"),
        ),
        (
            {"gpu": 0},
            {"gpu": 1},
            "UnexpectedAdmissionError",
            ALLOCATE.format("no healthy devices present; cannot allocate unhealthy devices nvidia.com/gpu"),
        ),
        (
            {},
            {"spec": ELSEWHERE | PORT},
            "NodeAffinity",
            "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector",
        ),
        (
            {},
            {"spec": PORT},
            "NodePorts",
            "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports",
        ),
    ],
)
def test_only_the_first_failed_check_is_reported(cluster, host, asked, reason, message):
    cluster.add(node("n1", **host), pod("first", on="n1", spec=PORT), pod("p", on="n1", **asked))
    cluster.advance("1s")
    assert (cluster.status("p")["reason"], cluster.status("p")["message"]) == (reason, f"Pod was rejected: {message}")


def test_an_untolerated_no_execute_taint_rejects(cluster):
    cluster.add(node("n1", spec={"taints": [{"key": "k", "effect": "NoExecute"}]}), pod("p", on="n1"))
    cluster.advance("1s")
    assert [event["involvedObject"]["name"] for event in cluster.events("TaintToleration")] == ["p"]


def test_a_cordon_a_no_schedule_taint_and_an_unknown_extended_resource_do_not_reject(cluster):
    cluster.add(node("n1", spec={"unschedulable": True, "taints": [{"key": "k", "effect": "NoSchedule"}]}))
    cluster.add(pod("p", gpu=1, on="n1"))
    cluster.advance("1s")
    assert cluster.status("p")["phase"] == "Running"


def test_room_is_free_by_the_time_that_a_pod_is_seen_finished(make_cluster):
    cluster = make_cluster(latency={"request": 0, "watch": 0})
    cluster.add(node("n1", cpu=1), pod("a", cpu=1, duration="10s", on="n1"), pod("b", cpu=1))
    cluster.advance("9.999s")
    assert cluster.status("a")["phase"] == "Running"
    cluster.advance("1ms")
    assert cluster.status("a")["phase"] == "Succeeded"
    cluster.bind("b", "n1")
    cluster.advance("1ms")
    assert cluster.status("b")["phase"] == "Running"


def test_a_node_that_comes_after_its_pod_gets_a_kubelet(cluster):
    cluster.add(pod("p", on="late"))
    cluster.advance("1s")
    cluster.add(node("late"))
    cluster.advance("1s")
    assert cluster.status("p")["phase"] == "Running"


def test_start_latency_holds_the_room_from_admission(make_cluster):
    cluster = make_cluster(latency={"start": "3s"})
    cluster.add(node("n1", cpu=1), pod("a", cpu=1, on="n1"), pod("b", cpu=1, on="n1"))
    cluster.advance("2s")
    assert [cluster.status(name)["phase"] for name in "ab"] == ["Pending", "Failed"]
    cluster.advance("2s")
    assert cluster.status("a")["phase"] == "Running"
