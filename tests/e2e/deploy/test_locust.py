"""Locust against a live cluster, whose actors run on a Ray head that was there before it."""

import json
import re
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import psutil
import pytest

import emulator
from emulator.runtime.system.ports import free_urls
from loadtest.launch import LOCUSTFILE
from loadtest.load.curves import CURVES, Load
from tests.support.commands import SCHEDLAB, environment, eventually, schedlab, serving
from tests.support.needs import ROOT

ROWS = {
    *(("POST", "job"), ("POST", "gang"), ("POST", "deployment"), ("GET", "deployment"), ("WATCH", "pods")),
    *(("POD", "created-to-bound"), ("POD", "created-to-running"), ("POD", "submitted-to-running")),
}


@contextmanager
def started(command, log, **env):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment(**env)) as it:
        try:
            yield it
        finally:
            it.terminate()


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    """As a user has one: its token is in HOME."""
    home = tmp_path_factory.mktemp("home")
    command = [*SCHEDLAB, "ray-head", "--port=0", f"--state-dir={home}/head"]
    with started(command, home / "log", HOME=str(home)) as process:
        eventually(lambda: (home / "head/ready").exists() or process.poll() is not None)
        yield {"address": (home / "head/ready").read_text().strip(), "home": str(home), "pid": process.pid}


@pytest.fixture(scope="module")
def up(tmp_path_factory, head):
    arguments = ("up", ROOT / "loadtest/cluster.yaml", "--store=memory", "--ray-address", head["address"])
    with serving(tmp_path_factory.mktemp("up") / "state", *arguments, HOME=head["home"]) as up:
        yield up


def locust(*arguments):
    return [sys.executable, "-m", "locust", "--locustfile", str(LOCUSTFILE), *map(str, arguments)]


def leftovers(up):
    paths = ("/api/v1/namespaces", "/api/v1/pods", "/apis/batch/v1/jobs", "/apis/apps/v1/replicasets")
    found = [item["metadata"] for path in paths for item in up.get(path)["items"]]
    return [each["name"] for each in found if each.get("namespace", each["name"]).startswith("load-")]


def rows_in(path):
    return {(row["method"], row["name"]): row for row in json.loads(path.read_text())}


def conflicts_of(up):
    return up.get("/schedlab/v1/figures")["conflicts"]


def test_a_users_own_ray_head_runs_the_actors(up, head):
    def titles(pid):
        return [" ".join(child.cmdline()) for child in psutil.Process(pid).children(recursive=True)]

    assert sum(title.startswith("ray::Host") for title in titles(head["pid"])) >= 6
    assert not any("raylet" in title for title in titles(up.process.pid))
    assert "token" not in up.output()


