"""Expected values follow pkg/scheduler/plugins/elasticquota of Koordinator 1.8.0, and its webhook."""

import pytest

import emulator
from apiserver.model.apis.koordinator.quota import DEFAULT, SYSTEM, Quota, parse_quota
from apiserver.model.apis.quota_kinds import KOORDINATOR_QUOTAS
from apiserver.model.core.pod import parse_pod
from apiserver.model.errors import ApiError
from schedulers.engines.kube.plugins.quotas.monitor import pods_to_revoke
from schedulers.engines.kube.plugins.quotas.tree import Claim, QuotaTree, divide
from tests.support.builders import node, pod
from tests.support.quotas import QUOTA, explained, member, placed, profiles
from tests.support.quotas import koord_quota as quota

PARENT = {"is-parent": "true"}
THREE = [Claim(10, 5, 40), Claim(15, 20, 60), Claim(20, 40, 50)]


def of(name, quota_name, cpu=1, priority=0, fixed=False, **more):
    labels = {QUOTA + "name": quota_name} | ({QUOTA + "preemptible": "false"} if fixed else {})
    return member(name, "default", cpu, priority, labels=labels, **more)


@pytest.mark.parametrize(
    ("last", "shares"),
    [(Claim(15, 70, 80), [5, 20, 35, 40]), (Claim(15, 70, 0), [5, 20, 40, 15]), (Claim(45, 70, 0), [5, 20, 30, 45])],
)
def test_the_division_is_that_of_upstreams_iteration_test(last, shares):
    assert divide(100, [*THREE, last]) == shares


RUNTIMES = {  # of 100 CPUs
    "an idle min is lent": ([quota("a", 40, 100), quota("b", 60, 100)], {"a": 100}, {"a": 100, "b": 0}),
    "unless the quota keeps it": (
        [quota("a", 40, 100), quota("b", 60, 100, {"allow-lent-resource": "false"})],
        {"a": 100},
        {"a": 40, "b": 60},
    ),
    "max caps the request": ([quota("a", 10, 30), quota("b", 10, 100)], {"a": 99, "b": 99}, {"a": 28.462, "b": 71.538}),
    "weights replace max": (
        [quota("a", 10, 100, annotations={"shared-weight": '{"cpu": 300}'}), quota("b", 10, 100)],
        {"a": 99, "b": 99},
        {"a": 70, "b": 30},
    ),
    "mins shrink to fit": ([quota("a", 50, 200), quota("b", 150, 200)], {"a": 99, "b": 99}, {"a": 25, "b": 75}),
    "siblings borrow first": (
        [quota("p", 50, 100, PARENT), *(quota(n, 25, 100, {"parent": "p"}) for n in "ab"), quota("c", 50, 100)],
        {"a": 99, "c": 99},
        {"p": 50, "a": 50, "b": 0, "c": 50},
    ),
    "a parent's max holds": (
        [quota("p", 20, 30, PARENT), *(quota(n, 10, 100, {"parent": "p"}) for n in "ab")],
        {"a": 99, "b": 99},
        {"p": 30, "a": 15, "b": 15},
    ),
}


@pytest.mark.parametrize(("quotas", "requested", "runtimes"), RUNTIMES.values(), ids=RUNTIMES)
def test_runtime_quotas(quotas, requested, runtimes):
    tree = QuotaTree([Quota(DEFAULT, {}, {}, {}), Quota(SYSTEM, {}, {}, {}), *map(parse_quota, quotas)])
    requests = tree.requests({name: {"cpu": cpus * 1000} for name, cpus in requested.items()})
    found = tree.runtimes({"cpu": 100_000}, requests, scales_min=True)
    assert {name: found[name]["cpu"] / 1000 for name in runtimes} == runtimes


