"""`schedlab nodes`, on a real API server and scheduler."""

import asyncio
import json
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from apiserver.client.clocks.real import RealClock
from apiserver.model import requests
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import CONFIG_MAPS
from apiserver.model.run_errors import RunError
from emulator.cli.commands.nodes import nodes
from emulator.runtime.upstream.api.client import StandardClient
from emulator.runtime.upstream.api.kubeconfig import access_in
from emulator.runtime.upstream.node_owners import OWNER_LABEL, abandoned
from tests.support.claims import GPU, claim
from tests.support.commands import environment, eventually
from tests.support.upstream import NODES_COMMAND, kube_apiserver, kube_scheduler, kubeconfig_with, self_signed

NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/default/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
TAINT = {"key": "schedlab/emulated", "value": "true", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def client_certificate():
    return self_signed("CN=me")


@pytest.fixture(scope="module")
def server(tmp_path_factory, client_certificate):
    folder = tmp_path_factory.mktemp("real")
    (folder / "clients.crt").write_bytes(client_certificate[0])
    with (
        kube_apiserver(folder, f"--client-ca-file={folder / 'clients.crt'}") as started,
        kube_scheduler(folder, started.kubeconfig),
    ):
        yield started


def scenario_with(folder, pool):
    path = folder / f"{pool}.json"
    path.write_text(json.dumps({"nodes": [{"name": pool, "count": 2, "capacity": {"cpu": 2, "memory": "4Gi"}}]}))
    return path


@contextmanager
def attached(scenario, kubeconfig):
    command = [*NODES_COMMAND, scenario, "--kubeconfig", kubeconfig]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            said = ""
            while "Up: " not in said:
                said += (line := process.stderr.readline())
                assert line, said
            yield process
        finally:
            process.kill()


def by_name(server, path):
    return {item["metadata"]["name"]: item for item in server.get(path)["items"]}


def create_pod(server, name, cpu="100m", annotations=None, **spec):
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}, "limits": {"memory": "64Mi"}}}
    metadata = {"name": name, "annotations": annotations or {}}
    pod = {"metadata": metadata, "spec": {"containers": [container], "restartPolicy": "Never", **spec}}
    code, stored = server.request("POST", PODS, pod)
    assert code == 201, stored
    return stored


def status_once(server, name, phase):
    return eventually(lambda: (status := server.get(f"{PODS}/{name}")["status"])["phase"] == phase and status)


def test_nodes_act_as_kubelets_touch_nothing_else_and_are_removed(server, tmp_path, client_certificate):
    certificate, key = (b64encode(part).decode() for part in client_certificate)
    user = {"client-certificate-data": certificate, "client-key-data": key}
    with attached(scenario_with(tmp_path, "first"), kubeconfig_with(server, tmp_path / "by-certificate", user)):
        found = by_name(server, NODES)
        assert found.keys() == {"first-0", "first-1"} and "taints" not in found["first-0"]["spec"]
        assert found["first-0"]["metadata"]["labels"]["schedlab/emulated"] == "true"
        create_pod(server, "scheduled")
        create_pod(server, "too-big", cpu="3", nodeName="first-0")
        create_pod(server, "greedy", annotations={"schedlab/memory": "1Gi"}, nodeName="first-1")
        assert status_once(server, "too-big", "Failed")["reason"] == "OutOfcpu"
        (container,) = status_once(server, "greedy", "Failed")["containerStatuses"]
        assert container["state"]["terminated"]["reason"] == "OOMKilled"
        status_once(server, "scheduled", "Running")
        assert eventually(lambda: by_name(server, LEASES).get("first-0"))["spec"]["renewTime"]
        with pytest.raises(InputError, match="a node named first-0 of another `schedlab nodes`"):
            nodes(str(scenario_with(tmp_path, "first")), server.kubeconfig)
    assert len(by_name(server, NODES)) == 2  # the process was killed

    _, real_node = server.request("POST", NODES, {"metadata": {"name": "real-0"}, "spec": {"unschedulable": True}})
    real_pod = create_pod(server, "real", nodeName="real-0")
    with pytest.raises(InputError, match="a node named real-0 that is not schedlab's"):
        nodes(str(scenario_with(tmp_path, "real")), server.kubeconfig)

    api_version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": server.token}})
    user = {"exec": {"apiVersion": api_version, "command": "echo", "args": [credential], "interactiveMode": "Never"}}
    with attached(scenario_with(tmp_path, "next"), kubeconfig_with(server, tmp_path / "by-plugin", user)) as process:
        found = by_name(server, NODES)
        assert found.keys() == {"next-0", "next-1", "real-0"} and found["next-0"]["spec"]["taints"] == [TAINT]
        create_pod(server, "tolerant", tolerations=[TAINT])
        status_once(server, "tolerant", "Running")
        process.terminate()
        assert process.wait(60) == 0
    assert server.get(f"{NODES}/real-0") == real_node and server.get(f"{PODS}/real") == real_pod
    assert [list(by_name(server, path)) for path in (NODES, PODS, LEASES)] == [["real-0"], ["real"], []]


