"""What a pod is counted as when it is removed, or its node dies."""

from collections import Counter

import pytest

import emulator
from emulator.runtime.loading import load_scenario
from emulator.scenario.generation import draw_jobs

NODES = [{"name": "node", "count": 2, "capacity": {"cpu": 8, "memory": "8Gi", "nvidia.com/gpu": 4}}]


def service(**more):
    return {"name": "web", "as": "Deployment", "tasks": 4, "requests": {"cpu": 1, "nvidia.com/gpu": 1}, **more}


def fates(result):
    return {name: result.pods[name] for name in ("running", "pending", "deleted", "failed", "succeeded")}


@pytest.mark.parametrize("annotations", [{}, {"schedlab/shutdown": "2s"}])
@pytest.mark.parametrize(
    ("change", "running", "deleted"),
    [({"replicas": 1}, 1, 3), ({"template": {"metadata": {"labels": {"version": "2"}}}}, 4, 4)],
)
def test_pods_that_a_scale_down_or_a_rollout_removes_are_deleted(change, running, deleted, annotations):
    timeline = [{"at": "10s", "patch": {"target": "deployment/web-0", "with": {"spec": change}}}]
    work = service(template={"metadata": {"annotations": annotations}})
    result = emulator.run({"duration": "2m", "nodes": NODES, "workloads": [work], "timeline": timeline})
    assert fates(result) == {"running": running, "pending": 0, "deleted": deleted, "failed": 0, "succeeded": 0}
    assert Counter(row["reason"] for row in result.table("pods")) == {"": running, "Deleted": deleted}


def test_the_pods_of_a_deployment_that_reaches_its_duration_have_succeeded():
    assert emulator.run({"nodes": NODES, "workloads": [service(duration="10s")]}).pods.succeeded == 4


def after_a_kill(duration, target="node/node-0", **more):
    timeline = [{"at": "10s", "kill": target, **more}]
    return emulator.run({"duration": duration, "nodes": NODES, "workloads": [service()], "timeline": timeline})


def test_pods_on_a_dead_node_do_not_run_and_their_time_is_unserved():
    result = after_a_kill("100s")
    assert (result.pods.running, result.pods.pending, result.pods.onDeadNodes) == (2, 2, 2)
    assert result.unservedSeconds == pytest.approx(90, abs=1)
    assert result.usage["nvidia.com/gpu"] == pytest.approx((4 * 10 + 2 * 90) / 800, abs=0.01)
    assert Counter(row["phase"] for row in result.table("pods")) == {"Running": 2, "Unknown": 2}
    assert list(result.table("series"))[-1]["running"] == "2"


def test_they_are_unserved_until_their_replacements_run():
    # The node is noticed after 50 to 55 s, and its pods tolerate that for 300 s.
    result = after_a_kill("20m")
    assert fates(result) == {"running": 4, "pending": 0, "deleted": 2, "failed": 0, "succeeded": 0}
    assert 350 <= result.unservedSeconds <= 360


def test_they_run_again_when_the_node_is_back():
    result = after_a_kill("100s", **{"for": "20s"})
    assert (result.pods.running, result.pods.onDeadNodes, round(result.unservedSeconds)) == (4, 0, 20)


def test_pods_run_on_when_only_their_kubelet_is_dead():
    result = after_a_kill("100s", "kubelet/node-0")
    assert (result.pods.running, result.unservedSeconds < 1) == (4, True)


def test_uniform_over_a_count_includes_both_ends():
    span = {"uniform": [1, 3]}
    work = {"name": "w", "jobs": 900, "tasks": span, "parallelism": span, "requests": {"nvidia.com/gpu": span}}
    jobs = list(draw_jobs(load_scenario({"nodes": NODES, "workloads": [work]}).workloads[0], 1))
    gpus = [int(job.pod["spec"]["containers"][0]["resources"]["requests"]["nvidia.com/gpu"]) for job in jobs]
    for counts in ([job.tasks for job in jobs], [job.parallelism for job in jobs], gpus):
        assert Counter(counts) == pytest.approx({1: 300, 2: 300, 3: 300}, abs=45)


def test_a_deployment_whose_pods_are_still_made_after_its_deletion_is_one_job():
    slow = {"controllerManager": {"qps": 1, "burst": 4}}
    work = service(tasks=12, duration="1s", requests={})
    result = emulator.run({"nodes": NODES, "controlPlane": slow, "workloads": [work]})
    assert (result.workloads.web.jobs, result.pods.created, result.pods.running) == (1, 12, 0)
