"""Kueue admits each operator's kind, and a dump of each stays at rest."""

import pytest

from apiserver.model.kinds import DEFINITIONS, EVENTS, LEASES, PODS
from apiserver.model.objects import condition_of, merge_patch
from emulator.addons.built_in import BUILT_IN
from emulator.addons.jobset.api import JOB_INDEX
from emulator.addons.kueue.api import names
from emulator.addons.lws.api import GROUP_INDEX
from tests.support import operators as ops
from tests.support.apps import living, pool, ready, restart
from tests.support.kueue import ANY, HIGH, kueue, queued
from tests.support.operators import quota, template

KINDS = {  # each has three pods of one core, and the RayJob a submitter too
    "JobSet": lambda pods: ops.job_set(ops.replicated("a", pods), ops.replicated("b", pods, size=2)),
    "LeaderWorkerSet": lambda pods: ops.lws(1, 3, pods, {"leaderTemplate": pods}),
    "PyTorchJob": lambda pods: ops.pytorch_job(pods, pods, restart="Never"),
    "RayJob": lambda pods: ops.ray_job(pods=pods),
    "RayCluster": lambda pods: ops.ray_cluster(pods=pods),
}
POD_SETS = {
    "JobSet": {"a": 1, "b": 2},
    "LeaderWorkerSet": {"leader": 1, "worker": 2},
    "PyTorchJob": {"master": 1, "worker": 2},
    "RayJob": {"head": 1, "small": 2, "submitter": 1},
    "RayCluster": {"head": 1, "small": 2},
}
FRAMEWORKS = [
    *("batch/job", "pod", "statefulset", "jobset.x-k8s.io/jobset", "leaderworkerset.x-k8s.io/leaderworkerset"),
    *("kubeflow.org/pytorchjob", "ray.io/rayjob", "ray.io/raycluster"),
]
each_kind = pytest.mark.parametrize("kind", KINDS)


def in_queue(obj):
    return merge_patch(obj, {"metadata": {"labels": {names.QUEUE_NAME: "q"}}})


def on_nodes(cluster):
    return [each for each in living(cluster) if "nodeName" in each["spec"]]


@each_kind
def test_one_workload_stands_for_all_the_pods(start, kind):
    settings = {"manageJobsWithoutQueueName": True, "integrations": {"frameworks": FRAMEWORKS}}
    cluster = start(ANY, *quota(2), in_queue(KINDS[kind](template())), kueue=settings)
    assert not on_nodes(cluster)
    cluster.call("patch", names.CLUSTER_QUEUES, "", "q", {"spec": quota(4)[0]["spec"]})
    cluster.advance("1m")
    (workload,) = cluster.list(names.WORKLOADS)
    assert {each["name"]: each["count"] for each in workload["spec"]["podSets"]} == POD_SETS[kind]
    assert len(ready(cluster)) == sum(POD_SETS[kind].values())


@each_kind
def test_a_preempted_job_comes_back_on_another_flavor(start, kind):
    flavors = [kueue("ResourceFlavor", name, nodeLabels={name: "yes"}) for name in "ab"]
    nodes = [pool(1, name=name, labels={name: "yes"}) for name in "ab"]
    preempting = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    cluster = start(
        *flavors, HIGH, *quota(4, "a", **preempting), in_queue(KINDS[kind](template())), nodes=nodes, after="1m"
    )
    assert {str(each["spec"]["nodeSelector"]) for each in ready(cluster)} == {"{'a': 'yes'}"}
    cluster.add(queued("urgent", "q", cpu=4, priority="high"))
    cluster.advance("1m")
    assert [each["metadata"]["name"][:6] for each in on_nodes(cluster)] == ["urgent"]
    cluster.call("patch", names.CLUSTER_QUEUES, "", "q", {"spec": quota(4, "ab")[0]["spec"]})
    cluster.advance("1m")
    selectors = [each["spec"]["nodeSelector"] for each in ready(cluster) if each["metadata"]["name"][0] == "x"]
    assert selectors == [{"b": "yes"}] * sum(POD_SETS[kind].values())


