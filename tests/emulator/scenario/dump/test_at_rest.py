"""A dumped cluster that was at rest stays so, and its past stays out of the figures."""

import pytest

from apiserver.model import requests
from apiserver.model.kinds import DEPLOYMENTS, HPAS, JOBS, NODES, PODS, REPLICA_SETS, VOLUME_CLAIMS
from apiserver.model.objects import merge_patch
from tests.support.apps import SCHEDULER, app, deployment, names, patch, ready
from tests.support.builders import pod
from tests.support.dumps import NOW, THEN, dumped, dumped_node, pod_of, replica_set_of, running
from tests.support.kueue import queued
from tests.support.request_table import named
from tests.support.what_if import static_pod

NODE = dumped_node("n", cpu=16, memory="16Gi")
FORBIDDING = {"key": "maintenance", "effect": "NoExecute", "timeAdded": "2026-07-01T11:58:30Z"}


def web(replicas=2, status=None, **spec):
    template = pod("web", cpu=1, memory="1Gi")
    owner = merge_patch(dumped(app("Deployment", "web", template, replicas=replicas)), {"spec": spec})
    replica_set = replica_set_of(owner, "7c79c4bf97") | {
        "status": {"replicas": replicas, "availableReplicas": replicas}
    }
    return [owner, replica_set, *(pod_of(replica_set, f"web-{n}", "n", status) for n in range(replicas))]


def ran(name, status=None, metadata=None, **options):
    return dumped(pod(name, on="n", status=status or running(), **options), **metadata or {})


