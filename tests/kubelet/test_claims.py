"""The kubelet's check of a pod's claims, and the slices that its emulated drivers publish."""

import json

import pytest

from apiserver.model.emulation.node_devices import DEVICES
from apiserver.model.emulation.node_fault import FAULT, KUBELET_DOWN
from apiserver.model.kinds import NODES, PODS, RESOURCE_SLICES
from tests.support.builders import node
from tests.support.claims import GPU, allocate, claim, claiming

FAILED = "FailedPrepareDynamicResources"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"shared": "c"}, "is not allowed to use ResourceClaim c"),
        ({"shared": "absent"}, "fetch ResourceClaim absent"),
        ({"made_from": "absent"}, "ResourceClaim not created yet"),
    ],
)
def test_a_pod_without_a_reserved_claim_does_not_start(cluster, source, cause):
    cluster.add(node("n"), claim("c"), claiming("p", on="n", **source))
    cluster.advance("5m")
    assert cluster.status("p")["containerStatuses"][0]["state"] == {"waiting": {"reason": "ContainerCreating"}}
    assert cause in cluster.events(FAILED)[0]["message"]
    cluster.call("delete", PODS, "default", "p")
    cluster.advance("1s")
    assert cluster.pod("p") is None


def test_a_bound_pod_starts_at_the_first_sync_after_its_claim_is_allocated(cluster):
    cluster.add(node("n"), claim("c"), claiming("p", shared="c", on="n"))
    cluster.advance("90s")
    allocate(cluster, "c")  # the controller then reserves the claim
    cluster.advance("25s")
    assert cluster.status("p")["phase"] == "Pending"
    cluster.advance("10s")
    assert cluster.status("p")["phase"] == "Running"


def test_a_kubelet_that_comes_back_checks_its_waiting_pods(cluster):
    cluster.add(node("n"), claim("c"), claim("d"), *(claiming(name, shared=name, on="n") for name in "cd"))
    cluster.advance("1s")
    cluster.call("patch", NODES, "", "n", {"metadata": {"annotations": {FAULT: KUBELET_DOWN}}})
    allocate(cluster, "c")
    cluster.advance("70s")
    assert cluster.status("c")["phase"] == "Pending"
    cluster.call("patch", NODES, "", "n", {"metadata": {"annotations": {FAULT: None}}})
    cluster.advance("5s")
    assert [cluster.status(name)["phase"] for name in "cd"] == ["Running", "Pending"]


def test_a_new_node_publishes_its_slices_and_takes_them_with_it(cluster):
    devices = json.dumps({GPU: [{"name": f"gpu-{index}"} for index in range(130)]})
    cluster.add(node("n", metadata={"annotations": {DEVICES: devices}}))
    cluster.advance("1s")
    specs = [each["spec"] for each in cluster.list(RESOURCE_SLICES)]
    assert [len(spec["devices"]) for spec in specs] == [128, 2]
    assert all(spec["pool"] == {"name": "n", "generation": 1, "resourceSliceCount": 2} for spec in specs)
    cluster.call("delete", NODES, "", "n")
    cluster.advance("1s")
    assert cluster.list(RESOURCE_SLICES) == []


@pytest.mark.parametrize("text", ["[", "[]", '{"a": [1]}', '{"a b": [{}]}'])
def test_an_unusable_annotation_is_reported(cluster, text):
    cluster.add(node("n", metadata={"annotations": {DEVICES: text}}))
    cluster.advance("1s")
    assert cluster.events("InvalidResourceSlices") and not cluster.list(RESOURCE_SLICES)
