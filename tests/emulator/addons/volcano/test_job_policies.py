"""Volcano's Job controller. The values are from controllers/job of Volcano v1.15.1."""

import pytest

from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.core.pod import parse_pod
from emulator.addons.volcano import policies
from emulator.addons.volcano.job import VOLCANO_JOBS, job_spec
from emulator.addons.volcano.objects import group_for
from tests.support.builders import node
from tests.support.volcano import obj, role, running, table


@pytest.fixture
def volcano(make_cluster):
    return lambda: make_cluster(schedulers=[{"name": "volcano", "engine": "volcano"}])


def phase(cluster):
    return cluster.get(VOLCANO_JOBS, "j")["status"]["state"]["phase"]


def pod_of(task, phase="Running", *containers):
    metadata = {"name": "p", "annotations": {"volcano.sh/task-spec": task}}
    status = {"phase": phase, "containerStatuses": [{"name": str(i), **each} for i, each in enumerate(containers)]}
    return parse_pod({"metadata": metadata, "spec": {"containers": []}, "status": status})


def spec_of(*tasks, **spec):
    return job_spec({"spec": {"tasks": list(tasks), **spec}})


def test_a_job_gets_a_group_then_pods_and_completes(volcano):
    cluster = volcano()
    cluster.add(node("n"), obj("Job", "j", ttlSecondsAfterFinished=30, tasks=[role("ps", 1), role("worker", 2)]))
    cluster.advance("0.5s")
    assert cluster.list("pods") == []
    assert cluster.list(VOLCANO_GROUPS)[0]["spec"]["minResources"] == {"cpu": "3"}
    cluster.advance("3s")
    assert (phase(cluster), running(cluster)) == ("Running", ["j-ps-0", "j-worker-0", "j-worker-1"])
    cluster.advance("15s")
    assert (phase(cluster), cluster.list(VOLCANO_GROUPS)) == ("Completed", [])
    assert cluster.result().workloads.other.toStart.max == pytest.approx(2, abs=0.1)
    cluster.advance("30s")
    assert cluster.list(VOLCANO_JOBS) == cluster.list("pods") == []


@pytest.mark.parametrize(
    ("policy", "ends", "pods"),
    [
        ({"event": "PodFailed", "action": "RestartJob"}, "Failed", 9),
        ({"exitCode": 3, "action": "AbortJob"}, "Aborted", 3),
        ({"event": "*", "action": "TerminateJob"}, "Terminated", 3),
        ({"event": "PodFailed", "action": "RestartPod"}, "Failed", 5),
        ({"event": "PodFailed", "action": "RestartTask"}, "Failed", 5),
        ({"event": "PodFailed", "action": "CompleteJob"}, "Completed", 3),
        ({"event": "PodPending", "action": "AbortJob"}, "Running", 3),
        ({"event": "PodFailed", "action": "AbortJob", "timeout": "1m"}, "Aborted", 3),
        ({"exitCode": 4, "action": "AbortJob"}, "Running", 3),
        ({"event": "PodFailed", "action": "AbortJob", "timeout": "1h"}, "Running", 3),
    ],
)
def test_policies_answer_a_failed_pod(volcano, policy, ends, pods):
    cluster = volcano()
    cluster.add(node("n"), obj("Job", "j", policies=[policy], tasks=[role("a", 1, exit_code="3"), role("b", 2, None)]))
    cluster.advance("5m")
    assert (phase(cluster), cluster.result().pods.created) == (ends, pods)


def test_a_launcher_starts_after_its_workers_and_its_end_completes_the_job(volcano):
    cluster = volcano()
    done = [{"event": "TaskCompleted", "action": "CompleteJob"}]
    launcher = role("launcher", 1, policies=done, dependsOn={"name": ["worker"]})
    cluster.add(node("n"), obj("Job", "j", minAvailable=2, tasks=[launcher, role("worker", 2, None)]))
    cluster.advance("2.5s")
    assert running(cluster) == ["j-worker-0", "j-worker-1"]
    cluster.advance("1m")
    assert (phase(cluster), running(cluster)) == ("Completed", [])


def test_an_evicted_pod_restarts_the_job_once(volcano):
    cluster = volcano()
    cluster.add(
        node("n"),
        obj("Job", "j", policies=[{"event": "PodEvicted", "action": "RestartJob"}], tasks=[role("a", 2, None)]),
    )
    cluster.advance("5s")
    cluster.call("delete", "pods", "default", "j-a-0")
    cluster.advance("2m")
    assert (phase(cluster), cluster.get(VOLCANO_JOBS, "j")["status"]["retryCount"]) == ("Running", 1)
    assert cluster.result().pods.created == 4


def test_the_last_retry_keeps_the_failed_pod(volcano):
    cluster, restart = volcano(), [{"event": "PodFailed", "action": "RestartJob"}]
    cluster.add(
        node("n"),
        obj("Job", "j", maxRetry=1, policies=restart, tasks=[role("a", 1, exit_code="3"), role("b", 1, None)]),
    )
    cluster.advance("2m")
    assert (phase(cluster), [each["metadata"]["name"] for each in cluster.list("pods")]) == ("Failed", ["j-a-0"])


@pytest.mark.parametrize(("cpu", "ends"), [(4, "Running"), (1, "Aborted")])
def test_a_timeout_for_pending_pods_is_cancelled_when_they_start(volcano, cpu, ends):
    cluster, give_up = volcano(), [{"event": "PodPending", "action": "AbortJob", "timeout": "30s"}]
    cluster.add(node("n", cpu=cpu), obj("Job", "j", minAvailable=1, policies=give_up, tasks=[role("a", 2, None)]))
    cluster.advance("2m")
    assert phase(cluster) == ends


