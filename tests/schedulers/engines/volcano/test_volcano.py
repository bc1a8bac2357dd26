import pytest

from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS, VOLCANO_QUEUES
from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError
from emulator.runtime.loading import load_scenario
from tests.support.builders import job, node, pod, template_of
from tests.support.volcano import obj, running, tiers

ALL_ACTIONS = "enqueue, allocate, preempt, reclaim, backfill"
SHARING = ["priority", "gang", "conformance"], ["predicates", "proportion"]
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


@pytest.fixture
def volcano(make_cluster):
    return lambda **config: make_cluster(
        schedulers=[{"name": "volcano", "engine": "volcano", "config": config or None}]
    )


def task(name, cpu=1, queue=None, group=None, **parts):
    annotations = {"scheduling.volcano.sh/queue-name": queue, "scheduling.k8s.io/group-name": group}
    return pod(name, cpu=cpu, scheduler="volcano", metadata={"annotations": annotations}, **parts)


def test_a_pod_waits_for_a_missing_queue_with_an_event_and_without_a_group(volcano):
    cluster = volcano()
    cluster.add(node("n"), task("p", queue="q"))
    cluster.advance("5s")
    assert [each["message"] for each in cluster.events("FailedScheduling")] == ['Queue "q" not found']
    assert cluster.list(VOLCANO_GROUPS) == []
    cluster.add(obj("Queue", "q"))
    cluster.advance("4s")
    assert (running(cluster), cluster.get(VOLCANO_QUEUES, "q")["status"]["running"]) == (["p"], 1)
    assert cluster.get(VOLCANO_QUEUES, "root")["status"]["allocated"] == {"cpu": "1", "memory": "0", "pods": "1"}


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
    cluster = volcano(tiers=tiers(*SHARING))
    cluster.add(node("n", cpu=8), obj("Queue", "a", **first), obj("Queue", "b", **second))
    cluster.add(*(task(f"{queue}{index}", queue=queue) for queue in "ab" for index in range(8)))
    cluster.advance("3s")
    assert tuple(sum(name[0] == queue for name in running(cluster)) for queue in "ab") == shares


@pytest.mark.parametrize(
    ("actions", "reclaimable", "got"), [(ALL_ACTIONS, True, 2), (ALL_ACTIONS, False, 0), ("allocate", True, 0)]
)
def test_reclaim_needs_its_action_and_a_reclaimable_queue(volcano, actions, reclaimable, got):
    cluster = volcano(actions=actions, tiers=tiers(*SHARING))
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


def owner(kind, replicas, annotations=None):
    member = pod("p", cpu=1, scheduler="volcano", labels={"app": "a"})
    if kind == "Job":
        made = job("a", member, parallelism=replicas)
    else:
        member["spec"]["restartPolicy"] = "Always"
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "a"}}, "template": template_of(member)}
        spec |= {"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
        made = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec}
    made["metadata"]["annotations"] = annotations or {}
    return made


# From buildPodGroupFromPod and getMinMemberFromUpperRes in controllers/podgroup/pg_controller_handler.go.
@pytest.mark.parametrize(
    ("kind", "stated", "minimum"),
    [("Job", "3", 3), ("Deployment", "3", 3), ("StatefulSet", "2", 2), ("Job", "-1", 1), ("Job", "many", 1)],
)
def test_a_generated_group_has_its_owners_minimum_and_reserves_for_it(volcano, kind, stated, minimum):
    cluster, inherited = volcano(), {"volcano.sh/sla-waiting-time": "1h"}
    ignored = {"scheduling.volcano.sh/queue-name": "other"}
    cluster.add(
        node("n", cpu=2), owner(kind, 3, {"scheduling.volcano.sh/group-min-member": stated} | inherited | ignored)
    )
    cluster.advance("3s")
    (group,) = cluster.list(VOLCANO_GROUPS)
    reserved = {"cpu": str(minimum), "pods": str(minimum)}
    assert group["spec"] == {"minMember": minimum, "minResources": reserved, "queue": "default"}
    assert (group["metadata"]["annotations"], len(running(cluster))) == (inherited, 0 if minimum == 3 else 2)


def test_an_owner_that_is_scaled_to_zero_loses_its_group_until_it_grows_again(volcano):
    cluster = volcano()
    cluster.add(node("n"), owner("ReplicaSet", 1))
    for replicas in (1, 0, 1):
        cluster.call("patch", "replicasets.apps", "default", "a", {"spec": {"replicas": replicas}})
        cluster.advance("1m")
        assert len(cluster.list(VOLCANO_GROUPS)) == len(running(cluster)) == replicas


def test_a_preemptor_is_nominated_and_starts_on_its_victims_node(volcano):
    cluster = volcano(actions="allocate, preempt", tiers=tiers(["priority"], ["predicates"]))
    cluster.add(node("n", cpu=1), task("low"))
    cluster.advance("3s")
    cluster.add(task("high", spec={"priorityClassName": "system-node-critical"}))
    cluster.advance("1.5s")
    assert cluster.status("high")["nominatedNodeName"] == "n"
    cluster.advance("1m")
    assert running(cluster) == ["high"]


def test_a_deadline_brings_a_session_of_its_own(volcano):
    cluster = volcano(tiers=tiers([{"name": "sla", "arguments": {"sla-waiting-time": "1m"}}], ["overcommit"]))
    cluster.add(node("n"), obj("PodGroup", "g", minMember=1, minResources={"cpu": 9}))
    for later, phase in (("59s", "Pending"), ("3s", "Inqueue")):
        cluster.advance(later)
        assert cluster.get(VOLCANO_GROUPS, "g")["status"]["phase"] == phase


@pytest.mark.parametrize("plugin", ["cdp", "pdb"])
def test_a_protected_pod_is_preempted_once_its_protection_ends(volcano, plugin):
    cluster = volcano(actions="allocate, preempt", tiers=tiers(["priority", plugin]))
    labels = {"volcano.sh/cooldown-time": "20s"}
    spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    cluster.add(node("n", cpu=1), budget, task("low", labels=labels))
    cluster.advance("3s")
    cluster.add(task("high", spec={"priorityClassName": "system-node-critical"}))
    cluster.advance("15s")
    assert cluster.events("Evict") == []
    if plugin == "pdb":
        cluster.call("delete", "poddisruptionbudgets.policy", "default", "b")
    cluster.advance("5s")
    assert [each["involvedObject"]["name"] for each in cluster.events("Evict")] == ["low"]
