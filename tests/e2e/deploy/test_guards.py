"""Who the API server lets in, and what it does with too much at once."""

import base64
import json
import shutil
import signal
import socket
import ssl
import subprocess
from collections import Counter
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

import pytest
import yaml

from apiserver.http.overload import SEATS, Lane
from apiserver.model.input.fields import InputError
from apiserver.model.wire import framing
from emulator.runtime.access.credentials import access_to
from emulator.runtime.access.kubeconfig import endpoint_in
from emulator.runtime.options import LiveOptions
from emulator.runtime.system import ports
from tests.support.builders import pod
from tests.support.commands import SCHEDLAB, environment, eventually, pause, schedlab, serving
from tests.support.needs import program

PODS = "/api/v1/namespaces/default/pods"
EVERY_KIND_OF_PATH = [PODS, f"{PODS}?watch=1", "/apis", "/metrics", framing.FIGURES, framing.DASHBOARD, "/nowhere"]


@pytest.fixture(scope="module")
def bait(tmp_path_factory):
    """A module that the server could import, and a file that it could read."""
    folder = tmp_path_factory.mktemp("bait")
    (folder / "bait.py").write_text(f"open({str(folder / 'imported')!r}, 'w').close()\nclass Engine: ...\n")
    (folder / "private.json").write_text(json.dumps(pod("from-the-private-file")))
    return folder


@pytest.fixture(scope="module")
def plain(tmp_path_factory, bait):
    path = f"{environment()['PYTHONPATH']}:{bait}"
    with serving(
        tmp_path_factory.mktemp("plain") / "state", "apiserver", "--store=memory", "--fronts=0", PYTHONPATH=path
    ) as up:
        yield up


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("tls") / "state", "apiserver", "--store=memory", "--tls", "--fronts=1") as up:
        yield up


def code_from(served, path, method="GET", body=None, **headers):
    tls, address = endpoint_in(served.kubeconfig).tls(), urlsplit(served.url).netloc
    connection = HTTPSConnection(address, context=tls) if tls else HTTPConnection(address)
    try:
        connection.request(method, path, body, {"Content-Type": "application/json", **headers})
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize("host", ["other.example", "other.example:80", "127.0.0.1.example", "localhost.example", ""])
def test_a_foreign_host_header_is_refused_on_every_path(plain, host):
    assert {code_from(plain, path, Host=host) for path in [*EVERY_KIND_OF_PATH, "/readyz"]} == {403}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8001", "127.0.0.1:8001", "[::1]:8001"])
def test_any_name_of_loopback_is_served_on_any_forwarded_port(plain, host):
    assert code_from(plain, PODS, Host=host) == code_from(plain, PODS, Host=host, Origin=f"http://{host}") == 200


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1", ""])
def test_a_page_from_another_origin_can_neither_read_nor_write(plain, origin):
    assert {code_from(plain, path, Origin=origin) for path in EVERY_KIND_OF_PATH} == {403}
    assert code_from(plain, PODS, "POST", json.dumps(pod("planted")), Origin=origin) == 403
    assert code_from(plain, f"{PODS}/planted") == 404


def test_with_tls_only_the_health_paths_answer_without_the_token(secured):
    token = endpoint_in(secured.kubeconfig).token
    for wrong in ("", "Bearer", f"Bearer {token[:-1]}", f"Token {token}", "Basic !", "Bearer \xe9"):
        assert {code_from(secured, path, Authorization=wrong) for path in EVERY_KIND_OF_PATH} == {401}
    assert code_from(secured, "/readyz") == 200
    assert code_from(secured, PODS, Authorization=f"Bearer {token}", Host="any.example") == 200
    assert code_from(secured, PODS, Authorization=f"Bearer {token}", Origin="https://other.example") == 403
    as_password = base64.b64encode(f"me:{token}".encode()).decode()
    assert code_from(secured, framing.DASHBOARD, Authorization=f"Basic {as_password}") == 200


def test_a_server_with_tls_does_not_speak_plain_http(secured):
    connection = HTTPConnection(urlsplit(secured.url).netloc)
    with pytest.raises((ConnectionError, HTTPException)):
        connection.request("GET", "/readyz")
        connection.getresponse()


def test_kubectl_and_the_strictest_python_accept_the_certificate(secured, tmp_path):
    command = [program("kubectl"), "--kubeconfig", secured.kubeconfig, "get", "namespace/default", "-o", "name"]
    assert subprocess.check_output(command, text=True, env={"HOME": tmp_path}) == "namespace/default\n"
    tls = endpoint_in(secured.kubeconfig).tls()
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    with socket.create_connection(("127.0.0.1", urlsplit(secured.url).port)) as raw:
        tls.wrap_socket(raw, server_hostname="localhost").close()


