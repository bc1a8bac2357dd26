import pytest

from apiserver.model import requests
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_QUEUES
from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError
from emulator.addons.volcano.job import VOLCANO_JOBS
from emulator.runtime.loading import load_scenario
from tests.support.builders import node, pod, template_of

ALL_ACTIONS = "enqueue, allocate, preempt, reclaim, backfill"
PLUGINS = """
from schedulers.engines.kube.api import Filter, unschedulable
from schedulers.engines.volcano.api import Plugin

class NewestFirst(Plugin):
    def job_order(self, job):
        return -job.number

class NotFirst(Filter):
    def filter(self, cycle, node):
        return unschedulable("is the first") if node.name == "n1" else None

class Broken(Plugin):
    def job_order(self, job):
        return 1 / 0
"""


def tiers(*names_by_tier):
    return [{"plugins": [{"name": each} if isinstance(each, str) else each for each in tier]} for tier in names_by_tier]


@pytest.fixture
def volcano(make_cluster):
    return lambda **config: make_cluster(
        schedulers=[{"name": "volcano", "engine": "volcano", "config": config or None}]
    )


def task(name, cpu=1, queue=None, group=None, **parts):
    annotations = {"scheduling.volcano.sh/queue-name": queue, "scheduling.k8s.io/group-name": group}
    return pod(name, cpu=cpu, scheduler="volcano", metadata={"annotations": annotations}, **parts)


def obj(kind, name, **spec):
    version = "batch.volcano.sh/v1alpha1" if kind == "Job" else "scheduling.volcano.sh/v1beta1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def role(name, replicas, duration="10s", exit_code=None, **more):
    a_pod = pod(name, cpu=1, duration=duration, metadata={"annotations": {"schedlab/exit-code": exit_code}})
    return {"name": name, "replicas": replicas, "template": template_of(a_pod), **more}


def running(cluster):
    return sorted(each["metadata"]["name"] for each in cluster.list("pods") if each["status"]["phase"] == "Running")


def phase(cluster, name="j"):
    return cluster.get(VOLCANO_JOBS, name)["status"]["state"]["phase"]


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


def test_a_job_and_a_pod_wait_for_a_missing_queue_with_an_event(volcano):
    cluster = volcano()
    cluster.add(node("n"), obj("Job", "j", queue="q", tasks=[role("a", 1)]), task("p", queue="q"))
    cluster.advance("5s")
    warned = {e["involvedObject"]["kind"] for e in cluster.list("events") if e["message"] == 'Queue "q" not found'}
    assert (warned, running(cluster)) == ({"Job", "Pod", "PodGroup"}, [])
    cluster.add(obj("Queue", "q"))
    cluster.advance("4s")
    assert running(cluster) == ["j-a-0", "p"]
    assert cluster.get(VOLCANO_QUEUES, "q")["status"]["running"] == 2


@pytest.mark.parametrize(
    ("capability", "sizes", "why"),
    [({}, (6, 6, 1), "resource in cluster is overused"), ({"cpu": 5}, (4, 2, 1), "queue resource quota insufficient")],
)
def test_enqueue_refuses_what_is_too_much_and_goes_on_to_the_next(volcano, capability, sizes, why):
    cluster = volcano()
    groups = [obj("PodGroup", f"g{i}", queue="q", minResources={"cpu": cpu}) for i, cpu in enumerate(sizes)]
    cluster.add(node("n", cpu=8), obj("Queue", "q", capability=capability), *groups)
    cluster.advance("3s")
    assert [each["status"]["phase"] for each in cluster.list(VOLCANO_GROUPS)] == ["Inqueue", "Pending", "Inqueue"]
    assert why in cluster.events("Unschedulable")[0]["message"]


@pytest.mark.parametrize(
    ("first", "second", "shares"),
    [
        ({}, {"weight": 3}, (2, 6)),
        ({}, {"capability": {"cpu": 1}}, (7, 1)),
        ({}, {"guarantee": {"resource": {"cpu": 7}}}, (1, 7)),
    ],
)
def test_queues_get_what_they_deserve(volcano, first, second, shares):
    cluster = volcano()
    cluster.add(node("n", cpu=8), obj("Queue", "a", **first), obj("Queue", "b", **second))
    cluster.add(*(task(f"{queue}{index}", queue=queue) for queue in "ab" for index in range(8)))
    cluster.advance("3s")
    assert tuple(sum(name[0] == queue for name in running(cluster)) for queue in "ab") == shares


@pytest.mark.parametrize(
    ("actions", "reclaimable", "got"), [(ALL_ACTIONS, True, 2), (ALL_ACTIONS, False, 0), ("allocate", True, 0)]
)
def test_reclaim_needs_its_action_and_a_reclaimable_queue(volcano, actions, reclaimable, got):
    cluster = volcano(actions=actions)
    cluster.add(node("n"), obj("Queue", "a", reclaimable=reclaimable), obj("Queue", "b"))
    for queue in "ab":
        cluster.add(*(task(f"{queue}{index}", queue=queue) for index in range(4)))
        cluster.advance("1m")
    assert sum(name[0] == "b" for name in running(cluster)) == cluster.result().pods.preempted == got


@pytest.mark.parametrize(("wanted", "evicted"), [(2, 2), (3, 0)])
def test_preemption_takes_only_tasks_above_the_minimum_and_only_if_that_is_enough(volcano, wanted, evicted):
    cluster = volcano(actions=ALL_ACTIONS, tiers=tiers(["priority", "gang", "conformance"], ["predicates"]))
    cluster.add(node("n"), obj("PodGroup", "low", minMember=2), *(task(f"low{i}", group="low") for i in range(4)))
    cluster.advance("3s")
    high = obj("PodGroup", "high", minMember=wanted, priorityClassName="system-node-critical")
    cluster.add(high, *(task(f"high{i}", group="high") for i in range(wanted)))
    cluster.advance("1m")
    assert sum(name.startswith("high") for name in running(cluster)) == cluster.result().pods.preempted == evicted


