"""The waits of pods that do not exist yet, for each kind that makes pods."""

import pytest

import emulator
from apiserver.model.kinds import PODS, RESOURCE_QUOTAS
from apiserver.model.objects import merge_patch
from tests.support import operators as kinds
from tests.support.apps import SCHEDULER, app, deployment, patch, pool, quota, replica_set, restart
from tests.support.builders import pod
from tests.support.emulator.stories import story, told
from tests.support.kueue import two_waves


def stateful_set(replicas, template=None, **spec):
    return app("StatefulSet", "db", template, replicas=replicas, serviceName="db", **spec)


def volcano_job(*tasks, **spec):
    tasks = [
        {"name": f"t{index}", "replicas": 1, "template": kinds.template()} | each for index, each in enumerate(tasks)
    ]
    metadata = {"name": "x", "namespace": "default"}
    return {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {"tasks": tasks, **spec},
    }


def replication_controller(replicas):
    given = replica_set("rc", replicas)
    return given | {
        "apiVersion": "v1",
        "kind": "ReplicationController",
        "spec": given["spec"] | {"selector": {"app": "rc"}},
    }


def column(result, name, table="pods"):
    return [float(row[name]) for row in sorted(result.table(table), key=lambda row: float(row.get("created", 0)))]


def held_at(result, time):
    return next(int(row["heldByQuota"]) for row in result.table("series") if float(row["time"]) >= time)


TWO_PODS = {
    "StatefulSet": stateful_set(2),
    "parallel StatefulSet": stateful_set(2, podManagementPolicy="Parallel"),
    "ReplicationController": replication_controller(2),
    "Volcano's Job": volcano_job({"replicas": 2}, minAvailable=1),
    "JobSet": kinds.job_set(kinds.replicated("a", size=2)),
    "LeaderWorkerSet": kinds.lws(replicas=1, size=2),
    "PyTorchJob": kinds.pytorch_job(workers=1),
    "RayCluster": kinds.ray_cluster(workers=1),
    "RayJob": kinds.ray_job(workers=1, submissionMode="HTTPMode"),
}
THROUGH_OTHERS = {
    "count/replicasets.apps": deployment("web", 2),
    "count/jobs.batch": TWO_PODS["JobSet"],
    "count/statefulsets.apps": kinds.lws(replicas=2, size=1),
    "count/rayclusters.ray.io": TWO_PODS["RayJob"],
}


@pytest.fixture
def start(make_cluster):
    def start(*objects, **scenario):
        is_volcanos = any(each["apiVersion"].startswith("batch.volcano") for each in objects)
        cluster = make_cluster(
            **{"nodes": [pool(1, cpu=64)], "schedulers": kinds.WITH_VOLCANO if is_volcanos else SCHEDULER} | scenario
        )
        cluster.add(*objects)
        return cluster

    return start


def under_a_quota(start, obj, resource, limit, until="20s"):
    """Return the result of a run in which the quota is lifted after a while."""
    cluster = start(quota(0) | {"spec": {"hard": {resource: str(limit)}}}, obj)
    cluster.advance(until)
    patch(cluster, RESOURCE_QUOTAS, "q", spec={"hard": {resource: "99"}})
    cluster.advance("25s")
    return cluster.result()


def check_held(result, pods, since=0):
    """The last pod has waited for quota from about `since` until it was created."""
    last = max(result.table("pods"), key=lambda row: float(row["created"]))
    assert float(last["created"]) > since + 15
    assert float(last["quota"]) == pytest.approx(float(last["created"]) - since, abs=2)
    assert "exceeded quota: q" in told(story(result, last["name"]), "held")
    assert (held_at(result, since + 10), held_at(result, result.simulatedSeconds - 1)) == (pods, 0)
    assert result.bottleneck.quota > 0.8


@pytest.mark.parametrize("kind", TWO_PODS)
def test_a_pod_that_a_quota_refuses_waits_for_quota(start, kind):
    check_held(under_a_quota(start, TWO_PODS[kind], "pods", 1), pods=1)


@pytest.mark.parametrize("resource", THROUGH_OTHERS)
def test_so_do_the_pods_of_an_object_that_a_quota_refuses(start, resource):
    check_held(under_a_quota(start, THROUGH_OTHERS[resource], resource, 0), pods=2)


@pytest.mark.parametrize("resource", ["pods", "count/jobs.batch"])
def test_so_does_a_cron_jobs_pod_from_when_it_is_due(start, resource):
    check_held(under_a_quota(start, kinds.cron_job(duration="1h"), resource, 0, until="80s"), pods=1, since=60)


@pytest.mark.parametrize("owner", [stateful_set(27, podManagementPolicy="Parallel"), replica_set("web", 27)])
def test_a_refusal_counts_although_the_spam_filter_drops_its_event(start, owner):
    result = under_a_quota(start, owner, "pods", 26)
    assert not [event for event in result.events() if event["reason"] == "FailedCreate"]
    check_held(result, pods=1)


