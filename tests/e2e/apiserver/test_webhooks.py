"""Admission webhooks that fail or time out, over TLS, and on a live server."""

import base64
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from apiserver.model.kinds import VALIDATING_WEBHOOKS
from apiserver.model.requests import Request
from tests.support.apiserver.webhooks import create, listening, send
from tests.support.apiserver.webhooks import hook as hook
from tests.support.builders import pod
from tests.support.commands import serving
from tests.support.needs import program


def test_an_https_webhook_is_trusted_by_its_bundle_alone(cluster, hook, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = [
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        "-subj",
        "/CN=hook",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([program("openssl"), *options, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with listening(hook.handler, tls) as host:
        client = {"url": f"https://{host}/"}
        bundle = {"caBundle": base64.b64encode(certificate.read_bytes()).decode()}
        send(cluster, hook.configuration(name="trusted", clientConfig=client | bundle))
        assert create(cluster, pod("a")).code == 201
        send(cluster, hook.configuration(name="unknown", clientConfig=client))
        assert "CERTIFICATE_VERIFY_FAILED" in create(cluster, pod("b")).body["message"]


def test_a_live_server_goes_on_while_a_webhook_is_called_and_loses_no_write_made_meanwhile(tmp_path, hook):
    path, thinking = "/api/v1/namespaces/default/pods", threading.Event()

    def decide(request, _):
        if "slow" in request["object"]["metadata"]["labels"]:
            thinking.set()
            hook.released.wait(60)
        return {"allowed": True}

    hook.decide = decide
    with serving(tmp_path / "state", "apiserver", "--store", "memory") as api, ThreadPoolExecutor() as pool:
        configuration = hook.configuration(operations=("UPDATE",), timeoutSeconds=30).body
        api.request("POST", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", configuration)
        api.request("POST", path, pod("p"))
        slow = pool.submit(api.request, "PATCH", f"{path}/p", {"metadata": {"labels": {"slow": "1"}}})
        assert thinking.wait(60)
        assert api.request("PATCH", f"{path}/p", {"metadata": {"labels": {"quick": "1"}}})[0] == 200
        hook.released.set()
        assert slow.result()[1]["metadata"]["labels"] == {"slow": "1", "quick": "1"}


def _redirect(hook, http):
    http.send_response(307)
    http.send_header("Location", f"http://{hook.host}/moved")
    http.end_headers()


def _drip(hook, http):
    http.send_response(200)
    http.end_headers()
    while not hook.released.wait(0.1):
        http.wfile.write(b" ")


@pytest.mark.parametrize(
    ("misbehave", "cause"),
    [
        (_redirect, "307"),
        (_drip, "context deadline exceeded"),
        (lambda *_: {"allowed": True, "uid": "another"}, "expected response.uid"),
        (lambda *_: {"allowed": "perhaps"}, "allowed"),
        (lambda *_: None, "closed connection"),
    ],
)
def test_a_failed_call_refuses_the_request_unless_the_policy_is_ignore(cluster, hook, misbehave, cause):
    hook.decide = lambda _, http: misbehave(hook, http)
    send(cluster, hook.configuration(timeoutSeconds=1))
    reply = create(cluster, pod("a"))
    assert (reply.code, reply.body["reason"], len(hook.seen)) == (500, "InternalError", 1)
    assert cause in reply.body["message"]
    ignore = {"webhooks": [{"name": "test.example.com", "failurePolicy": "Ignore"}]}
    send(cluster, Request("patch", VALIDATING_WEBHOOKS, "", "test", ignore, patch_type="strategic"))
    assert create(cluster, pod("a")).code == 201
