"""Admission checks. The expected values follow upstream's Workload and ProvisioningRequest controllers."""

import pytest

from apiserver.model import requests
from apiserver.model.kinds import JOBS, POD_TEMPLATES, PODS
from apiserver.model.objects import condition_of, merge_patch
from emulator.addons.kueue.api import names
from tests.support.builders import node, pod
from tests.support.kueue import checked_queue, kueue, provisioning, queued, running, started

ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
GROWING = [{"name": "pool", "count": 0, "autoscale": {"min": 0, "max": 4}, "capacity": {"cpu": 2, "memory": "8Gi"}}]


def write_status(cluster, resource, status):
    """Write as an outside controller does, to the first object of the kind."""
    cluster.send(requests.patch(resource, cluster.list(resource)[0], {"status": status}, "status")).result()
    cluster.advance("2s")


def report(cluster, resource, *types, **status):
    true = {"status": "True", "reason": "Test", "message": "so", "lastTransitionTime": "2025-01-01T00:00:00Z"}
    write_status(cluster, resource, {"conditions": [{"type": each} | true for each in types], **status})


def decide(cluster, state, **more):
    write_status(cluster, names.WORKLOADS, {"admissionChecks": [{"name": "check", "state": state, **more}]})


def workload(cluster):
    return cluster.list(names.WORKLOADS)[0]


def counts(cluster):
    status = cluster.get(names.CLUSTER_QUEUES, "q")["status"]
    return [status[f"{each}Workloads"] for each in ("pending", "reserving", "admitted")]


@pytest.fixture
def with_own_check(start):
    def build(*manifests):
        cluster = start(kueue("AdmissionCheck", "check", controllerName="example.com/budget"), *manifests)
        cluster.advance("1s")
        report(cluster, names.ADMISSION_CHECKS, "Active")
        return cluster

    return build


@pytest.mark.parametrize(
    ("present", "reason"), [(0, "AdmissionCheckNotFound"), (1, "AdmissionCheckInactive"), (2, "Ready")]
)
def test_a_queue_is_active_only_if_its_checks_are(start, present, reason):
    cluster = start(*checked_queue(), *provisioning(ATOMIC)[:present])
    cluster.advance("1s")
    assert condition_of(cluster.get(names.CLUSTER_QUEUES, "q"), "Active")["reason"] == reason


def test_a_job_holds_quota_and_starts_only_when_its_check_is_ready(with_own_check):
    cluster = with_own_check(*checked_queue())
    assert (running(cluster, queued("a", "q", 2), queued("b", "q")), counts(cluster)) == ([], [1, 1, 0])
    cluster.advance("1h")
    decide(cluster, "Ready", podSetUpdates=[{"name": "main", "labels": {"paid": "yes"}}])
    assert (running(cluster), counts(cluster)) == (["a"], [1, 1, 1])
    assert cluster.list(PODS)[0]["metadata"]["labels"]["paid"] == "yes"
    assert cluster.result()["queues"]["q"]["wait"]["max"] > 3600
    decide(cluster, "Retry")
    cluster.advance("1m")
    assert "paid" not in cluster.get(JOBS, "a")["spec"]["template"]["metadata"]["labels"]
    assert ["admission" in each["status"] for each in cluster.list(names.WORKLOADS)] == [False, True]


def test_a_check_applies_only_to_its_flavors(with_own_check):
    cluster = with_own_check(kueue("ResourceFlavor", "spot"), *checked_queue(1, ("any", "spot"), onFlavors=["spot"]))
    assert (running(cluster, queued("a", "q"), queued("b", "q")), counts(cluster)) == (["a"], [0, 2, 1])


def test_a_retry_frees_the_quota_for_its_delay_and_a_gated_pod_survives_it(with_own_check):
    cluster = with_own_check(*checked_queue())
    assert started(cluster, pod("p", cpu=1, labels={names.QUEUE_NAME: "q"})) == []
    decide(cluster, "Retry", requeueAfterSeconds=30)
    (state,) = workload(cluster)["status"]["admissionChecks"]
    assert (state["state"], state["retryCount"], counts(cluster)[1]) == ("Pending", 1, 0)
    cluster.advance("30s")
    decide(cluster, "Ready")
    assert started(cluster) == ["p"]


def test_a_rejected_workload_is_deactivated(with_own_check):
    cluster = with_own_check(*checked_queue(), queued("a", "q"))
    decide(cluster, "Rejected", message="no budget")
    evicted = condition_of(workload(cluster), "Evicted")
    assert (workload(cluster)["spec"]["active"], evicted["reason"]) == (False, "DeactivatedDueToAdmissionCheck")
    assert (evicted["message"].endswith('"check" (no budget)'), counts(cluster)) == (True, [0, 0, 0])


def test_an_update_that_contradicts_the_pods_ends_the_workload(with_own_check):
    template = pod("p", cpu=1, spec={"nodeSelector": {"zone": "a"}})
    cluster = with_own_check(*checked_queue(), queued("a", "q", template=template))
    decide(cluster, "Ready", podSetUpdates=[{"name": "main", "nodeSelector": {"zone": "b"}}])
    assert (running(cluster), condition_of(workload(cluster), "Finished")["reason"]) == ([], "FailedToStart")


