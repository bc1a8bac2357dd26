"""Upstream's control plane on loopback: etcd, kube-apiserver and kube-scheduler. They must be on PATH."""

import json
import secrets
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from emulator.runtime.children import Child, running
from emulator.runtime.etcd_server import local_etcd
from emulator.runtime.ports import free_urls

PROGRAMS = ("etcd", "openssl", "kube-apiserver", "kube-scheduler")

_START_SECONDS = 180


class Upstream:
    """A running kube-apiserver."""

    def __init__(self, folder: Path, url: str) -> None:
        self.folder, self.url, self.kubeconfig = folder, url, folder / "kubeconfig"
        self.token = secrets.token_hex(16)
        self.certificate = folder / "certs" / "apiserver.crt"  # the server makes it

    def open(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> Any:
        """The response, whatever its code."""
        content_type = content_type or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": content_type, "Authorization": f"Bearer {self.token}", **(headers or {})}
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        try:
            return opener.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=60)
        except urllib.error.HTTPError as refusal:
            return refusal

    def request(self, *arguments: Any, **options: Any) -> tuple[int, Any]:
        """The code and the decoded body."""
        with self.open(*arguments, **options) as response:
            return response.status, json.load(response)

    def get(self, path: str) -> Any:
        return self.request("GET", path)[1]

    def is_ready(self) -> bool:
        try:
            with self.open("GET", "/readyz") as response:
                return bool(response.status == 200) and self.request("GET", "/api/v1/namespaces/default")[0] == 200
        except OSError:
            return False


@contextmanager
def kube_apiserver(
    folder: Path, *more_flags: str, disabled_admission: Sequence[str] = ("ServiceAccount", "TaintNodesByCondition")
) -> Iterator[Upstream]:
    """With an etcd of its own, and no controllers. Its files and logs go in `folder`."""
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    with local_etcd("etcd", folder) as etcd:
        upstream = Upstream(folder, free_urls(1)[0].replace("http:", "https:"))
        (folder / "tokens.csv").write_text(f"{upstream.token},admin,admin,system:masters\n")
        key = folder / "service-accounts.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        flags = {
            "etcd-servers": etcd.url,
            "cert-dir": upstream.certificate.parent,
            "secure-port": upstream.url.rpartition(":")[2],
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "AlwaysAllow",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "local",
            "service-cluster-ip-range": "10.0.0.0/24",
            "enable-priority-and-fairness": "false",
            "disable-admission-plugins": ",".join(disabled_admission),
        }
        command = ["kube-apiserver", *(f"--{flag}={value}" for flag, value in flags.items()), *more_flags]
        with running(Child("kube-apiserver", command, folder / "logs" / "kube-apiserver.log")) as child:
            _await_readiness(upstream, child)
            upstream.kubeconfig.write_text(json.dumps(_kubeconfig(upstream)))
            yield upstream
            child.kill()  # it would spend seconds on draining


@contextmanager
def kube_scheduler(
    folder: Path, kubeconfig: Path, *more_flags: str, name: str = "default-scheduler", **configuration: object
) -> Iterator[Child]:
    """It logs to `folder/NAME.log`. The keywords are a KubeSchedulerConfiguration's."""
    folder.mkdir(parents=True, exist_ok=True)
    defaults = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 100_000, "burst": 100_000},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": name}],
    }
    config = folder / f"{name}.json"
    config.write_text(json.dumps(defaults | configuration))
    command = ["kube-scheduler", f"--config={config}", "--secure-port=0", *more_flags]
    with running(Child(name, command, folder / f"{name}.log")) as child:
        yield child


def _await_readiness(upstream: Upstream, child: Child) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not upstream.is_ready():
        if failure := child.failure():
            raise RuntimeError(failure)
        if time.monotonic() > deadline:
            raise TimeoutError(f"kube-apiserver was not ready within {_START_SECONDS} s")
        time.sleep(0.05)


def _kubeconfig(upstream: Upstream) -> dict[str, object]:
    cluster = {"server": upstream.url, "certificate-authority": str(upstream.certificate)}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "upstream", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": upstream.token}}],
        "contexts": [{"name": "upstream", "context": {"cluster": "upstream", "user": "admin"}}],
        "current-context": "upstream",
    }
