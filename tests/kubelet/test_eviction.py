import pytest

from apiserver.model.kinds import NODES
from tests.support.node_pods import condition, container, finished_at, pool, priority_class, user

HARD = {"evictionHard": {"memory.available": "1Gi"}}
SOFT = {"evictionSoft": {"memory.available": "1Gi"}, "evictionSoftGracePeriod": {"memory.available": "1m"}}
DISK = {"ephemeral-storage": "100Gi"}


def pressure(cluster, type_="MemoryPressure"):
    return condition(cluster.get(NODES, "n-0"), type_)["status"]


def test_pods_go_one_a_pass_above_request_first_then_by_priority_then_by_excess(make_cluster):
    cluster = make_cluster(
        nodes=pool(memory="8Gi", kubelet={**HARD, "evictionMinimumReclaim": {"memory.available": "5Gi"}})
    )
    cluster.add(priority_class("high", 10))
    cluster.add(
        user("within-request", {"memory": "2Gi"}),
        user("high", does={"memory": "3Gi"}, priorityClassName="high"),
        user("best-effort", does={"memory": "512Mi"}),
        user("burstable", {"memory": "512Mi"}, does={"memory": "2Gi"}),
    )
    cluster.advance("1m")
    assert finished_at(cluster) == {"burstable": 10, "best-effort": 11, "high": 12}
    status = cluster.status("burstable")
    assert (status["phase"], status["reason"]) == ("Failed", "Evicted")
    assert status["message"] == (
        "The node was low on resource: memory. Threshold quantity: 1Gi, available: 512Mi. "
        "Container main was using 2Gi, request is 512Mi, has larger consumption of memory. "
    )
    assert condition(cluster.pod("burstable"), "DisruptionTarget")["reason"] == "TerminationByKubelet"
    assert cluster.result().pods["evicted"] == 3


def test_the_condition_and_its_taint_outlast_the_pressure_by_five_minutes(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet=HARD))
    cluster.add(user("a", does={"memory": "3584Mi"}))
    cluster.advance("305s")
    assert pressure(cluster) == "True"
    assert [t["key"] for t in cluster.get(NODES, "n-0")["spec"]["taints"]] == ["node.kubernetes.io/memory-pressure"]
    cluster.advance("7s")
    assert pressure(cluster) == "False"
    assert not cluster.get(NODES, "n-0")["spec"].get("taints")


def test_memory_pressure_refuses_only_best_effort_pods_that_do_not_tolerate_it(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet=HARD))
    cluster.add(user("a", does={"memory": "3584Mi"}))
    cluster.advance("20s")
    tolerations = [{"key": "node.kubernetes.io/memory-pressure", "operator": "Exists"}]
    cluster.add(user("refused"), user("tolerant", tolerations=tolerations), user("burstable", {"cpu": 1}))
    cluster.advance("1s")
    assert cluster.status("refused")["message"] == "Pod was rejected: The node had condition: [MemoryPressure]. "
    assert [cluster.status(name)["phase"] for name in ("tolerant", "burstable")] == ["Running", "Running"]


def test_a_soft_threshold_must_hold_for_its_whole_grace_period(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet={**SOFT, "evictionMaxPodGracePeriod": 15}))
    spikes = "0s=3584Mi,45s=3584Mi,45s=0,95s=0,95s=3584Mi"
    cluster.add(user("a", does={"memory": spikes, "shutdown": "1h"}))
    cluster.advance("15s")
    assert pressure(cluster) == "True"
    cluster.advance("5m")
    assert finished_at(cluster) == {"a": 100 + 60 + 15}


@pytest.mark.parametrize(("kubelet", "does"), [({}, {"memory": "2Gi"}), (SOFT, {"cpu": 1})])
def test_requests_that_fill_allocatable_cause_no_pressure(make_cluster, kubelet, does):
    cluster = make_cluster(nodes=pool(kubelet=kubelet))
    cluster.add(user("a", {"memory": "2Gi"}), user("b", {"memory": "2Gi"}, does=does))
    cluster.advance("1h")
    assert (pressure(cluster), finished_at(cluster)) == ("False", {})


def test_use_within_requests_meets_a_soft_threshold(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet=SOFT))
    cluster.add(*(user(name, {"memory": "2Gi"}, does={"memory": use}) for name, use in (("a", "1.5Gi"), ("b", "2Gi"))))
    cluster.advance("2m")
    assert (pressure(cluster), finished_at(cluster)) == ("True", {"b": 10 + 60})


def test_a_critical_pod_is_never_evicted_and_the_node_does_not_poll(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet=HARD))
    cluster.add(user("a", does={"memory": "3584Mi"}, priorityClassName="system-node-critical"))
    cluster.advance("1h")
    assert (pressure(cluster), finished_at(cluster)) == ("True", {})
    assert cluster.virtual.loop.idle()


@pytest.mark.parametrize(
    ("does", "resource", "when"),
    [({"disk": "0s=0,100s=100Gi"}, "ephemeral-storage", 90), ({"inodes": "0s=0,100s=6553600"}, "inodes", 100)],
)
def test_a_full_disk_evicts_its_largest_user_and_keeps_every_pod_out(make_cluster, does, resource, when):
    cluster = make_cluster(nodes=pool(more=DISK))
    cluster.add(user("writer", does=does), user("quiet", does={"disk": "1Mi"}))
    cluster.advance("2m")
    assert finished_at(cluster) == {"writer": when}
    assert cluster.status("writer")["message"].startswith(f"The node was low on resource: {resource}. ")
    cluster.add(user("late", limits={"cpu": 1, "memory": "1Gi"}, tolerations=[{"operator": "Exists"}]))
    cluster.advance("1s")
    assert (pressure(cluster, "DiskPressure"), cluster.status("late")["reason"]) == ("True", "Evicted")


def test_storage_limits_evict_all_offenders_in_one_pass_without_pressure(make_cluster):
    cluster = make_cluster(nodes=pool(more=DISK))
    small, large, does = {"ephemeral-storage": "1Gi"}, {"ephemeral-storage": "9Gi"}, {"disk": "2Gi"}
    mounted = [container(volumeMounts=[{"name": "tmp", "mountPath": "/tmp"}])]
    cluster.add(
        user("pod", limits=small, does=does),
        user(
            "container",
            does=does,
            containers=[container(limits=small), container("other", {"ephemeral-storage": 1}, large)],
        ),
        user("volume", does=does, containers=mounted, volumes=[{"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}}]),
    )
    cluster.advance("1m")
    assert finished_at(cluster) == {"pod": 10, "container": 10, "volume": 10}
    assert [cluster.status(name)["message"] for name in ("pod", "container", "volume")] == [
        "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ",
        'Container main exceeded its local ephemeral storage limit "1Gi". ',
        'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". ',
    ]
    assert not condition(cluster.pod("pod"), "DisruptionTarget")
    assert pressure(cluster, "DiskPressure") == "False"