def test_its_workers_import_what_only_the_command_was_told_of(head, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/only_here.py").write_text("def answer():\n    return 42\n")
    script = """
        import pathlib, sys
        from emulator.runtime.ray.cluster import ray_cluster
        with ray_cluster(pathlib.Path.cwd(), sys.argv[1]):
            import ray
            print(ray.get(ray.remote(lambda: __import__("only_here").answer()).remote()))
    """
    env = environment(HOME=head["home"], PYTHONPATH=f"{ROOT}:{tmp_path / 'mine'}")
    command = [sys.executable, "-c", textwrap.dedent(script), head["address"]]
    assert subprocess.check_output(command, env=env, cwd=tmp_path, text=True) == "42\n"


def test_a_sweep_on_it_gives_the_results_of_single_runs(head):
    short = ["duration=1s", "expect=[]"]
    sweep = ("sweep", "crowded", *(f"--set={each}" for each in short), "--seeds=2", "-o", "json")
    done = schedlab(*sweep, "--ray-address", head["address"], HOME=head["home"])
    assert done.returncode == 0, done.stderr
    alone = [emulator.run("crowded", seed=run["seed"], overrides=short) for run in json.loads(done.stdout)]
    assert [run["result"]["digest"] for run in json.loads(done.stdout)] == [result.digest for result in alone]
    assert len({result.digest for result in alone}) == 2


def test_a_ray_head_that_cannot_be_used_gets_one_line(head, tmp_path):
    def last_words(address):
        done = schedlab("up", "--store=memory", "--ray-address", address, HOME=str(tmp_path))
        assert done.returncode == 1 and "Traceback" not in done.stderr
        return done.stderr.splitlines()[-1]

    nobody = free_urls(1)[0].removeprefix("http://")
    assert last_words(nobody) == f"no Ray head answers at {nobody}: connection refused"
    assert "its token is missing or wrong. Set RAY_AUTH_TOKEN_PATH" in last_words(head["address"])


def test_a_headless_run_reports_the_conflicts_it_caused_and_leaves_nothing(up, tmp_path):
    before = conflicts_of(up)
    command = locust(
        "--headless", "-u", 10, "-t", "4s", "--pace", 3, "--pod-seconds", 0.5, "--json-file", tmp_path / "s"
    )
    env = environment(KUBECONFIG=str(up.kubeconfig), PYTHONPATH="")
    done = subprocess.run(command, capture_output=True, text=True, env=env, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    rows, after = rows_in(tmp_path / "s.json"), conflicts_of(up)
    assert set(rows) >= ROWS and not any(row["num_failures"] for row in rows.values())
    # The schedulers think for 40 ms.
    assert rows["POD", "created-to-bound"]["max_response_time"] >= 40
    attempts, at_commit, at_kubelet, rate = re.fullmatch(
        r"all +(\d+) +(\d+) +(\d+) +0 +([\d.]+)%", done.stdout.splitlines()[-1]
    ).groups()
    assert 0 < int(attempts) <= after["attempts"] - before["attempts"]
    assert int(at_kubelet) <= after["atKubelet"] - before["atKubelet"]
    assert float(rate) == round(100 * (int(at_commit) + int(at_kubelet)) / int(attempts), 2)
    assert leftovers(up) == []


def test_workers_share_one_run_which_cleans_up_when_it_is_interrupted(up, tmp_path):
    port, config = free_urls(1)[0].rpartition(":")[2], str(up.kubeconfig)
    master = locust("--master", "--master-bind-port", port, "--expect-workers", 2, "--json-file", tmp_path / "s")
    master += ["--headless", "--shape", "step", "--steps", "2", "--period", "1", "--users", "10", "--pace", "2"]
    worker = locust("--worker", "--master-host", "127.0.0.1", "--master-port", port)

    def a_service_has_had_a_second_release():
        return any(item["metadata"]["generation"] > 1 for item in up.get("/apis/apps/v1/deployments")["items"])

    def a_gang_runs():
        pods = up.get("/api/v1/pods?labelSelector=schedlab/job-size%3D4&fieldSelector=status.phase%3DRunning")["items"]
        return any(pod["metadata"]["labels"]["schedlab/job"].startswith("gang-") for pod in pods)

    with (
        started(master, tmp_path / "master", KUBECONFIG=config) as process,
        started(worker, tmp_path / "one", KUBECONFIG=config),
        started(worker, tmp_path / "two", KUBECONFIG=config),
    ):
        eventually(a_service_has_had_a_second_release)
        eventually(a_gang_runs)
        assert sum(name.startswith("load-") for name in leftovers(up)) == 1
        process.terminate()
        assert process.wait(90) == 0, (tmp_path / "master").read_text()
    assert (tmp_path / "master").read_text().count("Conflicts in this run, under unchecked-binding") == 1
    assert ("POD", "created-to-running") in rows_in(tmp_path / "s.json")
    assert leftovers(up) == []


def test_without_a_kubeconfig_locust_says_so():
    done = subprocess.run(locust("--headless"), capture_output=True, text=True, env=environment(KUBECONFIG=""))
    assert done.returncode == 2 and "set KUBECONFIG" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("shape", "period", "users"),
    [
        ("steady", 0, {0: 5, 1: 10, 3: 20, 59: 20}),
        ("step", 0, {0: 5, 14: 5, 15: 10, 30: 15, 59: 20}),
        ("step", 2, {1: 5, 2: 10, 6: 20, 59: 20}),
        ("burst", 0, {0: 2, 13: 2, 15: 20, 19: 20, 20: 2, 59: 20}),
    ],
)
def test_a_shape_gives_the_users_at_each_second(shape, period, users):
    load = Load(users=20, spawn_rate=5, seconds=60, steps=4, period=period)
    assert {now: CURVES[shape](load, now) for now in users} == users
