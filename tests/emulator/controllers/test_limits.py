"""The controllers under their limits, against the real programs' figures: see docs/reference/control-plane.md."""

from collections import Counter

import pytest

from apiserver.model.kinds import DEPLOYMENTS, HPAS, JOBS, NODES, PODS, REPLICA_SETS
from emulator.controllers.base.conditions import holds, status_of
from tests.support.apps import SCHEDULER, deployment, living, patch, pool, quota, ready, replica_set, restart
from tests.support.builders import job, pod, template_of
from tests.support.kueue import ANY, queue, queued


@pytest.fixture
def start(make_cluster):
    def start(*manifests, plane="upstream", nodes=3, **more):
        more = {"schedulers": SCHEDULER, **more}
        return make_cluster(controlPlane=plane, nodes=[pool(nodes)], manifests=list(manifests), **more)

    return start


def wide_job(name, pods, template=None):
    return job(name, template or pod(name), parallelism=pods, completions=pods)


def counts(cluster, measure, *steps):
    """Return the value of `measure` after each step of time."""
    return [cluster.advance(step) or measure(cluster) for step in steps]


def pods_made(cluster):
    return cluster.result()["pods"]["created"]


@pytest.mark.parametrize(("pods", "requests"), [(1, 8), (3, 14)])
def test_a_job_costs_the_requests_that_the_audit_log_shows(start, pods, requests):
    for burst, fits in ((requests, False), (requests + 1, True)):
        never_refilled = {"controllerManager": {"qps": 0.001, "burst": burst}}
        cluster = start(wide_job("first", pods, pod("first", duration="3s")), plane=never_refilled)
        cluster.advance("10s")
        assert holds(cluster.get(JOBS, "first"), "Complete")
        cluster.add(job("second"))
        cluster.advance("10s")
        assert pods_made(cluster) == pods + fits


def test_each_controller_has_a_bucket_of_its_own_and_a_mapping_raises_them(start):
    both = wide_job("j", 200), replica_set("r", 200, pod("r"))
    for plane, rate in (("upstream", 20), ({"controllerManager": {"qps": 50}}, 50)):
        before, after = counts(start(*both, plane=plane, schedulers=[]), pods_made, "1s", "2s")
        assert after - before == pytest.approx(2 * 2 * rate, abs=4)


@pytest.mark.parametrize("engine", ["omega", "mapreduce", "slurm", "lsf", "yarn"])
def test_work_for_an_exempt_engine_is_neither_held_nor_in_the_way(start, engine):
    other = pod("x", cpu=99, scheduler="other")  # this pod fits no node, so no conflict replaces it
    manifests = wide_job("j", 100, other), deployment("d", 100, other), wide_job("limited", 100)
    cluster = start(*manifests, schedulers=[*SCHEDULER, {"name": "other", "engine": engine}])
    alone = start(manifests[-1])
    cluster.advance("0.5s")
    owners = Counter(each["spec"]["schedulerName"] for each in living(cluster))
    assert (owners["other"], [owners["default-scheduler"]]) == (200, counts(alone, pods_made, "0.5s"))
    assert owners["default-scheduler"] < 40


def test_an_owner_that_wants_more_pods_than_one_sync_may_create_gets_them_all(start):
    cluster = start(wide_job("j", 510), replica_set("r", 510, pod("r")), schedulers=[])
    assert counts(cluster, pods_made, "40s") == [1020]


def test_a_refusal_ends_the_slow_start_and_the_job_goes_on_when_there_is_room(start):
    cluster = start(quota(4), wide_job("j", 10, pod("j", duration="5s")))
    cluster.advance("3s")
    assert (len(living(cluster)), cluster.get(JOBS, "j")["status"]["active"]) == (4, 4)
    cluster.virtual.loop.run()
    assert (pods_made(cluster), holds(cluster.get(JOBS, "j"), "Complete")) == (10, True)


@pytest.mark.parametrize(("owner", "resource"), [(wide_job("x", 200), JOBS), (replica_set("x", 200), REPLICA_SETS)])
def test_an_owner_that_is_deleted_midway_leaves_no_pod_and_counts_once(start, owner, resource):
    cluster = start(owner)
    cluster.advance("2s")
    cluster.call("delete", resource, "default", "x", {"propagationPolicy": "Background"})
    cluster.virtual.loop.run()
    assert (cluster.list(PODS), cluster.result()["workloads"]["other"]["jobs"]) == ([], 1)
    assert pods_made(cluster) < 70 if resource == JOBS else pods_made(cluster) == 200  # as upstream, the sync goes on