@each_kind
@pytest.mark.parametrize(("cores", "is_evicted"), [(8, False), (0.5, True)])
def test_pods_that_are_not_ready_in_time_lose_their_quota(start, kind, cores, is_evicted):
    more = {"nodes": [pool(1, cpu=cores)], "kueue": {"waitForPodsReady": {"timeout": "1m"}}, "after": "90s"}
    (workload,) = start(ANY, *quota(4), in_queue(KINDS[kind](template())), **more).list(names.WORKLOADS)
    assert (condition_of(workload, "Evicted") or {}).get("reason") == ("PodsReadyTimeout" if is_evicted else None)
    assert ("admission" in workload["status"]) != is_evicted


@pytest.mark.parametrize(
    "given", [KINDS["JobSet"](template("9s")), KINDS["PyTorchJob"](template("9s")), ops.ray_job("9s")]
)
def test_a_job_that_ends_finishes_its_workload(start, given):
    (workload,) = start(ANY, *quota(4), in_queue(given), after="1m").list(names.WORKLOADS)
    assert condition_of(workload, "Finished")["reason"] == "Succeeded"


def test_each_group_of_a_set_is_admitted_on_its_own(start):
    cluster = start(ANY, *quota(5), given := in_queue(ops.lws(3, 2)))
    assert (len(cluster.list(names.WORKLOADS)), len(ready(cluster))) == (3, 4)
    ops.edit(cluster, given, replicas=1)
    cluster.advance("5s")
    assert (len(cluster.list(names.WORKLOADS)), len(living(cluster))) == (1, 2)
    ops.edit(cluster, given, rolloutStrategy={"rollingUpdateConfiguration": {"maxUnavailable": 0, "maxSurge": 1}})
    ops.edit(cluster, given, leaderWorkerTemplate={"workerTemplate": {"metadata": {"labels": {"version": "2"}}}})
    cluster.advance("30s")
    assert [each["metadata"]["labels"]["version"] for each in ready(cluster)] == ["2", "2"]
    assert len(cluster.list(names.WORKLOADS)) == 1


SLICED = template(notes={names.SLICE_TOPOLOGY: "rack", names.SLICE_SIZE: "3"})
TOGETHER = template(notes={names.REQUIRED_TOPOLOGY: "rack", names.POD_SET_GROUP: "group"})


@pytest.mark.parametrize(
    ("given", "label"),
    [
        (ops.job_set(ops.replicated("a", SLICED, replicas=3, size=3)), JOB_INDEX),
        (ops.lws(3, 3, TOGETHER, {"leaderTemplate": TOGETHER}), GROUP_INDEX),
    ],
)
def test_topology_keeps_each_part_in_one_rack(start, given, label):
    topology = kueue("Topology", "racks", levels=[{"nodeLabel": "rack"}, {"nodeLabel": "kubernetes.io/hostname"}])
    flavor = kueue("ResourceFlavor", "any", nodeLabels={"kubernetes.io/os": "linux"}, topologyName="racks")
    cluster = start(topology, flavor, *quota(99), in_queue(given), nodes=ops.racks())
    assert ops.racks_by(cluster, label) == [["r0"], ["r1"], ["r2"]]


@each_kind
@pytest.mark.parametrize("is_queued", [False, True])
def test_a_restart_and_a_dump_leave_the_pods_alone(start, kind, is_queued):
    given = KINDS[kind](template())
    cluster = start(ANY, *quota(4), in_queue(given) if is_queued else given, after="1m")
    before = {each["metadata"]["uid"] for each in ready(cluster)}
    restart(cluster, "controllers")
    cluster.advance("1m")
    served = BUILT_IN.kinds[ops.resource_of(given)]
    own_definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", **served.definition}
    kept = (
        r for r, each in BUILT_IN.kinds.items() if r not in (EVENTS, LEASES, DEFINITIONS) and each.group != "schedlab"
    )
    dump = [obj for resource in kept if not BUILT_IN.kinds[resource].view_of for obj in cluster.list(resource)]
    for each in (cluster, start(own_definition, *dump, nodes=[], after="1h")):
        assert (
            {pod["metadata"]["uid"] for pod in each.list(PODS)}
            == {pod["metadata"]["uid"] for pod in ready(each)}
            == before
        )
