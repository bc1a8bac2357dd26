from apiserver.model import requests
from apiserver.model.kinds import NODES
from tests.support.node_pods import container, finished_at, pool, row, state, user

GPU = "nvidia.com/gpu"


def set_fault(cluster, fault):
    change = {"metadata": {"annotations": {"schedlab/fault": fault}}}
    cluster.send(requests.patch(NODES, cluster.get(NODES, "n-0"), change)).result()
    cluster.advance("10s")


def test_a_node_that_comes_back_with_fewer_gpus_rejects_its_youngest_pods(make_cluster):
    cluster = make_cluster(nodes=pool(more={GPU: 2}))
    for name in ("old", "young"):
        cluster.add(user(name, limits={GPU: 1}, restartPolicy="Always"))
        cluster.advance("5s")
    sizes = {"capacity": {GPU: "1"}, "allocatable": {GPU: "1"}}
    cluster.send(requests.patch_status(NODES, cluster.get(NODES, "n-0"), sizes)).result()
    set_fault(cluster, "kubelet-down")
    assert finished_at(cluster) == {}
    set_fault(cluster, None)
    assert (cluster.status("old")["phase"], state(cluster, "old")["restartCount"]) == ("Running", 0)
    assert (cluster.status("young")["phase"], cluster.status("young")["reason"]) == (
        "Failed",
        "UnexpectedAdmissionError",
    )
    assert "Requested: 1, Available: 0" in cluster.status("young")["message"]
    result = cluster.result()
    assert (result.pods["rejected"], result.conflicts["atKubelet"], result.invariants["violations"]) == (1, 0, [])


def test_a_reboot_restarts_containers_by_their_policy_and_runs_init_containers_again(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(
        user("never", {"cpu": 1}),
        user("always", {"cpu": 1}, restartPolicy="Always", initContainers=[container("init")]),
    )
    cluster.advance("10s")
    set_fault(cluster, "node-down")
    set_fault(cluster, None)
    assert cluster.status("never")["phase"] == "Failed"
    assert [state(cluster, "always", name)["restartCount"] for name in ("init", "main")] == [1, 1]
    assert state(cluster, "always")["lastState"]["terminated"]["exitCode"] == 255
    assert [round(row(cluster, name)["usage_usec"] / 1e6) for name in ("never", "always")] == [10, 20]


def test_a_pod_that_ends_during_an_outage_is_reported_afterwards(make_cluster):
    for fault in ("silent", "kubelet-down"):
        cluster = make_cluster(nodes=pool())
        cluster.add(user("a", {"cpu": 1}, does={"duration": 5}))
        cluster.advance("1s")
        set_fault(cluster, fault)
        set_fault(cluster, None)
        assert (finished_at(cluster), cluster.status("a")["phase"]) == ({"a": 11}, "Succeeded")
        assert row(cluster, "a")["usage_usec"] == 5e6


def test_pods_that_were_running_before_the_kubelet_are_read_back_from_their_statuses(make_cluster):
    def dumped(pod):
        began = "2024-12-31T23:59:40Z"  # 20 s before the dump's last timestamp
        main = {"name": "main", "ready": True, "restartCount": 4, "state": {"running": {"startedAt": began}}}
        metadata = {**pod["metadata"], "uid": pod["metadata"]["name"], "creationTimestamp": began}
        return {
            **pod,
            "metadata": metadata,
            "status": {"phase": "Running", "startTime": began, "containerStatuses": [main]},
        }

    pods = [user("job", {"cpu": 1}, does={"duration": 60}), user("late", activeDeadlineSeconds=50), user("service")]
    latest = {"name": "new", "uid": "new", "creationTimestamp": "2025-01-01T00:00:00Z"}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": latest}
    cluster = make_cluster(nodes=pool(), manifests=[namespace, *map(dumped, pods)])
    cluster.advance("1m")
    assert finished_at(cluster) == {"job": 40, "late": 30}
    assert (state(cluster, "service")["restartCount"], row(cluster, "job")["usage_usec"]) == (4, 40e6)