def test_a_restart_in_the_middle_of_a_sync_makes_no_pod_twice(start):
    cluster = start(wide_job("j", 100, pod("j", duration="2s")), deployment("d", 100, pod("d")))
    cluster.advance("2s")
    restart(cluster, "controllers")
    cluster.advance("1m")
    assert (pods_made(cluster), cluster.get(JOBS, "j")["status"]["succeeded"], len(ready(cluster))) == (200, 100, 100)


def test_the_garbage_collector_deletes_twenty_pods_a_second(start):
    cluster = start(deployment("d", 150, pod("d")))
    cluster.advance("20s")
    cluster.call("delete", DEPLOYMENTS, "default", "d")
    left = counts(cluster, lambda each: len(living(each)), "1s", "4s", "2.5s")
    assert (left[0] - left[1], left[2]) == (pytest.approx(80, abs=1), 0)


def test_a_taint_evicts_only_once_every_pod_has_been_read_and_marked(start):
    cluster = start(*(pod(f"p-{index}", on="n-0") for index in range(80)), nodes=1)
    cluster.advance("5s")
    cluster.call("patch", NODES, "", "n-0", {"spec": {"taints": [{"key": "k", "effect": "NoExecute"}]}})
    left = counts(cluster, lambda each: len(living(each)), "6s", "2s", "3s")
    assert left == [80, pytest.approx(80 - 27, abs=3), 0]


def test_a_suspension_takes_two_requests_for_each_pod(start):
    cluster = start(wide_job("j", 60))
    cluster.advance("10s")
    patch(cluster, JOBS, "j", spec={"suspend": True})
    left = counts(cluster, lambda each: len(living(each)), "1.4s", "1.6s", "2s")
    assert left == [60, pytest.approx(30, abs=2), 0]


def test_silent_nodes_are_marked_eight_at_a_time_with_their_pods(start):
    cluster = start(*(pod(f"p-{index}", on=f"n-{index % 16}") for index in range(160)), nodes=17)
    cluster.advance("2s")
    for index in range(16):
        cluster.call("patch", NODES, "", f"n-{index}", {"metadata": {"annotations": {"schedlab/fault": "silent"}}})

    def unknown(cluster):
        return sum(status_of(each, "Ready") == "Unknown" for each in cluster.list(NODES))

    assert counts(cluster, unknown, "55s", "10s") == [8, 16]


def test_kueue_admits_no_faster_than_its_own_limit(start):
    jobs = [queued(f"j-{index}", "q", cpu="10m") for index in range(20)]

    def started(cluster):
        return sum(not each["spec"]["suspend"] for each in cluster.list(JOBS))

    assert counts(start(ANY, *queue("q", 8), *jobs), started, "1s") == [20]
    # Each Job takes at least a Workload, its admission and a patch of its own.
    early, late = counts(
        start(ANY, *queue("q", 8), *jobs, plane={"kueue": {"qps": 10, "burst": 1}}), started, "5.5s", "15s"
    )
    assert early < 20 == late


def test_a_volcano_job_gets_a_hundred_pods_at_once_and_then_fifty_a_second(start):
    tasks = [{"name": "t", "replicas": 250, "template": template_of(pod("t"))}]
    spec = {"minAvailable": 1, "schedulerName": "volcano", "tasks": tasks}
    manifest = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "v"}, "spec": spec}
    cluster = start(manifest, schedulers=[{"name": "volcano", "engine": "volcano"}])
    while not cluster.list(PODS):
        cluster.advance("10ms")
    assert counts(cluster, pods_made, "0s", "1s", "1s") == pytest.approx([100, 150, 200], abs=1)


def test_hpas_take_turns_when_a_period_has_too_few_tokens_for_all(start):
    def scaler(name):
        spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name}, "maxReplicas": 3}
        return {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name},
            "spec": spec,
        }

    def looked_at(cluster):
        return sum("conditions" in each.get("status", {}) for each in cluster.list(HPAS))

    cluster = start(*map(scaler, "abcdefgh"), plane={"controllerManager": {"qps": 0.2}})
    assert counts(cluster, looked_at, "16s", "15s", "15s") == [3, 6, 8]
