"""Engines other than kube keep pods within reach of their volumes, and bind the claims that wait for a pod."""

import pytest

from apiserver.model.kinds import VOLUME_CLAIMS
from tests.support.builders import node, pod
from tests.support.schedulers.random_clusters import HOST, ZONE, shared_objects
from tests.support.schedulers.volumes import claim, user, volume


@pytest.fixture(params=["slurm", "lsf", "yarn", "omega", "volcano"])
def zoned(request, make_cluster):
    cluster = make_cluster(schedulers=[{"name": "default-scheduler", "engine": request.param}])
    cluster.add(*shared_objects())
    cluster.add(*(node(f"n{n}", cpu=64, labels={HOST: f"n{n}", ZONE: "ab"[n // 5]}) for n in range(6)))
    return cluster


def nodes_of(cluster, *names):
    cluster.advance("20s")
    return [cluster.pod(name)["spec"].get("nodeName", "") for name in names]


def test_each_volume_goes_to_one_claim_and_a_pod_without_one_waits_and_blocks_nobody(zoned):
    zoned.add(volume("one", "9Gi", "n4"), claim("c1", "local"), claim("c2", "local"))
    zoned.advance("1s")
    zoned.add(user("a", "c1"), user("b", "c2"), user("lost", "no-such-claim"), pod("plain"))
    *racers, lost, plain = nodes_of(zoned, "a", "b", "lost", "plain")
    assert (sorted(racers), lost, bool(plain)) == (["", "n4"], "", True)
    zoned.add(volume("two", "9Gi", "n2"))
    bound = zip(nodes_of(zoned, "a", "b"), (zoned.get(VOLUME_CLAIMS, name) for name in ("c1", "c2")), strict=True)
    assert {on: each["spec"]["volumeName"] for on, each in bound} == {"n4": "one", "n2": "two"}


def test_a_provisioned_volume_ties_later_pods_to_its_zone(zoned):
    zoned.add(claim("c", "dynamic"), user("a", "c", nodeSelector={ZONE: "b"}))
    assert nodes_of(zoned, "a") == ["n5"]
    zoned.add(user("b", "c"), user("elsewhere", "c", nodeSelector={ZONE: "a"}))
    assert nodes_of(zoned, "b", "elsewhere") == ["n5", ""]
