"""The example scheduler, on the official client, against a run that waits for it."""

import json
import subprocess
import sys

from tests.support.commands import environment, serving
from tests.support.needs import ROOT

EXAMPLE = ROOT / "examples" / "python_scheduler"


def test_the_official_clients_watch_and_bind_loop_schedules_pods_and_is_measured(tmp_path):
    run = ["run", EXAMPLE.with_suffix(".yaml"), "--set", "workloads.demo.duration=2s", "--out", tmp_path / "out"]
    with serving(tmp_path / "state", *run, "--clock", "real", "--store", "memory") as cluster:
        command, variables = (
            [sys.executable, EXAMPLE.with_suffix(".py")],
            environment(KUBECONFIG=str(cluster.kubeconfig)),
        )
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as scheduler:
            try:
                assert cluster.process.wait(120) == 0, cluster.output()
            finally:
                scheduler.kill()
            nodes = [line.partition(" -> ")[2] for line in scheduler.stdout.read().splitlines()]
    assert len(nodes) == 6
    assert set(nodes) == {"node-0", "node-1", "node-2"}
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    measured = result["schedulers"]["python-scheduler"]
    assert (result["pods"]["succeeded"], measured["transactions"], measured["busyness"]) == (6, 6, None)
