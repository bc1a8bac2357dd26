"""Scenarios on the real control plane, with our kubelets."""

import json
import stat
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
import yaml

import emulator
from emulator.cli.commands.calibrate import calibrate
from emulator.cli.commands.verify import verify
from emulator.cli.options import Format
from emulator.runtime.upstream.backend.programs import PROGRAMS
from tests.support.commands import environment, eventually, is_alive
from tests.support.needs import program

NODE = {"name": "n", "count": 1, "capacity": {"cpu": 2, "memory": "4Gi"}}
BLIND = {"profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": "NodeResourcesFit"}]}}}]}


@pytest.fixture(autouse=True)
def programs():
    for name in PROGRAMS:
        program(name)


def test_a_real_schedulers_pod_is_rejected_by_our_kubelet_and_replaced_by_the_real_job_controller(tmp_path, capsys):
    """The scheduler does not check for room, and the node is full for a while. The Job's backoff is 10 s.

    The second pod can have the node's only device once the real controller has released the first pod's claim.
    """
    scenario = {
        "nodes": [NODE | {"devices": {"gpu.example.com": 1}}],
        "schedulers": [{"name": "blind", "config": BLIND}],
        "workloads": [
            {"name": "resident", "prefill": True, "duration": "8s", "requests": {"cpu": 2}},
            {"name": "job", "duration": "100ms", "requests": {"cpu": 1}, "devices": {"gpu.example.com": 1}},
        ],
    }
    result = emulator.run(scenario, backend="upstream", live=emulator.LiveOptions(state_dir=tmp_path))

    first, second = (row for row in result.table("pods") if row["workload"] == "job")
    assert (first["node"], first["phase"], first["reason"], first["started"]) == ("n-0", "Failed", "OutOfcpu", "")
    assert (second["node"], second["phase"]) == ("n-0", "Succeeded")
    assert float(second["created"]) - float(first["finished"]) > 8
    assert result["conflicts"] == {"attempts": 2, "atCommit": 0, "atKubelet": 1, "unnoticed": 0, "rate": 0.5}
    assert Counter(event["reason"] for event in result.events())["SuccessfulCreate"] == 2
    assert (result.backend, result.endedBy, result.broken, result.incomplete) == ("upstream", "idle", [], False)
    assert (result.schedulers.blind.busyness, result.workloads.job.wait.mean) == (None, None)
    assert set(result.bottleneck.values()) == {None}
    assert not (tmp_path / "kubeconfig").exists()
    assert 'subresource="binding"' in (tmp_path / "logs/metrics/kube-apiserver.before.prom").read_text()  # warmed up
    assert {row["workload"] for row in result.table("pods")} == {"resident", "job"}
    assert "schedlab-probe" not in str(list(result.events()))

    calibrate(sorted((tmp_path / "logs" / "metrics").iterdir()))
    printed = capsys.readouterr()
    keys = yaml.safe_load(printed.out)
    assert "scheduler_scheduling_algorithm_duration_seconds: mean" in printed.out and " of 2\n" in printed.out
    assert keys["latency"].keys() == {"request", "watch"}
    assert "too idle to tell what a write costs, so controlPlane.capacity is left out" in printed.err
    assert {"etcd.after.prom", "schedlab.after.prom"} < {each.name for each in (tmp_path / "logs/metrics").iterdir()}
    assert keys["controlPlane"] == {
        "scheduler": {"qps": 50, "burst": 100},
        "controllerManager": {"qps": 20, "burst": 30},
    }
    emulator.run(scenario | {"schedulers": [{"thinkTime": keys.pop("thinkTime")}]} | keys)  # a scenario takes them
    assert "missed: kubelet_pod_start_duration_seconds of kubelet is in none of the files" in printed.err


@pytest.mark.slow
def test_verify_gives_each_replica_the_same_jobs_and_faults_on_both_sides(tmp_path, capsys):
    scenario = {
        "seed": 7,
        "nodes": [NODE | {"count": 3, "capacity": {"cpu": 32, "memory": "64Gi"}}],
        "schedulers": [{"name": "a", "replicas": 2}],
        "workloads": [
            {"name": "bare", "as": "Pod", "jobs": 9, "tasks": 2, "requests": {"cpu": "100m"}},
            {"name": "batch", "jobs": 3, "duration": "100ms", "requests": {"cpu": "100m"}},
            {"name": "web", "as": "Deployment", "tasks": 3, "start": "500ms", "requests": {"cpu": "100m"}},
            {"name": "in-turn", "start": "2s", "tasks": 4, "duration": "1s", "requests": {"cpu": 17}},
        ],
        "controlPlane": {"scheduler": {"qps": 10, "burst": 1}},
        "timeline": [{"at": "200ms", "pause": "controllers", "for": "2s"}],
    }
    (path := tmp_path / "scenario.json").write_text(json.dumps(scenario))
    verify(str(path), runs=1, output=Format.JSON)

    sides = json.loads(capsys.readouterr().out)
    (predicted,), (real,) = sides.pop("predicted"), sides.pop("real")
    assert (sides, predicted["clock"], real["backend"]) == ({}, "virtual", "upstream")
    assert real["pods"]["started"] == predicted["pods"]["started"] == 28
    shares = [[each["transactions"] for each in side["schedulers"]["a"]["replicas"]] for side in (predicted, real)]
    assert shares[0] == shares[1] and all(shares[0])
    assert real["workloads"]["web"]["toStart"]["max"] > 1.5
    assert real["workloads"]["bare"]["toStart"]["max"] > 0.7  # some replica has nine or more, and binds ten a second
    assert real["workloads"]["in-turn"]["toStart"]["max"] > 1  # a job has started when its last pod has
    assert real["invariants"]["violations"] == []


def test_nobody_else_can_reach_the_programs_and_they_die_with_the_command(tmp_path):
    code = f"import emulator; emulator.run({{'duration': '5m', 'nodes': [{NODE}]}}, backend='upstream')"
    with subprocess.Popen([sys.executable, "-c", code], env=environment(TMPDIR=str(tmp_path))) as command:
        try:
            parent = psutil.Process(command.pid)
            server = eventually(lambda: next((c for c in parent.children() if c.name() == "kube-apiserver"), None))
            children = parent.children()
            etcd = next(child for child in children if child.name() == "etcd")
            assert etcd.net_connections("inet") == []
            assert stat.S_IMODE(Path(server.cwd()).stat().st_mode) == 0o700
            listening = eventually(lambda: [each for each in server.net_connections() if each.status == "LISTEN"])
            assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
        finally:
            command.kill()
    eventually(lambda: not any(map(is_alive, children)) and not any(tmp_path.iterdir()))