def test_a_wrong_token_in_a_kubeconfig_gets_one_line(secured, tmp_path):
    config = yaml.safe_load(secured.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = "stale"
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    done = schedlab("status", "--kubeconfig", tmp_path / "config")
    assert (done.returncode, done.stderr) == (1, f"{secured.url} does not accept the kubeconfig's token\n")


def test_credentials_outlast_a_restart_and_are_made_anew_when_they_must_be(tmp_path):
    def start(advertise):
        with ports.listen(0) as listener:
            local = access_to(listener, LiveOptions(advertise=advertise), tmp_path).local
        return local.token, local.authority

    token, authority = start("one")
    assert start("one") == (token, authority)
    renamed = start("two")
    (tmp_path / "credentials/server.key").write_text("damaged")
    assert len({authority, renamed[1], start("two")[1]}) == 3
    assert renamed[0] == token


def test_any_address_but_loopback_gets_tls_and_a_token_unasked(tmp_path):
    apart = ["unshare", "--net", "--map-root-user"]  # a network with nothing else in it
    if not shutil.which("unshare") or subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    command = [*apart, *SCHEDLAB, "apiserver", "--listen=0.0.0.0", "--store=memory", f"--state-dir={tmp_path}"]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.DEVNULL) as process:
        try:
            eventually((tmp_path / "kubeconfig").exists)
            here, elsewhere = (endpoint_in(tmp_path / name) for name in ("kubeconfig", "kubeconfig-remote"))
            modes = {path.stat().st_mode & 0o777 for path in [*tmp_path.glob("kube*"), *tmp_path.glob("cred*/*")]}
        finally:
            process.terminate()
    assert here.url.startswith("https://127.0.0.1:") and elsewhere.url.startswith(f"https://{socket.gethostname()}:")
    assert len(here.token) == 64 and modes == {0o600}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"listen": "everywhere"}, "--listen: 'everywhere' is not an IP address"),
        ({"advertise": "a b"}, "--advertise: 'a b' is neither"),
        ({"ray_address": "auto"}, "--ray-address: 'auto' is not the HOST:PORT"),
        ({"server": "kubeconfig", "speed": 2}, "--speed is a setting of the API server"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        LiveOptions(**options)


def test_nothing_that_is_sent_loads_code_or_reads_a_file(plain, bait):
    private, answers = str(bait / "private.json"), []

    def send(method, path, body=None, content_type=None):
        with plain.open(method, path, body, content_type) as response:
            answers.append(response.read())
            assert response.status < 500

    for value in ("bait:Engine", private):
        keys = ("apply", "config", "engine", "file", "kueue", "manifests", "model", "trace", "kubelet", "patch")
        for kind, plural in (("Fault", "faults"), ("ClusterSettings", "clustersettings")):
            for number, key in enumerate(keys):
                metadata = {"name": f"bait-{len(answers)}-{number}"}
                obj = {"apiVersion": "schedlab/v1", "kind": kind, "metadata": metadata, "spec": {key: value}}
                send("POST", f"/apis/schedlab/v1/{plural}", obj)
        send("POST", framing.PLAN, {"model": value, "replicas": {value: [value]}})
        send("POST", PODS, pod(f"bait-{len(answers)}", scheduler=value))
    for tag in ("!!python/module:bait", "!!python/object/apply:bait.Engine []", f"!include {private}"):
        send("POST", PODS, f"spec: {tag}".encode(), "application/yaml")
    for prefix in ("", framing.DASHBOARD, "/openapi/v3", "/openapi/v3/apis", "/logs"):
        for up in ("/..", "/%2e%2e"):
            send("GET", f"{prefix}{up * 12}{private}")
    send("GET", "/api/v1/pods")
    assert not (bait / "imported").exists()
    assert not any(b"from-the-private-file" in answer for answer in answers)


def test_a_full_lane_gets_429_with_retry_after_and_holds_up_no_other(plain):
    def writes_in_flight():
        text = plain.open("GET", "/metrics").read().decode()
        return float(text.partition('inflight_requests{request_kind="mutating"} ')[2].split()[0])

    with ExitStack() as unfinished:
        for _ in range(SEATS[Lane.WRITE]):
            slow = unfinished.enter_context(socket.create_connection(("127.0.0.1", urlsplit(plain.url).port)))
            head = f"POST {PODS} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9"
            slow.sendall(f"{head}\r\n\r\n".encode())
        eventually(lambda: writes_in_flight() == SEATS[Lane.WRITE])
        refusal = plain.open("POST", PODS, pod("one-more"))
        assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
        assert json.load(refusal)["reason"] == "TooManyRequests"
        assert (
            code_from(plain, PODS)
            == code_from(plain, "/readyz")
            == code_from(plain, framing.BATCH, "POST", "[]")
            == 200
        )
    eventually(lambda: writes_in_flight() == 0)
    assert plain.open("POST", PODS, pod("one-more")).status == 201


def test_requests_that_pile_up_behind_a_busy_server_are_shed(plain):
    request = b"GET /api/v1/namespaces HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(plain.url).port)
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(SEATS[Lane.READ] + 200)]
        assert code_from(plain, "/readyz") == 200  # so all those before it are accepted
        pause(plain.process)
        stack.callback(plain.process.send_signal, signal.SIGCONT)
        for client in clients:
            client.sendall(request)
        plain.process.send_signal(signal.SIGCONT)
        codes = Counter(int(client.recv(4096).split()[1]) for client in clients)
    assert set(codes) == {200, 429} and codes[200] >= SEATS[Lane.READ]
