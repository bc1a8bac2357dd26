"""compose.yaml is valid, keeps to its promises, and its services make a working cluster."""

import json
import re
import subprocess
import tempfile
import urllib.parse
import urllib.request

import psutil
import pytest

from tests.e2e.deploy.local_compose import LocalCompose, resolved
from tests.support.commands import eventually, schedlab
from tests.support.needs import ROOT, program


@pytest.fixture(scope="module")
def services():
    return resolved()["services"]


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    program("etcd"), program("etcdctl")
    services = resolved(SCHEDLAB_MODEL="shared-state")["services"]
    with tempfile.TemporaryDirectory(dir="/tmp") as short_path:
        compose = LocalCompose(services, tmp_path_factory.mktemp("compose"), short_path)
        try:
            compose.up()
            yield compose
        finally:
            compose.down()


def kubectl(compose, *arguments):
    command = [program("kubectl"), "--kubeconfig", compose.volume("api") / "kubeconfig", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env={"HOME": compose.folder})
    assert done.returncode == 0, done.stderr
    return done.stdout


def figures(compose):
    return json.loads(schedlab("status", "--kubeconfig", compose.volume("api") / "kubeconfig", "-o", "json").stdout)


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


def test_the_hosts_port_is_the_one_in_the_kubeconfig():
    apiserver = resolved(SCHEDLAB_PORT="7443")["services"]["apiserver"]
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


def test_kubectl_on_the_host_runs_a_pod(compose):
    kubectl(compose, "run", "hello", "--image=task")
    kubectl(compose, "wait", "--for=jsonpath={.status.phase}=Running", "pod/hello", "--timeout=90s")
    found = figures(compose)
    assert (found["model"], len(found["schedulers"]["default-scheduler"]["replicas"])) == ("shared-state", 4)


def test_etcd_opens_no_port(compose):
    assert psutil.Process(compose.named("etcd")[0].process.pid).net_connections("inet") == []


def test_actors_are_dealt_in_turn_to_the_ray_nodes_that_offer_cpus(compose):
    def actors_on(container):
        family = psutil.Process(container.process.pid).children(recursive=True)
        return sum(" ".join(child.cmdline()).startswith("ray::Host") for child in family)

    counts = [actors_on(compose.named(service)[0]) for service in ("ray-head", "ray-worker", "emulator")]
    assert counts == [3, 3, 0]


def test_generated_secrets_are_for_their_owner_alone(compose):
    api = compose.volume("api")
    secrets = [compose.volume("ray") / "token", *api.glob("kubeconfig*"), *(api / "credentials").iterdir()]
    assert [path.stat().st_mode & 0o777 for path in secrets] == [0o600] * 7


def test_locusts_page_starts_and_stops_a_load(compose):
    def page(path, form=None):
        url = f"http://127.0.0.1:{compose.ports['8089']}{path}"
        data = None if form is None else urllib.parse.urlencode(form).encode()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, data, timeout=90) as response:
            return json.load(response)

    assert page("/swarm", {"user_count": 10, "spawn_rate": 10})["success"]
    eventually(lambda: "created-to-running" in [row["name"] for row in page("/stats/requests")["stats"]])
    assert page("/stop", {})["success"]
    assert page("/stats/requests")["errors"] == []
    eventually(lambda: "Conflicts in this run, under shared-state" in compose.named("locust")[0].log.read_text())
    assert "load-" not in kubectl(compose, "get", "namespaces")


def test_each_health_check_fails_once_its_service_has_stopped(compose):
    compose.down()
    for container in compose.containers:
        assert "Traceback" not in container.log.read_text()
        assert not (container.health_check and container.is_healthy()), container.service