@pytest.mark.parametrize("kind", TWO_PODS)
def test_a_pod_waits_for_a_controller_that_is_down(start, kind):
    cluster = start() if kind != "Volcano's Job" else start(schedulers=kinds.WITH_VOLCANO)
    restart(cluster, "controllers", "10s", meanwhile=lambda: cluster.add(TWO_PODS[kind]))
    cluster.advance("30s")
    result = cluster.result()
    assert column(result, "wanted")[0] == 0
    assert 10 <= column(result, "controller")[0] <= column(result, "created")[0]
    assert (len(column(result, "wanted")), sum(column(result, "uncounted"))) == (2, 0)


def test_a_parallel_stateful_sets_pods_wait_for_the_controllers_rate_limit(start):
    limit = {"controllerManager": {"qps": 1, "burst": 1}}
    cluster = start(stateful_set(3, podManagementPolicy="Parallel"), controlPlane=limit)
    cluster.advance("30s")
    assert column(result := cluster.result(), "controller") == pytest.approx(column(result, "created"))
    assert column(result, "created")[-1] > 2


SLOW = {
    "containers": [
        {
            "name": "c",
            "image": "i",
            "readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 10, "periodSeconds": 1},
        }
    ]
}
IN_TURNS = {
    "ready": stateful_set(2, pod("db", spec=SLOW)),
    "available": stateful_set(2, minReadySeconds=10),
    "Volcano's Job": volcano_job({"template": {"spec": SLOW}}, {"dependsOn": {"name": ["t0"]}}, minAvailable=1),
    "JobSet": kinds.job_set(
        kinds.replicated("a", kinds.template("10s")),
        kinds.replicated("b", dependsOn=[{"name": "a", "status": "Complete"}]),
    ),
}


@pytest.mark.parametrize("kind", IN_TURNS)
def test_a_pod_is_wanted_only_once_its_turn_has_come(start, kind):
    cluster = start(IN_TURNS[kind])
    cluster.advance("30s")
    result = cluster.result()
    assert 9 < column(result, "wanted")[1] <= column(result, "created")[1] < 15
    assert result.podSeconds.waiting < 4


def test_a_stateful_sets_pod_is_not_wanted_while_the_last_of_its_name_terminates(start):
    cluster = start(stateful_set(1, pod("db", metadata={"annotations": {"schedlab/shutdown": "10s"}})))
    cluster.advance("5s")
    cluster.call("delete", PODS, "default", "db-0")
    cluster.advance("20s")
    assert column(cluster.result(), "wanted") == pytest.approx([0, 15], abs=0.1)


@pytest.mark.parametrize(
    "job", [volcano_job({"replicas": 3}), kinds.pytorch_job()], ids=["Volcano's Job", "PyTorchJob"]
)
def test_pods_wait_for_quota_while_volcano_does_not_enqueue_their_group(start, job):
    scenario = {"schedulers": kinds.WITH_VOLCANO, "trainingOperator": {"gangSchedulerName": "volcano"}}
    cluster = start(job, nodes=[pool(1, cpu=1)], **scenario)
    cluster.advance("20s")
    assert held_at(result := cluster.result(), 10) == 3
    assert result.bottleneck.quota > 0.99


@pytest.mark.parametrize(
    "idle",
    [
        kinds.pytorch_job(suspend=True),
        kinds.pytorch_job(managedBy="kueue.x-k8s.io/multikueue"),
        kinds.job_set(kinds.replicated("a"), suspend=True),
        merge_patch(kinds.ray_cluster(), {"spec": {"suspend": True}}),
        kinds.ray_job(suspend=True),
        stateful_set(0),
    ],
)
def test_an_owner_that_is_to_make_no_pods_wants_none(start, idle):
    cluster = start(idle)
    cluster.advance("20s")
    assert cluster.result().podSeconds.waiting == 0


@pytest.mark.parametrize(("tasks", "whom"), [(1, "default/w-1"), (2, "default/w-1-0 and 1 more of its pods")])
def test_a_workloads_bare_pods_that_a_quota_refuses_are_lost_and_their_job_says_why(tasks, whom):
    work = {"name": "w", "as": "Pod", "jobs": 2, "tasks": tasks, "arrivals": "1s", "duration": "9s"}
    result = emulator.run({"nodes": [pool(1)], "manifests": [quota(tasks)], "workloads": [work]})
    assert told(story(result, "w-1"), "held").startswith(f"The API server refused {whom}: ")
    assert "exceeded quota: q" in told(story(result, "w-1"), "held")
    assert (told(story(result, "job/w-0"), "held"), result.bottleneck.quota) == ("", 0)


def test_jobs_that_wait_for_kueues_quota_are_in_the_queues_length():
    scenario = two_waves()
    scenario["workloads"][0] |= {"arrivals": 0}
    rows = list(emulator.run(scenario).table("series"))
    first, second = (next(row for row in rows if float(row["time"]) >= time) for time in (5, 16))
    assert [first[name] for name in ("running", "pending", "heldByQuota", "waitingJobs")] == ["2", "0", "2", "2"]
    assert [second[name] for name in ("running", "pending", "heldByQuota", "waitingJobs")] == ["2", "0", "0", "0"]
