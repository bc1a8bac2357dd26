"""What the Cluster Autoscaler and Karpenter make of pods with ResourceClaims."""

import pytest

from apiserver.model.kinds import NODES, PODS
from tests.support.builders import template_of
from tests.support.claims import GPU, claiming, exactly, selectors, template

SCHEDULERS = [{"name": "default-scheduler"}]


def pool(name="gpu", devices=4, count=0, **attributes):
    scaling = {"min": 0, "max": 10, "provisionTime": "30s"}
    of_nodes = {GPU: {"count": devices, "attributes": attributes}}
    return {
        "name": name,
        "count": count,
        "capacity": {"cpu": 8, "memory": "32Gi"},
        "devices": of_nodes,
        "autoscale": scaling,
    }


def app(kind, name, made_from="t", **spec):
    pod = claiming(name, made_from, cpu="100m", labels={"app": name}, spec={"restartPolicy": "Always"})
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template_of(pod)}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def state(cluster, after):
    cluster.advance(after)
    running = sum(each["status"]["phase"] == "Running" for each in cluster.list(PODS))
    return sorted(each["metadata"]["name"] for each in cluster.list(NODES)), running


def test_a_scale_up_adds_just_the_nodes_whose_devices_the_claims_need(make_cluster):
    wanted = exactly(count=2, selectors=selectors(f"device.attributes['{GPU}'].model == 'new'"))
    manifests = [template("t", wanted), app("Deployment", "web", replicas=5)]
    pools = [pool("old", model="old"), pool("new", model="new")]
    cluster = make_cluster(nodes=pools, manifests=manifests, schedulers=SCHEDULERS)
    assert state(cluster, "1m") == (["new-0", "new-1", "new-2"], 5) == state(cluster, "5m")


def test_a_daemon_sets_claims_count_on_a_future_node(make_cluster):
    manifests = [template("t"), app("DaemonSet", "agent"), app("Deployment", "web", replicas=2)]
    cluster = make_cluster(nodes=[pool(devices=2)], manifests=manifests, schedulers=SCHEDULERS)
    cluster.advance("15s")
    assert {event["message"] for event in cluster.events("TriggeredScaleUp")} == {
        "pod triggered scale-up: [{gpu 0->2 (max: 10)}]"
    }


def test_no_node_is_added_for_a_claim_that_no_group_can_meet(make_cluster):
    manifests = [template("t", exactly(count=5)), app("Deployment", "web")]
    cluster = make_cluster(nodes=[pool()], manifests=manifests, schedulers=SCHEDULERS)
    assert state(cluster, "5m") == ([], 0) and cluster.events("NotTriggerScaleUp")


@pytest.mark.parametrize(("devices", "left"), [(4, 1), (2, 2)])
def test_a_node_is_underused_by_its_devices_and_its_pods_claims_move_with_them(make_cluster, devices, left):
    """Each of the two nodes has one pod, which takes one device and hardly any CPU."""
    manifests = [template("t"), app("Deployment", "web", replicas=2)]
    cluster = make_cluster(nodes=[pool(devices=devices, count=2)], manifests=manifests, schedulers=SCHEDULERS)
    nodes, running = state(cluster, "30m")
    assert (len(nodes), running) == (left, 2)


def test_a_node_stays_if_no_other_has_free_devices_for_its_pod(make_cluster):
    manifests = [
        template("t"),
        template("all", exactly(count=4)),
        app("Deployment", "big", "all"),
        app("Deployment", "web"),
    ]
    cluster = make_cluster(nodes=[pool(count=2)], manifests=manifests, schedulers=SCHEDULERS)
    assert state(cluster, "30m") == (["gpu-0", "gpu-1"], 2)
    assert "NoPlaceToMovePods" in cluster.events("ScaleDownBlocked")[0]["message"]


def test_karpenter_launches_no_node_for_a_pod_with_claims(make_cluster):
    node_pool = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "any"},
        "spec": {"template": {}},
    }
    cluster = make_cluster(manifests=[node_pool, template("t"), app("Deployment", "web")], schedulers=SCHEDULERS)
    assert state(cluster, "5m") == ([], 0)
    assert any("not yet supported by Karpenter" in each["message"] for each in cluster.events("FailedScheduling"))
