"""`schedlab up` starts all that it needs, and leaves nothing behind."""

import json
import os
import signal
import socket

import psutil
import pytest

from tests.support.builders import pod
from tests.support.commands import eventually, is_alive, schedlab, serving
from tests.support.needs import program

PODS = "/api/v1/namespaces/default/pods"


@pytest.mark.parametrize(
    ("number", "code"),
    [(signal.SIGINT, 0), pytest.param(signal.SIGTERM, 0, marks=pytest.mark.slow), (signal.SIGKILL, -9)],
)
def test_a_cluster_runs_a_pod_and_leaves_no_process(tmp_path, number, code):
    program("etcd")
    with serving(tmp_path / "state", "up", "--set", "schedulers.default-scheduler.replicas=2") as up:
        up.request("POST", PODS, pod("p", cpu=1))
        eventually(lambda: up.get(f"{PODS}/p")["status"]["phase"] == "Running")
        status = json.loads(schedlab("status", "--kubeconfig", up.kubeconfig, "-o", "json").stdout)
        assert (status["pods"]["running"], status["conflicts"]["attempts"]) == (1, 1)
        family = psutil.Process(up.process.pid).children(recursive=True)
        titles = [" ".join(child.cmdline()) for child in family]
        assert sum(title.startswith("ray::Host") for title in titles) == 4  # two replicas, kubelets and controllers
        assert any("--data-dir" in title for title in titles)

        up.process.send_signal(number)
        assert up.process.wait(60) == code
        eventually(lambda: not any(map(is_alive, family)), 60)
        assert "Traceback" not in up.output()


def test_a_taken_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = schedlab("up", "--port", port)
    assert done.returncode == 1
    assert done.stderr == f"cannot listen on 127.0.0.1:{port}: address already in use. Choose another --port\n"


def test_a_missing_etcd_gets_one_line_or_the_memory_store(tmp_path):
    done = schedlab("up", "--store", "etcd", PATH=os.devnull)
    assert done.returncode == 1
    assert done.stderr == "there is no etcd on PATH. Install it, give --etcd URL, or use --store memory\n"
    with serving(tmp_path / "state", "apiserver", PATH=os.devnull) as served:
        assert "Store: memory" in served.output()
        assert served.open("GET", "/readyz").status == 200
