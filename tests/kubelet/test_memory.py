import pytest

from apiserver.model.kinds import NODES
from tests.support.node_pods import GI, MI, cgroup, condition, container, finished_at, pool, row, state, user

NO_EVICTION = {"evictionHard": {"memory.available": "0%"}}


def test_a_leak_dies_at_its_limit_and_the_node_has_the_kernels_line(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("a", limits={"memory": "500Mi"}, does={"memory": "0s=100Mi,90s=1000Mi"}))
    cluster.advance("2m")
    assert finished_at(cluster) == {"a": 40}
    ended = state(cluster, "a")["state"]["terminated"]
    assert (cluster.status("a")["phase"], ended["reason"], ended["exitCode"]) == ("Failed", "OOMKilled", 137)
    (event,) = cluster.events("OOMKilling")
    assert event["involvedObject"]["kind"] == "Node"
    assert f"oom_memcg=/kubepods/burstable/pod{cluster.pod('a')['metadata']['uid']}/main" in event["message"]
    assert "Memory cgroup out of memory: Killed process" in event["message"]
    assert "anon-rss:512000kB" in event["message"]
    assert row(cluster, "a")["memory_peak"] == 500 * MI
    assert cluster.result().pods["oomKilled"] == 1
    assert condition(cluster.get(NODES, "n-0"), "MemoryPressure")["status"] == "False"


def test_an_oom_kill_spares_the_sibling_container(make_cluster):
    cluster = make_cluster(nodes=pool())
    two = [container(), container("leaky", limits={"memory": "100Mi"})]
    cluster.add(user("a", does={"memory.leaky": "1Gi"}, containers=two, restartPolicy="Always"))
    cluster.advance("5s")
    assert state(cluster, "a")["restartCount"] == 0
    assert state(cluster, "a", "leaky")["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    assert condition(cluster.pod("a"), "Ready")["status"] == "False"


def test_using_exactly_the_limit_is_no_reason_to_die(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("a", limits={"memory": "1Gi"}, does={"memory": "0s=0,7s=1Gi"}))
    cluster.advance("1m")
    assert cluster.status("a")["phase"] == "Running"


def test_page_cache_counts_but_gives_way_to_the_heap(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("a", limits={"memory": "1Gi"}, does={"memory": "0s=0,10s=768Mi", "page-cache": "5Gi"}))
    cluster.advance("1m")
    files = cgroup(cluster, "a")
    assert files["memory.current"] == files["memory.max"] == str(GI)
    assert files["memory.stat"].splitlines()[:2] == [f"anon {768 * MI}", f"file {256 * MI}"]


def test_page_cache_that_fills_the_node_evicts_nobody(make_cluster):
    cluster = make_cluster(nodes=pool())
    cluster.add(user("a", does={"page-cache": "0s=0,30s=100Gi"}), user("b", {"memory": "1Gi"}))
    cluster.advance("10m")
    assert finished_at(cluster) == {}
    assert cgroup(cluster, "a")["memory.current"] == str(3 * GI)


def test_a_node_oom_goes_by_score_and_not_by_size(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet=NO_EVICTION))
    cluster.add(
        user("guaranteed", limits={"cpu": 1, "memory": "2Gi"}),
        user("burstable", {"memory": "1Gi"}, does={"memory": "0s=0,40s=4Gi"}),
        user("best-effort", does={"memory": "1536Mi"}),
    )
    cluster.advance("1m")
    assert finished_at(cluster) == {"best-effort": 5, "burstable": 20}
    assert len(cluster.events("SystemOOM")) == 2
    assert "oom_score_adj:750" in cluster.events("OOMKilling")[1]["message"]


def test_a_leak_that_is_faster_than_the_eviction_passes_meets_the_kernel(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet={"systemReserved": {"memory": "1Gi"}}))
    cluster.add(user("a", does={"memory": "0s=0,8s=8Gi"}))
    cluster.advance("1m")
    assert finished_at(cluster) == {"a": 3}
    assert "oom_memcg=/kubepods," in cluster.events("OOMKilling")[0]["message"]
    assert cluster.result().pods["evicted"] == 0


def test_limited_swap_is_in_proportion_to_the_request_and_only_for_burstable_pods(make_cluster):
    cluster = make_cluster(nodes=pool(swap="2Gi", kubelet={"memorySwap": {"swapBehavior": "LimitedSwap"}}))
    leak = {"memory": "0s=0,128s=2Gi"}
    cluster.add(
        user("swaps", {"memory": "512Mi"}, {"memory": "1Gi"}, leak),
        user("firm", None, {"cpu": 1, "memory": "1Gi"}, leak),
    )
    cluster.advance("72.006s")
    files = cgroup(cluster, "swaps")
    assert (files["memory.swap.max"], files["memory.current"]) == (str(256 * MI), str(GI))
    assert int(files["memory.swap.current"]) == pytest.approx(128 * MI, rel=1e-3)
    cluster.advance("1m")
    assert finished_at(cluster) == {"firm": 64, "swaps": 80}


def test_memory_high_slows_a_container_and_does_not_kill_it(make_cluster):
    cluster = make_cluster(nodes=pool(kubelet={"featureGates": {"MemoryQoS": True}}))
    sizes = {"cpu": 1, "memory": "100Mi"}, {"memory": "1100Mi"}
    cluster.add(
        user("below", *sizes, {"work": 10, "memory": "1000Mi"}), user("above", *sizes, {"work": 10, "memory": "1050Mi"})
    )
    cluster.add(user("leak", *sizes, {"memory": "0s=900Mi,30s=1200Mi"}))
    cluster.advance("20s")
    files = cgroup(cluster, "above")
    assert (files["memory.high"], files["memory.min"]) == (str(1000 * MI), str(100 * MI))
    assert "avg10=0.00" not in files["memory.pressure"]
    cluster.advance("40s")
    assert finished_at(cluster) == {"below": 10, "above": 26}  # the kernel sleeps 160 ms a charge at 5% over


def test_a_pod_level_limit_binds_its_containers_together(make_cluster):
    cluster = make_cluster(nodes=pool())
    does, two = {"memory": "600Mi", "memory.other": "0s=0,100s=1000Mi"}, [container(), container("other")]
    cluster.add(user("a", does=does, containers=two, resources={"limits": {"memory": "1000Mi"}}))
    cluster.advance("41s")
    assert state(cluster, "a")["state"]["terminated"]["reason"] == "OOMKilled"
    assert "running" in state(cluster, "a", "other")["state"]
