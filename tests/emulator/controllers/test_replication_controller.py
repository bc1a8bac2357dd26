from apiserver.model.kinds import PODS, REPLICATION_CONTROLLERS
from tests.support.apps import SCHEDULER, app, pool


def test_a_replication_controller_keeps_its_pods_and_releases_those_that_a_new_selector_misses(make_cluster):
    cluster, wanted = make_cluster(nodes=[pool(2)], schedulers=SCHEDULER), app("ReplicaSet", "web")
    del wanted["spec"]["selector"]
    wanted["spec"]["replicas"] = 2
    cluster.add(wanted | {"apiVersion": "v1", "kind": "ReplicationController"})
    cluster.advance("10s")
    cluster.call("delete", PODS, "default", cluster.list(PODS)[0]["metadata"]["name"])
    cluster.advance("1m")
    assert [each["status"]["phase"] for each in cluster.list(PODS)] == ["Running"] * 2
    assert cluster.get(REPLICATION_CONTROLLERS, "web")["status"]["readyReplicas"] == 2
    change = {"selector": {"v": "2"}, "template": {"metadata": {"labels": {"v": "2"}}}}
    cluster.call("patch", REPLICATION_CONTROLLERS, "default", "web", {"spec": change})
    cluster.advance("10s")
    assert ["ownerReferences" in each["metadata"] for each in cluster.list(PODS)] == [False, False, True, True]
