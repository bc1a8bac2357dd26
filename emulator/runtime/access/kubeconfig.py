"""Writes and reads the kubeconfig of a live cluster."""

import os
import ssl
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from apiserver.model.input.fields import Field, InputError
from apiserver.model.input.text_files import read_text
from apiserver.model.input.yaml_text import read_documents
from apiserver.model.wire.endpoint import Endpoint
from emulator.runtime.access.credentials import Access
from emulator.runtime.access.secret_files import write_secret
from emulator.runtime.system.state_files import CLUSTER_NAME, LOCAL, REMOTE, is_own_kubeconfig, refuse


@contextmanager
def published(folder: Path, access: Access) -> Iterator[Path]:
    """Write the cluster's kubeconfig files atomically, yield the local one's path, and remove them after the block."""
    for path in (folder / LOCAL, folder / REMOTE):
        if os.path.lexists(path) and not is_own_kubeconfig(path):
            refuse(path)
    try:
        if access.remote:
            write_secret(folder / REMOTE, _text_for(access.remote))
        yield write_secret(folder / LOCAL, _text_for(access.local))
    finally:
        for path in filter(is_own_kubeconfig, (folder / LOCAL, folder / REMOTE)):
            path.unlink()


def endpoint_in(path: Path | None) -> Endpoint:
    """Return the endpoint of the kubeconfig's current context. Without a path, read $KUBECONFIG.

    ~/.kube/config is never read by default, because it names real clusters.
    """
    if path is None and not os.environ.get("KUBECONFIG"):
        raise InputError("which cluster? Give --kubeconfig, or set KUBECONFIG, to the file that `schedlab up` wrote")
    path = path or Path(os.environ["KUBECONFIG"].split(os.pathsep)[0])
    config = next(iter(read_documents(path)), Field(None, str(path), 1))
    context = _named(config["contexts"], config["current-context"])["context"]
    cluster = _named(config["clusters"], context["cluster"])["cluster"]
    url = cluster["server"].text().rstrip("/")
    if url.startswith("http://"):  # as with kubectl, no token goes out in the clear
        return Endpoint(url)
    if not url.startswith("https://"):
        cluster["server"].fail("is not a URL")
    token = _named(config["users"], context["user"])["user"]["token"].text("") if context["user"].given else ""
    return Endpoint(url, token.strip(), _authority(cluster, path.parent))


def _text_for(endpoint: Endpoint) -> str:
    cluster, user = {"server": endpoint.url}, {"token": endpoint.token} if endpoint.token else {}
    if endpoint.authority:
        cluster["certificate-authority-data"] = b64encode(endpoint.authority.encode()).decode()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": CLUSTER_NAME, "cluster": cluster}],
        "users": [{"name": CLUSTER_NAME, "user": user}],
        "contexts": [
            {"name": CLUSTER_NAME, "context": {"cluster": CLUSTER_NAME, "user": CLUSTER_NAME, "namespace": "default"}}
        ],
        "current-context": CLUSTER_NAME,
    }
    return yaml.safe_dump(config, sort_keys=False)


def _authority(cluster: Field, folder: Path) -> str:
    data, file = cluster["certificate-authority-data"], cluster["certificate-authority"]
    if not (data.given or file.given):
        return ""
    try:
        pem = b64decode(data.text()).decode() if data.given else read_text(folder / file.text(), file)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ValueError, TypeError, ssl.SSLError):
        (data if data.given else file).fail("is not a certificate")
    return pem


def _named(entries: Field, name: Field) -> Field:
    by_name = {entry["name"].text(): entry for entry in entries.entries()}
    return by_name[name.choice(by_name)]
