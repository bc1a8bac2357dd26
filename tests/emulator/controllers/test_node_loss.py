"""Silent nodes, their taints, and what becomes of their pods. The times are upstream's defaults."""

import pytest

from apiserver.model.core.heartbeats import wall_time_heartbeat
from apiserver.model.kinds import LEASES, NODES, PODS
from apiserver.model.objects import condition_of, parse_timestamp
from emulator.controllers.cleanup import pod_gc
from tests.support.apps import SCHEDULER, app, deployment, living, names, nodes_of, patch, pool, ready, restart
from tests.support.builders import node, pod

UNREACHABLE = "node.kubernetes.io/unreachable"


def set_fault(cluster, fault, *nodes):
    for name in nodes:
        patch(cluster, NODES, name, metadata={"annotations": {"schedlab/fault": fault}})


def readiness(cluster, name):
    return condition_of(cluster.get(NODES, name), "Ready")["status"]


def taints(cluster, name):
    return sorted((each["key"], each["effect"]) for each in cluster.get(NODES, name)["spec"].get("taints", []))


def evicting(cluster):
    return [name for name in names(cluster.list(NODES)) if (UNREACHABLE, "NoExecute") in taints(cluster, name)]


def terminating(cluster):
    return names(each for each in cluster.list(PODS) if "deletionTimestamp" in each["metadata"])


def renewed(cluster, name):
    return parse_timestamp(cluster.call("get", LEASES, "kube-node-lease", name)["spec"]["renewTime"])


@pytest.fixture
def real_heartbeats(monkeypatch):
    """Use the real clock's heartbeats, which allow for processes that stall or die unnoticed."""
    monkeypatch.setattr("emulator.runtime.virtual.run.RARE_HEARTBEAT", wall_time_heartbeat(speed=1.0))


@pytest.fixture
def pair(make_cluster):
    """Two nodes, each filled by one pod of a Deployment, and a third with room."""
    cluster = make_cluster(nodes=[pool(2, cpu=1)], schedulers=SCHEDULER, manifests=[deployment("web", 2)])
    cluster.advance("1s")
    cluster.add(node("spare"))
    cluster.advance("59s")
    return cluster


@pytest.mark.parametrize("fault", ["silent", "kubelet-down", "node-down"])
def test_a_silent_node_is_unknown_after_50_seconds_and_loses_its_pods_300_later(pair, fault):
    set_fault(pair, fault, "n-0")
    pair.advance("50s")
    assert (readiness(pair, "n-0"), len(ready(pair))) == ("True", 2)
    pair.advance("3s")
    assert (readiness(pair, "n-0"), taints(pair, "n-0")) == ("Unknown", [(UNREACHABLE, "NoSchedule")])
    assert nodes_of(ready(pair)) == ["n-1"]
    pair.advance("301s")
    assert (evicting(pair), terminating(pair)) == (["n-0"], [])
    pair.advance("6s")
    assert nodes_of(ready(pair)) == ["n-1", "spare"]
    pair.advance("1h")
    (stuck,) = terminating(pair)
    assert condition_of(pair.pod(stuck), "DisruptionTarget")["reason"] == "DeletionByTaintManager"
    set_fault(pair, None, "n-0")
    pair.advance("5s")
    assert (readiness(pair, "n-0"), taints(pair, "n-0"), terminating(pair)) == ("True", [], [])


@pytest.mark.parametrize(("fault", "restarts"), [("silent", 0), ("kubelet-down", 0), ("node-down", 1)])
def test_a_node_that_returns_in_time_keeps_its_pods(pair, fault, restarts):
    before = names(ready(pair))
    set_fault(pair, fault, "n-0")
    pair.advance("340s")
    set_fault(pair, None, "n-0")
    pair.advance("10m")
    assert (names(ready(pair)), taints(pair, "n-0")) == (before, [])
    assert sum(each["status"]["containerStatuses"][0]["restartCount"] for each in ready(pair)) == restarts


