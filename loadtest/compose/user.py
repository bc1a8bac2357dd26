"""What a user on the host does with a running compose project: kubectl, schedlab, Locust's page and `ps`."""

import json
import subprocess
import sys
import urllib.parse
import urllib.request
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import psutil

from loadtest.compose.image import ROOT
from loadtest.compose.project import Project

_ANSWER_SECONDS = 90


class User:
    """Reaches the project only through its published ports and its kubeconfig."""

    def __init__(self, project: Project) -> None:
        self._project, self._kubeconfig = project, f"--kubeconfig={project.volume('api') / 'kubeconfig'}"

    def kubectl(self, *arguments: str, given: str = "") -> str:
        cache = f"--cache-dir={self._project.volume('kubectl')}"
        return _output_of(["kubectl", self._kubeconfig, cache, *arguments], given)

    def schedlab(self, *arguments: str) -> Any:
        command = [sys.executable, "-m", "emulator", *arguments, self._kubeconfig, "--output=json"]
        return json.loads(_output_of(command))

    def create_pods(self, label: str, count: int) -> None:
        """Create pods that each are a job of their own, so that they spread over the schedulers' replicas."""
        spec = {"containers": [{"name": "task", "image": "task"}]}
        names = ({"name": f"{label}-{index}", "labels": {"set": label}} for index in range(count))
        items = [{"apiVersion": "v1", "kind": "Pod", "metadata": each, "spec": spec} for each in names]
        pods = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        self.kubectl("create", "--validate=false", "--filename=-", given=pods)

    def running(self, label: str) -> int:
        """Return how many of the pods that were created with this label are running."""
        path = f"/api/v1/namespaces/default/pods?labelSelector=set%3D{label}&fieldSelector=status.phase%3DRunning"
        return len(json.loads(self.kubectl("get", "--raw", path))["items"])

    def locust(self, path: str, form: dict[str, int] | None = None) -> Any:
        url = f"http://127.0.0.1:{self._project.port_of('locust')}{path}"
        data = None if form is None else urllib.parse.urlencode(form).encode()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, data, _ANSWER_SECONDS) as response:
            return json.load(response)

    def actors(self, title: str = "ray::Host") -> dict[str, set[psutil.Process]]:
        """Return the processes of the actors, by the name of their container. Containers with none are left out."""
        found = {name: _titled(each.processes(), title) for name, each in self._project.containers.items()}
        return {name: processes for name, processes in found.items() if processes}


def _titled(processes: Iterable[psutil.Process], title: str) -> set[psutil.Process]:
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if " ".join(process.cmdline()).startswith(title):
                found.add(process)
    return found


def _output_of(command: list[str], given: str = "") -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {done.stderr}")
    return done.stdout
