"""Generations, Indexed Jobs, backoffs and retried deletions, as kube-controller-manager 1.34.3 has them."""

import pytest

from apiserver.model import requests
from apiserver.model.kinds import (
    DAEMON_SETS,
    DEPLOYMENTS,
    JOBS,
    NODES,
    PODS,
    REPLICA_SETS,
    STATEFUL_SETS,
    VALIDATING_WEBHOOKS,
)
from apiserver.model.requests import Request
from tests.support.apiserver.webhooks import hook as hook
from tests.support.apiserver.webhooks import send
from tests.support.apps import SCHEDULER, app, deployment, patch, pool, replica_set, set_version
from tests.support.builders import job, pod

INDEX = "batch.kubernetes.io/job-completion-index"


@pytest.fixture
def start(make_cluster):
    return lambda *manifests: make_cluster(nodes=[pool(2)], schedulers=SCHEDULER, manifests=list(manifests))


def generations(obj):
    return obj["metadata"]["generation"], obj["status"]["observedGeneration"]


@pytest.mark.parametrize(
    ("kind", "resource", "expected"),
    [
        ("Deployment", DEPLOYMENTS, [1, 2, 3, 3, 4]),
        ("ReplicaSet", REPLICA_SETS, [1, 2, 2, 2, 3]),
        ("StatefulSet", STATEFUL_SETS, [1, 2, 2, 2, 3]),
        ("DaemonSet", DAEMON_SETS, [1, 2, 2, 2, 3]),
    ],
)
def test_only_a_users_change_raises_a_generation(start, kind, resource, expected):
    cluster = start(app(kind, "x"))
    changes = [
        lambda: None,
        lambda: set_version(cluster, resource, "x", "2"),
        lambda: patch(cluster, resource, "x", metadata={"annotations": {"note": "a"}}),
        lambda: patch(cluster, resource, "x", metadata={"labels": {"team": "a"}}),
        lambda: set_version(cluster, resource, "x", None),
    ]
    for change, generation in zip(changes, expected, strict=True):
        change()
        cluster.advance("10s")
        assert generations(cluster.get(resource, "x")) == (generation, generation)


def test_a_deployment_still_shows_its_revision(start):
    cluster = start(deployment("x", 1))
    cluster.advance("5s")
    set_version(cluster, DEPLOYMENTS, "x", "2")
    cluster.advance("5s")
    assert cluster.get(DEPLOYMENTS, "x")["metadata"]["annotations"] == {"deployment.kubernetes.io/revision": "2"}


def test_a_stateful_set_that_is_being_deleted_still_reports(start):
    cluster = start(app("StatefulSet", "x", pod("x", metadata={"annotations": {"schedlab/shutdown": "20s"}})))
    cluster.advance("5s")
    cluster.send(requests.delete(STATEFUL_SETS, cluster.get(STATEFUL_SETS, "x"), propagation="Foreground"))
    cluster.advance("5s")
    assert generations(cluster.get(STATEFUL_SETS, "x")) == (2, 2)


def test_an_index_that_backs_off_keeps_its_slot(start):
    failing = pod("task", duration="2s", metadata={"annotations": {"schedlab/exit-code": "1"}})
    cluster = start(job("j", failing, parallelism=2, completions=4, completionMode="Indexed", backoffLimitPerIndex=1))
    cluster.advance("100s")
    made = [
        (each["metadata"]["annotations"][INDEX], each["metadata"]["creationTimestamp"]) for each in cluster.list(PODS)
    ]
    assert [index for index, _ in made] == list("01012323")
    assert [int(stamp[-3:-1]) for _, stamp in made[::2]] == pytest.approx([0, 12, 16, 27], abs=1)


def test_the_backoff_after_a_rejected_pod_counts_from_its_creation(make_cluster):
    cluster = make_cluster(nodes=[pool(1, cpu=1)], manifests=[job("j", pod("task", cpu=2))])
    cluster.advance("6s")
    cluster.bind(cluster.list(PODS)[0]["metadata"]["name"], "n-0")
    cluster.advance("10s")
    assert [round(float(row["created"])) for row in cluster.result().table("pods")] == [0, 10]


@pytest.mark.parametrize(
    ("manifest", "doomed", "cause"),
    [
        (replica_set("x", 1), "pods", (REPLICA_SETS, "default", "x")),
        (pod("x", on="n-0"), "pods", (NODES, "", "n-0")),
        (job("x", pod("x", duration="10s"), ttlSecondsAfterFinished=0), "jobs", None),
        (job("x", pod("x"), activeDeadlineSeconds=10), "pods", None),
    ],
    ids=["garbage collector", "pod GC", "TTL", "Job"],
)
def test_a_refused_deletion_is_tried_again(start, hook, manifest, doomed, cause):
    cluster, resource = start(manifest), PODS if doomed == "pods" else JOBS
    cluster.advance("5s")
    hook.decide = lambda *_: {"allowed": False}
    cluster.send(hook.configuration(operations=["DELETE"], on=doomed)).result()
    if cause:
        send(cluster, Request("delete", *cause)).result()
    cluster.advance("70s")
    assert len(cluster.list(resource)) == 1
    send(cluster, Request("delete", VALIDATING_WEBHOOKS, "", "test")).result()
    cluster.advance("2m")
    assert cluster.list(resource) == []
