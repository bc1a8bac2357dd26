"""The timeline's `drain` and `replace`, on a dump."""

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from tests.support.builders import pod
from tests.support.what_if import EBS_ZONE, EKS, ZONE, budget, cloud_node, service, static_pod, three_zones


def play(*steps, more=(), ready_after=0, **keys):
    timeline = [{"at": "10s", **step} for step in steps]
    result = emulator.run({"manifests": [*three_zones(ready_after), *more], "timeline": timeline, **keys})
    assert result.broken == []
    return result


def by_name(result, kind):
    return {obj["metadata"]["name"]: obj for obj in result.objects() if obj["kind"] == kind}


def pods_on(result, node):
    return sorted(name for name, each in by_name(result, "Pod").items() if each["spec"].get("nodeName") == node)


def web(result):
    return result["availability"]["workloads"]["deployment/web"]


def test_a_drain_cordons_its_node_and_leaves_only_daemon_and_static_pods():
    result = play({"drain": "a"}, more=[static_pod("proxy", "a"), pod("bare", on="a")])
    assert pods_on(result, "a") == ["agent-a", "proxy"]
    assert [name for name, each in by_name(result, "Node").items() if each["spec"].get("unschedulable")] == ["a"]
    (drain,) = result["drains"]
    assert (drain["outcome"], drain["nodes"], drain["evicted"], drain["lost"]) == ("finished", 1, 3, 1)
    assert (web(result)["fewestReady"], web(result)["ready"], web(result)["outages"]) == (4, 6, 1)
    assert "drain a evicted pods that no controller replaces: default/bare." in result["notes"]


def test_a_refused_eviction_is_granted_at_the_first_retry_after_the_replacement_is_ready():
    """The replacement is ready after 22 s, and kubectl asks every 5 s."""
    result = play({"drain": "a"}, more=[budget("web", maxUnavailable=1)], ready_after=22)
    assert web(result)["fewestReady"] == 5
    assert web(result)["blockedBy"] == result["drains"][0]["blockedBy"] == {"web": pytest.approx(25, abs=0.1)}
    assert web(result)["secondsBelowWanted"] == pytest.approx(44, abs=0.5)


def test_a_drain_that_stays_blocked_lets_the_run_end_and_gives_lower_bounds():
    result = play({"drain": "a"}, more=[budget("web", minAvailable=6)])
    (drain,) = result["drains"]
    assert (result.endedBy, drain["outcome"], drain["end"], drain["drained"]) == ("idle", "blocked", None, 0)
    assert (drain["lowerBounds"], web(result)["fewestReady"]) == (["seconds", "blockedSeconds"], 6)
    assert "drain a is still blocked at the end, by the disruption budget web." in result["notes"]


def test_a_blocked_drain_goes_on_once_its_budget_is_deleted():
    result = play({"drain": "a"}, {"at": "1h", "delete": "pdb/web"}, more=[budget("web", minAvailable=6)])
    assert result["drains"][0]["end"] == pytest.approx(3600, abs=5.1)


def test_a_timeout_fails_one_node_and_the_drain_goes_on_to_the_next():
    more = [*service("db", "a"), budget("db", minAvailable=1)]
    (drain,) = play({"drain": {"nodes": ["a", "b"], "timeout": "1m"}}, more=more)["drains"]
    assert (drain["outcome"], drain["drained"]) == ("failed", 1)
    assert drain["failure"] == "a: timed out waiting for default/db-0"
    assert drain["blockedBy"] == {"db": pytest.approx(60, abs=0.1)}


def test_two_budgets_on_one_pod_fail_its_drain():
    budgets = [budget("web", minAvailable=1), budget("web", "other", minAvailable=1)]
    assert "more than one PodDisruptionBudget" in play({"drain": "a"}, more=budgets)["drains"][0]["failure"]


@pytest.mark.parametrize(("at_once", "seconds"), [(1, 80), (2, 40), ("50%", 40), (9, 20)])
def test_so_many_nodes_are_drained_at_a_time(at_once, seconds):
    slow = {"annotations": {"schedlab/shutdown": "20s"}}
    more = [each for n in "wxyz" for each in (cloud_node(n, "a", {"old": "yes"}), pod(n, on=n, metadata=slow))]
    (drain,) = play({"drain": {"selector": "old=yes", "atOnce": at_once}}, more=more)["drains"]
    assert (drain["drained"], drain["seconds"]) == (4, pytest.approx(seconds, abs=0.5))


def test_the_pods_of_a_dead_node_never_go_so_its_drain_is_unfinished():
    result = play({"at": "5s", "kill": "node/a"}, {"drain": "a"})
    assert (result.endedBy, result["drains"][0]["outcome"]) == ("idle", "unfinished")


@pytest.mark.parametrize("model", MODELS)
def test_a_pool_is_replaced_within_its_budget_under_each_model(model):
    step = {"pool": "General_1", "provisionTime": "2m", "capacity": {"cpu": 8}, "labels": {"image": "new"}}
    result = play({"replace": step}, more=[budget("web", maxUnavailable=1)], concurrency={"model": model})
    nodes = by_name(result, "Node")
    assert list(nodes) == [f"general-1-r1-{index}" for index in range(3)]
    for zone, node in zip("abc", nodes.values(), strict=True):
        assert node["metadata"]["labels"].items() >= {EKS: "General_1", EBS_ZONE: zone, "image": "new"}.items()
        assert (node["status"]["allocatable"]["cpu"], node["status"]["allocatable"]["memory"]) == ("7900m", "15Gi")
    assert 360 < result["drains"][0]["seconds"] < 420
    assert (web(result)["fewestReady"], web(result)["ready"]) == (5, 6)
    assert result["availability"]["workloads"]["daemonset/agent"]["outages"] == 0


