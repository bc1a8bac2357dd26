"""ResourceClaims under every engine and model, and two schedulers that want one device."""

import csv
import gzip

import pytest

from apiserver.model import requests
from apiserver.model.core.pod import parse_pod
from apiserver.model.devices.objects import consumer, parse_claim
from apiserver.model.kinds import PODS, RESOURCE_CLAIMS
from tests.support.builders import node
from tests.support.schedulers.devices import GPU, claim, device_class, exactly, resource_slice, template, user_of

MODELS = ("monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding")
ENGINES = ("kube", "omega", "volcano", "slurm", "lsf", "yarn")


def running(cluster):
    return sorted(each["metadata"]["name"] for each in cluster.list(PODS) if each["status"]["phase"] == "Running")


def conflicts(cluster):
    rows = csv.DictReader(gzip.decompress(cluster.result().files["conflicts.csv"]).decode().splitlines())
    return [(row["kind"], row["device"], {row["scheduler"], row["winner"]}) for row in rows]


def race(make_cluster, model, slices, nodes=1, engine="kube", claims="ab"):
    pool = {"name": "n", "count": nodes, "capacity": {"cpu": 4, "memory": "8Gi"}}
    schedulers = [{"name": name, "engine": engine, "thinkTime": {"task": "100ms"}} for name in "ab"]
    cluster = make_cluster(schedulers=schedulers, concurrency={"model": model}, nodes=[pool])
    cluster.add(device_class(), *slices, *map(claim, sorted(set(claims))))
    cluster.add(*(user_of(name, used, scheduler=name) for name, used in zip("ab", claims, strict=True)))
    cluster.advance("10s")
    assert cluster.result()["invariants"]["violations"] == []
    return cluster


@pytest.mark.parametrize("engine", ["kube", "omega"])
@pytest.mark.parametrize(
    ("model", "started", "kind"),
    [
        ("monolithic", 1, None),
        ("two-level", 1, None),
        ("shared-state", 1, "atCommit"),
        ("unchecked-binding", 2, "unnoticed"),
    ],
)
def test_two_schedulers_want_the_one_device_of_a_node_with_room_for_both(make_cluster, engine, model, started, kind):
    cluster = race(make_cluster, model, [resource_slice("n-0", 1)], engine=engine)
    assert len(running(cluster)) == started
    assert conflicts(cluster) == ([(kind, f"{GPU}/n-0/gpu-0", {"a", "b"})] if kind else [])


def test_the_loser_of_a_commit_takes_the_next_device(make_cluster):
    cluster = race(make_cluster, "shared-state", [resource_slice("n-0", 2)])
    held = [parse_claim(each).held[0].name for each in cluster.list(RESOURCE_CLAIMS)]
    assert (running(cluster), sorted(held)) == (["a", "b"], ["gpu-0", "gpu-1"])


def test_partitions_clash_only_over_a_device_that_both_reach(make_cluster):
    local = race(make_cluster, "partitioned", [resource_slice(name, 1) for name in ("n-0", "n-1")], 2)
    assert (running(local), conflicts(local)) == (["a", "b"], [])
    shared = race(make_cluster, "partitioned", [resource_slice("fabric", 1, allNodes=True)], 2)
    assert conflicts(shared) == [("unnoticed", f"{GPU}/fabric/gpu-0", {"a", "b"})]


def test_two_schedulers_allocate_a_shared_claim_only_once(make_cluster):
    cluster = race(make_cluster, "unchecked-binding", [resource_slice("n-0", 2)], claims="cc")
    assert "got allocated elsewhere in the meantime" in cluster.events("FailedScheduling")[0]["message"]
    assert (running(cluster), conflicts(cluster)) == (["a", "b"], [])


def allocate_by_hand(cluster, name):
    results = [{"request": "gpu", "driver": GPU, "pool": "n", "device": "gpu-0"}]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [consumer(parse_pod(cluster.pod(name)))]}
    cluster.send(requests.patch_status(RESOURCE_CLAIMS, cluster.get(RESOURCE_CLAIMS, name), status)).result()


def one_device_given_twice(make_cluster, model):
    cluster = make_cluster(concurrency={"model": model})
    cluster.add(
        device_class(), node("n"), resource_slice("n", 1), *(x for n in "ab" for x in (claim(n), user_of(n, n)))
    )
    allocate_by_hand(cluster, "a"), allocate_by_hand(cluster, "b")
    return cluster


def test_a_checked_binding_from_outside_is_refused_and_frees_the_later_claim(make_cluster):
    cluster = one_device_given_twice(make_cluster, "shared-state")
    assert f"device {GPU}/n/gpu-0 is allocated to another claim" in cluster.bind("b", "n").body["message"]
    assert cluster.bind("a", "n").ok
    cluster.advance("1s")
    assert parse_claim(cluster.get(RESOURCE_CLAIMS, "b")).allocation is None


def test_one_scheduler_that_gives_a_device_out_twice_breaks_an_invariant(make_cluster):
    cluster = one_device_given_twice(make_cluster, "unchecked-binding")
    cluster.bind("a", "n"), cluster.bind("b", "n")
    cluster.advance("1s")
    (violation,) = cluster.result()["invariants"]["violations"]
    assert violation.endswith(f"pod default/b started on device {GPU}/n/gpu-0, which pod default/a holds")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_runs_pods_only_on_their_devices_and_reuses_them(make_cluster, engine, model):
    cluster = make_cluster(schedulers=[{"name": "s", "engine": engine}], concurrency={"model": model})
    cluster.add(device_class(), *(node(name, 16) for name in "xyz"), resource_slice("y", 1), resource_slice("z", 2))
    cluster.add(template("t"), claim("huge", exactly(3)), claim("bad", exactly(1, 'device.attributes["a"].b')))
    cluster.add(*(user_of(name, name, scheduler="s") for name in ("huge", "bad")))
    cluster.add(*(user_of(f"p{index}", "t", from_template=True, scheduler="s", duration="10s") for index in range(5)))
    cluster.advance("9s")
    assert sorted(cluster.pod(name)["spec"]["nodeName"] for name in running(cluster)) == ["y", "z", "z"]
    cluster.advance("25s" if engine == "omega" else "2m")
    result = cluster.result()
    assert (result["pods"]["succeeded"], result["pods"]["bound"], result["invariants"]["violations"]) == (5, 5, [])
    assert result["conflicts"]["rate"] == 0


@pytest.mark.parametrize("engine", ["omega", "volcano", "slurm"])
def test_a_gang_shares_one_claim_and_starts_only_if_all_its_own_claims_fit(make_cluster, engine):
    def gang(job, used, **options):
        tags = {"annotations": {"schedlab/job": job, "schedlab/job-size": "3", "schedlab/gang": "true"}}
        return [user_of(f"{job}{n}", used, scheduler="s", metadata=tags, **options) for n in range(3)]

    cluster = make_cluster(schedulers=[{"name": "s", "engine": engine}])
    cluster.add(device_class(), node("n", 16), resource_slice("n", 2), template("t"), claim("c"))
    cluster.add(*gang("own", "t", from_template=True), *gang("shared", "c"))
    cluster.advance("9s")
    assert running(cluster) == ["shared0", "shared1", "shared2"]
    assert [each.key for each in map(parse_claim, cluster.list(RESOURCE_CLAIMS)) if each.held] == ["default/c"]
