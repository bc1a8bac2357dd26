import pytest

from apiserver.model.kinds import PODS, STATEFUL_SETS, VOLUME_CLAIMS
from tests.support.apps import SCHEDULER, app, living, names, patch, pool, ready, set_version

CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


def database(**spec):
    return app("StatefulSet", "db", replicas=3, serviceName="db", **spec)


@pytest.fixture
def start(make_cluster):
    return lambda obj: make_cluster(nodes=[pool()], schedulers=SCHEDULER, latency={"start": "10s"}, manifests=[obj])


def updated(cluster):
    return names(each for each in living(cluster) if "version" in each["metadata"]["labels"])


def test_each_pod_waits_for_the_one_before_it_and_the_last_goes_first(start):
    cluster = start(database())
    for expected in (["db-0"], ["db-0", "db-1"], ["db-0", "db-1", "db-2"]):
        cluster.advance("9s")
        assert names(living(cluster)) == expected
        cluster.advance("2s")
    patch(cluster, STATEFUL_SETS, "db", spec={"replicas": 1})
    cluster.advance("1m")
    assert [row["name"] for row in cluster.result().table("pods")] == ["db-2", "db-1", "db-0"]


def test_parallel_pods_start_together(start):
    cluster = start(database(podManagementPolicy="Parallel", ordinals={"start": 5}))
    cluster.advance("11s")
    assert names(ready(cluster)) == ["db-5", "db-6", "db-7"]


def test_a_lost_pod_comes_back_under_its_name(start):
    cluster = start(database())
    cluster.advance("1m")
    before = cluster.pod("db-1")["metadata"]["uid"]
    cluster.call("patch", PODS, "default", "db-1", {"status": {"phase": "Failed"}}, "status")
    cluster.advance("15s")
    assert cluster.pod("db-1")["metadata"]["uid"] != before
    assert len(ready(cluster)) == 3


def test_an_update_goes_from_the_top_down_to_the_partition(start):
    cluster = start(database(updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}))
    cluster.advance("1m")
    set_version(cluster, STATEFUL_SETS, "db", "2")
    cluster.advance("5s")
    assert updated(cluster) == ["db-2"]
    cluster.call("delete", PODS, "default", "db-0")
    cluster.advance("1m")
    assert (updated(cluster), len(ready(cluster))) == (["db-1", "db-2"], 3)
    patch(cluster, STATEFUL_SETS, "db", spec={"updateStrategy": {"rollingUpdate": {"partition": 0}}})
    cluster.advance("1m")
    status = cluster.get(STATEFUL_SETS, "db")["status"]
    assert (status["updatedReplicas"], status["currentRevision"]) == (3, status["updateRevision"])


@pytest.mark.parametrize(("policy", "scaled", "deleted"), [("Retain", 3, 3), ("Delete", 1, 0)])
def test_each_pod_has_its_own_claim_which_outlives_it_or_not_by_policy(cluster, policy, scaled, deleted):
    retention = {"whenScaled": policy, "whenDeleted": policy}
    cluster.add(
        database(
            podManagementPolicy="Parallel", volumeClaimTemplates=[CLAIM], persistentVolumeClaimRetentionPolicy=retention
        )
    )
    cluster.advance("1s")
    assert names(cluster.list(VOLUME_CLAIMS)) == ["data-db-0", "data-db-1", "data-db-2"]
    assert cluster.pod("db-1")["spec"]["volumes"][0]["persistentVolumeClaim"] == {"claimName": "data-db-1"}
    patch(cluster, STATEFUL_SETS, "db", spec={"replicas": 1})
    cluster.advance("1s")
    assert len(cluster.list(VOLUME_CLAIMS)) == scaled
    cluster.call("delete", STATEFUL_SETS, "default", "db")
    cluster.advance("1s")
    assert len(cluster.list(VOLUME_CLAIMS)) == deleted
