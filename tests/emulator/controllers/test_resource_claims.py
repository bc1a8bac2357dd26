"""The controller that makes and releases ResourceClaims, and the quota that counts them."""

import pytest

from apiserver.model import requests
from apiserver.model.kinds import PODS, RESOURCE_CLAIMS, RESOURCE_QUOTAS
from apiserver.model.objects import merge_patch
from tests.support.builders import node
from tests.support.claims import GPU, allocate, claim, claiming, exactly, template

DEVICES = f"{GPU}.deviceclass.resource.k8s.io/devices"


def quota(devices):
    metadata = {"name": "q", "namespace": "default"}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {DEVICES: devices}}}


def own_claim(cluster, name):
    return cluster.status(name)["resourceClaimStatuses"][0]["resourceClaimName"]


def test_a_pod_gets_a_claim_from_its_template_which_goes_when_the_pod_ends(cluster):
    tagged = merge_patch(template("t"), {"spec": {"metadata": {"labels": {"team": "a"}}}})
    cluster.add(node("n"), tagged, claiming("p", "t", duration="5s"))
    cluster.advance("1s")
    (made,) = cluster.list(RESOURCE_CLAIMS)
    metadata = made["metadata"]
    assert metadata["name"] == own_claim(cluster, "p")
    assert (metadata["generateName"], metadata["labels"]) == ("p-gpu-", {"team": "a"})
    assert metadata["annotations"] == {"resource.kubernetes.io/pod-claim-name": "gpu"}
    assert metadata["ownerReferences"][0]["uid"] == cluster.pod("p")["metadata"]["uid"]
    allocate(cluster, metadata["name"], "p")
    cluster.bind("p", "n")
    cluster.advance("10s")
    assert (cluster.status("p")["phase"], cluster.list(RESOURCE_CLAIMS)) == ("Succeeded", [])


def test_a_deleted_pod_takes_its_allocated_claim_with_it(cluster):
    cluster.add(template("t"), claiming("p", "t"))
    cluster.advance("1s")
    allocate(cluster, own_claim(cluster, "p"), "p")
    cluster.call("delete", PODS, "default", "p")
    cluster.advance("1s")
    assert cluster.list(RESOURCE_CLAIMS) == []


def test_a_shared_claim_is_deallocated_with_its_last_pod_and_stays(cluster):
    cluster.add(
        node("n"), claim("c"), claiming("a", shared="c", duration="5s"), claiming("b", shared="c", duration="9s")
    )
    allocate(cluster, "c", "a", "b")
    cluster.bind("a", "n"), cluster.bind("b", "n")
    cluster.advance("8s")
    status = cluster.get(RESOURCE_CLAIMS, "c")["status"]
    assert [each["name"] for each in status["reservedFor"]] == ["b"] and "allocation" in status
    cluster.advance("5s")
    left = cluster.get(RESOURCE_CLAIMS, "c")
    assert left["status"] == {} and "finalizers" not in left["metadata"]


def test_a_claim_without_pods_stays_allocated_until_it_is_deleted(cluster):
    cluster.add(claim("c"))
    allocate(cluster, "c")
    cluster.advance("1m")
    assert "allocation" in cluster.get(RESOURCE_CLAIMS, "c")["status"]
    cluster.call("delete", RESOURCE_CLAIMS, "default", "c")
    cluster.advance("1s")
    assert cluster.list(RESOURCE_CLAIMS) == []


def test_a_deleted_claim_waits_for_its_running_pod(cluster):
    cluster.add(node("n"), claim("c"), claiming("p", shared="c", duration="30s"))
    allocate(cluster, "c", "p")
    cluster.bind("p", "n")
    cluster.advance("1s")
    cluster.call("delete", RESOURCE_CLAIMS, "default", "c")
    cluster.advance("20s")
    assert "allocation" in cluster.get(RESOURCE_CLAIMS, "c")["status"]
    cluster.advance("20s")
    assert cluster.list(RESOURCE_CLAIMS) == []


def test_a_waiting_pods_deleted_claim_is_made_again(cluster):
    cluster.add(template("t"), claiming("p", "t"))
    cluster.advance("1s")
    cluster.call("delete", RESOURCE_CLAIMS, "default", first := own_claim(cluster, "p"))
    cluster.advance("1s")
    assert [each["metadata"]["name"] for each in cluster.list(RESOURCE_CLAIMS)] == [own_claim(cluster, "p")] != [first]


def test_status_patches_from_another_process_may_name_only_the_pods_own_claims(cluster):
    cluster.add(claiming("p", "t"))

    def code_of(status):
        return cluster.send(requests.patch(PODS, cluster.pod("p"), {"status": status}, "status")).code

    assert [code_of({"resourceClaimStatuses": [{"name": name}]}) for name in ("other", "gpu")] == [422, 200]
    assert code_of({"phase": "Running"}) == 200


def test_a_missing_template_is_reported_and_may_come_late(cluster):
    cluster.add(claiming("p", "t"))
    cluster.advance("1s")
    assert (
        'PodResourceClaim gpu: resource claim template "t"'
        in cluster.events("FailedResourceClaimCreation")[0]["message"]
    )
    cluster.add(template("t"))
    cluster.advance("2s")
    assert cluster.get(RESOURCE_CLAIMS, own_claim(cluster, "p"))


def test_the_controller_keeps_to_its_rate_limit(make_cluster):
    cluster = make_cluster(controlPlane="upstream")
    cluster.add(template("t"), *(claiming(f"p{index}", "t") for index in range(200)))
    cluster.advance("10s")
    written = len(cluster.list(RESOURCE_CLAIMS)) + sum(
        "resourceClaimStatuses" in p["status"] for p in cluster.list(PODS)
    )
    assert written == pytest.approx(30 + 10 * 20, abs=2)  # a burst of 30, and then 20 requests a second


@pytest.mark.parametrize(
    ("request_", "counted"),
    [
        (exactly(count=3), "3"),
        (exactly(allocationMode="All"), "32"),
        ({"name": "r", "firstAvailable": [{"name": f"n{n}", "deviceClassName": GPU, "count": n} for n in (4, 2)]}, "4"),
    ],
)
def test_quota_counts_the_most_devices_that_a_claim_could_get(cluster, request_, counted):
    cluster.add(quota("32"), claim("c", request_))
    assert cluster.get(RESOURCE_QUOTAS, "q")["status"]["used"] == {DEVICES: counted}
    assert cluster.send(requests.create(RESOURCE_CLAIMS, claim("more", exactly(count=30)))).code == 403


def test_a_pod_over_quota_gets_its_claim_when_another_ends(cluster):
    cluster.add(quota("1"), template("t"), claiming("a", "t"), claiming("b", "t"))
    cluster.advance("1s")
    assert "resourceClaimStatuses" not in cluster.status("b")
    assert "exceeded quota: q" in cluster.events("FailedResourceClaimCreation")[0]["message"]
    cluster.call("delete", PODS, "default", "a")
    cluster.advance("3s")
    assert cluster.get(RESOURCE_CLAIMS, own_claim(cluster, "b"))
