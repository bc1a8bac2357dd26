"""The cluster that the pytest plugin gives to scheduler authors."""

import pytest

import emulator
from emulator.pytest_plugin import schedlab_cluster  # noqa: F401
from schedulers.engines.batch.plugins import BatchPlugin
from schedulers.engines.kube.api import Filter, QueueSort
from tests.support.apps import deployment

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def make(request):
    return request.getfixturevalue("schedlab_cluster")


def test_steps_follow_a_pod_through_its_life(make):
    cluster = make()
    cluster.add_pod("p", cpu=2, duration=10)
    (refused,) = cluster.step()
    assert (refused.node, refused.message) == (None, "no nodes available to schedule pods")
    cluster.add_node("n", cpu=2, gpu=1)
    assert [(pod.node, pod.phase) for _ in range(2) for pod in cluster.step()] == [("n", "Pending"), ("n", "Running")]
    started, node = cluster.now, cluster.node("n")
    assert (node.pods, node.requested["cpu"], node.allocatable["nvidia.com/gpu"]) == (["p"], 2000, 1000)
    assert cluster.step()[0].phase == "Succeeded" and cluster.now == pytest.approx(started + 10, abs=0.1)
    assert cluster.step(within="1m") == [] and cluster.nodes[0].pods == []
    assert cluster.result().pods.succeeded == 1


def test_a_higher_priority_preempts_and_a_wait_in_vain_says_why(make):
    cluster = make(nodes=1)
    cluster.add_pod("low", cpu=4, node="node-0")
    assert cluster.add_pod("high", cpu=4, priority=10, namespace="team") == "team/high"
    cluster.run_until(lambda: not cluster.pending)
    assert cluster.placements == {"team/high": "node-0"} and len(cluster.events("Preempted")) == 1
    cluster.add_pod("late", cpu=1)
    with pytest.raises(AssertionError, match=r"late: 0/1 nodes are available: 1 Insufficient cpu"):
        cluster.run_until(lambda: not cluster.pending, within=5)
    cluster.delete("pod", "team/high")
    cluster.run_until(lambda: cluster.pod("late").node)


def test_objects_are_applied_patched_and_handed_out_as_copies(make):
    cluster = make(nodes={"count": 1, "capacity": {"cpu": 8, "memory": "8Gi"}})
    cluster.apply(deployment("web", 1), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata: {a: x, b: z}")
    cluster.apply(deployment("web", 2), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata: {a: x}")
    cluster.advance("1s")
    assert len(cluster.pods) == 2 and cluster.get("cm", "m")["data"] == {"a": "x"}
    cluster.get("cm", "m")["data"].clear()
    cluster.patch("deploy", "web", {"spec": {"replicas": 3}})
    cluster.advance(1)
    assert len(cluster.list("pods")) == 3 and cluster.get("cm", "m")["data"] and cluster.now == 2


def test_plugins_are_enabled_under_the_kube_and_the_batch_engines(make):
    class LastFirst(QueueSort):
        def sort_key(self, pod, queued_at):
            return (-int(pod.name[-1]),)

    class HighNodesFirst(BatchPlugin):
        def rank(self, job, node):
            return int(node.name[-1])

    cluster = make(plugins=[LastFirst])
    cluster.add_pods(3, cpu=4)
    cluster.advance(20)
    cluster.add_node("n")
    cluster.advance(20)
    assert cluster.placements == {"pod-2": "n"}
    cluster = make(nodes=3, engine="slurm", plugins=[HighNodesFirst])
    cluster.add_job("j", 2, gang=True, cpu=4, duration="1m")
    cluster.run_until(lambda: len(cluster.placements) == 2)
    assert set(cluster.placements.values()) == {"node-1", "node-2"}


def test_mistakes_are_named_and_a_failed_cluster_goes_no_further(make):
    class Broken(Filter):
        def filter(self, cycle, node):
            return 1 / 0

    cluster = make(nodes=1, plugins=[Broken])
    cluster.add_pod("web")
    for message, mistake in {
        "cpus: unknown key. Did you mean cpu": lambda: cluster.add_pod(cpus=1),
        'pods "web" already exists': lambda: cluster.add_pod("web"),
        "there is no pod 'wbe' at 0 s. Did you mean web": lambda: cluster.pod("wbe"),
        "'pdo' is not a kind": lambda: cluster.list("pdo"),
        "duration: .*-1": lambda: cluster.advance(-1),
        "expected a function": lambda: cluster.run_until(False),
    }.items():
        with pytest.raises(emulator.InputError, match=message):
            mistake()
    with pytest.raises(emulator.RunError, match="the plugin Broken failed in Filter: ZeroDivisionError"):
        cluster.advance(1)
    with pytest.raises(emulator.RunError, match="cannot go on"):
        cluster.advance(1)