def test_an_expired_token_is_renewed_and_a_patch_misses_a_later_object_of_the_same_name(server, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired")
    access = access_in(kubeconfig_with(server, tmp_path / "kubeconfig", {"tokenFile": "token"}))
    token.write_text(server.token)

    async def play():
        client = StandardClient(access, RealClock(pytest.fail))
        try:
            first = await client.call(requests.create(CONFIG_MAPS, {"metadata": {"name": "same"}}))
            await client.call(requests.delete(CONFIG_MAPS, first))
            await client.call(requests.create(CONFIG_MAPS, {"metadata": {"name": "same"}}))
            assert (await client.send(requests.patch(CONFIG_MAPS, first, {"data": {"a": "b"}}))).code == 409
        finally:
            await client.close()

    asyncio.run(play())


def test_wrong_credentials_are_one_line(server, tmp_path):
    kubeconfig = kubeconfig_with(server, tmp_path / "kubeconfig", {"token": "wrong"})
    with pytest.raises(RunError, match="refuses: Unauthorized"):
        nodes(str(scenario_with(tmp_path, "n")), kubeconfig)


@pytest.mark.parametrize("text", ["", "[", "- a list", "clusters: []", "current-context: x\ncontexts: 3"])
def test_a_bad_kubeconfig_is_bad_input(text, tmp_path):
    (kubeconfig := tmp_path / "kubeconfig").write_text(text)
    with pytest.raises(InputError, match=str(kubeconfig)):
        nodes(str(scenario_with(tmp_path, "n")), kubeconfig)


def test_the_nodes_of_another_machine_are_abandoned_once_all_their_leases_have_run_out():
    def node(name, owner):
        return {"metadata": {"name": name, "labels": {OWNER_LABEL: owner}, "creationTimestamp": "2020-01-01T00:00:00Z"}}

    found = [node("renewed", "a-1-1"), node("silent", "a-1-1"), node("left", "b-1-1"), node("odd", "somebody")]
    leases = [{"metadata": {"name": "renewed"}, "spec": {"renewTime": datetime.now(UTC).isoformat()}}]
    assert abandoned(found, leases) == [found[2]]


def test_a_pools_devices_are_published_allocated_and_removed(server, tmp_path):
    api, pool = (
        "/apis/resource.k8s.io/v1",
        {"name": "gpu", "capacity": {"cpu": 2, "memory": "4Gi"}, "devices": {GPU: 1}},
    )
    (path := tmp_path / "gpu.json").write_text(json.dumps({"nodes": [pool]}))
    with attached(path, server.kubeconfig) as process:
        assert server.request("POST", f"{api}/namespaces/default/resourceclaims", claim("c"))[0] == 201
        entries = [{"name": "gpu", "resourceClaimName": "c"}]
        create_pod(server, "claiming", resourceClaims=entries, tolerations=[{"operator": "Exists"}])
        status_once(server, "claiming", "Running")
        process.terminate()
        assert process.wait() == 0
    assert not by_name(server, f"{api}/resourceslices") and not by_name(server, f"{api}/deviceclasses")