def test_a_pod_on_a_silent_node_keeps_its_other_conditions(pair):
    set_fault(pair, "silent", "n-0")
    pair.advance("10m")
    (stuck,) = terminating(pair)
    conditions = {each["type"]: each["status"] for each in pair.status(stuck)["conditions"]}
    assert conditions.items() >= {"PodScheduled": "True", "Initialized": "True", "Ready": "False"}.items()
    assert conditions["DisruptionTarget"] == "True"


def test_a_lease_is_renewed_on_read_and_stands_still_while_its_node_is_silent(pair):
    start = renewed(pair, "n-0")
    set_fault(pair, "silent", "n-0")
    pair.advance("105s")
    assert renewed(pair, "n-0") - start == pytest.approx(0, abs=10.1)
    assert renewed(pair, "n-1") - start == pytest.approx(105, abs=10)


def test_idle_nodes_cost_no_write_in_a_virtual_year(make_cluster):
    cluster = make_cluster(nodes=[pool(50)])
    cluster.advance("5s")
    before = cluster.registry.cache.version
    cluster.advance("365d")
    assert (cluster.registry.cache.version, readiness(cluster, "n-0")) == (before, "True")


def test_a_fleet_that_could_die_unseen_writes_one_heartbeat_for_all_its_nodes(real_heartbeats, make_cluster):
    cluster = make_cluster(nodes=[pool(50)])
    cluster.advance("5s")
    before = cluster.registry.cache.version
    cluster.advance("10m")
    assert cluster.registry.cache.version - before == 60
    cluster.virtual.loop.run()
    assert cluster.now == 605


def test_the_death_of_the_whole_fleet_is_noticed_but_evicts_nothing(real_heartbeats, pair):
    before = names(ready(pair))

    def while_it_is_dead():
        pair.advance("1m")
        assert [readiness(pair, name) for name in ("n-0", "n-1", "spare")] == ["Unknown"] * 3
        assert (ready(pair), evicting(pair)) == ([], [])

    restart(pair, "kubelets", down_for="10m", meanwhile=while_it_is_dead)
    pair.advance("10s")
    assert (names(ready(pair)), taints(pair, "n-0")) == (before, [])


def test_a_long_outage_of_the_api_server_is_not_blamed_on_the_nodes(real_heartbeats, pair):
    restart(pair, "apiserver", down_for="5m")
    pair.advance("2m")
    assert pair.events("NodeNotReady") == []


def test_a_restart_of_the_controllers_only_postpones_an_eviction(pair):
    set_fault(pair, "node-down", "n-0")
    pair.advance("100s")
    restart(pair, "controllers")
    pair.advance("302s")
    assert nodes_of(ready(pair)) == ["n-1", "spare"]


@pytest.mark.parametrize(
    ("in_zone", "down", "tainted"),
    [(10, 5, 5), (10, 6, 0), (3, 2, 2), (12, 12, 11), (60, 40, 2)],
    ids=["healthy", "small and unhealthy", "too few to tell", "wholly down", "large and unhealthy"],
)
def test_each_zone_is_tainted_at_the_rate_that_its_state_allows(make_cluster, in_zone, down, tainted):
    cluster = make_cluster(nodes=[pool(in_zone, zones=["a"]), pool(1, name="other", zones=["b"])])
    set_fault(cluster, "node-down", *(f"n-{index}" for index in range(down)))
    cluster.advance("160s")  # 104 s after the first taint
    assert len(evicting(cluster)) == tainted


def test_when_the_last_node_falls_silent_all_evictions_are_called_off(pair):
    set_fault(pair, "silent", "n-0")
    pair.advance("100s")
    set_fault(pair, "silent", "n-1", "spare")
    pair.advance("1h")
    assert (evicting(pair), terminating(pair)) == ([], [])
    set_fault(pair, None, "spare")
    pair.advance("6m")
    assert nodes_of(ready(pair)) == ["spare", "spare"]


def test_a_daemons_pod_is_never_evicted_from_a_silent_node(make_cluster):
    cluster = make_cluster(nodes=[pool(2)], schedulers=SCHEDULER, manifests=[app("DaemonSet", "agent")])
    cluster.advance("1s")
    set_fault(cluster, "silent", "n-0")
    cluster.advance("1h")
    assert nodes_of(living(cluster)) == ["n-0", "n-1"]