@pytest.mark.parametrize(("limit", "revoked"), [(50_000, ["2", "4"]), (-1, ["1", "2", "3", "4"])])
def test_revoking_is_that_of_upstreams_test(limit, revoked):
    rows = (("1", 10, 20), ("2", 9, 10), ("3", 8, 20), ("4", 7, 40))
    pods = [parse_pod(pod(name, cpu, memory=int(name == "2"), spec={"priority": rank})) for name, rank, cpu in rows]
    found = pods_to_revoke(pods, {"cpu": 90_000, "memory": 1}, {"cpu": limit, "memory": 0})
    assert [each.name for each in found] == revoked


FAMILY = [quota("p", 2, 4, PARENT), *(quota(n, 1, 4, {"parent": "p"}) for n in "ab"), of("x", "b", 4, on="n")]
PRE_FILTER = {  # on a node of ten CPUs
    "over max": (
        {},
        [quota("a", 1, 2), of("x", "a", 2, on="n"), of("s", "a")],
        "quotaName: a, runtime: cpu:2, used: cpu:2, pod's request: cpu:1, exceedDimensions: [cpu]",
    ),
    "only what max names counts": ({}, [quota("a", 1, 2), of("s", "a", memory="1Gi")], ""),
    "a waiting pod requests": ({}, [quota("a", 5, 10), quota("b", 5, 10), of("x", "b", 5), of("s", "a", 6)], "cpu:5,"),
    "without runtime, max": (
        {"enableRuntimeQuota": False},
        [quota("a", 5, 10), quota("b", 5, 10), of("x", "b", 5), of("s", "a", 6)],
        "",
    ),
    "the default quota comes first": ({}, [quota("a", 0, 10), member("x", cpu=7, on="n"), of("s", "a", 4)], "cpu:3,"),
    "an unknown name is the default": ({"defaultQuotaGroupMax": {"cpu": 1}}, [of("s", "typo", 2)], DEFAULT),
    "a namespace's namesake": ({}, [quota("team", 1, 1, space="team"), member("s", "team", 2)], "quotaName: team"),
    "a bound namespace": ({}, [quota("a", 1, 1, None, {"namespaces": '["t"]'}), member("s", "t", 2)], "quotaName: a"),
    "a fixed pod stays within min": ({}, [quota("a", 1, 9), of("s", "a", 2, fixed=True)], "non-preemptible quotas"),
    "parents are not checked": ({}, [*FAMILY, of("s", "a")], ""),
    "unless asked for": ({"enableCheckParentQuota": True}, [*FAMILY, of("s", "a")], "quotaNameTopo: [p a]"),
}


@pytest.mark.parametrize(("args", "objects", "refusal"), PRE_FILTER.values(), ids=PRE_FILTER)
def test_pre_filter(args, objects, refusal):
    found = explained(profiles("ElasticQuota", **args), node("n", 10), *objects)
    assert refusal in found.message
    assert bool(found.feasible) != bool(refusal)


VICTIMS = {  # on a node of four CPUs
    "the least important of its quota": ([of("x", "a", 1, 1, on="n"), of("y", "a", on="n")], ["default/y"]),
    "never a fixed pod": ([of("x", "a", 2, fixed=True, on="n")], []),
    "never another quota's": ([of("x", "b", 4, on="n")], []),
}


@pytest.mark.parametrize(("pods", "victims"), VICTIMS.values(), ids=VICTIMS)
def test_victims(pods, victims):
    objects = node("n", 4), quota("a", 2, 2), quota("b", 2, 4), *pods, of("s", "a", 1, 2)
    assert [each.key for each in explained(profiles("ElasticQuota"), *objects).nomination.victims] == victims


