"""Faults on real processes. The tests share one cluster, and the last one ends it."""

import json
import subprocess
from http.client import HTTPException

import psutil
import pytest

from loadtest.chaos.soak import VICTIMS, Soak
from tests.support.builders import pod
from tests.support.commands import eventually, schedlab, serving
from tests.support.needs import program

PODS = "/api/v1/namespaces/default/pods"
SCHEDULER = "scheduler/default-scheduler"


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    program("etcd")
    with serving(
        tmp_path_factory.mktemp("chaos") / "state", "up", "--fronts=1", "--relays=always", "--kubelet-actors=2"
    ) as served:
        yield served


def chaos(up, *arguments):
    return schedlab("chaos", *arguments, "--kubeconfig", up.kubeconfig)


def figures(up):
    return up.get("/schedlab/v1/figures")


def family(up):
    return psutil.Process(up.process.pid).children(recursive=True)


def status_of(process):
    try:
        return process.status() if process.is_running() else psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return psutil.STATUS_ZOMBIE


def titled(up, word):
    return {each for each in family(up) if status_of(each) != psutil.STATUS_ZOMBIE and word in " ".join(each.cmdline())}


def test_kills_under_load_lose_nothing(up):
    words = ("runtime.server.process", "--data-dir", "ray::Host")
    before = [titled(up, word) for word in words]
    found = Soak(up.url, pods_a_second=20).run(VICTIMS)
    assert [len(old - titled(up, word)) for old, word in zip(before, words, strict=True)] == [1, 1, 1]
    assert found.acknowledged >= 80
    assert found.watched > 0
    assert (found.lost, found.bound_twice, found.watch_errors, found.never_ran) == ([], [], [], [])

    eventually(lambda: all(each["timeToRecover"] for each in figures(up)["faults"]))
    result = figures(up)
    assert [each["target"] for each in result["faults"]] == list(VICTIMS)
    assert result["pods"]["created"] == result["pods"]["running"] == len(up.get(PODS)["items"])
    assert result["incomplete"] or result["conflicts"]["attempts"] == result["pods"]["bound"]
    assert result["invariants"]["violations"] == []


def test_a_process_killed_from_outside_is_restarted_and_listed(up):
    (server,) = titled(up, "runtime.server.process")
    created = figures(up)["pods"]["created"]
    server.kill()
    eventually(lambda: status_of(server) == psutil.STATUS_ZOMBIE)
    last = eventually(lambda: next((each for each in figures(up)["faults"] if each["name"] == "outside"), None))
    assert (last["verb"], last["target"], figures(up)["pods"]["created"]) == ("kill", "apiserver", created)


def test_a_relay_that_is_killed_comes_back_and_pods_run_meanwhile(up):
    up.request("POST", PODS, pod("before"))
    eventually(lambda: up.get(f"{PODS}/before")["status"]["phase"] == "Running")
    (relay,) = titled(up, "ray::Relay")
    relay.kill()
    up.request("POST", PODS, pod("meanwhile"))
    eventually(lambda: up.get(f"{PODS}/meanwhile")["status"]["phase"] == "Running")
    (relay,) = eventually(lambda: titled(up, "ray::Relay") - {relay})
    port = int(up.url.rpartition(":")[2])
    eventually(lambda: any(each.raddr and each.raddr.port == port for each in relay.net_connections()))


def test_a_cut_of_one_actors_link_spares_the_others_behind_its_relay(up):
    faults = "/apis/schedlab/v1/faults"
    up.request("POST", faults, {"metadata": {"name": "cut"}, "spec": {"partition": SCHEDULER}})
    eventually(lambda: "cut" in (each["name"] for each in figures(up)["faults"]))
    placed = pod("placed")
    placed["spec"]["nodeName"] = up.get("/api/v1/nodes")["items"][0]["metadata"]["name"]
    for each in (pod("unseen"), placed):
        up.request("POST", PODS, each)
    eventually(lambda: up.get(f"{PODS}/placed")["status"]["phase"] == "Running")
    assert "nodeName" not in up.get(f"{PODS}/unseen")["spec"]
    up.request("DELETE", f"{faults}/cut")
    eventually(lambda: up.get(f"{PODS}/unseen")["status"]["phase"] == "Running")


