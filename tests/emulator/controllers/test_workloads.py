"""Workloads as Deployments and as narrow Jobs, and loops in which pods are replaced for ever."""

import pytest

import emulator
from apiserver.model.run_errors import RunError
from emulator.controllers.cleanup import pod_gc
from tests.support.apps import app, pool, quota, replica_set
from tests.support.builders import pod


def run(*workloads, nodes=2, **more):
    return emulator.run({"nodes": [pool(nodes, cpu=4)], "workloads": list(workloads), **more})


def test_a_service_is_deleted_its_duration_after_it_starts_and_makes_room_for_the_next():
    result = run(
        {
            "name": "web",
            "as": "Deployment",
            "jobs": 2,
            "arrivals": "1s",
            "tasks": 2,
            "duration": "60s",
            "requests": {"cpu": 4},
        }
    )
    web = result["workloads"]["web"]
    assert (web["jobs"], web["scheduled"], web["neverStarted"]) == (2, 2, 0)
    assert web["toStart"]["max"] == pytest.approx(59, abs=0.2)
    assert web["boundedSlowdown"]["max"] == pytest.approx(119 / 60, abs=0.01)
    assert (result["pods"]["succeeded"], result["pods"]["failed"]) == (4, 0)
    assert result["simulatedSeconds"] == pytest.approx(120, abs=0.5)
    assert not {"Deployment", "ReplicaSet", "Pod"} & {each["kind"] for each in result.objects()}


def test_a_service_whose_only_pod_is_replaced_is_still_one_job():
    web = {"name": "web", "as": "Deployment", "requests": {"cpu": 1}}
    taint = {"spec": {"taints": [{"key": "out", "effect": "NoExecute"}]}}
    timeline = [{"at": f"{index + 1}0s", "patch": {"target": f"node/n-{index}", "with": taint}} for index in range(2)]
    result = run(web, timeline=timeline)
    assert result["pods"]["created"] > 1
    assert (result["workloads"]["web"]["jobs"], result["workloads"]["web"]["neverStarted"]) == (1, 0)


def test_a_job_narrower_than_its_tasks_is_finished_only_after_its_last_wave():
    result = run({"name": "batch", "tasks": 6, "parallelism": 2, "duration": "10s"})
    assert result["workloads"]["batch"]["toFinish"]["max"] == pytest.approx(32, abs=0.2)  # 1 s between waves


def test_a_job_that_fails_has_only_a_lower_bound_for_its_time_to_finish():
    failing = {"metadata": {"annotations": {"schedlab/exit-code": "1"}}}
    result = run({"name": "batch", "duration": "10s", "backoffLimit": 0, "template": failing})
    to_finish = result["workloads"]["batch"]["toFinish"]
    assert (to_finish["uncensoredMean"], "max" in to_finish["lowerBounds"]) == (None, True)


def test_a_job_that_admission_refuses_counts_as_never_started():
    result = run({"name": "bare", "as": "Pod", "jobs": 3, "duration": "10s"}, manifests=[quota(1)])
    assert (result["workloads"]["bare"]["jobs"], result["workloads"]["bare"]["neverStarted"]) == (3, 2)
    assert any("refused 2 of the jobs of bare" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("manifest", "timeline", "cause"),
    [
        (replica_set("web", 1, pod("web", cpu=5, on="n-0")), [], "OutOfcpu"),
        (app("StatefulSet", "web", pod("web", cpu=5, on="n-0")), [], "OutOfcpu"),
        (app("DaemonSet", "web", pod("web", cpu=5, on="n-0")), [], "OutOfcpu"),
        (replica_set("web", 1, pod("web", on="misspelt")), [], "DeletionByPodGC"),
        (replica_set("web", 1, pod("web", on="n-0")), [{"at": "1s", "kill": "node/n-0"}], "evicted by a taint"),
    ],
    ids=["replica set", "stateful set", "daemon set", "no such node", "dead node"],
)
def test_a_loop_without_a_duration_is_stopped_and_named(manifest, timeline, cause):
    with pytest.raises(RunError, match=rf"never end: the pods of default/web fail \({cause}\)"):
        run(manifests=[manifest], timeline=timeline)


def test_a_loop_with_a_duration_keeps_its_pile_at_the_threshold_and_is_pointed_out(monkeypatch):
    monkeypatch.setattr(pod_gc, "TERMINATED_POD_GC_THRESHOLD", 100)
    result = run(
        manifests=[replica_set("web", 1, pod("web", cpu=5, on="n-0"))], duration="42s", controlPlane="unlimited"
    )
    assert result["pods"]["rejected"] > 800
    assert sum(each["kind"] == "Pod" for each in result.objects()) == pytest.approx(
        120, abs=2
    )  # a second since the pass
    assert any("A loop" in note and "OutOfcpu" in note for note in result["notes"])


def test_a_job_finishes_though_a_pod_that_it_replaced_is_stuck_on_a_dead_node():
    batch = {"name": "batch", "tasks": 2, "duration": "10m", "requests": {"cpu": 4}}
    result = run(batch, timeline=[{"at": "10s", "kill": "node/n-0"}])
    assert result["workloads"]["batch"]["toFinish"]["max"] == pytest.approx(1200, abs=1)


def test_a_job_wider_than_one_burst_gets_all_its_pods_at_once():
    result = run({"name": "wide", "tasks": 1001, "requests": {"cpu": 99}}, duration="20ms", controlPlane="unlimited")
    assert result["pods"]["created"] == 1001


def test_a_job_that_will_give_up_is_no_endless_loop():
    failing = {"metadata": {"annotations": {"schedlab/exit-code": "1"}}}
    result = run({"name": "batch", "duration": "1s", "backoffLimit": 400, "template": failing})
    assert result["pods"]["failed"] == 401