@pytest.mark.parametrize(
    ("surge", "unavailable", "span"), [(1, 0, (3, 4)), (0, 1, (2, 3)), ("50%", 0, (3, 5)), (0, "70%", (1, 3))]
)
def test_surge_and_unavailable_bound_the_pools_size(make_cluster, surge, unavailable, span):
    step = {"at": "1s", "replace": {"pool": "General_1", "surge": surge, "unavailable": unavailable}}
    slow = [pod(on, on=on, metadata={"annotations": {"schedlab/shutdown": "5s"}}) for on in "abc"]
    cluster, sizes = make_cluster(manifests=[*three_zones(), *slow], timeline=[step]), []
    while cluster.now < 210:
        cluster.advance("2s")
        sizes.append(len(cluster.list("nodes")))
    assert ((min(sizes), max(sizes)), sizes[-1]) == (span, 3)


def test_a_replacement_stops_at_a_node_that_it_cannot_empty():
    result = play({"replace": {"pool": "General_1", "timeout": "1m"}}, more=[budget("web", maxUnavailable=0)])
    assert (result["drains"][0]["outcome"], list(by_name(result, "Node"))) == ("failed", [*"abc", "general-1-r1-0"])


def test_a_replacement_adds_no_node_to_a_lost_zone():
    result = play({"replace": "General_1"}, {"at": "20s", "kill": "zone/a"})
    assert result["drains"][0]["failure"] == "a: cannot add general-1-r1-0: the zone a is down"


@pytest.mark.parametrize(
    "fault",
    [
        *({"kill": victim, "for": "20s"} for victim in ("apiserver", "etcd", "controllers")),
        {"loseReplies": "apiserver", "for": "20s"},
        {"delay": "apiserver", "by": "2s", "for": "1m"},
        {"compact": "etcd", "every": "3s", "times": 20},
    ],
    ids=str,
)
def test_a_replacement_survives_faults(fault):
    steps = {"replace": {"pool": "General_1", "provisionTime": "5s"}}, {"at": "14s", **fault}
    result = play(*steps, more=[budget("web", maxUnavailable=1)], ready_after=3)
    assert (result["drains"][0]["outcome"], len(by_name(result, "Node"))) == ("finished", 3)
    assert (web(result)["fewestReady"], web(result)["ready"]) == (5, 6)


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ({"drain": "d"}, r"timeline.0.drain: there is no node 'd'"),
        ({"drain": "x*"}, "there is no node like 'x\\*'"),
        ({"drain": "random"}, "A drain takes names"),
        ({"drain": []}, "names no node"),
        ({"drain": {"selector": {ZONE: "d"}}}, f"no node has the labels {ZONE}=d"),
        ({"drain": {"selector": "a b"}}, "drain.selector: unable to parse"),
        ({"drain": {"selector": ""}}, "is empty"),
        ({"drain": {"nodes": "a", "pool": "General_1"}}, "exactly one of nodes, selector and pool"),
        ({"drain": {"nodes": "a", "atOnce": 0}}, "atOnce"),
        ({"drain": {"nodes": "a", "atOnce": "150%"}}, "from 1% to 100%"),
        ({"drain": "a", "for": "1m"}, "does not go with"),
        ({"replace": "general_1"}, "there is no pool 'general_1'. Did you mean General_1?"),
        ({"replace": "spot"}, "is a NodePool"),
        ({"replace": {"pool": "General_1", "surge": 0}}, "no node could be replaced"),
        ({"replace": {"pool": "General_1", "capacity": {"gpu": 1}}}, "unknown resource"),
    ],
)
def test_a_bad_step_is_refused_before_the_run(step, complaint):
    nodes = [cloud_node("a", "a"), cloud_node("k", "a", {"karpenter.sh/nodepool": "spot", "agentpool": "x"})]
    with pytest.raises(InputError, match=complaint):
        load_scenario({"manifests": nodes, "timeline": [{"at": "1s", **step}]})


def test_a_later_step_may_name_a_replacements_nodes():
    steps = (
        {"replace": "General_1"},
        {"at": "10m", "drain": "general-1-r1-0"},
        {"at": "11m", "kill": "node/general-1-r1-1"},
    )
    assert [drain["outcome"] for drain in play(*steps)["drains"]] == ["finished", "finished"]


@pytest.mark.live
def test_a_pool_is_replaced_and_a_blocked_drain_ends_the_run_on_the_real_clock(live):
    steps = [{"at": "1s", "replace": {"pool": "General_1", "surge": 3, "provisionTime": "1s"}}]
    more = [cloud_node("x", "a", {}), *service("db", "x"), budget("db", minAvailable=1)]
    live.speed = 30
    scenario = {"manifests": [*three_zones(), *more], "timeline": [*steps, {"at": "1s", "drain": "x"}]}
    result = live.run(load_scenario(scenario), lambda _: None)
    assert (result.endedBy, [drain["outcome"] for drain in result["drains"]]) == ("idle", ["finished", "blocked"])
    assert (web(result)["ready"], list(result["drains"][1]["blockedBy"])) == (6, ["db"])
