"""Expected values follow Cluster Autoscaler 1.34.5: provisioningrequest/, processors/provreq/ and core/scaleup/."""

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import DEPLOYMENTS, NODES
from apiserver.model.objects import condition_of
from emulator.addons.autoscaling.api.provisioning_requests import (
    ATOMIC_SCALE_UP,
    CHECK_CAPACITY,
    CONSUMES,
    PROVISIONING_REQUESTS,
)
from tests.support.apps import SCHEDULER, names, patch, pool
from tests.support.emulator.autoscalers import thing, web

TEMPLATE = {
    "apiVersion": "v1",
    "kind": "PodTemplate",
    "metadata": {"name": "worker"},
    "template": {"spec": {"containers": [{"name": "main", "image": "app", "resources": {"limits": {"cpu": "4"}}}]}},
}


def request(class_name, count, name="web", template="worker", **parameters):
    pod_sets = [{"podTemplateRef": {"name": template}, "count": count}]
    spec = {"provisioningClassName": class_name, "podSets": pod_sets, "parameters": parameters}
    return thing("autoscaling.x-k8s.io/v1", "ProvisioningRequest", **spec) | {"metadata": {"name": name}}


@pytest.fixture
def running(make_cluster):
    """Start one node of 4 cores, in a group of at most four."""

    def start(*manifests, until="2m", scaling=None, rules=None, nodes=None):
        nodes = nodes or [pool(1, 4, autoscale={"max": 4} | (scaling or {}))]
        extra = {"clusterAutoscaler": rules} if rules else {}
        cluster = make_cluster(nodes=nodes, schedulers=SCHEDULER, manifests=[TEMPLATE, *manifests], **extra)
        cluster.advance(until)
        return cluster

    return start


def outcome(cluster, name="web"):
    conditions = cluster.get(PROVISIONING_REQUESTS, name).get("status", {}).get("conditions", [])
    return " ".join(f"{each['type']}={each['status']}:{each['reason']}" for each in conditions).removeprefix(ACCEPTED)


def size(cluster):
    return len(names(cluster.list(NODES)))


ACCEPTED = "Accepted=True:Accepted "
FOUND, ADDED = "Provisioned=True:CapacityIsFound", "Provisioned=True:CapacityIsProvisioned"
NOT_FOUND = "Provisioned=False:CapacityIsNotFound"


@pytest.mark.parametrize(
    ("asked", "settings", "expected", "nodes"),
    [
        (request(CHECK_CAPACITY, 1), {}, FOUND, 1),
        (request(CHECK_CAPACITY, 1), {"nodes": [pool(1, 4)]}, FOUND, 1),
        (request(CHECK_CAPACITY, 2), {}, NOT_FOUND, 1),
        (request(CHECK_CAPACITY, 2, noRetry="true"), {}, "Failed=True:CapacityIsNotFound", 1),
        (request(CHECK_CAPACITY, 1, processorInstance="other"), {}, "", 1),
        (request("queued-provisioning.gke.io", 1), {}, "", 1),
        (request(ATOMIC_SCALE_UP, 1), {}, FOUND, 1),
        (request(ATOMIC_SCALE_UP, 4), {}, ADDED, 4),
        (request(ATOMIC_SCALE_UP, 5), {}, NOT_FOUND, 1),
        (request(ATOMIC_SCALE_UP, 5, noRetry="true"), {}, NOT_FOUND, 1),
        (request(ATOMIC_SCALE_UP, 4), {"rules": {"maxNodesTotal": 3}}, NOT_FOUND, 1),
        (request(ATOMIC_SCALE_UP, 4), {"rules": {"coresTotal": 12}}, NOT_FOUND, 1),
        (request(ATOMIC_SCALE_UP, 4), {"scaling": {"available": 3}}, NOT_FOUND, 1),
        (request(ATOMIC_SCALE_UP, 1, template="absent"), {}, "Failed=True:FailedToCreatePods", 1),
    ],
)
def test_a_request_gets_all_its_capacity_or_none(running, asked, settings, expected, nodes):
    cluster = running(asked, **settings)
    assert (outcome(cluster), size(cluster)) == (expected, nodes)