@pytest.mark.parametrize(("monitors", "names"), [(True, "aabb"), (False, "aaaa")])
def test_a_loan_is_revoked_after_the_delay_if_quotas_are_monitored(kube, monitors, names):
    cluster = kube(profiles=profiles("ElasticQuota", monitorAllQuotas=monitors))
    cluster.add(node("n", 4), quota("a", 2, 4), quota("b", 2, 4), *(of(f"a{index}", "a") for index in range(4)))
    cluster.advance("10s")
    cluster.add(*(of(f"b{index}", "b") for index in range(4)))
    cluster.advance("119s")
    borrower = cluster.get(KOORDINATOR_QUOTAS, "a")
    assert (borrower["status"]["used"], borrower["metadata"]["annotations"][QUOTA + "runtime"]) == (
        {"cpu": "4"},
        '{"cpu":"2"}',
    )
    cluster.advance("20s")
    assert "".join(sorted(name[0] for name in placed(cluster))) == names


def test_revoked_pods_count_as_lost_work():
    scheduler = {"name": "default-scheduler", "config": {"profiles": profiles("ElasticQuota", monitorAllQuotas=True)}}
    loads = [
        {
            "name": name,
            "start": start,
            "jobs": 4,
            "requests": {"cpu": 1},
            "template": {"metadata": {"labels": {QUOTA + "name": name}}},
        }
        for name, start in (("a", "0s"), ("b", "10s"))
    ]
    manifests = [node("n", 4), quota("a", 2, 4), quota("b", 2, 4)]
    lost = emulator.run({"duration": "4m", "schedulers": [scheduler], "manifests": manifests, "workloads": loads})[
        "lostWork"
    ]
    assert (lost["a"]["pods"], lost["b"]["pods"]) == (2, 0)


def test_a_pod_starts_when_another_quota_stops_requesting(kube):
    cluster = kube(profiles=profiles("ElasticQuota"))
    nowhere = of("x", "b", 2, spec={"nodeSelector": {"no": "node"}})
    cluster.add(node("n", 4), quota("a", 2, 4), quota("b", 2, 4), nowhere, of("s", "a", 3))
    cluster.advance("10s")
    assert placed(cluster) == {}
    cluster.call("delete", "pods", "default", "x")
    cluster.advance("15s")
    assert placed(cluster) == {"s": "n"}


REFUSED = {
    "min over max": ([quota("a", 3, 2)], "no larger"),
    "a weight that is no JSON": ([quota("a", 1, 2, None, {"shared-weight": "3"})], "must be JSON"),
    "no parent": ([quota("a", 1, 2, {"parent": "p"})], "existing quota"),
    "its own parent": ([quota("a", 1, 2, {"parent": "a"} | PARENT)], "existing quota"),
    "a leaf as parent": ([quota("p", 1, 2), quota("a", 1, 2, {"parent": "p"})], "is-parent"),
    "children over the parent's min": ([*FAMILY[:3], quota("c", 1, 2, {"parent": "p"})], "more than its min"),
    "other resources": ([FAMILY[0], quota("a", 1, {"cpu": 1, "memory": 1}, {"parent": "p"})], "same resources"),
    "a name twice": ([quota("a", 1, 2), quota("a", 1, 2, space="kube-system")], "another namespace"),
}


@pytest.mark.parametrize(("quotas", "cause"), REFUSED.values(), ids=REFUSED)
def test_the_webhook_refuses(cluster, quotas, cause):
    cluster.add(*quotas[:-1])
    with pytest.raises(ApiError, match=cause):
        cluster.add(quotas[-1])


@pytest.mark.parametrize(
    ("case", "advice"),
    [
        ("over max", "raise the max of the ElasticQuota a to cpu:3"),
        ("a waiting pod requests", "its share is cpu:5, and it needs cpu:6"),
        ("a fixed pod stays within min", "raise the min of the ElasticQuota a to cpu:2"),
        ("unless asked for", "raise the max of the ElasticQuota p to cpu:5"),
    ],
)
def test_explain_says_which_limit_to_raise(case, advice):
    args, objects, _ = PRE_FILTER[case]
    assert advice in explained(profiles("ElasticQuota", **args), node("n", 10), *objects).remedies[0].changes[0].text
