import pytest

from apiserver.model import requests
from apiserver.model.core.volumes import CSI_CAPACITIES, VOLUMES
from apiserver.model.kinds import PODS, VOLUME_CLAIMS
from schedulers.concurrency import MODELS
from tests.support.builders import node, pod
from tests.support.schedulers.random_clusters import HOST, ZONE, obj, shared_objects
from tests.support.schedulers.reading import node_of, why_pending
from tests.support.schedulers.volumes import claim, claim_spec, user, volume


def with_nodes(cluster):
    cluster.add(*shared_objects(), node("n1", labels={ZONE: "a"}), node("n2", labels={ZONE: "b"}))
    return cluster


@pytest.mark.parametrize("model", MODELS)
def test_a_claim_that_waits_for_its_pod_gets_the_smallest_volume_that_will_do(kube, model):
    cluster = with_nodes(kube(model))
    cluster.add(
        volume("tiny", "1Gi", "n1"), volume("huge", "90Gi", "n2"), volume("right", "9Gi", "n2"), claim("c", "local")
    )
    cluster.advance("1s")
    assert cluster.get(VOLUME_CLAIMS, "c")["status"]["phase"] == "Pending"
    cluster.add(user("a", "c"))
    # Under two-level, the offer that bound the claim is declined, and Mesos filters it for 5 s.
    cluster.advance("7s" if model == "two-level" else "5s")
    assert (node_of(cluster, "a"), cluster.get(VOLUME_CLAIMS, "c")["spec"]["volumeName"]) == ("n2", "right")
    assert cluster.get(VOLUMES, "right")["status"]["phase"] == "Bound"


def test_two_pods_never_take_the_same_volume_and_the_second_gets_the_next(kube):
    cluster = with_nodes(kube())
    cluster.add(volume("one", "9Gi", "n1"), claim("c1", "local"), claim("c2", "local"))
    cluster.advance("1s")
    cluster.add(user("a", "c1"), user("b", "c2"))
    cluster.advance("5s")
    assert "2 node(s) didn't find available persistent volumes to bind" in why_pending(cluster, "b")
    cluster.add(volume("two", "9Gi", "n2"))
    cluster.advance("1s")
    assert (node_of(cluster, "a"), node_of(cluster, "b")) == ("n1", "n2")


def test_a_provisioned_volume_ties_later_pods_to_its_zone_and_goes_with_its_claim(kube):
    cluster = with_nodes(kube())
    cluster.add(claim("c", "dynamic"), user("a", "c", nodeSelector={ZONE: "b"}))
    cluster.advance("1s")
    assert node_of(cluster, "a") == "n2"
    cluster.add(user("b", "c", nodeSelector={ZONE: "a"}))
    cluster.advance("1s")
    assert "1 node(s) didn't match PersistentVolume's node affinity" in why_pending(cluster, "b")
    cluster.send(requests.delete(VOLUME_CLAIMS, cluster.get(VOLUME_CLAIMS, "c")))
    cluster.advance("1s")
    assert cluster.list(VOLUMES) == []


def test_a_pod_waits_for_an_immediate_claim_to_be_bound(kube):
    cluster = with_nodes(kube())
    cluster.add(claim("c", "manual"), user("a", "c"))
    cluster.advance("1s")
    assert why_pending(cluster, "a").startswith(
        "0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims."
    )
    cluster.add(volume("v", "9Gi", "n2", "manual"))
    cluster.advance("1s")
    assert node_of(cluster, "a") == "n2"


def test_an_ephemeral_volume_lives_as_long_as_its_pod(kube):
    cluster = with_nodes(kube())
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("zonal")}}}
    cluster.add(pod("a", spec={"volumes": [scratch]}))
    cluster.advance("1s")
    assert (node_of(cluster, "a"), cluster.get(VOLUME_CLAIMS, "a-scratch")["status"]["phase"]) == ("n1", "Bound")
    cluster.send(requests.delete(PODS, cluster.pod("a")))
    cluster.advance("1m")
    assert cluster.list(VOLUME_CLAIMS) == cluster.list(VOLUMES) == []


@pytest.mark.parametrize(
    "flaw",
    [{"capacity": "-1"}, {"capacity": None}, {"nodeTopology": {"matchExpressions": [{"key": HOST, "operator": "Is"}]}}],
)
def test_a_storage_capacity_that_makes_no_sense_has_no_room_until_it_is_replaced(kube, flaw):
    cluster, api = kube(), "storage.k8s.io/v1"
    sound = obj(api, "CSIStorageCapacity", "c", "default", storageClassName="sized", capacity="9Gi", nodeTopology={})
    cluster.add(
        node("n1"),
        obj(api, "CSIDriver", "sized.example.com", spec={"storageCapacity": True}),
        obj(api, "StorageClass", "sized", provisioner="sized.example.com", volumeBindingMode="WaitForFirstConsumer"),
        sound | flaw,
        claim("c", "sized"),
    )
    cluster.advance("1s")
    cluster.add(user("a", "c"))
    cluster.advance("1s")
    assert "1 node(s) did not have enough free storage" in why_pending(cluster, "a")
    cluster.send(requests.delete(CSI_CAPACITIES, cluster.get(CSI_CAPACITIES, "c")))
    cluster.add(sound)
    cluster.advance("15s")
    assert node_of(cluster, "a") == "n1"
