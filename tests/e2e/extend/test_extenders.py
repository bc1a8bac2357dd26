"""The example extender in its own process, and extenders over TLS."""

import json
import ssl
import subprocess
import sys
from base64 import b64encode

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.runtime.loading import load_scenario
from tests.support.builders import node, pod
from tests.support.needs import program
from tests.support.schedulers.extenders import EXAMPLES, serve_extender
from tests.support.schedulers.reading import node_of, why_pending

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Return a folder with two self-signed certificates for 127.0.0.1. The server uses `own.pem`, not `other.pem`."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("own", "other"):
        options = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        files = f"-keyout {name}.key -out {name}.pem"
        subprocess.run(
            [program("openssl"), *options.split(), *files.split()], cwd=folder, check=True, capture_output=True
        )
    own, other = ((folder / f"{name}.pem").read_text() for name in ("own", "other"))
    (folder / "bundle.pem").write_text(f"# Autorité\n{other}# Főtanúsítvány\n{own}", encoding="utf-8")
    return folder


def test_the_example_extender_keeps_pods_off_its_nodes():
    with subprocess.Popen([sys.executable, EXAMPLES / "extender.py", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = f"schedulers.default-scheduler.config.extenders.0.urlPrefix={server.stdout.readline().strip()}"
            assert emulator.run(EXAMPLES / "with-extender.yaml", overrides=[url]).broken == []
        finally:
            server.terminate()


@pytest.fixture
def https_extender(certificates):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "own.pem", certificates / "own.key")
    yield from serve_extender(tls)


@pytest.mark.parametrize(
    ("tls", "trusted"),
    [
        ({"caFile": "own.pem"}, True),
        ({"caFile": "bundle.pem"}, True),
        ({"caData": "bundle.pem"}, True),
        ({"caData": "own.pem", "caFile": "other.pem"}, True),
        ({"caData": "", "caFile": "own.pem"}, True),
        ({"caFile": "other.pem"}, False),
        ({"caFile": ""}, False),
        ({"insecure": True}, False),
    ],
)
def test_an_https_extender_is_asked_only_if_its_certificate_is_trusted(
    make_cluster, https_extender, certificates, tls, trusted
):
    https_extender.answers = {"f": lambda _: {"NodeNames": ["small"]}}
    if tls.get("caData"):
        tls = tls | {"caData": b64encode((certificates / tls["caData"]).read_bytes()).decode()}
    entry = {"urlPrefix": https_extender.url, "filterVerb": "f", "enableHTTPS": True, "tlsConfig": tls}
    (config := certificates / "config.yaml").write_text(json.dumps({**HEADER, "extenders": [entry]}))
    cluster = make_cluster(schedulers=[{"name": "default-scheduler", "config": str(config)}])
    cluster.add(node("large", cpu=64), node("small", cpu=2), pod("a", cpu=1))
    cluster.advance("500ms")
    assert (node_of(cluster, "a"), list(https_extender.asked)) == (("small", ["f"]) if trusted else (None, []))
    assert trusted or "CERTIFICATE_VERIFY_FAILED" in why_pending(cluster, "a")


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ("caFile", "own.key", "holds no PEM certificate"),
        ("caData", "!!!", "must be base64"),
        ("caData", "-----BEGIN CERTIFICATE-----", "must be base64"),
        ("caData", b64encode(b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----").decode(), "damaged"),
    ],
)
def test_authorities_that_cannot_be_used_are_refused_before_the_run(certificates, key, value, error):
    entry = {"urlPrefix": "https://127.0.0.1", "tlsConfig": {key: value}}
    (config := certificates / "config.yaml").write_text(json.dumps({**HEADER, "extenders": [entry]}))
    with pytest.raises(InputError, match=f"tlsConfig.{key}: .*{error}"):
        load_scenario({"schedulers": [{"name": "default-scheduler", "config": str(config)}]})
