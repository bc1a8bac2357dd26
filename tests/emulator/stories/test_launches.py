"""For which pods a node was launched."""

import pytest

from tests.support.apps import SCHEDULER, pool
from tests.support.builders import node, pod
from tests.support.emulator.karpenter import node_pool
from tests.support.emulator.stories import linked, story, told

FOR_IT = ", which was launched for it,"
URGENT = {"priorityClassName": "system-cluster-critical"}


def group(name, provision_time, **more):
    return pool(0, 1, name, autoscale={"min": 0, "max": 2, "provisionTime": provision_time}, **more)


def after(cluster, *steps):
    """Add each object 30 s after the one before, and return the result."""
    for each in steps:
        cluster.add(each)
        cluster.advance("30s")
    cluster.advance("100s")
    return cluster.result()


def test_a_pod_and_the_node_that_was_launched_for_it_name_each_other(make_cluster):
    result = after(make_cluster(schedulers=SCHEDULER, nodes=[group("n", "90s")]), pod("p", cpu=1))
    assert f"Node n-0{FOR_IT} joined" in told(story(result, "p"), "launched")
    (launch,) = (step for step in story(result, "n-0").steps if step.kind == "launched")
    assert (launch.text, launch.end - launch.time) == (
        "cluster-autoscaler launched it for default/p.",
        pytest.approx(90, abs=0.1),
    )


@pytest.mark.parametrize("name", ["late", "n-7", "n-0"])
def test_a_node_that_someone_adds_was_launched_for_nobody(make_cluster, name):
    result = after(make_cluster(schedulers=SCHEDULER, nodes=[group("n", "90s")]), pod("p", cpu=1), node(name))
    assert told(story(result, "p"), "launched").endswith(f"Node {name} joined the cluster.")
    assert not told(story(result, f"node/{name}"), "launched")


def test_a_node_of_another_group_was_not_launched_for_a_pod_that_takes_its_spare_room(make_cluster):
    quick = group("quick", "10s", labels={"kind": "quick"}) | {"capacity": {"cpu": 2, "memory": "32Gi"}}
    slow = group("slow", "90s")
    cluster = make_cluster(schedulers=SCHEDULER, nodes=[slow, quick])
    result = after(cluster, pod("p", cpu=1), pod("picky", cpu=1, spec={"nodeSelector": {"kind": "quick"}}))
    said = told(story(result, "p"), "launched")
    assert "[{slow 0->1" in said
    assert said.endswith("Node quick-0 joined the cluster.")
    assert linked(story(result, "quick-0"), "launched") == ["default/picky"]


def test_pods_that_take_each_others_nodes_had_neither_launched_for_them(make_cluster):
    cluster = make_cluster(schedulers=SCHEDULER, nodes=[group("n", "90s")])
    result = after(cluster, pod("first", cpu=1), pod("urgent", cpu=1, spec=URGENT))
    assert told(story(result, "urgent"), "launched").endswith("Node n-0 joined the cluster.")
    assert told(story(result, "first"), "launched").endswith("Node n-1 joined the cluster.")
    assert told(story(result, "n-0"), "launched") == "An autoscaler launched it."


def test_karpenter_launches_a_node_for_its_batch_and_not_for_a_later_pod_that_fits_too(make_cluster):
    cluster = make_cluster(schedulers=SCHEDULER, manifests=[node_pool()])
    result = after(cluster, pod("early", cpu="100m"), pod("later", cpu="100m"))
    assert f"Node pool-0{FOR_IT} joined" in told(story(result, "early"), "launched")
    assert told(story(result, "later"), "launched").endswith("nodeclaim/pool-0. Node pool-0 joined the cluster.")
    assert told(story(result, "pool-0"), "launched") == "karpenter launched it for default/early."
