"""Upstream's own programs, for tests that skip where one is missing: kube-apiserver, kube-scheduler and kubectl."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from loadtest import upstream
from tests.support.needs import program

NODES_COMMAND = [sys.executable, "-c", "import typer; from emulator.cli.commands.nodes import nodes; typer.run(nodes)"]


def kube_apiserver(*arguments, **options):
    for name in ("etcd", "kube-apiserver"):
        program(name)
    return upstream.kube_apiserver(*arguments, **options)


def kube_scheduler(*arguments, **options):
    program("kube-scheduler")
    return upstream.kube_scheduler(*arguments, **options)


def kubectl_command(kubeconfig, *arguments):
    """Its cache is kept beside the kubeconfig, and not in the home folder."""
    cache = kubeconfig.parent / "kubectl-cache"
    return [program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={cache}", *map(str, arguments)]


def kubectl(kubeconfig, *arguments, stdin=None):
    """The finished process, whatever its exit code."""
    command = kubectl_command(kubeconfig, *arguments)
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)


def kubeconfig_with(server, path, user, url=None):
    config = json.loads(server.kubeconfig.read_text())
    config["users"][0]["user"] = user
    config["clusters"][0]["cluster"]["server"] = url or server.url
    path.write_text(json.dumps(config))
    return path


def self_signed(subject):
    """Return a self-signed certificate, which is its own authority, with its key, as PEM."""
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(subject), datetime.now(UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = draft.add_extension(x509.BasicConstraints(True, None), True).sign(key, SHA256())
    return signed.public_bytes(Encoding.PEM), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
