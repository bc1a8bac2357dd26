"""Logs, metrics and cgroups of a live cluster, as kubectl and `schedlab cgroups` show them."""

import json
import subprocess

import pytest

from tests.support.commands import eventually, schedlab, serving
from tests.support.emulator.readouts import PODS_TO_WATCH
from tests.support.needs import program
from tests.support.node_pods import pool


@pytest.mark.slow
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
