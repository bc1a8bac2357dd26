"""Several fleets, as a large live cluster has, behave as one does. Here they run on the virtual clock."""

import pytest

from apiserver.model.core.heartbeats import shard_of, wall_time_heartbeat
from apiserver.model.kinds import LEASES, NODES, PODS
from apiserver.model.objects import condition_of, parse_timestamp
from apiserver.model.requests import Request
from apiserver.model.values.quantity import parse_quantity
from emulator.runtime.layout import kubelet_actors
from emulator.runtime.loading import load_scenario
from tests.support.apps import names, pool, restart
from tests.support.builders import node, pod

FLEETS = 3
A, B, C = (next(f"n-{n}" for n in range(99) if shard_of(f"n-{n}", FLEETS) == fleet) for fleet in range(FLEETS))


@pytest.fixture
def sharded(monkeypatch, make_cluster):
    """Return a factory of clusters whose nodes A, B and C are each in a fleet of its own. C joins late."""
    monkeypatch.setattr("emulator.runtime.virtual.run.RARE_HEARTBEAT", wall_time_heartbeat(1.0)._replace(fleets=FLEETS))

    def make(**scenario):
        cluster = make_cluster(**{"nodes": [], "manifests": [node(A), node(B)], **scenario})
        cluster.add(node(C))
        cluster.advance("1s")
        return cluster

    return make


def readiness(cluster):
    return [condition_of(cluster.get(NODES, name), "Ready")["status"] for name in (A, B, C)]


def annotated(name, on, **annotations):
    return pod(
        name, on=on, metadata={"annotations": {f"schedlab/{k.replace('_', '-')}": v for k, v in annotations.items()}}
    )


def test_a_fleet_sees_its_own_nodes_and_pods_and_the_pods_that_span_nodes(sharded):
    cluster = sharded()
    cluster.add(pod("own", on=B), pod("other", on=A), pod("unbound"), annotated("rank", C, rendezvous="true"))
    shard = {"shard": f"1/{FLEETS}"}
    assert names(cluster.call("list", PODS, options=shard)["items"]) == ["own", "rank"]
    assert names(cluster.call("list", NODES, options=shard)["items"]) == [B]
    for text in ("3/3", "0/0", "1", "-1/2", "a/b", "1/2/3", ""):
        assert cluster.send(Request("list", PODS, options={"shard": text})).code == 400


def test_the_death_of_one_fleet_silences_its_nodes_only(sharded):
    cluster = sharded()

    def while_it_is_dead():
        cluster.add(pod("a", on=A), pod("b", on=B))
        cluster.advance("1m")
        assert readiness(cluster) == ["Unknown", "True", "True"]
        assert [cluster.status(name)["phase"] for name in "ab"] == ["Pending", "Running"]
        a, b = (cluster.call("get", LEASES, "kube-node-lease", name)["spec"]["renewTime"] for name in (A, B))
        assert parse_timestamp(b) - parse_timestamp(a) == pytest.approx(60)

    restart(cluster, "kubelets", meanwhile=while_it_is_dead)
    cluster.advance("10s")
    assert (readiness(cluster), cluster.status("a")["phase"]) == (["True"] * 3, "Running")


@pytest.mark.parametrize("target", ["node", "kubelet"])
def test_a_fault_on_a_node_is_acted_out_by_its_fleet(sharded, target):
    cluster = sharded(timeline=[{"at": "5s", "kill": f"{target}/random", "count": 2, "for": "2m"}])
    cluster.advance("90s")
    assert sorted(readiness(cluster)) == ["True", "Unknown", "Unknown"]
    cluster.advance("1m")
    assert readiness(cluster) == ["True"] * 3


def test_a_rendezvous_waits_for_the_pods_of_other_fleets(sharded):
    cluster, ranks = sharded(), {"job": "mpi", "job_size": "3", "rendezvous": "true", "duration": "10s"}
    cluster.add(annotated("a", A, **ranks), annotated("b", B, **ranks))
    cluster.advance("1m")
    cluster.add(annotated("c", C, **ranks))
    cluster.advance("9s")
    assert [cluster.status(name)["phase"] for name in "abc"] == ["Running"] * 3
    cluster.advance("5s")
    assert [cluster.status(name)["phase"] for name in "abc"] == ["Succeeded"] * 3


def test_a_shared_load_is_split_among_the_pods_of_all_fleets(sharded):
    def use_of(name):
        cluster.advance("2m")
        return cluster.call("get", "pods.metrics.k8s.io", "default", name)["containers"][0]["usage"]["cpu"]

    cluster = sharded()
    cluster.add(*(annotated(name, on, job="web", shared_cpu="3") for name, on in zip("abc", (A, B, C), strict=True)))
    assert parse_quantity(use_of("a")) == 1
    cluster.call("delete", PODS, "default", "c")
    assert parse_quantity(use_of("b")) == 1.5


@pytest.mark.parametrize(
    ("setting", "nodes", "cores", "actors"),
    [(None, 1000, 2, 1), (None, 100, 64, 1), (None, 1000, 64, 2), (3, 1, 1, 3)],
)
def test_kubelets_spread_only_with_both_nodes_and_cores(setting, nodes, cores, actors):
    assert kubelet_actors(setting, load_scenario({"nodes": [pool(nodes)]}), cores) == actors
