import json
import subprocess

import pytest

from apiserver.model.errors import ApiError
from apiserver.model.kinds import NODES, PODS
from apiserver.model.use import NODE_METRICS, POD_METRICS
from tests.support.commands import eventually, schedlab, serving
from tests.support.needs import program
from tests.support.node_pods import GI, MI, pool, user

PODS_TO_WATCH = [
    user("plain", {"cpu": "250m", "memory": "64Mi"}, labels={"app": "web"}),
    user("busy", {"cpu": "500m"}, {"cpu": 1, "memory": "1Gi"}, {"cpu": 2, "memory": "100Mi", "page-cache": "200Mi"}),
    user("leak", None, {"memory": "100Mi"}, {"memory": "0s=0,2s=200Mi"}, on="n-1", restartPolicy="Always"),
]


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


def test_kubectl_and_the_cgroups_command_see_a_live_cluster(tmp_path):
    scenario = tmp_path / "scenario.json"
    scenario.write_text(json.dumps({"nodes": pool(count=2), "manifests": PODS_TO_WATCH}))
    with serving(tmp_path / "state", "up", scenario, "--store", "memory") as served:

        def kubectl(*arguments):
            command = [program("kubectl"), "--kubeconfig", served.kubeconfig, "--cache-dir", tmp_path, *arguments]
            return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout

        eventually(lambda: len(served.get("/apis/metrics.k8s.io/v1beta1/pods")["items"]) >= 2)
        eventually(lambda: kubectl("top", "pod", "busy", "--no-headers").split() == ["busy", "1000m", "200Mi"])
        assert kubectl("top", "node", "n-0", "--no-headers").split() == ["n-0", "1250m", "31%", "264Mi", "6%"]
        eventually(lambda: "OOMKilled" in kubectl("logs", "leak", "--previous", "--tail", "1"))
        assert "OOMKilled" in kubectl("logs", "leak", "--follow")
        assert len(served.get("/api/v1/nodes/n-0/proxy/stats/summary")["pods"]) == 2
        shown = schedlab("cgroups", "busy", "--kubeconfig", served.kubeconfig).stdout
        assert "$ cat /sys/fs/cgroup/cpu.max\n100000 100000\n" in shown
        larger = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}}
        kubectl("patch", "pod", "plain", "--subresource", "resize", "-p", json.dumps(larger))
        eventually(lambda: "2000m" in kubectl("top", "pod", "plain"))
        missing = schedlab("cgroups", "nobody", "--kubeconfig", served.kubeconfig)
        assert (missing.returncode, missing.stderr.strip()) == (1, 'pods "nobody" not found')