@pytest.mark.parametrize("template", [{}, {"template": {"spec": {"containers": []}}}])
def test_a_template_that_makes_no_valid_pod_is_refused(running, template):
    broken = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "broken"}} | template
    with pytest.raises(InputError, match=r"template\.spec\.containers"):
        running(broken)


def test_booked_capacity_is_not_found_again_until_the_booking_ends(running):
    cluster = running(request(CHECK_CAPACITY, 1, "a"), request(CHECK_CAPACITY, 1, "b"), nodes=[pool(1, 4)], until="10m")
    assert (outcome(cluster, "a"), outcome(cluster, "b")) == (FOUND, NOT_FOUND)
    cluster.advance("7m")
    assert outcome(cluster, "a") == f"{FOUND} BookingExpired=True:CapacityReservationTimeExpired"
    assert outcome(cluster, "b") == FOUND


def test_booked_nodes_become_unneeded_when_the_booking_ends(running):
    rules = {"scaleDownDelayAfterAdd": "0s", "scaleDownUnneededTime": "1m"}
    cluster = running(request(ATOMIC_SCALE_UP, 3), rules=rules, until="11m")
    assert size(cluster) == 3
    cluster.advance("1m")
    assert size(cluster) == 0


def test_retries_wait_a_minute_and_then_twice_as_long_up_to_ten(running):
    cluster, tried = running(request(CHECK_CAPACITY, 2), nodes=[pool(1, 4)], until="15s"), set()
    for _ in range(38):
        tried.add(condition_of(cluster.get(PROVISIONING_REQUESTS, "web"), "Provisioned")["lastTransitionTime"][14:19])
        cluster.advance("1m")
    assert sorted(tried) == ["00:10", "01:20", "03:30", "07:40", "15:50", "26:00", "36:10"]


def test_a_pod_that_consumes_a_request_adds_no_node(running):
    cluster = running(web(2, cpu=4, notes={CONSUMES: "gang"}))
    assert size(cluster) == 1
    assert "consuming ProvisioningRequest default/gang" in cluster.events("NotTriggerScaleUp")[0]["message"]


def test_a_pod_that_nothing_helps_does_not_starve_a_request(running):
    assert outcome(running(web(1, cpu=64), request(ATOMIC_SCALE_UP, 2))) == ADDED


@pytest.mark.parametrize(
    ("rules", "nodes"),
    [({"maxNodesTotal": 2}, 2), ({"coresTotal": "0:13"}, 3), ({"memoryTotal": 1}, 1), ({"gpuTotal": 0}, 4)],
)
def test_a_limit_on_the_cluster_caps_a_scale_up(running, rules, nodes):
    assert size(running(web(4, cpu=4), rules=rules)) == nodes


def test_a_minimum_of_cores_keeps_empty_nodes(running):
    cluster = running(web(4, cpu=4), rules={"coresTotal": "5:100"})
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": 0})
    cluster.advance("15m")
    assert size(cluster) == 2


def test_a_limit_with_its_bounds_reversed_is_refused(running):
    with pytest.raises(InputError, match="coresTotal: must be a whole number"):
        running(rules={"coresTotal": "9:8"})


def test_a_group_whose_cloud_runs_out_backs_off_and_another_grows(running):
    spot = pool(0, 4, "spot", autoscale={"max": 4, "priority": 1, "available": 1})
    pools = [spot, pool(0, 4, "spare", autoscale={"max": 1})]
    cluster = running(web(3, cpu=4), nodes=pools, rules={"expander": "priority"}, until="5m")
    assert sorted(names(cluster.list(NODES))) == ["spare-0", "spot-0"]
    failures = []
    for step in ("0s", "1m", "9m", "1m"):  # the backoffs end at 5:10 and 15:10
        cluster.advance(step)
        failures.append(sum(each.get("count", 1) for each in cluster.events("FailedScaleUp")))
    assert failures == [3, 4, 4, 5]