def test_a_killed_front_and_a_killed_recorder_come_back_with_the_figures(up):
    before = figures(up)
    victims = titled(up, "runtime.server.fronts") | titled(up, "runtime.server.recorder_process")
    assert len(victims) == 2
    for each in victims:
        each.kill()
    eventually(lambda: {status_of(each) for each in victims} == {psutil.STATUS_ZOMBIE})
    assert up.request("POST", PODS, pod("afterwards"))[0] == 201
    eventually(lambda: figures(up).get("pods", {}).get("running") == before["pods"]["running"] + 1)
    assert figures(up)["incomplete"] == before["incomplete"]
    assert up.open("GET", f"{PODS}/afterwards/log").status == 200
    assert up.request("GET", f"{PODS}/nobody/log")[0] == 404


def test_an_outside_client_loses_the_reply_and_not_the_write(up):
    assert chaos(up, "lose-replies").returncode == 0
    numbers = iter(range(1000))

    def lose_one():
        name = f"unanswered-{next(numbers)}"
        try:
            up.request("POST", PODS, pod(name))
        except (OSError, HTTPException):
            return name
        return None

    name = eventually(lose_one)
    eventually(lambda: up.get(f"{PODS}/{name}")["status"]["phase"] == "Running")
    assert "is called off" in chaos(up, "stop").stdout
    eventually(lambda: not lose_one())


def test_a_fault_with_no_target_is_refused_with_the_reason(up):
    done = chaos(up, "kill", "allocator")
    assert (done.returncode, done.stderr) == (1, "refused: there is no allocator: only the two-level model has one\n")


def test_a_fault_on_an_etcd_that_is_somebody_elses_is_refused_before_the_run(etcd_url, tmp_path):
    (scenario := tmp_path / "scenario.yaml").write_text("timeline:\n  - {at: 1s, kill: etcd}\n")
    done = schedlab("run", scenario, "--clock", "real", "--etcd", etcd_url)
    assert done.returncode == 2
    assert done.stderr.endswith(
        ":2: timeline.0: cannot kill etcd: this run does not own etcd: somebody else started it\n"
    )


def test_a_pause_from_kubectl_stops_the_process_until_the_fault_is_deleted(up):
    def kubectl(*arguments, text=None):
        command = [program("kubectl"), "--kubeconfig", up.kubeconfig, "--cache-dir", up.folder / "cache", *arguments]
        subprocess.run(command, input=text, text=True, check=True, capture_output=True)

    fault = {"apiVersion": "schedlab/v1", "kind": "Fault", "metadata": {"name": "nap"}, "spec": {"pause": SCHEDULER}}
    kubectl("create", "-f", "-", text=json.dumps(fault))
    eventually(lambda: psutil.STATUS_STOPPED in map(status_of, family(up)))
    assert up.request("POST", PODS, pod("patient"))[1]["status"]["phase"] == "Pending"
    kubectl("delete", "fault", "nap")
    eventually(lambda: up.get(f"{PODS}/patient")["status"]["phase"] == "Running")


def test_paused_processes_do_not_outlive_a_crash(up):
    for name, target in (("first", SCHEDULER), ("second", "etcd")):
        up.request(
            "POST", "/apis/schedlab/v1/faults", {"metadata": {"name": name}, "spec": {"pause": target, "for": "1h"}}
        )
    processes = family(up)
    eventually(lambda: [status_of(each) for each in processes].count(psutil.STATUS_STOPPED) == 2)
    up.process.kill()
    eventually(lambda: {status_of(each) for each in processes} == {psutil.STATUS_ZOMBIE}, 60)
    assert "Traceback" not in up.output()
