"""A real kube-apiserver, and real kube-schedulers for any cluster, as benchmarks and tests use them."""

import json
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from emulator.runtime.system.children import Child, running
from emulator.runtime.upstream.backend.programs import DISABLED_ADMISSION, ControlPlane, await_readiness

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler")


class Upstream:
    """A running kube-apiserver."""

    def __init__(self, folder: Path, control_plane: ControlPlane) -> None:
        self.folder, self.control_plane = folder, control_plane
        self.url, self.token, self.kubeconfig = control_plane.url, control_plane.token, control_plane.kubeconfig

    def open(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> Any:
        """Send a request, and return the response whatever its code."""
        content_type = content_type or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": content_type, "Authorization": f"Bearer {self.token}", **(headers or {})}
        tls = urllib.request.HTTPSHandler(context=self.control_plane.tls)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        try:
            return opener.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=60)
        except urllib.error.HTTPError as refusal:
            return refusal

    def request(self, *arguments: Any, **options: Any) -> tuple[int, Any]:
        """Send a request, and return the response's code and decoded body."""
        with self.open(*arguments, **options) as response:
            return response.status, json.load(response)

    def get(self, path: str) -> Any:
        return self.request("GET", path)[1]


@contextmanager
def kube_apiserver(
    folder: Path, *more_flags: str, disabled_admission: Sequence[str] = DISABLED_ADMISSION
) -> Iterator[Upstream]:
    """Run a kube-apiserver with an etcd of its own and no controllers. Its files and logs go in `folder`."""
    control_plane = ControlPlane(folder, folder / "logs")
    with (
        control_plane.etcd() as etcd,
        control_plane.api_server(etcd, *more_flags, disabled_admission=disabled_admission) as server,
    ):
        await_readiness(server.child, etcd.child)
        yield Upstream(folder, control_plane)


@contextmanager
def kube_scheduler(
    folder: Path, kubeconfig: Path, *more_flags: str, name: str = "default-scheduler", **configuration: object
) -> Iterator[Child]:
    """Run a kube-scheduler that logs to `folder/NAME.log`. The keywords are a KubeSchedulerConfiguration's."""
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