def test_a_delayed_kubelet_hears_late_and_is_heard_late(cluster):
    cluster.add(node("slow", metadata={"annotations": {"schedlab/fault": "delay=2s"}}), pod("a", on="slow"))
    cluster.advance("3.9s")
    assert cluster.status("a")["phase"] == "Pending"
    cluster.advance("0.2s")
    assert cluster.status("a")["phase"] == "Running"


def test_conditions_and_cordons_become_taints_and_go_with_their_cause(cluster):
    cluster.add(node("a", spec={"taints": [{"key": "mine", "effect": "NoSchedule"}]}), node("b"))
    cluster.advance("1s")
    healthy = cluster.get(NODES, "a")["status"]["conditions"]
    sick = [{"type": "Ready", "status": "False"}, {"type": "DiskPressure", "status": "True"}]
    cluster.call("patch", NODES, "", "a", {"status": {"conditions": sick}}, "status")
    patch(cluster, NODES, "a", spec={"unschedulable": True})
    cluster.advance("10s")
    assert [(key.removeprefix("node.kubernetes.io/"), effect) for key, effect in taints(cluster, "a")] == [
        *(("mine", "NoSchedule"), ("disk-pressure", "NoSchedule"), ("not-ready", "NoExecute")),
        *(("not-ready", "NoSchedule"), ("unschedulable", "NoSchedule")),
    ]
    cluster.call("patch", NODES, "", "a", {"status": {"conditions": healthy}}, "status")
    patch(cluster, NODES, "a", spec={"unschedulable": False})
    cluster.advance("1s")
    assert taints(cluster, "a") == [("mine", "NoSchedule")]


def test_a_no_execute_taint_evicts_each_pod_when_its_toleration_ends(cluster):
    def tolerating(name, **seconds):
        return pod(
            name,
            on="a",
            spec={"tolerations": [{"key": "drain", "operator": "Exists", "effect": "NoExecute", **seconds}]},
        )

    cluster.add(node("a"), pod("none", on="a"), tolerating("always"))
    cluster.add(tolerating("short", tolerationSeconds=20), tolerating("long", tolerationSeconds=60))
    cluster.advance("1s")
    patch(cluster, NODES, "a", spec={"taints": [{"key": "drain", "effect": "NoExecute"}]})
    cluster.advance("19s")
    assert names(living(cluster)) == ["always", "long", "short"]
    cluster.advance("2s")
    assert names(living(cluster)) == ["always", "long"]
    patch(cluster, NODES, "a", spec={"taints": None})
    cluster.advance("1h")
    assert names(living(cluster)) == ["always", "long"]


def test_the_pods_of_a_deleted_node_are_collected_after_the_quarantine(pair):
    pair.call("delete", NODES, "", "n-0")
    pair.advance("39s")
    assert nodes_of(living(pair)) == ["n-0", "n-1"]
    pair.advance("22s")
    assert nodes_of(pair.list(PODS)) == ["n-1", "spare"]
    assert pair.get(LEASES, "n-0", "kube-node-lease") is None


def test_the_out_of_service_taint_frees_the_pods_of_a_dead_node(pair):
    set_fault(pair, "node-down", "n-0")
    pair.advance("1m")
    patch(pair, NODES, "n-0", spec={"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]})
    pair.advance("21s")
    assert nodes_of(pair.list(PODS)) == ["n-1", "spare"]


def test_finished_pods_above_the_threshold_go_evicted_first_then_oldest(cluster, monkeypatch):
    monkeypatch.setattr(pod_gc, "TERMINATED_POD_GC_THRESHOLD", 2)
    for name, reason in (("d", None), ("c", None), ("b", None), ("a", "Evicted")):
        cluster.add(pod(name))
        cluster.call("patch", PODS, "default", name, {"status": {"phase": "Failed", "reason": reason}}, "status")
        cluster.advance("2s")
    cluster.advance("20s")
    assert names(cluster.list(PODS)) == ["b", "c"]
