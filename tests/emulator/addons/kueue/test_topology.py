import json

import pytest

from apiserver.model.kinds import PODS
from apiserver.model.objects import merge_patch
from emulator.addons.kueue.api.names import (
    GROUP,
    QUEUE_NAME,
)
from emulator.addons.kueue.api.specs import SliceLayer, TopologyRequest
from emulator.addons.kueue.quota.packing import pack
from emulator.addons.kueue.server.tags import check_topology_annotations
from tests.support.apps import deployment, living, nodes_of, ready, restart
from tests.support.builders import node, pod
from tests.support.kueue import delete, kueue, member, queue, queued, running, started


def test_a_required_topology_takes_the_tightest_rack_or_waits(start):
    topology = kueue("Topology", "t", levels=[{"nodeLabel": "rack"}, {"nodeLabel": "kubernetes.io/hostname"}])
    flavor = kueue("ResourceFlavor", "tas", nodeLabels={"os": "x"}, topologyName="t")
    nodes = [node(name, cpu=1, labels={"rack": name[0], "os": "x"}) for name in ("a1", "a2", "a3", "b1", "b2")]
    cluster = start(topology, flavor, *queue("q", 9, ("tas",)), nodes=nodes)
    member = pod("p", cpu=1, metadata={"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}})
    assert running(
        cluster, *(queued(n, "q", template=member, parallelism=size) for n, size in (("a", 2), ("b", 4)))
    ) == ["a"]
    assert sorted(each["spec"]["nodeName"] for each in cluster.list(PODS)) == ["b1", "b2"]
    assert cluster.events("TopologyPlacementFailed")[0]["message"].endswith(
        'topology "t" allows to fit only 3 out of 4 pod(s)'
    )


@pytest.mark.parametrize(("request_", "counts"), [({"preferred": "host"}, [3, 3, 0, 1]), ({}, [3, 1, 2, 1])])
def test_seven_pods_are_packed_by_best_fit_or_least_free_capacity(request_, counts):
    room = {("a",): 3, ("b",): 3, ("c",): 2, ("d",): 1}
    packed = pack(room, ("host",), TopologyRequest(**request_), 7)
    assert [packed.get(place, 0) for place in room] == counts


@pytest.fixture
def racks(start):
    """Rack a has room for 3 + 2 pods of one core, b for 2 + 2, and c for 1."""

    def build(levels=("rack", "kubernetes.io/hostname")):
        topology = kueue("Topology", "t", levels=[{"nodeLabel": level} for level in levels])
        flavor = kueue("ResourceFlavor", "tas", nodeLabels={"os": "x"}, topologyName="t")
        sizes = {"a1": 3, "a2": 2, "b1": 2, "b2": 2, "c1": 1}
        nodes = [node(name, cpu=cpu, labels={"rack": name[0], "os": "x"}) for name, cpu in sizes.items()]
        return start(topology, flavor, *queue("q", 99, ("tas",)), nodes=nodes)

    return build


IN_A_RACK = {f"{GROUP}/podset-required-topology": "rack"}
IN_PAIRS = {f"{GROUP}/podset-slice-required-topology": "kubernetes.io/hostname", f"{GROUP}/podset-slice-size": "2"}


@pytest.mark.parametrize("as_group", [False, True])
@pytest.mark.parametrize(
    ("notes", "size", "places"),
    [
        (IN_A_RACK, 4, "b1 b1 b2 b2"),
        (IN_A_RACK, 6, ""),
        ({f"{GROUP}/podset-preferred-topology": "rack"}, 6, "a1 a1 a1 a2 a2 c1"),
        ({f"{GROUP}/podset-unconstrained-topology": "true"}, 4, "a2 a2 b1 c1"),
        ({}, 4, "a2 a2 b1 c1"),
        ({f"{GROUP}/podset-preferred-topology": "rack", **IN_PAIRS}, 6, "a2 a2 b1 b1 b2 b2"),
    ],
)
def test_jobs_and_pod_groups_are_placed_as_their_topology_annotations_ask(racks, as_group, notes, size, places):
    cluster = racks()
    group = [member(f"p{rank}", size, notes=notes) for rank in range(size)]
    one_job = queued("j", "q", template=pod("p", cpu=1, metadata={"annotations": notes}), parallelism=size)
    started(cluster, *(group if as_group else [one_job]))
    assert nodes_of(ready(cluster)) == places.split()


def test_a_deployments_pods_fill_the_tightest_nodes_of_a_topology(racks):
    cluster = racks()
    started(cluster, merge_patch(deployment("web", 3), {"metadata": {"labels": {QUEUE_NAME: "q"}}}))
    assert nodes_of(ready(cluster)) == ["a2", "a2", "c1"]


def test_a_replacement_takes_the_place_in_the_topology_that_was_left(racks):
    cluster = racks()
    started(cluster, *(member(name, 4, notes=IN_A_RACK) for name in "abcd"))
    restart(cluster, "controllers", meanwhile=lambda: delete(cluster, "d"))
    started(cluster, member("e", 4, notes=IN_A_RACK))
    assert nodes_of(ready(cluster)) == ["b1", "b1", "b2", "b2"]


def test_a_topology_without_hosts_counts_other_pods_and_admits_when_they_end(racks):
    cluster = racks(levels=["rack"])
    cluster.add(pod("other", cpu=1, on="a1", duration="10s"))
    assert started(cluster, *(member(name, 5, notes=IN_A_RACK) for name in "abcde")) == ["other"]
    assert started(cluster, after="15s") == list("abcde")
    assert [each["spec"]["nodeSelector"] for each in living(cluster)] == [{"os": "x", "rack": "a"}] * 5


@pytest.mark.parametrize(("size", "hosts", "evictions"), [(2, ["b2", "b2"], 0), (4, ["a1", "a1", "a1", "a2"], 1)])
def test_a_lost_node_is_replaced_in_its_rack_or_else_the_workload_is_evicted(racks, size, hosts, evictions):
    cluster, template = racks(), pod("p", cpu=1, metadata={"annotations": IN_A_RACK})
    running(cluster, queued("a", "q", template=template, parallelism=size))
    assert "b1" in [each["spec"]["nodeName"] for each in cluster.list(PODS)]
    cluster.call("delete", "nodes", name="b1")
    cluster.advance("3m")
    assert sorted(each["spec"]["nodeName"] for each in ready(cluster)) == hosts
    assert len(cluster.events("EvictedDueToNodeFailures")) == evictions


def sliced(*layers):
    text = json.dumps([{"topology": level, "size": size} for level, size in layers])
    return pod("p", cpu=1, metadata={"annotations": {f"{GROUP}/podset-slice-required-topology-constraints": text}})


def test_slices_at_two_levels_keep_fours_in_a_rack_and_pairs_on_a_host(racks):
    cluster = racks()
    running(cluster, queued("a", "q", template=sliced(("rack", 4), ("kubernetes.io/hostname", 2)), parallelism=8))
    assert nodes_of(ready(cluster)) == ["a1", "a1", "a2", "a2", "b1", "b1", "b2", "b2"]


@pytest.mark.parametrize("layers", [[], [("rack", 4), ("host", 3)], [("rack", 4), ("rack", 2)], [("rack", 0)]])
def test_slices_that_do_not_nest_are_refused(layers):
    assert list(check_topology_annotations(sliced(*layers)["metadata"]["annotations"], "annotations"))


@pytest.mark.parametrize(
    ("layers", "free", "counts"),
    [([("rack", 4), ("host", 2)], (4, 3), [2, 2]), ([("rack", 4)], (4, 3), [1, 3]), ([("host", 4)], (5, 4), [0, 4])],
)
def test_a_slice_takes_its_smallest_hosts_first(layers, free, counts):
    room = {("r", "a"): free[0], ("r", "b"): free[1]}
    nested = tuple(SliceLayer(*each) for each in layers)
    packed = pack(
        room, ("rack", "host"), TopologyRequest(required="rack", podset_slice_required_topology_constraints=nested), 4
    )
    assert [packed.get(place, 0) for place in room] == counts
