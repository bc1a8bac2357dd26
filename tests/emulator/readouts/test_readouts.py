import pytest

from apiserver.model.errors import ApiError
from apiserver.model.kinds import NODES, PODS
from apiserver.model.use import NODE_METRICS, POD_METRICS
from tests.support.emulator.readouts import PODS_TO_WATCH
from tests.support.node_pods import GI, MI, pool


@pytest.fixture
def cluster(make_cluster):
    made = make_cluster(nodes=pool(count=2), manifests=PODS_TO_WATCH)
    made.advance("10s")
    return made


def log(cluster, name, **options):
    return "\n".join(text for _, text in cluster.call("get", PODS, "default", name, None, "log", options)["lines"])


def test_metrics_give_the_working_set_and_leave_out_pods_with_nothing_running(cluster):
    items = cluster.call("list", POD_METRICS)["items"]
    assert {item["metadata"]["name"]: item["containers"][0]["usage"] for item in items} == {
        "plain": {"cpu": "250000000n", "memory": "65536Ki"},
        "busy": {"cpu": "1000000000n", "memory": "204800Ki"},
    }
    assert cluster.call("get", NODE_METRICS, "", "n-0")["usage"] == {"cpu": "1250000000n", "memory": "270336Ki"}
    assert len(cluster.call("list", POD_METRICS, "default", options={"labelSelector": "app=web"})["items"]) == 1


def test_the_stats_summary_adds_up(cluster):
    summary = cluster.call("get", NODES, "", "n-0", None, "stats")
    node, busy = summary["node"], next(pod for pod in summary["pods"] if pod["podRef"]["name"] == "busy")
    assert node["cpu"]["usageCoreNanoSeconds"] == pytest.approx(12.5e9, rel=1e-3)
    assert node["memory"]["availableBytes"] == 4 * GI - 264 * MI
    assert node["cpu"]["psi"]["some"]["total"] == pytest.approx(5e6, rel=1e-3)
    memory = busy["containers"][0]["memory"]
    assert (memory["usageBytes"], memory["rssBytes"], memory["availableBytes"]) == (300 * MI, 100 * MI, 824 * MI)


def test_the_cgroup_tree_has_the_pod_under_its_tier(cluster):
    parents = cluster.call("get", PODS, "default", "busy", None, "cgroups")["parents"]
    assert [(each["path"].split("/pod")[0], *each["files"].values()) for each in parents] == [
        ("/kubepods", "157", "max 100000", str(4 * GI)),
        ("/kubepods/burstable", "30", "max 100000", "max"),
        ("/kubepods/burstable", "20", "100000 100000", str(GI)),
    ]


def test_a_log_tells_a_runs_history(cluster):
    assert "throttled by cpu.max, 50.0% of the time" in log(cluster, "busy")
    assert log(cluster, "leak").endswith("exited with code 137 (OOMKilled)")
    with pytest.raises(ApiError, match="previous terminated container"):
        log(cluster, "plain", previous="true")
    with pytest.raises(ApiError, match="container other is not valid"):
        log(cluster, "plain", container="other")
