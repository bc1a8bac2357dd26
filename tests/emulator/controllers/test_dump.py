"""The controllers take over a dump of a real cluster's objects without changing them."""

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import DEPLOYMENTS, PODS, REPLICA_SETS
from apiserver.model.objects import merge_patch
from tests.support.apps import SCHEDULER, app, deployment, names, patch, ready, versions
from tests.support.builders import node
from tests.support.dumps import dumped, pod_of, replica_set_of


@pytest.fixture
def dump():
    web = dumped(deployment("web", 2))
    old, new = (
        replica_set_of(web, "5d59d67564", replicas=0, template={"spec": {"hostname": "old"}}),
        replica_set_of(web, "7c79c4bf97"),
    )
    agent, db = dumped(app("DaemonSet", "agent")), dumped(app("StatefulSet", "db", replicas=1))
    pods = [
        *(pod_of(new, f"web-7c79c4bf97-{where}", where) for where in "ab"),
        *(pod_of(agent, f"agent-{where}", where, controller_revision_hash="66d8f7b9c") for where in "ab"),
        pod_of(db, "db-0", "a", controller_revision_hash="db-6b7c8d9f5"),
    ]
    return [dumped(node("a")), dumped(node("b")), *pods, web, old, new, agent, db]


@pytest.mark.parametrize("left_out", [(), ("DaemonSet", "StatefulSet")])
def test_nothing_is_rolled_made_or_collected(make_cluster, dump, left_out):
    cluster = make_cluster(manifests=[each for each in dump if each["kind"] not in left_out], schedulers=SCHEDULER)
    cluster.advance("1h")
    assert names(ready(cluster)) == names(each for each in dump if each["kind"] == "Pod")
    assert cluster.result()["pods"]["created"] == 0
    assert names(cluster.list(REPLICA_SETS)) == ["web-5d59d67564", "web-7c79c4bf97"]
    assert cluster.get(DEPLOYMENTS, "web")["status"]["updatedReplicas"] == 2


def test_a_dumps_workloads_can_then_be_rolled(make_cluster, dump):
    cluster = make_cluster(manifests=dump, schedulers=SCHEDULER)
    cluster.advance("1s")
    for resource, name in ((DEPLOYMENTS, "web"), ("daemonsets.apps", "agent"), ("statefulsets.apps", "db")):
        patch(cluster, resource, name, spec={"template": {"metadata": {"labels": {"version": "2"}}}})
    cluster.advance("1m")
    assert versions(cluster.list(PODS)) == ["2"] * 5


def test_a_node_that_was_dead_in_the_dump_stays_dead(make_cluster):
    dead = dumped(node("dead", status={"conditions": [{"type": "Ready", "status": "Unknown"}]}))
    cluster = make_cluster(manifests=[dead, node("well", cpu=1), deployment("web", 2)], schedulers=SCHEDULER)
    cluster.advance("10m")
    assert [each["spec"]["nodeName"] for each in ready(cluster)] == ["well"]


def test_a_stateful_sets_containers_may_mount_its_claims(make_cluster):
    claims = [
        {
            "metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        }
    ]
    main = {"name": "main", "image": "db", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    db = merge_patch(app("StatefulSet", "db"), {"spec": {"template": {"spec": {"containers": [main]}}}})
    with pytest.raises(InputError, match='Not found: "data"'):
        make_cluster(manifests=[db])
    cluster = make_cluster(manifests=[merge_patch(db, {"spec": {"volumeClaimTemplates": claims}})])
    cluster.advance("1s")
    assert cluster.pod("db-0")["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] == "data-db-0"
