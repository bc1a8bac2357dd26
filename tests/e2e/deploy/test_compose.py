"""compose.yaml is valid, keeps to its promises, and its services make a working cluster across network namespaces."""

import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from loadtest.compose.image import PROGRAMS
from loadtest.compose.namespaces import NoNamespacesError
from loadtest.compose.project import compose_up, resolved
from loadtest.compose.user import User
from tests.support.commands import eventually
from tests.support.needs import ROOT, program

RAY_NODES = ("ray-head", "ray-worker-1", "ray-worker-2", "ray-worker-3")


@pytest.fixture(scope="module")
def services():
    program("docker-compose")
    return resolved()


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    for name in ("docker-compose", "kubectl", *PROGRAMS):
        program(name)
    variables = {"SCHEDLAB_MODEL": "shared-state", "SCHEDLAB_SCENARIO_DIR": "loadtest"}
    with ExitStack() as stack:
        try:
            project = stack.enter_context(compose_up(tmp_path_factory.mktemp("compose"), workers=3, **variables))
        except NoNamespacesError as error:
            pytest.skip(str(error))
        yield project


@pytest.fixture
def user(compose):
    return User(compose)


def test_only_the_api_server_and_locust_are_published_and_on_loopback(services):
    published = {name: [port["host_ip"] for port in each.get("ports", ())] for name, each in services.items()}
    assert {name: ips for name, ips in published.items() if ips} == {
        "apiserver": ["127.0.0.1"],
        "locust": ["127.0.0.1"],
    }


def test_only_the_api_server_can_reach_etcd_and_it_compacts_it(services):
    sharing = [name for name, each in services.items() if "etcd" in [mount["source"] for mount in each["volumes"]]]
    assert (services["etcd"]["network_mode"], sharing) == ("none", ["apiserver", "etcd", "etcd-volume"])
    assert "--etcd-compact" in services["apiserver"]["command"]


@pytest.mark.usefixtures("services")
@pytest.mark.parametrize("folder", ["mine", "./mine", "my/own", "/srv/mine"])
def test_the_scenarios_folder_is_a_path_however_it_is_spelled(folder):
    mount = resolved(SCHEDLAB_SCENARIO_DIR=folder)["emulator"]["volumes"][-1]
    assert (mount["type"], mount["source"], mount["read_only"]) == ("bind", str(ROOT / folder), True)


@pytest.mark.usefixtures("services")
def test_the_hosts_port_is_the_one_in_the_kubeconfig():
    apiserver = resolved(SCHEDLAB_PORT="7443")["apiserver"]
    assert [(port["published"], port["target"]) for port in apiserver["ports"]] == [("7443", 7443)]
    assert "--port=7443" in apiserver["command"]


def test_each_service_waits_for_those_it_needs_to_be_healthy(services):
    for service in services.values():
        for name, need in service.get("depends_on", {}).items():
            has_check = "healthcheck" in services[name]
            assert need["condition"] == ("service_healthy" if has_check else "service_completed_successfully")
    assert [name for name, each in services.items() if "healthcheck" not in each] == ["etcd-volume"]


def test_nothing_runs_as_root_and_every_volume_belongs_to_that_user(services):
    dockerfile = (ROOT / "Dockerfile").read_text()
    (user,) = re.findall(r"^USER (\S+)", dockerfile, re.MULTILINE)
    assert not user.startswith(("0", "root"))
    assert {each.get("user", user if "build" in each else "root") for each in services.values()} == {user}
    owned = re.search(r"install -d -o schedlab -g schedlab (.*)", dockerfile)[1].split()
    mounts = [mount for each in services.values() for mount in each["volumes"] if mount["type"] == "volume"]
    assert {mount["target"] for mount in mounts} == set(owned)


def test_no_secret_is_written_down(services):
    variables = {name for each in services.values() for name in each.get("environment", ())}
    assert {name for name in variables if re.search("TOKEN|SECRET|PASSWORD|KEY", name)} == {"RAY_AUTH_TOKEN_PATH"}


def test_kubectl_on_the_host_runs_a_pod(user):
    user.kubectl("run", "hello", "--image=task")
    user.kubectl("wait", "--for=jsonpath={.status.phase}=Running", "pod/hello", "--timeout=90s")
    found = user.schedlab("status")
    assert (found["model"], len(found["schedulers"]["default-scheduler"]["replicas"])) == ("shared-state", 4)


def test_each_service_has_a_network_and_a_name_of_its_own_and_no_privileges(compose):
    running = [each for each in compose.containers.values() if each.is_running]
    asked = "echo $(uname -n) $(id -u) $(grep CapEff /proc/self/status)"
    for each in running:
        assert each.execute("sh", "-c", asked).stdout.split() == [each.name, "10001", "CapEff:", "0" * 16]
    networks = {Path(f"/proc/{each.processes()[0].pid}/ns/net").readlink() for each in running}
    assert len(networks - {Path("/proc/self/ns/net").readlink()}) == len(running) == 8


def test_etcd_opens_no_port(compose):
    tables = compose.containers["etcd"].execute("cat", "/proc/net/tcp", "/proc/net/tcp6").stdout.splitlines()
    assert {line.split()[0] for line in tables} == {"sl"}  # only the headings


def test_actors_are_dealt_in_turn_to_the_ray_nodes_that_offer_cpus(user):
    counts = {name: len(processes) for name, processes in user.actors().items()}
    assert tuple(sorted(counts)) == RAY_NODES and max(counts.values()) - min(counts.values()) <= 1


def test_generated_secrets_are_for_their_owner_alone(compose):
    api = compose.volume("api")
    secrets = [compose.volume("ray") / "token", *api.glob("kubeconfig*"), *(api / "credentials").iterdir()]
    assert [path.stat().st_mode & 0o777 for path in secrets] == [0o600] * 7


def test_locusts_load_goes_through_a_cut_of_a_workers_link(compose, user):
    """Each Ray node has a replica, or the kubelets, so some of the pods have to wait for the repair."""
    actors = user.actors()
    worker = compose.containers[max(RAY_NODES[1:], key=lambda name: len(actors[name]))]
    assert user.locust("/swarm", {"user_count": 10, "spawn_rate": 10})["success"]
    eventually(lambda: "created-to-running" in [row["name"] for row in user.locust("/stats/requests")["stats"]])

    compose.bridge.cut(worker.ip)
    user.create_pods("cut", 40)
    connect = "import socket; socket.create_connection(('ray-head', 6379), 1)"
    assert "timed out" in worker.execute("python", "-S", "-c", connect).stderr
    assert user.running("cut") < 40
    compose.bridge.repair(worker.ip)
    eventually(lambda: user.running("cut") == 40)

    assert user.locust("/stop", {})["success"]
    assert user.locust("/stats/requests")["errors"] == []
    eventually(lambda: "Conflicts in this run, under shared-state" in compose.containers["locust"].log.read_text())
    assert "load-" not in user.kubectl("get", "namespaces")
    found = user.schedlab("status")
    assert (found["faults"], found["invariants"]["violations"], user.actors()) == ([], [], actors)


def test_each_health_check_fails_once_its_service_has_stopped(compose):
    compose.stop()
    for name, container in compose.containers.items():
        assert (container.is_running, container.restarts) == (False, 0), name
        assert "Traceback" not in container.log.read_text()
        assert name == "etcd-volume" or not container.is_healthy(), name
