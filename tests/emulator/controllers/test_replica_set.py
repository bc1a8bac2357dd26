from apiserver.model.kinds import PODS, REPLICA_SETS, RESOURCE_QUOTAS
from apiserver.model.objects import condition_of
from tests.support.apps import SCHEDULER, living, names, nodes_of, patch, pool, quota, ready, replica_set
from tests.support.builders import node, pod


def test_a_deleted_pod_is_replaced_at_once(make_cluster):
    cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER, manifests=[replica_set("web", 3)])
    cluster.advance("1s")
    first = names(ready(cluster))
    cluster.call("delete", PODS, "default", first[0])
    cluster.advance("1s")
    assert len(ready(cluster)) == 3
    assert first[0] not in names(ready(cluster))
    assert cluster.get(REPLICA_SETS, "web")["status"]["availableReplicas"] == 3


def test_a_slow_watch_makes_no_extra_pods(make_cluster):
    cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER, latency={"watch": "3s"})
    cluster.add(replica_set("web", 2))
    for replicas in (3, 4, 5):
        cluster.advance("1s")
        patch(cluster, REPLICA_SETS, "web", spec={"replicas": replicas})
    cluster.advance("1m")
    assert cluster.result()["pods"]["created"] == 5


def test_a_matching_orphan_is_adopted_and_a_relabelled_pod_let_go(cluster):
    cluster.add(pod("stray", labels={"app": "web"}), replica_set("web", 2))
    cluster.advance("1s")
    assert len(living(cluster)) == 2
    assert cluster.pod("stray")["metadata"]["ownerReferences"][0]["name"] == "web"
    patch(cluster, PODS, "stray", metadata={"labels": {"app": "debug"}})
    cluster.advance("1s")
    assert len(living(cluster)) == 3
    assert "ownerReferences" not in cluster.pod("stray")["metadata"]


def test_scaling_down_takes_unbound_pods_first_and_then_the_cheapest(cluster):
    cluster.add(node("a"), node("b"), node("c"), replica_set("web", 4))
    cluster.advance("1s")
    pods = names(living(cluster))
    for name, where, cost in zip(pods, "abc", ("5", "-1", "9"), strict=False):
        cluster.bind(name, where)
        patch(cluster, PODS, name, metadata={"annotations": {"controller.kubernetes.io/pod-deletion-cost": cost}})
    for replicas, left in ((3, ["a", "b", "c"]), (2, ["a", "c"]), (1, ["c"])):
        cluster.advance("1s")
        patch(cluster, REPLICA_SETS, "web", spec={"replicas": replicas})
        cluster.advance("1s")
        assert nodes_of(living(cluster)) == left


def test_a_pod_is_available_only_after_min_ready_seconds(make_cluster):
    cluster = make_cluster(nodes=[pool()], schedulers=SCHEDULER, manifests=[replica_set("web", 1, minReadySeconds=30)])
    cluster.advance("29s")
    assert not cluster.get(REPLICA_SETS, "web")["status"].get("availableReplicas")
    cluster.advance("2s")
    assert cluster.get(REPLICA_SETS, "web")["status"]["availableReplicas"] == 1


def test_a_quota_stops_the_slow_start_and_shows_as_a_condition_until_it_is_raised(cluster):
    cluster.add(quota(3), replica_set("web", 100))
    cluster.advance("1s")
    assert len(living(cluster)) == 3
    assert "exceeded quota" in condition_of(cluster.get(REPLICA_SETS, "web"), "ReplicaFailure")["message"]
    patch(cluster, RESOURCE_QUOTAS, "q", spec={"hard": {"pods": "100"}})
    cluster.virtual.loop.run()
    assert len(living(cluster)) == 100
    assert condition_of(cluster.get(REPLICA_SETS, "web"), "ReplicaFailure") is None


def test_rejected_pods_are_replaced_twenty_times_a_second_with_no_backoff(cluster):
    cluster.add(node("full", cpu=1), pod("hog", cpu=1, on="full"), replica_set("web", 1, pod("web", cpu=1, on="full")))
    cluster.advance("5s")
    before = cluster.result()["pods"]["rejected"]
    cluster.advance("5s")
    assert cluster.result()["pods"]["rejected"] - before == 100