def test_drf_gives_two_jobs_equal_dominant_shares(volcano):
    cluster = volcano()
    cluster.add(node("n", cpu=9, memory="18Gi"), obj("PodGroup", "a", minMember=1), obj("PodGroup", "b", minMember=1))
    cluster.add(*(task(f"a{i}", 1, group="a", memory="4Gi") for i in range(9)))
    cluster.add(*(task(f"b{i}", 3, group="b", memory="1Gi") for i in range(9)))
    cluster.advance("3s")
    assert running(cluster) == ["a0", "a1", "a2", "b0", "b1"]  # the example in the DRF paper


@pytest.mark.parametrize(("actions", "placed"), [("allocate", []), ("allocate, backfill", ["free"])])
def test_only_backfill_places_a_pod_without_requests(volcano, actions, placed):
    cluster = volcano(actions=actions)
    cluster.add(node("n"), task("free", cpu=None))
    cluster.advance("3s")
    assert running(cluster) == placed


@pytest.mark.parametrize(("plugin", "nodes_used"), [("nodeorder", 4), ("binpack", 1)])
def test_nodeorder_spreads_and_binpack_packs_even_tiny_pods(volcano, plugin, nodes_used):
    cluster = volcano(tiers=tiers([plugin]))
    cpu = "100m" if plugin == "binpack" else 8
    cluster.add(*(node(f"n{i}", cpu=64) for i in range(4)), *(task(f"p{i}", cpu) for i in range(4)))
    cluster.advance("3s")
    assert len({each["spec"]["nodeName"] for each in cluster.list("pods")}) == nodes_used


def test_users_plugins_order_jobs_and_filter_nodes_and_a_broken_one_is_named(volcano, tmp_path):
    (path := tmp_path / "mine.py").write_text(PLUGINS)
    cluster, broken = (
        volcano(tiers=tiers([f"{path}:NewestFirst", f"{path}:NotFirst"])),
        volcano(tiers=tiers([f"{path}:Broken"])),
    )
    for each in (cluster, broken):
        each.add(node("n1", cpu=1), node("n2", cpu=1), task("old"), task("new"))
    cluster.advance("3s")
    assert (running(cluster), cluster.pod("new")["spec"]["nodeName"]) == (["new"], "n2")
    with pytest.raises(RunError, match="the plugin Broken failed in job_order: ZeroDivisionError"):
        broken.advance("3s")


def test_volcanos_config_map_configures_it_but_cannot_load_code(volcano):
    cluster = volcano()
    metadata = {"namespace": "volcano-system", "name": "volcano-scheduler-configmap"}
    data = {"volcano-scheduler.conf": "actions: allocate"}
    cluster.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "volcano-system"}})
    cluster.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}, node("n"))
    cluster.advance("1s")
    code = {"data": {"volcano-scheduler.conf": "tiers: [{plugins: [{name: 'json:JSONDecoder'}]}]"}}
    cluster.call("patch", "configmaps", metadata["namespace"], metadata["name"], code)
    cluster.add(task("free", cpu=None), task("sized"))
    cluster.advance("3s")
    assert running(cluster) == ["sized"]
    assert "is unknown" in cluster.events("BadConfiguration")[0]["message"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"actions": "alocate"}, "Did you mean allocate"),
        ({"tiers": tiers(["gnag"])}, "Did you mean gang"),
        ({"tiers": tiers([{"name": "binpack", "arguments": {"binpack.cpu": "x"}}])}, "not a whole number"),
    ],
)
def test_a_faulty_configuration_is_refused_with_its_cause(config, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario({"schedulers": [{"name": "volcano", "engine": "volcano", "config": config}]})


@pytest.mark.parametrize(
    ("resource", "faulty", "field"),
    [
        (VOLCANO_QUEUES, obj("Queue", "q", weight="heavy"), "spec.weight"),
        (VOLCANO_GROUPS, obj("PodGroup", "g", minResources={"cpu": "much"}), "spec.minResources[cpu]"),
        (VOLCANO_JOBS, obj("Job", "j", minAvailable=3, tasks=[role("a", 2)]), "spec.minAvailable"),
        (VOLCANO_JOBS, obj("Job", "j", tasks=[{"template": {}}]), "spec.tasks[0].template.spec.containers"),
    ],
)
def test_a_faulty_object_is_refused_with_its_field(cluster, resource, faulty, field):
    reply = cluster.send(requests.create(resource, faulty))
    assert (reply.code, reply.body["details"]["causes"][0]["field"]) == (422, field)


def test_a_task_that_lacks_only_an_offer_is_not_told_that_just_one_node_has_room(make_cluster):
    schedulers = [
        {"name": "slow", "engine": "omega", "thinkTime": {"job": "20s"}},
        {"name": "volcano", "engine": "volcano"},
    ]
    nodes = [{"name": "big", "count": 5, "capacity": {"cpu": 2}}]
    cluster = make_cluster(nodes=nodes, concurrency={"model": "two-level"}, schedulers=schedulers)
    cluster.add(pod("first", cpu=1, scheduler="slow"))
    cluster.advance("2s")  # the slow scheduler now holds all five nodes
    cluster.add(node("small", cpu=1), task("wide", cpu=2))
    cluster.advance("10s")
    assert [event["message"] for event in cluster.events("FailedScheduling")] == [
        "0/6 nodes are unavailable: at least 1 node(s) had room that was not offered."
    ]
