"""Writes and reads the kubeconfig of a live cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from apiserver.model.fields import Field, InputError
from apiserver.model.yaml_text import read_documents

_NAME = "schedlab"


@contextmanager
def published(folder: Path, url: str) -> Iterator[Path]:
    """The file appears whole, and is there for as long as the cluster is up."""
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": _NAME, "cluster": {"server": url}}],
        "users": [{"name": _NAME, "user": {}}],
        "contexts": [{"name": _NAME, "context": {"cluster": _NAME, "user": _NAME, "namespace": "default"}}],
        "current-context": _NAME,
    }
    draft = folder / "kubeconfig.new"
    draft.touch(0o600)
    draft.write_text(yaml.safe_dump(config, sort_keys=False))
    path = draft.replace(folder / "kubeconfig")
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def server_in(path: Path | None) -> str:
    """The URL of the current context's cluster. ~/.kube/config is not read: it names real clusters."""
    if path is None and not os.environ.get("KUBECONFIG"):
        raise InputError("which cluster? Give --kubeconfig, or set KUBECONFIG, to the file that `schedlab up` wrote")
    path = path or Path(os.environ["KUBECONFIG"].split(os.pathsep)[0])
    config = next(iter(read_documents(path)), Field(None, str(path), 1))
    context = _named(config["contexts"], config["current-context"])["context"]
    server = _named(config["clusters"], context["cluster"])["cluster"]["server"]
    return server.text().rstrip("/") if "://" in server.text() else server.fail("is not a URL")


def _named(entries: Field, name: Field) -> Field:
    by_name = {entry["name"].text(): entry for entry in entries.entries()}
    return by_name[name.choice(by_name)]
