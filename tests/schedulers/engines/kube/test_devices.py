"""The DynamicResources plugin in a running cluster."""

from apiserver.model import requests
from apiserver.model.kinds import PODS, RESOURCE_CLAIMS
from apiserver.model.objects import condition_of
from tests.support.builders import node, pod
from tests.support.schedulers.devices import GPU, claim, device_class, exactly, resource_slice, template, user_of

FINALIZER = "resource.kubernetes.io/delete-protection"


def with_gpus(cluster, **counts):
    cluster.add(device_class(), *(node(name, 64) for name in counts))
    cluster.add(*(resource_slice(name, count) for name, count in counts.items() if count))
    return cluster


def node_of(cluster, name):
    return cluster.pod(name)["spec"].get("nodeName")


def message(cluster, name):
    return condition_of(cluster.pod(name), "PodScheduled")["message"]


def test_a_claim_is_protected_allocated_and_reserved_before_its_pod_is_bound(kube):
    cluster = with_gpus(kube(), none=0, two=2)
    cluster.add(claim("c", exactly(2)), user_of("p", "c"))
    cluster.advance("1s")
    stored = cluster.get(RESOURCE_CLAIMS, "c")
    assert (node_of(cluster, "p"), cluster.status("p")["phase"]) == ("two", "Running")
    assert stored["metadata"]["finalizers"] == [FINALIZER]
    assert [each["device"] for each in stored["status"]["allocation"]["devices"]["results"]] == ["gpu-0", "gpu-1"]
    assert [each["uid"] for each in stored["status"]["reservedFor"]] == [cluster.pod("p")["metadata"]["uid"]]


def test_a_pod_waits_outside_the_queue_for_its_claim_and_is_retried_for_a_class_and_a_slice(kube):
    cluster = kube()
    cluster.add(node("n"), user_of("p", "c"))
    cluster.advance("1s")
    assert not cluster.events("FailedScheduling")
    cluster.add(claim("c"))
    cluster.advance("1s")
    assert "request gpu: device class gpu does not exist" in message(cluster, "p")
    cluster.add(device_class())
    cluster.advance("1s")
    assert message(cluster, "p").startswith("0/1 nodes are available: 1 cannot allocate all claims. still not")
    cluster.add(resource_slice("n", 1))
    cluster.advance("1s")
    assert node_of(cluster, "p") == "n"


def test_a_device_passes_to_the_next_pod_once_its_claim_is_released(kube):
    cluster = with_gpus(kube(), n=1)
    cluster.add(template("t"), *(user_of(name, "t", from_template=True, duration="10s") for name in "abc"))
    for running in range(3):
        cluster.advance("11s" if running else "1s")
        phases = sorted(cluster.status(name)["phase"] for name in "abc")
        assert phases == ["Pending"] * (2 - running) + ["Running"] + ["Succeeded"] * running


def test_pods_that_share_a_claim_follow_its_device_up_to_the_limit_of_consumers(kube):
    cluster = with_gpus(kube(), a=1, b=1)
    cluster.add(claim("c"), user_of("first", "c"), user_of("second", "c"))
    cluster.advance("1s")
    stored = cluster.get(RESOURCE_CLAIMS, "c")
    others = [{"apiGroup": "example.com", "resource": "things", "name": "t", "uid": f"u{n}"} for n in range(253)]
    status = {"reservedFor": stored["status"]["reservedFor"] + others}
    cluster.send(requests.patch_status(RESOURCE_CLAIMS, stored, status)).result()
    for name in ("last", "extra"):
        cluster.add(user_of(name, "c"))
        cluster.advance("1s")
    assert {each["spec"].get("nodeName") for each in cluster.list(PODS)} == {node_of(cluster, "first"), None}
    assert "resourceclaim in use" in message(cluster, "extra") and node_of(cluster, "last")


def test_an_unused_claim_is_deallocated_if_its_node_cannot_take_the_pod(kube):
    cluster = with_gpus(kube(), a=1, b=1)
    cluster.add(claim("c"), pod("filler", cpu=64, on="a"))
    here = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}]}
    results = [{"request": "gpu", "driver": GPU, "pool": "a", "device": "gpu-0"}]
    status = {"allocation": {"devices": {"results": results}, "nodeSelector": here}}
    cluster.send(requests.patch_status(RESOURCE_CLAIMS, cluster.get(RESOURCE_CLAIMS, "c"), status)).result()
    cluster.add(user_of("p", "c"))
    cluster.advance("2s")
    assert "deallocation of ResourceClaim completed" in cluster.events("FailedScheduling")[0]["message"]
    assert node_of(cluster, "p") == "b"


def test_a_selector_that_fails_is_an_error_of_the_attempt(kube):
    cluster = with_gpus(kube(), n=1)
    cluster.add(claim("c", exactly(1, f'device.attributes["{GPU}"].absent')), user_of("p", "c"))
    cluster.advance("1s")
    assert condition_of(cluster.pod("p"), "PodScheduled")["reason"] == "SchedulerError"
    assert message(cluster, "p").endswith("claim default/c: selector #0: CEL runtime error: no such key: absent")


def test_a_failed_pre_bind_takes_back_the_reservations_that_it_made(kube):
    cluster = with_gpus(kube(think="1s"), n=2)
    cluster.add(claim("kept"), claim("gone"), user_of("p", "kept", "gone"))
    cluster.advance("500ms")
    cluster.send(requests.delete(RESOURCE_CLAIMS, cluster.get(RESOURCE_CLAIMS, "gone"))).result()
    cluster.advance("2s")
    assert "add finalizer to claim default/gone" in message(cluster, "p")
    status = cluster.get(RESOURCE_CLAIMS, "kept")["status"]
    assert status["allocation"] and not status.get("reservedFor")


def test_allocating_a_claim_costs_two_requests_beside_the_binding(make_cluster):
    for model in ("unchecked-binding", "shared-state"):
        limits = {"scheduler": {"qps": 3, "burst": 1}}
        schedulers = [{"name": "default-scheduler", "thinkTime": {"task": "1ms"}}]
        cluster = with_gpus(make_cluster(schedulers=schedulers, controlPlane=limits, concurrency={"model": model}), n=8)
        cluster.add(*(each for name in "abcdef" for each in (claim(name), user_of(name, name))))
        cluster.advance("5.5s")  # 18 requests, of which the first is free, take 5.67 s
        assert not all(node_of(cluster, name) for name in "abcdef")
        cluster.advance("0.5s")
        assert all(node_of(cluster, name) for name in "abcdef")
