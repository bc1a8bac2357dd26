"""Expected values follow pkg/capacityscheduling of scheduler-plugins 0.34.7. Its tests are named where they apply."""

import pytest

import emulator
from apiserver.model.apis.quota_kinds import ELASTIC_QUOTAS
from tests.support.builders import node
from tests.support.quotas import elastic_quota as quota
from tests.support.quotas import explained, member, namespace, placed, profiles

CONFIG = profiles("CapacityScheduling")
MAX, MIN, PASSES = "ElasticQuota a is more than Max", "total ElasticQuota used is more than min", ""
GPU = "nvidia.com/gpu"


def on(name, space, cpu=1, priority=0, where="n", **more):
    return member(name, space, cpu, priority, on=where, **more)


def nominated(space, cpu, priority=0):
    return member("nominee", space, cpu, priority, status={"nominatedNodeName": "n"})


PRE_FILTER = {
    "within min (TestPreFilter)": ([quota("a", 10, 20), on("x", "a", 3), member("s", "a", 5)], PASSES),
    "over max (TestPreFilter)": ([quota("a", 10, 20), on("x", "a", 3), member("s", "a", 18)], MAX),
    "over all mins (TestPreFilter)": (
        [quota("a", 10, 20), quota("b", 10, 20), on("x", "b", 18), on("y", "a", 2), member("s", "a", 5)],
        MIN,
    ),
    "no quota (TestPreFilter)": ([member("s", "a", 50)], PASSES),
    "exactly max": ([quota("a", 4, 6), quota("b", 4, 6), member("s", "a", 6)], PASSES),
    "only another's min can be borrowed": ([quota("a", 4, 6), member("s", "a", 5)], MIN),
    "no max is no limit": ([quota("a", 1), quota("b", 50), member("s", "a", 51)], PASSES),
    "no min is zero": ([quota("a", most=5), member("s", "a", 1)], MIN),
    "memory left out of max is zero": ([quota("a", 4, 6), member("s", "a", memory="1Gi")], MAX),
    "a GPU left out of max is unlimited": ([quota("a", {"cpu": 4, GPU: 1}, 6), member("s", "a", gpu=1)], PASSES),
    "a GPU left out of min is zero": ([quota("a", 4, 6), member("s", "a", gpu=1)], MIN),
    "pods without a quota do not count": ([quota("a", 4, 6), on("x", "free", 30), member("s", "a", 4)], PASSES),
    "an own nominee counts": ([quota("a", 4, 4), nominated("a", 3), member("s", "a", 2)], MAX),
    "unless its priority is lower": ([quota("a", 4, 4), nominated("a", 3), member("s", "a", 2, 1)], PASSES),
    "another's nominee counts": ([quota("a", 2, 9), quota("b", 4, 9), nominated("b", 4), member("s", "a", 3, 1)], MIN),
    "unless that quota borrows": (
        [quota("a", 4, 9), quota("b", 1, 9), on("x", "b", 2), nominated("b", 4), member("s", "a", 3)],
        PASSES,
    ),
}


@pytest.mark.parametrize(("objects", "refusal"), PRE_FILTER.values(), ids=PRE_FILTER)
def test_pre_filter(objects, refusal):
    found = explained(CONFIG, node("n", 100, gpu=4), *objects)
    assert found.message.partition("because ")[2].rstrip(".") == refusal
    assert bool(found.feasible) == (refusal == PASSES)


VICTIMS = {  # on a node of three CPUs
    "over its min, in its namespace (TestDryRunPreemption)": (
        [quota("a", 1, 4), quota("b", 4, 4), on("x", "a", 1, 1), on("y", "b", 1, 1), on("z", "b", 1, 1)],
        member("s", "a", 1, 2),
        ["a/x"],
    ),
    "within its min, a borrower (TestDryRunPreemption)": (
        [quota("a", 3, 4), quota("b", 1, 4), on("x", "a", 1, 1), on("y", "b", 1, 2), on("z", "b", 1, 1)],
        member("s", "a", 1, 2),
        ["b/z"],
    ),
    "a borrower of any priority": ([quota("a", 2, 4), quota("b", 1, 4), on("x", "b", 3, 3)], member("s", "a"), ["b/x"]),
    "no more once the lender is at its min": (
        [quota("a", 2, 4), quota("b", 2, 4), on("x", "b"), on("y", "b"), on("z", "b")],
        member("s", "a", 2),
        [],
    ),
    "never its own within its min": ([quota("a", 9, 9), on("x", "a", 3)], member("s", "a", 1, 2), []),
    "never an equal in its namespace": ([quota("a", 3, 9), on("x", "a", 3)], member("s", "a"), []),
    "never a pod without a quota": ([quota("a", 3, 9), on("x", "free", 3)], member("s", "a", 1, 2), []),
    "without a quota, only its like": (
        [quota("a", 0, 9), on("x", "a", 2), on("y", "free", 1, 1)],
        member("s", "other", 1, 2),
        ["free/y"],
    ),
    "for quota alone, though the node has room": ([quota("a", 1, 1), on("x", "a")], member("s", "a", 1, 1), ["a/x"]),
    "not if the quota stays too small": ([quota("a", 1, 1), on("x", "a")], member("s", "a", 2, 1), []),
}


@pytest.mark.parametrize(("objects", "subject", "victims"), VICTIMS.values(), ids=VICTIMS)
def test_victims(objects, subject, victims):
    found = explained(CONFIG, node("n", 3), *objects, subject)
    assert not found.feasible
    assert [each.key for each in found.nomination.victims] == victims


def test_explain_says_which_limit_to_raise():
    found = explained(CONFIG, node("n", 9), quota("a", 4, 6), quota("b", 4, 6), on("x", "a", 5), member("s", "a", 2))
    assert found.remedies[0].changes[0].text == "raise the max of the ElasticQuota in a: cpu from 6 to 7 (5 is in use)"


def test_a_lender_takes_back_its_min_and_the_status_follows(kube):
    cluster = kube(profiles=CONFIG)
    cluster.add(node("n", 8), namespace("a"), namespace("b"), quota("a", 4, 6), quota("b", 4, 6))
    cluster.add(*(member(f"a{index}", "a", 2) for index in range(4)))
    cluster.advance("10s")
    assert cluster.get(ELASTIC_QUOTAS, "a", "a")["status"]["used"] == {"cpu": "6"}
    cluster.add(*(member(f"b{index}", "b", 2) for index in range(3)))
    cluster.advance("30s")
    assert sorted(name[0] for name in placed(cluster)) == list("aabb")
    assert [each["status"]["used"] for each in cluster.list(ELASTIC_QUOTAS)] == [{"cpu": "4"}] * 2
    assert cluster.result()["pods"]["preempted"] == 1


def test_the_wait_counts_as_quota_and_ends_with_the_pod_before():
    scenario = {
        "nodes": [{"name": "n", "count": 1, "capacity": {"cpu": 8, "memory": "8Gi"}}],
        "schedulers": [{"name": "default-scheduler", "config": {"profiles": CONFIG}}],
        "manifests": [quota("default", 1, 1)],
        "workloads": [{"name": "w", "jobs": 2, "duration": "100s", "requests": {"cpu": 1}}],
    }
    result = emulator.run(scenario)
    assert result["pods"]["succeeded"] == 2
    assert result["bottleneck"]["quota"] > 0.9