def scaler(current=None, target=70):
    metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": target}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 12,
        "metrics": [{"type": "Resource", "resource": metric}],
    }
    shown = [{"type": "Resource", "resource": {"name": "cpu", "current": current}}] if current else []
    status = {"desiredReplicas": 4, "currentMetrics": shown}
    return dumped(named("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec, status=status))


def metrics(name, **usage):
    containers = [{"name": "main", "usage": usage}]
    return named("metrics.k8s.io/v1beta1", "PodMetrics", name, timestamp=NOW, window="15s", containers=containers)


@pytest.fixture
def after(make_cluster):
    def run(time, *objects, nodes=(NODE,)):
        cluster = make_cluster(manifests=[*nodes, *objects], schedulers=SCHEDULER)
        cluster.advance(time)
        return cluster

    return run


def is_untouched(cluster):
    result = cluster.result()
    dumped = result.get("dumpedPods", {"atStart": 0, "running": 0})
    all_run = dumped["running"] == dumped["atStart"]
    return all_run and not any(result["pods"].values()) and not result["invariants"]["violations"]


@pytest.mark.parametrize(
    ("fate", "step", "annotations"),
    [
        ("deleted", {"delete": "pod/p"}, {}),
        ("deleted", {"drain": "n"}, {}),
        ("deleted", {"delete": "node/n"}, {}),
        ("onDeadNodes", {"kill": "node/n"}, {}),
        ("succeeded", None, {"schedlab/duration": "1m"}),
        ("failed", None, {"schedlab/duration": "1m", "schedlab/exit-code": "3"}),
    ],
)
def test_the_result_says_what_became_of_a_dumped_pod(make_cluster, fate, step, annotations):
    alone = ran("p", running(NOW), {"annotations": annotations}, spec={"restartPolicy": "Never"})
    cluster = make_cluster(manifests=[NODE, alone], timeline=[{"at": "1m", **step}] if step else [])
    cluster.advance("3m")
    assert {name: count for name, count in cluster.result()["dumpedPods"].items() if count} == {"atStart": 1, fate: 1}


def test_the_calendar_starts_at_the_dumps_last_timestamp(after):
    cluster = after("90s", *web())
    cluster.add(pod("new"))
    assert cluster.pod("new")["metadata"]["creationTimestamp"] == "2026-07-01T12:02:00Z"
    assert cluster.pod("web-0")["metadata"]["creationTimestamp"] == THEN


def test_pods_that_counted_as_available_are_so_from_the_start(after):
    cluster = after("1s", *web(status=running(NOW), minReadySeconds=300))
    assert cluster.get(DEPLOYMENTS, "web")["status"]["availableReplicas"] == 2


def test_the_past_is_in_no_figure_and_a_replacement_is(after):
    ended = [ran("evicted", {"phase": "Failed", "reason": "Evicted"}), ran("done", {"phase": "Succeeded"})]
    cluster = after("1m", *web(), *ended)
    result = cluster.result()
    assert is_untouched(cluster)
    assert (result["throughput"], result["workloads"]["other"]["jobs"]) == (0, 0)
    assert result["workloads"]["other"]["toStart"]["p50"] is None
    cluster.call("delete", PODS, "default", "web-0")
    cluster.advance("1m")
    assert [cluster.result()["pods"][count] for count in ("created", "started", "running")] == [1, 1, 1]


def test_a_job_that_had_begun_is_left_out_even_if_its_waiting_pod_comes_first(after):
    owner, replica_set, first, second = web()
    first = merge_patch(first | {"status": {"phase": "Pending"}}, {"spec": {"nodeName": None}})
    result = after("1m", owner, replica_set, first, second).result()
    assert (result["workloads"]["other"]["jobs"], result["pods"]["started"]) == (0, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"spec": {"nodeSelector": {"pool": "old"}}},
        {"cpu": 20, "memory": "20Gi"},
        {"spec": {"containers": [{"name": "main", "image": "i", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}},
        {"cpu": 16, "spec": {"priorityClassName": "system-node-critical", "priority": 2000001000}},
    ],
    ids=["relabelled", "overcommitted", "device gone", "critical"],
)
def test_a_running_pod_is_not_admitted_again(after, options):
    cluster = after("1h", *web(), ran("p", **options))
    assert names(ready(cluster)) == ["p", "web-0", "web-1"]
    assert is_untouched(cluster)


def test_a_dump_of_a_run_with_the_same_seed_shares_no_uid_with_later_objects(after):
    first = after("1s")
    first.add(*(pod(name) for name in "abc"))
    first.advance("1s")
    second = after("1s", *first.list(PODS))
    second.add(*(pod(name) for name in "def"))
    assert len({each["metadata"]["uid"] for each in second.list(PODS)}) == 6


def test_a_mirror_pod_stays(after):
    mirror = dumped(pod("etcd-n", on="n", status=running()), NODE, annotations={"kubernetes.io/config.mirror": "1"})
    assert is_untouched(after("1h", mirror))


@pytest.mark.parametrize(("grace", "fault"), [(None, None), (0, None), (0, "silent"), (0, "node-down")])
def test_a_deleted_mirror_pod_is_made_again(after, grace, fault):
    cluster = after("1s", static_pod("etcd-n", "n"))
    first = cluster.pod("etcd-n")
    for now in (fault, None):
        patch(cluster, NODES, "n", metadata={"annotations": {"schedlab/fault": now}})
        cluster.advance("1s")
        cluster.send(requests.delete(PODS, first, grace))
        cluster.advance("1m")
    (second,) = ready(cluster)
    assert second["metadata"]["name"] == "etcd-n" and second["metadata"]["uid"] != first["metadata"]["uid"]


def test_a_deployment_without_its_replica_set_keeps_its_pods_and_replaces_them(after):
    owner, _, *pods = web()
    cluster = after("1h", owner, *pods)
    assert is_untouched(cluster)
    assert names(cluster.list(REPLICA_SETS)) == ["web-7c79c4bf97"]
    cluster.call("delete", PODS, "default", "web-0")
    cluster.advance("1m")
    assert len(ready(cluster)) == 2


@pytest.mark.parametrize(("kind", "name", "label"), [("DaemonSet", "x-a", "66d8f"), ("StatefulSet", "x-0", "x-66d8f")])
def test_a_revision_matches_its_owner_without_our_defaults(after, kind, name, label):
    owner = dumped(app(kind, "x"))
    data = {"spec": {"template": owner["spec"]["template"] | {"$patch": "replace"}}}
    revision = dumped(named("apps/v1", "ControllerRevision", "x-66d8f", data=data, revision=3), owner)
    assert is_untouched(after("1h", owner, revision, pod_of(owner, name, "n", controller_revision_hash=label)))


@pytest.mark.parametrize(
    ("status", "shown"),
    [
        (running(ready=False, state={"waiting": {"reason": "CrashLoopBackOff"}}), "waiting"),
        (running(ready=False, state={"waiting": {"reason": "ImagePullBackOff"}}) | {"phase": "Pending"}, "waiting"),
        (running(ready=False), "running"),
    ],
)
def test_a_stuck_container_stays_stuck_until_its_image_changes(after, status, shown):
    cluster = after("1h", ran("p", status, spec={"restartPolicy": "Always"}))
    assert cluster.status("p")["containerStatuses"][0]["state"][shown] == status["containerStatuses"][0]["state"][shown]
    assert (cluster.status("p")["phase"], ready(cluster)) == (status["phase"], [])
    cluster.call(
        "patch",
        PODS,
        "default",
        "p",
        {"spec": {"containers": [{"name": "main", "image": "fixed"}]}},
        patch_type="strategic",
    )
    cluster.advance("1m")
    assert names(ready(cluster)) == ["p"]


def test_a_container_that_had_just_started_gets_ready(after):
    assert names(ready(after("1s", ran("p", running(NOW, ready=False))))) == ["p"]


def test_what_was_being_deleted_goes(after):
    going = {"deletionTimestamp": NOW, "finalizers": ["example.com/hold"]}
    pods = [ran(f"grace-{grace}", metadata=going | {"deletionGracePeriodSeconds": grace}) for grace in (0, 30)]
    cluster = after("1m", *pods, dumped(deployment("web", 2), **going))
    assert cluster.list(PODS) == cluster.list(DEPLOYMENTS) == []


def test_a_toleration_runs_out_when_it_would_have(after):
    toleration = {"key": "maintenance", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    tainted = merge_patch(NODE, {"spec": {"taints": [FORBIDDING]}})
    cluster = after("179s", ran("p", spec={"tolerations": [toleration]}), nodes=[tainted])
    assert names(ready(cluster)) == ["p"]
    cluster.advance("2s")
    assert ready(cluster) == []


def test_a_dumped_lease_does_not_revive_a_dead_node(after):
    dead = dumped_node("dead", "Unknown")
    lease = dumped(
        named("coordination.k8s.io/v1", "Lease", "dead", spec={"renewTime": "2026-06-01T00:00:00.000000Z"}),
        dead,
        namespace="kube-node-lease",
    )
    assert after("10m", lease, nodes=[NODE, dead]).get("nodes", "dead")["metadata"]["annotations"] == {
        "schedlab/fault": "node-down"
    }


def test_a_finished_job_expires_on_time_and_a_running_one_keeps_its_count(after):
    done = {"type": "Complete", "status": "True", "lastTransitionTime": "2026-07-01T12:00:00Z"}
    old = dumped(app("Job", "old", ttlSecondsAfterFinished=90, manualSelector=True)) | {
        "status": {"succeeded": 1, "conditions": [done]}
    }
    busy = dumped(app("Job", "busy", completions=5, parallelism=3, manualSelector=True)) | {
        "status": {"succeeded": 4, "active": 1, "startTime": THEN}
    }
    jobs = [
        merge_patch(each, {"apiVersion": "batch/v1", "spec": {"template": {"spec": {"restartPolicy": "Never"}}}})
        for each in (old, busy)
    ]
    cluster = after("55s", *jobs, pod_of(jobs[1], "busy-a", "n"))
    assert names(cluster.list(JOBS)) == ["busy", "old"]
    cluster.advance("10s")
    assert names(cluster.list(JOBS)) == ["busy"]
    assert is_untouched(cluster)


def test_a_job_that_kueue_had_admitted_runs_on_without_kueues_objects(after):
    job = dumped(
        queued("train", "team", suspend=False, manualSelector=True, selector={"matchLabels": {"app": "train"}})
    )
    job = merge_patch(job, {"spec": {"template": {"metadata": {"labels": {"app": "train"}}}}, "status": {"active": 1}})
    cluster = after("1h", job, pod_of(job, "train-a", "n"))
    assert names(ready(cluster)) == ["train-a"]
    assert "get localqueues.kueue.x-k8s.io,workloads.kueue.x-k8s.io -A" in cluster.virtual.scenario.warnings[0]


def test_a_cron_job_goes_on_from_its_last_run(after):
    template = {"spec": {"template": {"spec": pod("p")["spec"]}}}
    cron = named("batch/v1", "CronJob", "c", spec={"schedule": "0 * * * *", "jobTemplate": template})
    cluster = after("59m", dumped(cron) | {"status": {"lastScheduleTime": "2026-07-01T12:00:00Z"}})
    assert cluster.list(JOBS) == []
    cluster.advance("1m")
    assert len(cluster.list(JOBS)) == 1


def test_a_claim_whose_volume_was_not_dumped_stays_bound(after):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": "pv-1"}
    claim = named("v1", "PersistentVolumeClaim", "data", spec=spec, status={"phase": "Bound"})
    user = pod("p", spec={"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]})
    cluster = after("1m", dumped(claim, annotations={"pv.kubernetes.io/bind-completed": "yes"}), user)
    assert (cluster.get(VOLUME_CLAIMS, "data")["status"]["phase"], names(ready(cluster))) == ("Bound", ["p"])


@pytest.mark.parametrize(
    ("evidence", "percent"),
    [
        ([scaler({"averageUtilization": 65, "averageValue": "650m"})], 65),
        ([scaler({"averageUtilization": 66})], 66),
        (
            [
                scaler({"averageUtilization": 65}),
                *(metrics(f"web-{n}", cpu=f"{600 + 50 * n}000000n") for n in range(4)),
            ],
            67,
        ),
        ([scaler()], 70),
    ],
    ids=["value", "utilization", "PodMetrics", "nothing"],
)
def test_an_autoscaled_workload_keeps_its_use_when_pods_are_replaced(after, evidence, percent):
    cluster = after("1h", *web(4), *evidence)
    assert is_untouched(cluster)
    patch(cluster, DEPLOYMENTS, "web", spec={"template": {"metadata": {"labels": {"version": "2"}}}})
    cluster.advance("1h")
    status = cluster.get(HPAS, "web")["status"]
    assert (status["currentReplicas"], status["currentMetrics"][0]["resource"]["current"]["averageUtilization"]) == (
        4,
        percent,
    )


def test_an_autoscaler_spreads_the_dumped_load_over_more_pods(after):
    cluster = after("1h", *web(4), scaler({"averageUtilization": 75}, target=50))
    assert cluster.get(DEPLOYMENTS, "web")["spec"]["replicas"] == 6


def test_measured_memory_beside_unused_requests_evicts_nothing(after):
    pods = [ran("greedy", memory="1Gi"), ran("unmeasured", memory="15Gi"), metrics("greedy", memory="10Gi")]
    assert names(ready(after("1h", *pods))) == ["greedy", "unmeasured"]