def test_a_state_that_does_not_exist_is_refused(with_own_check):
    cluster = with_own_check(*checked_queue(), queued("a", "q"))
    with pytest.raises(Exception, match=r"status.admissionChecks\[0\].state"):
        decide(cluster, "Done")


def test_a_request_describes_the_admitted_pods_and_its_answer_reaches_them(start):
    updates = {"nodeSelector": [{"key": "block", "valueFromProvisioningClassDetail": "Block"}]}
    config = provisioning("example.com", parameters={"a": "1"}, podSetUpdates=updates)
    spot = kueue("ResourceFlavor", "spot", nodeLabels={"tier": "spot"})
    cluster = start(spot, *config, *checked_queue(3, ("spot",)))
    notes = {names.MIN_PARALLELISM: "1", f"{names.PROVISIONING_PARAMETER}b": "2"}
    assert running(cluster, merge_patch(queued("a", "q", parallelism=5), {"metadata": {"annotations": notes}})) == []
    (request,), (template,) = cluster.list(names.PROVISIONING_REQUESTS), cluster.list(POD_TEMPLATES)
    assert request["metadata"]["name"] == f"{workload(cluster)['metadata']['name']}-check-1"
    assert (request["spec"]["parameters"], request["spec"]["podSets"][0]["count"]) == ({"a": "1", "b": "2"}, 3)
    assert template["template"]["spec"]["nodeSelector"] == {"tier": "spot"}
    report(cluster, names.PROVISIONING_REQUESTS, "Provisioned", provisioningClassDetails={"Block": "b7"})
    assert [each["spec"]["nodeSelector"] for each in cluster.list(PODS)] == [{"tier": "spot", "block": "b7"}] * 3
    report(cluster, names.PROVISIONING_REQUESTS, "Provisioned", "BookingExpired")
    assert running(cluster) == ["a"]
    report(cluster, names.PROVISIONING_REQUESTS, "Provisioned", "CapacityRevoked")
    assert running(cluster) == cluster.list(names.PROVISIONING_REQUESTS) == cluster.list(POD_TEMPLATES) == []


@pytest.mark.parametrize("end", ["Failed", "BookingExpired"])
def test_a_request_is_made_again_after_a_growing_delay_until_the_limit(start, end):
    cluster = start(*provisioning("example.com", retryStrategy={"backoffLimitCount": 2}), *checked_queue())
    running(cluster, queued("a", "q"))
    for attempt, delay in ((2, 60), (3, 120)):
        report(cluster, names.PROVISIONING_REQUESTS, end)
        cluster.advance(f"{delay - 5}s")
        assert cluster.list(names.PROVISIONING_REQUESTS) == []
        cluster.advance("5s")
        assert cluster.list(names.PROVISIONING_REQUESTS)[0]["metadata"]["name"].endswith(f"-{attempt}")
    report(cluster, names.PROVISIONING_REQUESTS, end)
    assert workload(cluster)["spec"]["active"] is False


def test_a_job_without_a_managed_resource_needs_no_request(start):
    cluster = start(*provisioning("example.com", managedResources=["nvidia.com/gpu"]), *checked_queue())
    assert (running(cluster, queued("a", "q")), cluster.list(names.PROVISIONING_REQUESTS)) == (["a"], [])


@pytest.mark.parametrize("by_host", [False, True])
def test_the_cluster_autoscaler_adds_nodes_for_a_whole_job_or_none(make_cluster, by_host):
    hosts = kueue("Topology", "hosts", levels=[{"nodeLabel": "kubernetes.io/hostname"}])
    flavor = kueue(
        "ResourceFlavor", "any", nodeLabels={"schedlab/pool": "pool"}, topologyName="hosts" if by_host else None
    )
    manifests = [hosts, flavor, *provisioning(ATOMIC), *checked_queue(99)]
    jobs = [queued(name, "q", 2, parallelism=pods) for name, pods in (("huge", 5), ("fits", 3))]
    cluster = make_cluster(schedulers=[{"name": "default-scheduler"}], nodes=GROWING, manifests=[*manifests, *jobs])
    cluster.advance("10m")
    assert (running(cluster), cluster.get(JOBS, "fits")["status"]["ready"], len(cluster.list("nodes"))) == (
        ["fits"],
        3,
        3,
    )


def test_a_capacity_check_holds_a_job_back_until_the_nodes_have_room(start):
    manifests = [
        *provisioning("check-capacity.autoscaling.x-k8s.io"),
        *checked_queue(99),
        queued("a", "q", 2, parallelism=2),
    ]
    cluster = start(*manifests, nodes=[node("one", cpu=2)])
    cluster.advance("30s")
    assert running(cluster, node("two", cpu=2)) == []
    cluster.advance("2m")
    assert cluster.get(JOBS, "a")["status"]["ready"] == 2
