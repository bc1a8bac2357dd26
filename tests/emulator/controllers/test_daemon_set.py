import pytest

from apiserver.model.kinds import CONTROLLER_REVISIONS, DAEMON_SETS, NODES, PODS
from tests.support.apps import SCHEDULER, app, living, nodes_of, patch, pool, ready, set_version, versions
from tests.support.builders import node, pod


@pytest.fixture
def start(make_cluster):
    def started(daemon_set, nodes=3):
        cluster = make_cluster(
            nodes=[pool(nodes)], schedulers=SCHEDULER, latency={"start": "2s"}, manifests=[daemon_set]
        )
        cluster.advance("5s")
        return cluster

    return started


def test_pods_follow_nodes_as_they_come_and_change_their_labels(start):
    cluster = start(app("DaemonSet", "agent", pod("agent", spec={"nodeSelector": {"schedlab/pool": "n"}})))
    cluster.add(node("new", labels={"schedlab/pool": "n"}), node("other"))
    patch(cluster, NODES, "n-0", metadata={"labels": {"schedlab/pool": "retired"}})
    cluster.advance("5s")
    assert nodes_of(cluster.list(PODS)) == ["n-1", "n-2", "new"]
    status = cluster.get(DAEMON_SETS, "agent")["status"]
    assert status["desiredNumberScheduled"] == status["numberAvailable"] == status["updatedNumberScheduled"] == 3


def test_a_cordon_does_not_keep_a_daemon_off_and_no_schedule_spares_a_pod_that_is_there(start):
    cluster = start(app("DaemonSet", "agent"), nodes=1)
    taints = {"taints": [{"key": "special", "effect": "NoSchedule"}]}
    cluster.add(node("cordoned", spec={"unschedulable": True}), node("tainted", spec=taints))
    patch(cluster, NODES, "n-0", spec=taints)
    cluster.advance("5s")
    assert nodes_of(ready(cluster)) == ["cordoned", "n-0"]
    assert cluster.get(DAEMON_SETS, "agent")["status"]["numberMisscheduled"] == 1


@pytest.mark.parametrize(("surge", "unavailable", "most", "fewest"), [(0, 1, 6, 5), (0, "50%", 6, 3), (2, 0, 8, 6)])
def test_a_rolling_update_uses_its_bounds_and_keeps_within_them(start, surge, unavailable, most, fewest):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    cluster = start(app("DaemonSet", "agent", updateStrategy=strategy), nodes=6)
    set_version(cluster, DAEMON_SETS, "agent", "2")
    seen = []
    for _ in range(400):
        cluster.advance("50ms")
        seen.append((len(living(cluster)), len(ready(cluster))))
    assert (max(pods for pods, _ in seen), min(available for _, available in seen)) == (most, fewest)
    assert versions(ready(cluster)) == ["2"] * 6
    assert [each["revision"] for each in cluster.list(CONTROLLER_REVISIONS)] == [1, 2]


def test_on_delete_updates_only_the_pods_that_are_deleted(start):
    cluster = start(app("DaemonSet", "agent", updateStrategy={"type": "OnDelete"}))
    set_version(cluster, DAEMON_SETS, "agent", "2")
    cluster.call("delete", PODS, "default", living(cluster)[0]["metadata"]["name"])
    cluster.advance("1m")
    assert versions(ready(cluster)) == ["", "", "2"]


def test_a_pod_that_its_node_keeps_rejecting_is_tried_again_ever_more_slowly(cluster):
    cluster.add(node("small", cpu=1), app("DaemonSet", "agent", pod("agent", cpu=2, on="small")))
    cluster.advance("40s")
    assert [round(float(row["created"])) for row in cluster.result().table("pods")] == [0, 0, 1, 3, 7, 15, 31]