@pytest.mark.parametrize(("action", "created"), [("RestartPod", 5), ("RestartPartition", 6), ("RestartTask", 8)])
def test_a_restart_takes_its_part_of_the_task(volcano, action, created):
    cluster = volcano()
    parts = {
        "policies": [{"event": "PodEvicted", "action": action}],
        "partitionPolicy": {"totalPartitions": 2, "partitionSize": 2},
    }
    cluster.add(node("n"), obj("Job", "j", tasks=[role("a", 4, None, **parts)]))
    cluster.advance("5s")
    cluster.call("delete", "pods", "default", "j-a-2")
    cluster.advance("3m")
    assert (phase(cluster), len(running(cluster)), cluster.result().pods.created) == ("Running", 4, created)


# From applyPolicies in job_controller_util.go.
@table(
    ("own", "of_job", "incident", "action"),
    {
        "the task's policy first": ({"event": "PodFailed"}, {"event": "PodFailed"}, ("PodFailed", "a"), "RestartTask"),
        "the Job's for another task": ({"event": "PodFailed"}, {"event": "PodFailed"}, ("PodFailed", "b"), "AbortJob"),
        "a list of events": (
            {"events": ["PodFailed", "PodEvicted"]},
            {"event": "*"},
            ("PodEvicted", "a"),
            "RestartTask",
        ),
        "an exit code": ({"exitCode": 3}, {"exitCode": 4}, ("PodFailed", "a", "p", "0", 4), "AbortJob"),
        "pending, without a timeout": ({"event": "PodPending"}, {"event": "*"}, ("PodPending", "a"), None),
        "pending, by * with a timeout": (
            {"exitCode": 3},
            {"event": "*", "timeout": "1m"},
            ("PodPending", "a"),
            "AbortJob",
        ),
    },
)
def test_which_policy_answers(own, of_job, incident, action):
    spec = spec_of(role("a", 1, policies=[own | {"action": "RestartTask"}]), policies=[of_job | {"action": "AbortJob"}])
    policy = policies.policy_for(spec, policies.Incident(*incident))
    assert (policy and policy.action) == action


def test_only_the_first_containers_exit_code_counts():
    failed = pod_of("a", "Failed", *({"state": {"terminated": {"exitCode": code}}} for code in (0, 3)))
    assert policies.incident_of("PodFailed", failed).exit_code == 0


# From TaskFailed in controllers/cache/cache.go.
@pytest.mark.parametrize(
    ("max_retry", "restarts", "failed"), [(3, [2, 1], True), (3, [1, 1], False), (0, [3], True), (-1, [9], False)]
)
def test_a_task_fails_when_its_pods_restarts_add_up(max_retry, restarts, failed):
    pods = [pod_of("a", "Running", {"restartCount": count}) for count in restarts]
    events = [each.event for each in policies.incidents_among(spec_of(role("a", 2, maxRetry=max_retry)), pods)]
    assert events == ["TaskFailed"] * failed


# From waitDependsOnTaskMeetCondition in job_controller_actions.go.
@pytest.mark.parametrize(
    ("iteration", "second", "starts"),
    [
        ("all", pod_of("b", "Running", {"ready": True}), True),
        ("all", pod_of("b", "Running", {"ready": False}), False),
        ("all", pod_of("b", "Failed"), False),
        ("any", pod_of("b", "Pending"), True),
    ],
)
def test_a_task_waits_for_ready_or_succeeded_pods(iteration, second, starts):
    spec = spec_of(role("a", 1), role("b", 1), role("c", 1, dependsOn={"name": ["a", "b"], "iteration": iteration}))
    assert (spec.tasks[2] in policies.startable(spec, [pod_of("a", "Succeeded"), second])) == starts


# From state/running.go. The Job has one pod of a, and two of b, of which one is needed.
@pytest.mark.parametrize(
    ("phases", "spec", "follows"),
    [
        ("Succeeded Running Running", {"minSuccess": 1}, "Completed"),
        ("Succeeded Succeeded Failed", {"minSuccess": 3}, "Failed"),
        ("Succeeded Succeeded Failed", {}, "Completed"),
        ("Failed Succeeded Succeeded", {}, "Failed"),
        ("Failed Succeeded Succeeded", {"minAvailable": 1}, "Completed"),
        ("Running Pending Pending", {}, "Pending"),
        ("Running Pending", {}, "Running"),
    ],
)
def test_what_follows_running(phases, spec, follows):
    parsed = spec_of(role("a", 1), role("b", 2, minAvailable=1), **{"minAvailable": 2} | spec)
    pods = map(pod_of, "abb", phases.split())
    assert policies.next_phase(parsed, "Running", policies.phases_by_task(parsed, pods)) == follows


# From calcPGMinResources. The task b has the higher priority, and only a limit of GPUs.
@pytest.mark.parametrize(("minimum", "cpu"), [(1, "10"), (3, "12"), (4, "22"), (6, "33")])
def test_the_groups_minimum_is_filled_by_priority(minimum, cpu):
    tasks = [role("a", 3, minAvailable=2), role("b", 3, minAvailable=1)]
    tasks[1]["template"]["spec"]["containers"][0]["resources"] = {
        "requests": {"cpu": 10},
        "limits": {"nvidia.com/gpu": 1},
    }
    job = obj("Job", "j") | {"metadata": {"name": "j", "namespace": "default", "uid": "u"}}
    group = group_for(job, spec_of(*tasks, minAvailable=minimum), lambda task: task.name == "b")
    assert group["spec"]["minResources"] == {"cpu": cpu}
