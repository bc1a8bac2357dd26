"""/metrics, of an API server on which the test plays scheduler and kubelet."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.builders import node, pod
from tests.support.commands import eventually, serving

PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("metrics") / "state", "apiserver", "--store=memory", "--fronts=0") as served:

        def bind(name):
            return served.request(
                "POST", f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": "n"}}
            )

        def report(name, **status):
            assert served.request("PATCH", f"{PODS}/{name}/status", {"status": status})[0] == 200

        served.request("POST", "/api/v1/nodes", node("n", cpu=1))
        for name, scheduler in (("won", "a"), ("lost", "b"), ("waits", "b"), ("stuck", "b")):
            assert served.request("POST", PODS, pod(name, cpu=1, scheduler=scheduler))[0] == 201
        served.request("POST", PODS, pod("gated", spec={"schedulingGates": [{"name": "example.com/hold"}]}))
        assert [bind(name)[0] for name in ("won", "lost", "won")] == [201, 201, 409]
        report("won", phase="Running")
        report("lost", phase="Failed", reason="OutOfcpu", message="Pod was rejected: Node didn't have enough resource")
        report("stuck", conditions=[{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}])
        yield served


def samples(served):
    with served.open("GET", "/metrics") as response:
        assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        return [each for family in text_string_to_metric_families(response.read().decode()) for each in family.samples]


def total(served, name, **labels):
    found = [each.value for each in samples(served) if each.name == name and labels.items() <= each.labels.items()]
    return sum(found) if found else None


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("schedlab_conflicts_total", {"kind": "atCommit", "scheduler": "a"}, 1),
        ("schedlab_conflicts_total", {"kind": "atKubelet", "scheduler": "b"}, 1),
        ("schedlab_conflicts_total", {"kind": "unnoticed"}, 0),
        ("schedlab_conflicts_total", {}, 2),
        ("schedlab_placement_attempts_total", {"scheduler": "a"}, 2),
        ("scheduler_schedule_attempts_total", {"result": "scheduled"}, 2),
        ("scheduler_pending_pods", {"queue": "active"}, 1),
        ("scheduler_pending_pods", {"queue": "unschedulable"}, 1),
        ("scheduler_pending_pods", {"queue": "gated"}, 1),
        ("scheduler_pod_scheduling_sli_duration_seconds_count", {}, 2),
        ("kubelet_pod_start_sli_duration_seconds_bucket", {"le": "3600"}, 1),
        ("kubelet_running_pods", {}, 1),
        ("kubelet_admission_rejections_total", {"reason": "OutOfcpu"}, 1),
        ("apiserver_storage_objects", {"resource": "pods"}, 5),
        ("apiserver_resource_objects", {"group": "", "resource": "nodes"}, 1),
        ("apiserver_request_total", {"verb": "POST", "resource": "pods", "subresource": "", "code": "201"}, 5),
        ("apiserver_request_total", {"subresource": "binding", "code": "409"}, 1),
        ("apiserver_request_duration_seconds_count", {"verb": "PATCH", "subresource": "status"}, 3),
    ],
)
def test_a_metric_counts_what_was_done(served, name, labels, expected):
    assert total(served, name, **labels) == expected


def test_a_watch_counts_for_as_long_as_it_is_open(served):
    with served.open("GET", f"{PODS}?watch=true"):
        assert total(served, "apiserver_longrunning_requests") == 1
    eventually(lambda: total(served, "apiserver_longrunning_requests") == 0)
    assert total(served, "apiserver_request_total", verb="WATCH", resource="pods", scope="namespace") == 1


def test_made_up_paths_and_names_add_no_series(served):
    def series_after_asking_for(word):
        for path in (f"/{word}", f"/api/v1/{word}", f"/apis/{word}/v1/pods", f"{PODS}/{word}", f"{PODS}/won/{word}"):
            assert served.open("GET", path).status == 404
        samples(served)  # which adds its own
        return len(samples(served))

    assert series_after_asking_for("one") == series_after_asking_for("two")
